"""The promises on untidy tables that are made from a real BERT's answers, with its 77 classes folded into five.

Each draw audits one table, and measures the promises on the texts that the table does not hold.
"""

import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bert_logs
import numpy as np
import pandas as pd
from benchmarking import arguments, report

from secondguess.confidence.scored import Scored
from secondguess.console import stderr
from secondguess.data.near_copies import near_copy_groups
from secondguess.data.public import Files
from secondguess.data.rows import Rows
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import fit
from secondguess.files.answers import Answers
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.drift import drift
from secondguess.serving.predicting import FALSE_ALARMS
from secondguess.serving.terms import promises_asked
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
    customers = [f"c{number:03}" for number in random.integers(400, size=ROWS)]  # They say nothing.
    return log[:ROWS].assign(id=range(ROWS), customer=customers, date=days), log[ROWS:]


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
    "900 threads of 3": (threads, {"count": 900, "each": 3}, ""),
    "60 customers of 30": (customers, {"count": 60, "each": 30}, ""),
    "400 customers of 6": (customers, {"count": 400, "each": 6}, ""),
    "the rule changes": (rule_changes, {}, ""),
    "the rule changes, by time": (rule_changes, {}, "dataset.time=date"),
    "sure rows copy the answer": (only_doubtful_checked, {"copied": True}, ""),
    "sure rows are unlabelled": (only_doubtful_checked, {"copied": False}, ""),
}


def audited(table: pd.DataFrame, new: pd.DataFrame, override: str = "") -> tuple[Certificate, bool, Scored]:
    """The certificate, whether the run withheld it or narrowed it, and what it makes of the new rows."""
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "log.csv"), index=False)
        config = composed("dataset=log", f"dataset.path={path}", "dataset.scores=p_", *override.split())
        dataset = (experiment := build_experiment(config)).dataset.load("classification")
        fitted = fit(experiment, dataset, Cache(Path(folder)))
    assert fitted.certificate and dataset.train.logged
    logged = Answers(answers(new).tolist(), None, CLASSES, new[SCORES].to_numpy(), dataset.train.logged.scales)
    rows = Rows(new["text"].tolist(), new["label"].tolist(), {"model": logged})
    narrowed = any("only those certify" in note.text for note in fitted.notes)
    acted = bool(fitted.certificate.withheld or dataset.schema.group or narrowed)
    return fitted.certificate, acted, fitted.score(rows, fitted.pipeline.classify(rows))


def outcome(certificate: Certificate, new: Scored, **asked: Any) -> dict[str, float]:
    """With a precision alone, `accepted` is of that class's answers."""
    promises = promises_asked(CLASSES, asked.get("max_error"), asked.get("precision"), asked.get("recall"))
    accepted, broken = certificate.rule(promises).accepts(new), False
    for promise in promises:
        counted, breaking = promise.masks(new, accepted)
        broken |= breaking.sum() > promise.rate * counted.sum()
    shown = accepted[promises[0].members(new)] if list(asked) == ["precision"] else accepted
    return {"broken": float(broken), "accepted": shown.mean()}


def measure(log: pd.DataFrame, kind: str, draws: int) -> dict[str, Any]:
    make, settings, override = KINDS[kind]
    found: dict[str, list[dict[str, float]]] = {}
    actions = []
    for draw in range(draws):
        table, new = make(log.sample(frac=1, random_state=draw), np.random.default_rng(draw), **settings)
        certificate, acted, scored = audited(table, new, override)
        actions.append(acted)
        asks: list[tuple[str, dict[str, Any]]] = [(f"error {rate}", {"max_error": rate}) for rate in RATES]
        for name, other in zip(CLASSES, np.roll(CLASSES, 1), strict=True) if kind == "clean" else ():
            precision, recall = {"precision": {name: 0.95}}, {"recall": {other: 0.97}}
            asks += [("precision 0.95", precision), ("recall 0.97", recall)]
            asks.append(("both, and error 0.05", precision | recall | {"max_error": 0.05}))
        for name, asked in asks:
            found.setdefault(name, []).append(outcome(certificate, scored, **asked))
    return {"acted": np.mean(actions)} | {name: pd.DataFrame(one).mean().to_dict() for name, one in found.items()}


def batches(log: pd.DataFrame, draws: int, each: int = 25) -> dict[str, Any]:
    """At 5%, on batches of new rows. A foreign text is from CLINC150, and gets BERT's scores for another text."""
    foreign = [text for text, _ in Files().json("clinc150/data_full.json")["oos_test"]]
    found: dict[str, list[list[float]]] = {}
    for draw in range(draws):
        random = np.random.default_rng(draw)
        table, new = clean(log.sample(frac=1, random_state=draw), random)
        strange = new[: len(foreign)].assign(text=foreign, label="foreign")
        certificate, _, scored = audited(table, pd.concat([new, strange]))
        accepted = certificate.at(0.05).accepts(scored)
        for size, share in product((100, 500, 2000), (0, 0.1, 0.33)):
            for _ in range(each):
                count = round(share * size)
                usual = random.choice(len(new), size - count, replace=False)
                rows = np.append(usual, len(new) + random.choice(len(foreign), count, replace=False))
                reviewed = drift(certificate.held_out.reference, scored.take(rows)).found(FALSE_ALARMS)
                counts = [accepted[rows].sum(), (accepted & scored.wrong)[rows].sum()]
                found.setdefault(f"{size} rows, {share} foreign", []).append([reviewed, *counts])
    figures = {}
    for name, outcomes in found.items():
        reviewed, kept, wrong = np.transpose(outcomes)
        figures[name] = {
            "to_review": reviewed.mean(),
            "error": wrong @ (1 - reviewed) / max(kept @ (1 - reviewed), 1),
            "error_row_by_row": wrong.sum() / kept.sum(),
        }
    return figures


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
    options, log = arguments(__doc__, draws=40, only=""), folded_log()
    stderr.quiet = True
    tables = {kind: measure(log, kind, options.draws) for kind in KINDS if options.only in kind}
    result = {"draws": options.draws, "tables": tables, "near_copy_seconds": near_copy_seconds(log)}
    report(result | {"batches": batches(log, options.draws) if options.only in "batches" else {}}, options.json)
