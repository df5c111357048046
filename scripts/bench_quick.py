#!/usr/bin/env python
"""`experiment=quick` against ten_lines.py, as whole processes that take turns. Both have the model downloaded.

`quick` starts from an empty cache, and also scores dev, evaluates and writes its report. The script reads no dev rows.
`certified` is as in bench_peers.py, with our procedure for both. `gain` is the paired bootstrap's 95% interval.
--keep names a folder for the runs.
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from bench_peers import measured, ranking, scored, with_ours
from benchmarking import arguments, ratio, report, timed_process

from secondguess.evaluation.bootstrap import interval
from secondguess.evaluation.metrics import aurc
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment


def quality(answers: dict[str, pd.DataFrame], draws: int) -> dict[str, dict]:
    ours, theirs = both = [
        scored(rows["text"], rows["confidence"], rows["correct"], rows.get("eligible", rows["text"].notna()))
        for rows in answers.values()
    ]
    found = {
        name: measured(ranking(test), test.correct, partial(with_ours, test), draws)
        | {"brier": ((test.confidence - test.correct) ** 2).mean()}
        for name, test in zip(answers, both, strict=True)
    }
    gains = {
        "accuracy": lambda at: ours.correct[at].mean() - theirs.correct[at].mean(),
        "aurc": lambda at: aurc(ranking(ours)[at], ours.correct[at]) - aurc(ranking(theirs)[at], theirs.correct[at]),
    }
    return found | {"gain": {name: interval(gain, len(ours)) for name, gain in gains.items()}}


def compared(name: str, scratch: Path, rounds: int, draws: int) -> dict[str, dict]:
    experiment = build_experiment(composed(f"dataset={name}", "experiment=quick"))  # It downloads the model.
    data, run = experiment.dataset.load("classification"), scratch / name
    files = [scratch / f"{split}.csv" for split in ("train", "test", "answers")]
    for rows, file in zip((data.train, data.test), files, strict=False):
        rows.to_frame()[["text", "label"]].to_csv(file, index=False)
    commands = {
        "quick": ["-m", "secondguess", "run", f"dataset={name}", "experiment=quick", f"hydra.run.dir={run}"],
        "script": [Path(__file__).with_name("ten_lines.py"), *files],
    }
    times: dict[str, list[dict[str, float]]] = {one: [] for one in commands}
    for _ in range(rounds):
        shutil.rmtree(run, ignore_errors=True)
        for one, command in commands.items():
            with TemporaryDirectory() as cache:
                times[one].append(timed_process([sys.executable, *command], os.environ | {"SECONDGUESS_CACHE": cache}))
    script = pd.read_csv(files[2], dtype={"text": str}, keep_default_na=False)
    found = quality({"quick": pd.read_parquet(run / "predictions.parquet"), "script": script}, draws)
    rounds_of = {one: pd.DataFrame(times[one]).to_dict("list") for one in commands}
    faster = {kind: ratio(rounds_of["script"][kind], rounds_of["quick"][kind]) for kind in ("wall", "processor")}
    return found | {"rounds": rounds_of, "times_as_fast": faster}


if __name__ == "__main__":
    options = arguments(__doc__, datasets="clinc150,banking77,hwu64", rounds=3, draws=20, keep="")
    results = {}
    for dataset in options.datasets.split(","):
        with TemporaryDirectory() as folder:
            results[dataset] = compared(dataset, Path(folder), options.rounds, options.draws)
            if options.keep:
                shutil.copytree(Path(folder, dataset), Path(options.keep, dataset))
    report(results, options.json)
