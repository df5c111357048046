#!/usr/bin/env python
"""What users wait for, in this checkout and at the git --revision. Both use the installed libraries, and take turns.

default_run  `secondguess run`, from an empty cache
one_text     the median time of one text through that run, once it is loaded
batch        10,000 texts through it in one call
cold         `secondguess predict` on one text, as a multiple of `python -c "import torch"`
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarking import arguments, best_seconds, ratio, report

ROOT = Path(__file__).parents[1]
SERVE = """
import json, statistics, sys, time, pandas, secondguess

def seconds(texts):
    started = time.perf_counter()
    model.predict(texts)
    return time.perf_counter() - started

model, test = secondguess.load(sys.argv[1]), pandas.read_parquet(sys.argv[1] + "/predictions.parquet")["text"].tolist()
one = statistics.median(seconds([text]) for text in test[:200])
batch = min(seconds([f"{text} {turn}{n}" for n, text in enumerate((test * 8)[:10_000])]) for turn in range(2))
print(json.dumps({"one_text": one, "batch": batch}))
"""


def python(tree: Path, folder: Path, *words: str) -> str:
    """With the package of `tree`, working in `folder`."""
    environment = os.environ | {"PYTHONPATH": str(tree / "src"), "SECONDGUESS_CACHE": str(folder / "cache")}
    return subprocess.check_output([sys.executable, *words], cwd=folder, env=environment, text=True)


def one_round(tree: Path) -> dict[str, float]:
    with TemporaryDirectory() as scratch:
        call, started = partial(python, tree, Path(scratch)), time.perf_counter()
        call("-m", "secondguess", "run", "hydra.run.dir=run")
        found = {"default_run": time.perf_counter() - started} | json.loads(call("-c", SERVE, "run"))
        Path(scratch, "one.txt").write_text("a warm and clever film\n")
        starts = {"cold": ("-m", "secondguess", "predict", "run", "one.txt"), "import_torch": ("-c", "import torch")}
        found |= best_seconds({name: partial(call, *words) for name, words in starts.items()}, 2)
        return found | {"accuracy": json.loads(Path(scratch, "run/metrics.json").read_text())["accuracy"]}


def main() -> None:
    options = arguments(__doc__, revision="6e8ef05", rounds=8)
    with TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", options.revision, "src", "conf", "experiments"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        trees = {"before": Path(old), "now": ROOT}
        for tree in trees.values():
            subprocess.run([sys.executable, "-m", "compileall", "-q", tree / "src"], check=True)
        rounds = [{side: one_round(tree) for side, tree in trees.items()} for _ in range(options.rounds)]
    found = {side: {name: [one[side][name] for one in rounds] for name in rounds[0][side]} for side in trees}
    before, now = found.values()
    result = {
        "speedup": {name: ratio(before[name], now[name]) for name in ("default_run", "one_text", "batch", "cold")},
        "cold_over_import_torch": {side: ratio(times["cold"], times["import_torch"]) for side, times in found.items()},
        "accuracy": {side: times.pop("accuracy")[0] for side, times in found.items()},
        "seconds": found,
        "revision": options.revision,
    }
    report(result, options.json)


if __name__ == "__main__":
    main()
