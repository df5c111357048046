"""The promises that a user asks of a run, and the rule that keeps them all."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from secondguess.confidence.by_class import Ask, JointRule
from secondguess.confidence.guarantee import RECERTIFY, Rule
from secondguess.confidence.pipeline import Pipeline
from secondguess.errors import SecondguessError
from secondguess.evaluation.decisions import worse_classes
from secondguess.files.labels import label_key
from secondguess.files.table import literal, truncate_list
from secondguess.guarantee.bounds import rows_needed
from secondguess.report.guarantee_text import classes_past_rate, out_of_reach, percent


@dataclass(frozen=True)
class Promises:
    """Making one checks that the run can answer it. It is false if nothing is asked."""

    pipeline: Pipeline
    max_error: float | None = None
    assurance: float | None = None
    precision: Mapping[Any, float] | None = None
    recall: Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        if self.max_error is not None:
            check_share(self.max_error, "The error rate", "0.02 for 2%")
        if self.assurance is not None:
            check_share(self.assurance, "The assurance", "0.9 for 90%")
        if self.assurance is not None and not self:
            raise SecondguessError("An assurance is for a promise. Ask for one too, with --max-error or max_error=.")
        if self and self.pipeline.guarantee is None:
            raise SecondguessError(
                "This run set no rows aside to certify an error rate on. Run it again with dataset.certify=0.5, or "
                f"certify it on new labelled rows with {RECERTIFY}."
            )

    def __bool__(self) -> bool:
        return bool(self.asks)

    @cached_property
    def asks(self) -> list[Ask]:
        asks = [] if self.max_error is None else [Ask("max_error", -1, self.max_error)]
        for kind in ("precision", "recall"):
            if not isinstance(asked := getattr(self, kind), Mapping | None):
                raise SecondguessError(f"{kind} must map classes to shares, such as {{'refund': 0.98}}; got {asked!r}.")
            for name, share in (asked or {}).items():
                check_share(share, f"The {kind} of '{name}'", "0.95 for 95%")
                asks.append(Ask(kind, self._class(name), round(1 - float(share), 12)))
        return asks

    @cached_property
    def rule(self) -> Rule | JointRule:
        guarantee, by_class = self.pipeline.guarantee, self.pipeline.by_class
        if not self or guarantee is None or guarantee.refusal:
            return Rule()
        if not (self.precision or self.recall):
            return guarantee.rule(self.asks[0].rate, self.assurance)
        if by_class is None:
            raise SecondguessError(
                "This run was saved without the rows that precision and recall are certified on. Run it again, or add "
                f"them from new labelled rows with {RECERTIFY}."
            )
        return by_class.rule(self.asks, guarantee, self.assurance or guarantee.assurance)

    @property
    def certified(self) -> list[bool]:
        """For each promise, whether it lets any of the rows that it restricts through."""
        if isinstance(self.rule, Rule):
            return [self.rule.threshold is not None] * len(self.asks)
        return [threshold < np.inf for threshold in self.rule.thresholds]

    def describe(self, ask: Ask) -> str:
        if ask.kind == "max_error":
            return f"an error rate of {100 * ask.rate:g}%"
        return f"a {ask.kind} of {100 * (1 - ask.rate):g}% for '{self.pipeline.labels[ask.label]}'"

    def warnings(self) -> list[str]:
        """What cannot be certified, and so goes to review."""
        if not (self and (guarantee := self.pipeline.guarantee)):
            return []
        if isinstance(self.rule, Rule):
            return [] if self.certified[0] else [out_of_reach(guarantee, self.asks[0].rate, self.assurance)]
        failed = [ask for ask, certified in zip(self.asks, self.certified, strict=True) if not certified]
        return [self._shortfall(ask) for ask in failed[::-1]]  # A promise by class is the likelier cause.

    def notes(self) -> Iterator[str]:
        """What the promises that were asked for leave open."""
        by_class, labels = self.pipeline.by_class, self.pipeline.labels
        if self.max_error is None and any(self.certified):
            yield "Accepted answers that no promise is about may be wrong at any rate. --max-error bounds them too."
        elif self.max_error is not None and by_class:
            worse = worse_classes(by_class.rows, self.rule.accepts(by_class.rows), self.max_error, labels)
            yield from classes_past_rate(worse, self.max_error)

    def _shortfall(self, ask: Ask) -> str:
        assert self.pipeline.by_class and self.pipeline.guarantee
        guarantee, rows = self.pipeline.guarantee, self.pipeline.by_class.rows
        members, name = rows.take(ask.members(rows)), self.pipeline.labels[ask.label]
        reviewed, kind = {
            "max_error": ("row", ""),
            "precision": (f"answer '{name}'", " with that answer"),
            "recall": (f"answer but '{name}'", " of that class"),
        }[ask.kind]
        have, needed = len(members.independent()), rows_needed(ask.rate, self.assurance or guarantee.assurance)
        sentence = (
            f"{self.describe(ask)} cannot be certified, so every {reviewed} goes to review. It takes at least "
            f"{needed:,} certification {'groups' if rows.grouped else 'rows'}{kind}, and more for each error; this "
            f"run has {have:,}"
        )
        if have >= needed:
            sentence += f", with {percent((members.correct == 0).mean())} errors"
            sentence += ". The promises are certified together, so ask for fewer" * (len(self.asks) > 1)
        return f"{sentence[0].upper()}{sentence[1:]}."

    def _class(self, name: Any) -> int:
        labels, name = self.pipeline.labels, literal(name.item() if isinstance(name, np.generic) else name)
        if not labels:
            raise SecondguessError("Precision and recall need classes, and this run is a rewriter.")
        if label_key(name) not in (keys := list(map(label_key, labels))):
            nearest = truncate_list(difflib.get_close_matches(name, labels, n=10, cutoff=0), 10)
            raise SecondguessError(f"There is no class '{name}'. The nearest are: {nearest}.")
        return keys.index(label_key(name))


def check_share(value: Any, name: str, example: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise SecondguessError(f"{name} must be a number between 0 and 1, such as {example}; got {value!r}.")
