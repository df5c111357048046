"""`secondguess rerun`: is a run repeatable?"""

import os
import sys
import uuid
from argparse import Namespace
from pathlib import Path
from shutil import rmtree
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.experiment.compose import composed
from secondguess.experiment.run import Launch, run
from secondguess.experiment.saved import to_repeat
from secondguess.report.table import MISSING, Table
from secondguess.report.terminal import show
from secondguess.store.cache import Cache
from secondguess.store.files import flatten
from secondguess.store.migrate import configs
from secondguess.store.runs import MANIFEST, Run


def main(arguments: Namespace) -> None:
    before = Run.open(arguments.run.absolute())
    if arguments.output and (arguments.output / MANIFEST).exists():
        raise SecondguessError(f"{arguments.output} already holds a finished run. Choose another --output.")
    with before.reading():
        config = to_repeat(before.config, Path(before.manifest["directory"]), arguments.modules)
        old = _facts(before) | {"Metrics": _comparable(before)}
    os.environ["PYTHONSAFEPATH"] = (
        "1"  # A worker would import from the current folder, which may be an untrusted run's.
    )
    launch = Launch(before.manifest["overrides"], before.manifest["choices"])
    scratch = Cache.default().entry("reruns", uuid.uuid4().hex).workspace  # Slurm's nodes can see it there.
    try:
        folder = (arguments.output or scratch / "run").absolute()
        after = run(config | {"logger": composed()["logger"]}, folder, launch, Cache(scratch))
        new = _facts(after)
    finally:
        rmtree(scratch, ignore_errors=True)
    tables = {name: _differences(name, old[name], new[name]) for name in old}
    show(*(table if table.rows else f"{name}: identical" for name, table in tables.items()))
    if tables["Data"].rows or tables["Metrics"].rows:
        sys.exit(1)


def _facts(finished: Run) -> dict[str, dict[str, Any]]:
    manifest = finished.manifest
    versions = manifest["versions"] | {"commit": manifest["commit"]}
    return {
        "Data": manifest["data"],
        "Versions": versions,
        "Hardware": manifest["hardware"],
        "Metrics": finished.metrics,
    }


def _comparable(finished: Run) -> dict[str, Any]:
    """Without the metrics that are defined otherwise today, or a guarantee that came from another file."""
    skipped = configs.redefined_metrics(finished.manifest["format"])
    skipped += ("guarantee.",) * ("certified_on" in finished.metrics.get("guarantee", {}))
    return {key: value for key, value in flatten(finished.metrics).items() if not key.startswith(skipped)}


def _differences(name: str, before: dict[str, Any], after: dict[str, Any]) -> Table:
    """Of what the old run has: a metric that was added since is no difference."""
    old, new = flatten(before), flatten(after)
    rows = [
        [key, *(str(side.get(key, MISSING))[:46] for side in (old, new))]  # a commit, and its -dirty
        for key in old
        if not _same(old[key], new.get(key))
    ]
    return Table(f"{name}: different", ["", "before", "now"], rows)


def _same(old: Any, new: Any) -> bool:
    """Up to the rounding that a release may change by adding in another order."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_same(value, new.get(key)) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    return abs(old - new) <= 1e-6 if isinstance(old, float) and isinstance(new, float) else old == new
