#!/usr/bin/env python
"""Time and memory of whole commands, each from an empty cache. It reads /proc through psutil, from the extra `dev`.

workers   four CLINC150 members on one worker and on two, in three rounds. `busy_cores` shows
          whether a worker ever waits, and `machine` what a second process gains on nothing but matrix products
scale     a two-member run on 15,000 made-up rows, and `predict` and `evaluate` on 1,000,000
audit     audits of BERT's 2,617 answers, and of 100,000 made-up ones
"""

import argparse
import csv
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bert_logs
import psutil
from benchmarking import ratio, report, timed

from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.training import plan_members
from secondguess.store.cache import Cache

LETTERS = str.maketrans("0123456789", "abdefghijk")  # Texts that differ only in their numbers would count as copies.


def start(arguments: str, cache: str) -> psutil.Popen:
    command = [sys.executable, "-m", "secondguess", *arguments.split()]
    return psutil.Popen(command, env=os.environ | {"SECONDGUESS_CACHE": cache}, stdout=subprocess.DEVNULL)


def measured(arguments: str, cache: str = "cache") -> dict[str, float]:
    """Memory is the peak over all the command's processes together, with shared pages counted once."""
    process, started, peak = start(arguments, cache), time.perf_counter(), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True))))
        time.sleep(0.5)
    if process.returncode:
        sys.exit(f"secondguess {arguments} failed")
    return {"seconds": round(time.perf_counter() - started, 1), "gigabytes": round(peak / 1e9, 2)}


def workers() -> dict[str, Any]:
    def train(count: str) -> None:
        psutil.cpu_percent()
        experiment = build_experiment(composed("dataset=clinc150", "ensemble.size=4", f"executor.workers={count}"))
        with TemporaryDirectory() as cache:
            model = experiment.model.for_labels(sorted(set(dataset.train.labels)))
            experiment.executor.train(plan_members(experiment, model, dataset.train, dataset.dev, Cache(Path(cache))))
        busy[count] = psutil.cpu_percent() * psutil.cpu_count() / 100

    def multiply(count: int) -> None:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        products = f"import numpy\na = numpy.ones((256, 256), 'f')\nfor _ in range({20_000 // count}): a @ a"
        for process in [subprocess.Popen([sys.executable, "-c", products], env=environment) for _ in range(count)]:
            process.wait()

    busy: dict[str, float] = {}
    dataset = build_experiment(composed("dataset=clinc150")).dataset.load("classification")
    seconds = timed({count: partial(train, count) for count in ("1", "2")}, rounds=3)
    products = timed({str(count): partial(multiply, count) for count in (1, 2)}, rounds=3)
    found = {"seconds": seconds, "speedup": ratio(*seconds.values())}
    return found | {"busy_cores": busy, "machine": ratio(*products.values())}


def made_up(rows: int) -> Iterator[tuple[str, int]]:
    """Eight words a text, in 20 classes, from a vocabulary with a long tail like a real one's."""
    draw = random.Random(rows)
    for _ in range(rows):
        label = draw.randrange(20)
        words = [f"w{int(draw.paretovariate(0.5))}" for _ in range(6)]
        words += [f"c{label if draw.random() < 0.9 else draw.randrange(20)}x{draw.randrange(30)}" for _ in range(2)]
        yield " ".join(draw.sample(words, len(words))).translate(LETTERS), label


def write(name: str, header: str, rows: Iterable[tuple[object, ...]]) -> None:
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def scale() -> dict[str, Any]:
    write("small.csv", "text label", made_up(15_000))
    write("large.csv", "text label", made_up(1_000_000))
    return {
        "run": measured("run small.csv ensemble.size=2 hydra.run.dir=run"),
        "predict": measured("predict run large.csv --output out.parquet"),
        "evaluate": measured("evaluate run large.csv --json"),
    }


def audit() -> dict[str, Any]:
    """The made-up model is right nine times in ten, and a little less sure when it is not."""
    draw = random.Random(0)
    rows = ((*row, draw.random() < 0.9) for row in made_up(100_000))
    log = (
        (text, label, label if ok else draw.randrange(20), draw.uniform(0.3 + 0.3 * ok, 1)) for text, label, ok in rows
    )
    write("log.csv", "text label prediction confidence", log)
    shutil.copy(bert_logs.path("calibration"), "bert.csv")
    return {
        "2617": measured("audit bert.csv dataset.scores=label_ hydra.run.dir=bert"),
        "100000": measured("audit log.csv hydra.run.dir=log"),
    }


if __name__ == "__main__":
    benchmarks = {one.__name__: one for one in (workers, scale, audit)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    options = parser.parse_args()
    if data := os.environ.get("SECONDGUESS_DATA"):
        os.environ["SECONDGUESS_DATA"] = str(Path(data).absolute())
    with TemporaryDirectory() as scratch, chdir(scratch):
        result = benchmarks[options.benchmark]()
    report(result, options.json)
