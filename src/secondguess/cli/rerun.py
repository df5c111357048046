"""`secondguess rerun`: is a run repeatable?"""

import sys
from argparse import Namespace
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.experiment import run as pipeline
from secondguess.experiment.compose import composed
from secondguess.report.table import MISSING, Table
from secondguess.report.terminal import show
from secondguess.store.cache import Cache
from secondguess.store.runs import MANIFEST, Run, flatten


def main(arguments: Namespace) -> None:
    before = Run.open(arguments.run.absolute())
    if arguments.output and (arguments.output / MANIFEST).exists():
        raise SecondguessError(f"{arguments.output} already holds a finished run. Choose another --output.")
    config = before.config | {"logger": composed()["logger"]}
    launch = pipeline.Launch(before.manifest["overrides"], before.manifest["choices"])
    directory, root = Path(before.manifest["directory"]), Cache.default().root
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root, prefix="entries-v0-rerun-") as scratch:  # Slurm's nodes can see it there.
        folder = (arguments.output or Path(scratch) / "run").absolute()
        with chdir(directory if directory.is_dir() else "."):  # The config's paths may be relative to it.
            after = pipeline.run(config, folder, launch, Cache(Path(scratch)))
        tables = {
            name: _differences(name, old, new)
            for (name, old), new in zip(_facts(before).items(), _facts(after).values(), strict=True)
        }
    show(*(table if table.rows else f"{name}: identical" for name, table in tables.items()))
    if tables["Data"].rows or tables["Metrics"].rows:
        sys.exit(1)


def _facts(run: Run) -> dict[str, dict[str, Any]]:
    versions = run.manifest["versions"] | {"commit": run.manifest["commit"]}
    return {
        "Data": run.manifest["data"],
        "Versions": versions,
        "Hardware": run.manifest["hardware"],
        "Metrics": run.metrics,
    }


def _differences(name: str, before: dict[str, Any], after: dict[str, Any]) -> Table:
    old, new = flatten(before), flatten(after)
    rows = [
        [key, *(str(side.get(key, MISSING))[:40] for side in (old, new))]
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    return Table(f"{name}: different", ["", "before", "now"], rows)
