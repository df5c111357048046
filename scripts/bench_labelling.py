"""How many labels `secondguess.label` saves on public files, beside PAC labels' procedure and the `bargain` package.

The reviewer is the file's own label. Each method gets the same seeds, and the rivals the same order of tied rows.
The intervals for class shares stand beside those of `ppi-python` and of a plain random sample, given as many labels.
`--files` lists FILE*RUNS, and `--timed` times every call of the command, for those recipes and sizes.
The recipe was chosen on seeds below 100. Either list may be empty.
`--train` lists the files for `dataset.train`. `--budget_runs` and `--models_runs` count the other runs.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import llm_logs
import numpy as np
import pandas as pd
from BARGAIN.models.AbstractModels import Oracle, Proxy
from BARGAIN.process.BARGAIN_A import BARGAIN_A
from benchmarking import arguments, report
from ppi_py import ppi_mean_ci
from scipy import stats

from secondguess import label
from secondguess.data.downloads import fetch
from secondguess.data.public import Files
from secondguess.labelling.api import Labelled
from secondguess.labelling.finite_population import errors_left
from secondguess.labelling.progress import FrozenCheck, Progress

RATE = 0.05
ASSURANCE = 0.95  # as by default
FIRST_SEED = 100
BUDGET = 500
TODAY = 1000  # rows
YESTERDAY = 2500
RECIPES = {"lexical": [], "quick": ["experiment=quick"]}
PAC_SAMPLES = (125, 250, 500, 1000)  # It is credited with the best of them.


def load(name: str) -> pd.DataFrame:
    """`text` and `truth`, and perhaps `prediction` and `confidence`."""
    files = Files()
    name, _, model = name.partition(":")
    if name in ("stance_gpt4o", "babe_llms"):
        return (llm_logs.babe(model) if model else llm_logs.stance()).rename(columns={"label": "truth"})
    if name == "banking77":
        return files.csv("banking77/train.csv").rename(columns={"category": "truth"})
    if name == "clinc150":
        return pd.DataFrame(files.json("clinc150/data_full.json")["test"], columns=["text", "truth"])
    examples = files.json("hwu64/train.json")["rasa_nlu_data"]["common_examples"]
    return pd.DataFrame(examples)[["text", "intent"]].rename(columns={"intent": "truth"})


def labelled(frame: pd.DataFrame, seed: int, overrides: list[str], **goal: Any) -> tuple[Labelled, list[int]]:
    """The result, and the size of each batch."""
    batches = []

    def ask(rows: pd.DataFrame) -> pd.Series:
        batches.append(len(rows))
        return frame["truth"][rows.index]

    with contextlib.redirect_stderr(io.StringIO()):
        done = label(frame.drop(columns="truth"), ask, **goal, overrides=[f"seed={seed}", *overrides])
    return done, batches


def ours(frame: pd.DataFrame, seed: int, recipe: list[str]) -> dict[str, float]:
    done, batches = labelled(frame, seed, recipe, max_error=RATE)
    truth = frame["truth"].value_counts(normalize=True).reindex(done.shares.index, fill_value=0)
    result = outcome(done.frame["label"] != frame["truth"], done.frame["source"] == "reviewed")
    result |= {"rounds": len(batches), "share_width": (done.shares["high"] - done.shares["low"]).mean()}
    result["share_coverage"] = truth.between(done.shares["low"] - 1e-12, done.shares["high"] + 1e-12).mean()
    return result | other_widths(frame, sum(batches), seed)


def other_widths(frame: pd.DataFrame, labels: int, seed: int) -> dict[str, float]:
    """The random sample's interval has the finite-population correction, which `ppi-python` does not offer."""
    drawn = np.random.default_rng(seed).permutation(len(frame)) < labels
    widths = []
    for name in frame["truth"].unique():
        truth = (frame["truth"] == name).to_numpy(float)
        plain = 2 * stats.norm.ppf(0.975) * truth[drawn].std(ddof=1) * np.sqrt((1 - drawn.mean()) / labels)
        widths.append({"random_sample_width": plain})
        if "prediction" in frame:
            said = (frame["prediction"] == name).to_numpy(float)
            low, high = ppi_mean_ci(truth[drawn], said[drawn], said[~drawn], alpha=0.05)
            widths[-1]["ppi_python_width"] = (high - low).item()
    return pd.DataFrame(widths).mean().to_dict()


