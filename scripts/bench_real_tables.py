"""The promises on untidy tables that are made from a real BERT's answers, with its 77 classes folded into five.

Each draw audits one table, and measures the promises on the texts that the table does not hold.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bert_logs
import numpy as np
import pandas as pd
from benchmarking import arguments, report
from secondguess.confidence.guarantee import UNRATED

from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Scored
from secondguess.console import stderr
from secondguess.data.answers import Answers
from secondguess.data.near_copies import near_copy_groups
from secondguess.data.rows import Rows
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import fit
from secondguess.serving.promises import Promises
from secondguess.store.cache import Cache

CLASSES, ROWS, RATES = list("abcde"), 2400, (0.02, 0.05)
SCORES = [f"p_{name}" for name in CLASSES]
NAMES = [
    first + second
    for first in ("Al", "Be", "Ca", "Do", "El", "Fi", "Gu", "Ha")
    for second in ("na", "ri", "to", "mo", "ke")
]
Random = np.random.Generator
Made = tuple[pd.DataFrame, pd.DataFrame]  # the table, and new rows that come the same way


def folded_log() -> pd.DataFrame:
    log = pd.concat([pd.read_csv(bert_logs.path(split)) for split in bert_logs.CHECKSUMS]).drop_duplicates("text")
    scores = log.filter(like="label_").to_numpy() @ (np.arange(77)[:, None] % 5 == np.arange(5))
    rows = pd.DataFrame({"text": log["text"].to_numpy(), "label": np.take(CLASSES, log["label"] % 5)})
    return rows.assign(**dict(zip(SCORES, scores.T, strict=True)))


def answers(rows: pd.DataFrame) -> np.ndarray:
    return np.take(CLASSES, rows[SCORES].to_numpy().argmax(1))


def clean(log: pd.DataFrame, random: Random) -> Made:
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROWS) // 7, "D")
    return log[:ROWS].assign(id=range(ROWS), date=days), log[ROWS:]


def half_labelled(log: pd.DataFrame, random: Random) -> Made:
    table, new = clean(log, random)
    return table.assign(label=table["label"].mask(random.random(ROWS) < 0.5)), new


def threads(log: pd.DataFrame, random: Random, count: int, each: int) -> Made:
    def replies(rows: pd.DataFrame) -> pd.DataFrame:
        starts, ends = random.choice(["", "Re: ", "Fwd: "], len(rows)), random.choice(NAMES, len(rows))
        return rows.assign(text=starts + rows["text"].to_numpy() + " Regards, " + ends)

    return replies(log.iloc[np.arange(count).repeat(each)]), replies(log[count:])


def customers(log: pd.DataFrame, random: Random, count: int, each: int) -> Made:
    """Each has a signature, and writes about few topics."""

    def signed(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
        topic = rows["label"].map(CLASSES.index) + random.normal(0, 0.3, len(rows))
        number = random.permutation(len(rows) // each + 1)[topic.rank(method="first").astype(int).sub(1) // each]
        names = [f"{prefix}{NAMES[one % 40]} {prefix}{NAMES[one // 40]}{NAMES[one % 37].lower()}" for one in number]
        return rows.assign(text=rows["text"] + " " + np.array(names, dtype=object), customer=names)

    return signed(log[: count * each], "Mc"), signed(log[count * each :], "O")


def rule_changes(log: pd.DataFrame, random: Random) -> Made:
    """From the last fifth on, a third of class a is called b."""

    def relabelled(rows: pd.DataFrame, late: Any) -> pd.DataFrame:
        return rows.assign(
            label=rows["label"].mask(late & (rows["label"] == "a") & (random.random(len(rows)) < 1 / 3), "b")
        )

    table, new = clean(log, random)
    return relabelled(table, np.arange(ROWS) >= 0.8 * ROWS), relabelled(new, True)


def only_doubtful_checked(log: pd.DataFrame, random: Random, copied: bool) -> Made:
    table, new = clean(log, random)
    sure = table[SCORES].max(axis=1) >= 0.9
    return table.assign(label=np.where(sure, answers(table) if copied else "", table["label"])), new


KINDS: dict[str, tuple[Callable[..., Made], dict[str, Any], str]] = {
    "clean": (clean, {}, ""),
    "clean, by its own confidence": (clean, {}, "calibrator=softmax"),
    "half labelled at random": (half_labelled, {}, ""),
    "300 threads of 6": (threads, {"count": 300, "each": 6}, ""),
    "300 threads of 6, grouped": (threads, {"count": 300, "each": 6}, "dataset.group=similar"),
    "900 threads of 3, grouped": (threads, {"count": 900, "each": 3}, "dataset.group=similar"),
    "60 customers of 30, grouped": (customers, {"count": 60, "each": 30}, "dataset.group=customer"),
    "400 customers of 6, grouped": (customers, {"count": 400, "each": 6}, "dataset.group=customer"),
    "the rule changes": (rule_changes, {}, ""),
    "the rule changes, by time": (rule_changes, {}, "dataset.time=date"),
    "sure rows copy the answer": (only_doubtful_checked, {"copied": True}, ""),
    "sure rows are unlabelled": (only_doubtful_checked, {"copied": False}, ""),
}


def audited(table: pd.DataFrame, new: pd.DataFrame, override: str) -> tuple[Pipeline, list[str], Scored]:
    """The pipeline, what it warned of, and what it makes of the new rows."""
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "log.csv"), index=False)
        config = composed("dataset=log", f"dataset.path={path}", "dataset.scores=p_", *override.split())
        dataset = (experiment := build_experiment(config)).dataset.load("classification")
        pipeline = fit(experiment, dataset, Cache(Path(folder))).pipeline
    assert pipeline.guarantee
    logged = Answers(answers(new).tolist(), None, CLASSES, new[SCORES].to_numpy())
    rows = Rows(new["text"].tolist(), new["label"].tolist(), logged)
    warned = [*pipeline.guarantee.warnings, *filter(None, [pipeline.guarantee.refusal])]
    warned += [note for note in dataset.notes if "dataset.group" in note or "dataset.text" in note]
    return pipeline, warned, pipeline.score(rows).scored(rows, answers(new) == new["label"].to_numpy())


def outcome(pipeline: Pipeline, new: Scored, **asked: Any) -> dict[str, float]:
    """With a precision alone, `accepted` is of that class's answers."""
    promises = Promises(pipeline, **asked)
    accepted, broken = promises.rule.accepts(new), False
    for ask in promises.asks:
        members = ask.members(new)
        counted = members if ask.kind == "recall" else members & accepted
        broken |= (members & accepted & (new.correct == 0)).sum() > ask.rate * counted.sum()
    return {
        "broken": float(broken),
        "accepted": accepted[members if list(asked) == ["precision"] else slice(None)].mean(),
    }


