"""The four tests of whether the split into aleatoric and epistemic uncertainty means anything."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from secondguess.evaluation.bootstrap import Interval, interval
from secondguess.evaluation.metrics import auroc, spearman
from secondguess.papers.decomposition import FILE, KINDS
from secondguess.report.document import Document
from secondguess.report.recipes import rows_digest
from secondguess.report.results import Results
from secondguess.report.table import Table, number, with_interval
from secondguess.store.files import flatten
from secondguess.store.runs import Run, result_settings

Effect = Callable[[str, np.ndarray], float]  # of one kind, on some rows; larger where it responds more

NOTES = [
    "Size: the share of the mean that more training rows remove. Noise: the share that wrong labels add to it. "
    "Out of scope: the AUROC of finding such texts. Raters: the rank correlation with their disagreement.",
    "The lead is that of the kind that should respond. A test holds if that kind responds and its lead is above zero. "
    "Under size and noise the other kind should not move the same way; where it does, the test holds in part.",
    "Brackets hold 95% bootstrap intervals over the texts. They do not cover the spread between seeds.",
]


class Trial(NamedTuple):
    name: str
    expected: str  # the kind that should respond
    effect: Effect
    rows: int
    null: float = 0.0  # the effect of a kind that does not respond
    alone: bool = False  # whether the other kind should not move the same way

    def judged(self) -> list[str]:
        """The cells for both kinds, the lead and the verdict."""
        (other,) = set(KINDS) - {self.expected}
        found = {kind: self._interval(kind) for kind in KINDS}
        lead = interval(lambda rows: self.effect(self.expected, rows) - self.effect(other, rows), self.rows)
        responds = {kind: bool(effect and effect.low > self.null) for kind, effect in found.items()}
        if not responds[self.expected] or (lead and lead.high < 0):
            verdict = "fails"
        elif not (lead and lead.low > 0):
            verdict = "unclear"
        else:
            verdict = "in part" if self.alone and responds[other] else "holds"
        return [*(with_interval(found[kind], 2, bold=False) for kind in KINDS), with_interval(lead), verdict]

    def _interval(self, kind: str) -> Interval | None:
        return interval(lambda rows: self.effect(kind, rows), self.rows)


def add_decomposition(document: Document, results: Results) -> None:
    recipes = results.having("decomposition").recipes
    runs = [(run, pd.read_parquet(run.folder / FILE)) for recipe in recipes for run in recipe.runs]
    tests = []
    levels = []
    for run, saved in runs:
        for source, texts in saved.groupby("source"):
            names = [run.manifest["choices"]["model"], str(source), _data(run)]
            trials = list(_within(texts))
            for other, theirs in runs:
                trials += _between(run, texts, other, theirs[theirs["source"] == source])
            tests += [[trial.name, trial.expected, *names, *trial.judged()] for trial in trials]
            levels.append([*names, number(run.metrics["accuracy"]), *_levels(texts[texts["in_scope"]])])
    if runs:
        names = ["model", "source", "data"]
        header = ["test", "should respond", *names, *KINDS, "lead", "verdict"]
        document.tables["decomposition"] = Table("What the two kinds respond to", header, sorted(tests), NOTES)
        header = [*names, "accuracy", *KINDS, "rank correlation"]
        document.tables["decomposition_levels"] = Table("The two kinds on test texts", header, levels, NOTES[-1:])


def _data(run: Run) -> str:
    dataset = run.config["dataset"]
    parts = [run.dataset_name, f"seed {run.config['seed']}"]
    if dataset["shots"]:
        parts.append(f"{dataset['shots']} shots")
    if dataset["label_noise"]:
        parts.append(f"{dataset['label_noise']:.0%} wrong labels")
    return ", ".join(parts)


def _levels(texts: pd.DataFrame) -> list[str]:
    aleatoric, epistemic = texts[KINDS].to_numpy().T
    together = interval(lambda rows: spearman(aleatoric[rows], epistemic[rows]), len(texts))
    return [number(aleatoric.mean()), number(epistemic.mean()), with_interval(together, bold=False)]


def _within(texts: pd.DataFrame) -> Iterator[Trial]:
    """The tests that need only one run."""
    values = {kind: texts[kind].to_numpy() for kind in KINDS}
    outside = (~texts["in_scope"]).to_numpy(dtype=float)
    if outside.any():
        yield Trial("out of scope", "epistemic", lambda kind, at: auroc(values[kind][at], outside[at]), len(texts), 0.5)
    rated = texts.dropna(subset="disagreement")
    votes = {name: rated[name].to_numpy() for name in (*KINDS, "disagreement")}
    if len(rated):
        yield Trial(
            "raters", "aleatoric", lambda kind, at: spearman(votes[kind][at], votes["disagreement"][at]), len(rated)
        )


def _between(run: Run, texts: pd.DataFrame, other: Run, theirs: pd.DataFrame) -> Iterator[Trial]:
    """The test for which `other` is the control: it differs only in having fewer rows, or no wrong labels."""
    own, control = (flatten(result_settings(side.config)) for side in (run, other))
    differing = {key for key in own | control if own.get(key) != control.get(key)}
    if len(differing) != 1 or rows_digest(run) != rows_digest(other):
        return
    after, before = ({kind: side[kind][side["in_scope"]].to_numpy() for kind in KINDS} for side in (texts, theirs))
    rows = len(after["aleatoric"])

    def change(kind: str, at: np.ndarray) -> float:
        return after[kind][at].mean() / before[kind][at].mean() - 1

    shots, fewer = (settings["dataset.shots"] or np.inf for settings in (own, control))
    if differing == {"dataset.shots"} and shots > fewer:
        yield Trial(f"size, from {fewer} shots", "epistemic", lambda kind, at: -change(kind, at), rows, alone=True)
    if differing == {"dataset.label_noise"} and not control["dataset.label_noise"]:
        yield Trial("noise", "aleatoric", change, rows, alone=True)