def surest_first(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    shuffled = frame.sample(frac=1, random_state=seed)
    return shuffled.sort_values("confidence", ascending=False, kind="stable") if "confidence" in frame else shuffled


def pac_labels(frame: pd.DataFrame, seed: int, size: int) -> dict[str, float]:
    """Candès, Ilyas and Zrnic's procedure with uniform sampling, and the exact binomial bound on the mean loss."""
    wrong = surest_first(frame, seed).eval("prediction != truth").to_numpy()
    sample = np.random.default_rng(seed).integers(len(frame), size=size)
    errors = np.cumsum(np.bincount(sample[wrong[sample]], minlength=len(frame)))
    reviewed = stats.binom.cdf(errors, size, RATE) > 1 - ASSURANCE
    reviewed[sample] = True
    return outcome(wrong & ~reviewed, reviewed)


def bargain(frame: pd.DataFrame, seed: int) -> dict[str, float]:
    answers, truth = (surest_first(frame, seed)[column].tolist() for column in ("prediction", "truth"))
    proxy = Proxy(verbose=False, max_workers=1)
    oracle = Oracle(verbose=False, max_workers=1)
    proxy.proxy_func = lambda row: (answers[row], 1 - row / len(frame))
    oracle.oracle_func = lambda row, answer: (answer == truth[row], truth[row])
    cascade = BARGAIN_A(proxy, oracle, target=1 - RATE, delta=1 - ASSURANCE, verbose=False, seed=seed)
    labels, reviewed = cascade.process(list(range(len(frame))), return_oracle_usage=True)
    return outcome(np.array(labels) != np.array(truth), np.array(reviewed))


def outcome(wrong: np.ndarray, reviewed: np.ndarray) -> dict[str, float]:
    return {"saved": 1 - reviewed.mean(), "error": wrong.mean()}


def summary(runs: list[dict[str, float]]) -> dict[str, float]:
    table = pd.DataFrame(runs)
    found = table.mean().to_dict() | {"saved_sd": table["saved"].std(ddof=1 if len(runs) > 1 else 0)}
    found |= {"runs": len(runs), "broken": int((table["error"] > RATE).sum())}
    return found | ({"most_rounds": int(table["rounds"].max())} if "rounds" in table else {})


def compare(frame: pd.DataFrame, seeds: range) -> dict[str, object]:
    found = {name: summary([ours(frame, seed, recipe) for seed in seeds]) for name, recipe in RECIPES.items()}
    if "prediction" in frame:
        tried = [summary([pac_labels(frame, seed, size) for seed in seeds]) | {"sample": size} for size in PAC_SAMPLES]
        found["pac_labels"] = max(tried, key=lambda result: result["saved"])
        found["bargain"] = summary([bargain(frame, seed) for seed in seeds])
    return {"rows": len(frame)} | found


def with_budget(seeds: range) -> dict[str, float]:
    frame = load("stance_gpt4o")
    runs = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            done, batches = labelled(frame, seed, [], budget=BUDGET, output=folder)
            check = Progress.load(Path(folder)).check
        error = (done.frame["label"] != frame["truth"]).mean()
        run = {"reviews": sum(batches), "bound": done.max_error, "error": error, "held": error <= done.max_error}
        runs.append(run | {"held_over_all_draws": chance_to_hold(check, frame["truth"].to_numpy())})
    return pd.DataFrame(runs).mean().to_dict() | {"runs": len(runs)}


def chance_to_hold(check: FrozenCheck, truth: np.ndarray) -> float:
    """Among all the samples that could have been drawn from the frozen rows."""
    rows = len(check.order)
    size = len(check.sample)
    errors = int((truth[check.order] != np.array(check.answers)).sum())
    holding = [found for found in range(size + 1) if errors - found <= errors_left(rows, size, found, ASSURANCE)]
    return stats.hypergeom.pmf(holding, rows, errors, size).sum()


def with_train(frame: pd.DataFrame, seeds: range) -> dict[str, float]:
    """All rows are drawn from one file. Yesterday's are all reviewed, or `label` finished them."""
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            shuffled = frame.sample(frac=1, random_state=seed)
            today = shuffled[:TODAY]
            yesterday = shuffled[TODAY : TODAY + YESTERDAY]
            files = {"reviewed": yesterday.rename(columns={"truth": "label"})}
            files["finished"] = labelled(yesterday, seed, [], max_error=RATE)[0].frame
            run = {"yesterday": len(yesterday), "reviews_alone": sum(labelled(today, seed, [], max_error=RATE)[1])}
            for kind, rows in files.items():
                rows.to_csv(f"{scratch}/{kind}.csv", index=False)
                done, batches = labelled(today, seed, [f"dataset.train={scratch}/{kind}.csv"], max_error=RATE)
                run[f"reviews_after_{kind}"] = sum(batches)
                run[f"broken_after_{kind}"] = (done.frame["label"] != today["truth"]).mean() > RATE
            runs.append(run)
    return pd.DataFrame(runs).mean().to_dict() | {"runs": len(runs)}


def with_all_models(seeds: range) -> dict[str, float]:
    """BABE, with GPT-4's answers first."""
    rows = pd.read_csv(fetch(llm_logs.BABE))
    models = sorted((name for name in rows if name.endswith("_label")), key=lambda name: name != "gpt_4_label")
    frame = rows[["text", *models]].assign(truth=rows["label"])
    results = [labelled(frame, seed, [f"dataset.prediction=[{','.join(models)}]"], max_error=RATE)[0] for seed in seeds]
    runs = [outcome(done.frame["label"] != frame["truth"], done.frame["source"] == "reviewed") for done in results]
    return summary(runs) | {"models": len(models)}


def _pairs(words: str, separator: str) -> list[list[str]]:
    return [word.split(separator) for word in words.split(",") if word]


def first_seeds(runs: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + runs)


def timed(rows: int, recipe: list[str]) -> dict[str, float]:
    """BANKING77's texts, each with three words of any other's so that none is a copy, and no answers."""
    bank = load("banking77")
    random = np.random.default_rng(0)
    frame = bank.iloc[random.permutation(rows) % len(bank)].reset_index(drop=True)
    added = random.choice(" ".join(bank["text"]).split(), (rows, 3))
    frame["text"] = [" ".join([*text.split(), *words]) for text, words in zip(frame["text"], added, strict=True)]
    seconds, memory = [], []
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "texts.csv"
        frame[["text"]].to_csv(file, index=False)
        command = [sys.executable, "-m", "secondguess", "label", file, "--max-error", str(RATE), "--json"]
        command += ["--folder", Path(scratch) / "rounds", *recipe]
        environment = os.environ | {"SECONDGUESS_CACHE": str(Path(scratch) / "cache"), "OMP_NUM_THREADS": "1"}
        while True:
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as call:
                state = json.loads(call.stdout.read())
                usage = os.wait4(call.pid, 0)[2]
            seconds.append(usage.ru_utime + usage.ru_stime)
            memory.append(usage.ru_maxrss / 2**20)
            if state["done"]:
                break
            sheet = pd.read_csv(state["file"])
            sheet.assign(label=frame["truth"].to_numpy()[sheet["line"] - 2]).to_csv(state["file"], index=False)
        wrong = pd.read_csv(state["file"])["label"] != frame["truth"]
    found = {"first_call_seconds": seconds[0], "slowest_later_call_seconds": max(seconds[1:]), "peak_gib": max(memory)}
    return found | {"rounds": len(seconds) - 1, "saved": 1 - state["reviewed"] / rows, "error": wrong.mean()}


if __name__ == "__main__":
    options = arguments(
        __doc__,
        files="stance_gpt4o*20,babe_llms:gpt_4*20,banking77*10,babe_llms:gpt_3_5*3,babe_llms:falcon_7b*3,clinc150*3",
        timed="lexical:10000,quick:10000,lexical:100000",
        budget_runs=100,
        train="banking77*3,clinc150*3,babe_llms:gpt_4*3",
        models_runs=5,
    )
    result = {
        "max_error": RATE,
        "assurance": ASSURANCE,
        "files": {name: compare(load(name), first_seeds(int(runs))) for name, runs in _pairs(options.files, "*")},
        "train": {name: with_train(load(name), first_seeds(int(runs))) for name, runs in _pairs(options.train, "*")},
        "time": {f"{recipe}:{rows}": timed(int(rows), RECIPES[recipe]) for recipe, rows in _pairs(options.timed, ":")},
    }
    if options.budget_runs:
        result["budget"] = with_budget(first_seeds(options.budget_runs))
    if options.models_runs:
        result["models"] = with_all_models(first_seeds(options.models_runs))
    report(result, options.json)