def measure(log: pd.DataFrame, kind: str, draws: int) -> dict[str, Any]:
    (make, settings, override), found, warnings = KINDS[kind], dict[str, list[dict[str, float]]](), []
    for draw in range(draws * 3 if kind == "clean" else draws):  # Its promises by class vary the most.
        random = np.random.default_rng(draw)
        pipeline, warned, new = audited(*make(log.sample(frac=1, random_state=draw), random, **settings), override)
        warnings.append(bool(warned))
        asks = [(f"error {rate}", pipeline, {"max_error": rate}) for rate in RATES]
        if kind == "clean" and pipeline.guarantee:
            own_starts = replace(pipeline, guarantee=replace(pipeline.guarantee, start=None, floor=UNRATED))
            asks += [(f"error {rate}, a start for each rate", own_starts, {"max_error": rate}) for rate in RATES]
            for name, other in zip(CLASSES, np.roll(CLASSES, 1), strict=True):
                precision, recall = {"precision": {name: 0.95}}, {"recall": {other: 0.97}}
                asks += [("precision 0.95", pipeline, precision), ("recall 0.97", pipeline, recall)]
                asks.append(("both, and error 0.05", pipeline, precision | recall | {"max_error": 0.05}))
        for name, run, asked in asks:
            found.setdefault(name, []).append(outcome(run, new, **asked))
    return {"warned": np.mean(warnings)} | {name: pd.DataFrame(one).mean().to_dict() for name, one in found.items()}


def near_copy_seconds(log: pd.DataFrame) -> dict[str, float]:
    """Processor seconds for threads of four, each begun by two real texts."""
    random, found = np.random.default_rng(0), {}
    near_copy_groups(["warm", "up"])
    for rows in (10_000, 100_000):
        pairs = log["text"].to_numpy()[random.integers(len(log), size=(rows // 4, 2))]
        texts = [f"{first} {second} Regards, {name}" for first, second in pairs for name in random.choice(NAMES, 4)]
        started = time.process_time()
        near_copy_groups(texts)
        found[str(rows)] = time.process_time() - started
    return found


if __name__ == "__main__":
    options, log = arguments(__doc__, draws=20, only=""), folded_log()
    stderr.quiet = True
    tables = {kind: measure(log, kind, options.draws) for kind in KINDS if options.only in kind}
    report({"draws": options.draws, "tables": tables, "near_copy_seconds": near_copy_seconds(log)}, options.json)
