#!/usr/bin/env python
"""A fresh `pip install ./lite`: its size, its answers beside this environment's, and its cold start.

--runs names finished runs, with commas between. Each answers its first 500 test texts, and then one text in a new
process, taking turns with `python -c "import torch"`. It fails if the two installs disagree.
"""

import io
import os
import subprocess
import sys
import venv
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd
from benchmarking import arguments, ratio, report, timed_process

ROOT = Path(__file__).parents[1]
LITE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"HF_HUB_OFFLINE": "1"}


def install(folder: Path) -> dict[str, float]:
    venv.create(folder, with_pip=True)
    pip = [folder / "bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", ROOT / "lite"]
    subprocess.run(pip, env=LITE, check=True)
    megabytes = sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 1e6
    return {"megabytes": megabytes, "packages": len(list(folder.glob("lib/*/site-packages/*.dist-info")))}


def tried(run: Path, folder: Path, rounds: int) -> dict[str, object]:
    test, file = pd.read_parquet(run / "predictions.parquet").head(500), folder / "texts.csv"
    logged = test[["text", "prediction", "baseline"]].rename(columns={"baseline": "confidence"})
    rows = logged if "suggestion" in test else test[["text"]]
    rows.to_csv(file, index=False)
    predict = ["-m", "secondguess", "predict", run, file]
    lite, full = (
        pd.read_csv(io.BytesIO(subprocess.check_output([python, *predict], env=environment)))
        for python, environment in ((folder / "bin/python", LITE), (sys.executable, None))
    )
    difference = float((lite["confidence"] - full["confidence"]).abs().max())
    if not (difference <= 1e-4 and lite["prediction"].equals(full["prediction"])):
        sys.exit(f"The installs disagree on {run}: confidences differ by up to {difference}.")
    rows.head(1).to_csv(file, index=False)
    commands = ([folder / "bin/python", *predict], [sys.executable, "-c", "import torch"])
    ours, torch = zip(*([timed_process(one, LITE)["wall"] for one in commands] for _ in range(rounds)), strict=True)
    times = {"seconds": median(ours), "import_torch_seconds": median(torch), "times_as_fast": ratio(torch, ours)}
    return {"largest_difference": difference} | times


if __name__ == "__main__":
    options = arguments(__doc__, runs="", rounds=7)
    with TemporaryDirectory() as scratch:
        size, runs = install(Path(scratch)), [Path(run) for run in options.runs.split(",") if run]
        report(size | {run.name: tried(run, Path(scratch), options.rounds) for run in runs}, options.json)
