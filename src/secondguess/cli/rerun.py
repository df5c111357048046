"""`secondguess rerun`: repeat a finished run without the cache, to see whether it gives the same results."""

import os
import sys
import uuid
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from shutil import rmtree
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.experiment.run import Launch, run
from secondguess.report.table import MISSING, Table
from secondguess.report.terminal import show
from secondguess.store.cache import Cache
from secondguess.store.files import flatten
from secondguess.store.migrate.parts import redefined_metrics
from secondguess.store.places import with_real_paths
from secondguess.store.plugins import is_ours
from secondguess.store.runs import MANIFEST, Run

_WIDTH = 46  # of a commit, with its -dirty

Differences = dict[str, tuple[Any, Any]]  # by name, the value before and the value now, which is None if it is gone

_LOGGER = {"_target_": "secondguess.experiment.tracking.Csv"}  # The run's own might upload to someone else's project.


def main(arguments: Namespace) -> None:
    found = rerun(arguments.run, arguments.output, arguments.modules)
    for topic, differences in found.items():
        rows = [[name, _cell(before), _cell(now)] for name, (before, now) in differences.items()]
        show(Table(f"{topic}: different", ["", "before", "now"], rows) if rows else f"{topic}: identical")
    if found["Data"] or found["Metrics"]:
        sys.exit(1)


def _cell(value: object) -> str:
    return MISSING if value is None else str(value)[:_WIDTH]


def rerun(folder: Path, output: Path | None = None, plugins: Sequence[str] = ()) -> dict[str, Differences]:
    """What differs in the Data, the Versions, the Hardware and the Metrics. It imports only our parts and `plugins`."""
    before = Run.open(folder.absolute())
    if output and (output / MANIFEST).exists():
        raise SecondguessError(f"{output} already holds a finished run. Choose another --output.")
    with before.reading():
        _check_modules(before.config, plugins)
        config = with_real_paths(before.config, before.manifest["directory"]) | {"logger": _LOGGER}
        old = _facts(before)
    # A worker would import from the current folder, which may be an untrusted run's.
    os.environ["PYTHONSAFEPATH"] = "1"
    launch = Launch(before.manifest["overrides"], before.manifest["choices"])
    scratch = Cache.default().entry("reruns", uuid.uuid4().hex).workspace  # Slurm's nodes can see it there.
    try:
        new = _facts(run(config, (output or scratch / "run").absolute(), launch, Cache(scratch)))
    finally:
        rmtree(scratch, ignore_errors=True)
    return {topic: _differences(old[topic], new[topic]) for topic in old}


def _check_modules(config: dict[str, Any], plugins: Sequence[str]) -> None:
    for key, target in flatten(config).items():
        module = str(target).rpartition(".")[0]
        trusted = is_ours(module) or any(f"{module}.".startswith(f"{plugin}.") for plugin in plugins)
        if key.endswith("_target_") and not trusted:
            raise SecondguessError(
                f"This run needs the module '{module}', which is not ours. If you trust it, add --plugin {module}."
            )


def _facts(finished: Run) -> dict[str, dict[str, Any]]:
    manifest = finished.manifest
    metrics = flatten(finished.metrics)
    skipped = redefined_metrics(manifest["format"])
    if "guarantee.certified_on" in metrics:  # It came from another file.
        skipped += ("guarantee.",)
    return {
        "Data": flatten(manifest["data"]),
        "Versions": manifest["versions"] | {"commit": manifest["commit"]},
        "Hardware": flatten(manifest["hardware"]),
        "Metrics": {name: value for name, value in metrics.items() if not name.startswith(skipped)},
    }


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Differences:
    """Of what the old run has: a metric that was added since is no difference."""
    return {name: (value, new.get(name)) for name, value in old.items() if not _same(value, new.get(name))}


def _same(old: object, new: object) -> bool:
    """Up to the rounding that a release may change by adding in another order."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_same(value, new.get(key)) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return abs(old - new) <= 1e-6
    return old == new
