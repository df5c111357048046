#!/usr/bin/env python
"""What users wait for, in this checkout and at the git --revision. Both use the installed libraries, and take turns.

--part serving
    default_run  `secondguess run`, from an empty cache
    one_text     the median time of one text through that run, once it is loaded
    batch        10,000 texts through it in one call
    cold         `secondguess predict` on one text, in a new process
--part files
    audit        3,000 of BERT's answers on BANKING77, with their class scores
    long_texts   `experiment=quick` on the --long file, or else on 150 IMDB reviews of 1,200 to 2,200 characters
--part members
    members      five CLINC150 members on any GPU: a run from an empty cache, less the same run from a full one
"""

import json
import os
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import bert_logs
import pandas as pd
from benchmarking import arguments, ratio, report

from secondguess.data.public import Imdb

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


def seconds(tree: Path, folder: Path, *arguments: str) -> float:
    started = time.perf_counter()
    python(tree, folder, "-m", "secondguess", *arguments)
    return time.perf_counter() - started


def serving(tree: Path, folder: Path) -> dict[str, float]:
    found = {"default_run": seconds(tree, folder, "run", "hydra.run.dir=run")}
    found |= json.loads(python(tree, folder, "-c", SERVE, "run"))
    (folder / "one.txt").write_text("a warm and clever film\n")
    return found | {"cold": min(seconds(tree, folder, "predict", "run", "one.txt") for _ in range(2))}


def files(tree: Path, folder: Path) -> dict[str, float]:
    return {
        "audit": seconds(tree, folder, "audit", "../log.csv", "dataset.scores=label_", "hydra.run.dir=audit"),
        "long_texts": seconds(tree, folder, "run", "../long.csv", "experiment=quick", "hydra.run.dir=run"),
    }


def members(tree: Path, folder: Path) -> dict[str, float]:
    run = ["run", "dataset=clinc150", "features=posterior", "fusion=false", "mc.passes=0"]
    cold, warm = (seconds(tree, folder, *run, f"hydra.run.dir={name}") for name in ("run", "again"))
    return {"members": cold - warm}


def write_files(folder: Path, long: str) -> None:
    log = pd.concat(pd.read_csv(bert_logs.path(split)) for split in ("calibration", "test"))
    log[:3000].to_csv(folder / "log.csv", index=False)
    if long:
        shutil.copy(long, folder / "long.csv")
        return
    reviews = Imdb(name="imdb").load("classification").train.to_frame()[["text", "label"]]
    reviews[reviews["text"].str.len().between(1200, 2200)].sample(150, random_state=0).to_csv(
        folder / "long.csv", index=False
    )


def main() -> None:
    options = arguments(__doc__, revision="6e8ef05", rounds=8, part="serving", long="")
    part = {"serving": serving, "files": files, "members": members}[options.part]
    if data := os.environ.get("SECONDGUESS_DATA"):
        os.environ["SECONDGUESS_DATA"] = str(Path(data).absolute())
    rounds: dict[str, list[dict[str, float]]] = {"before": [], "now": []}
    accuracy = {}
    with TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", options.revision, "src", "conf", "experiments"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        trees = {"before": Path(scratch), "now": ROOT}
        for tree in trees.values():
            subprocess.run([sys.executable, "-m", "compileall", "-q", tree / "src"], check=True)
        if part is files:
            write_files(Path(scratch), options.long)
        for _, (side, tree) in product(range(options.rounds), trees.items()):
            with TemporaryDirectory(dir=scratch) as folder:
                rounds[side].append(part(tree, Path(folder)))
                accuracy[side] = json.loads(Path(folder, "run/metrics.json").read_text())["accuracy"]
    import torch  # noqa: F401  The report then names any GPU.

    found = {side: pd.DataFrame(times).to_dict("list") for side, times in rounds.items()}
    speedup = {name: ratio(found["before"][name], found["now"][name]) for name in found["now"]}
    report({"speedup": speedup, "accuracy": accuracy, "seconds": found, "revision": options.revision}, options.json)


if __name__ == "__main__":
    main()
