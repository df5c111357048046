"""The terms that a user asks for, checked and turned into a certified rule."""

import difflib
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.labels import label_key
from secondguess.files.table import literal, truncate_list
from secondguess.guarantee.certificate import RECERTIFY, Certificate
from secondguess.guarantee.label_sets import LabelSets
from secondguess.guarantee.promises import Promise, Rule
from secondguess.messages import Message
from secondguess.report import promise_text

ByClass = Mapping[Any, float]  # by class


class Terms(NamedTuple):
    rule: Rule | None  # None if no promise was asked for
    label_sets: LabelSets | None
    messages: list[Message]  # what cannot be certified, and what the promises leave open


class Certifier:
    """It remembers its answers, since a service asks for the same terms with every text."""

    def __init__(self, certificate: Certificate | None, labels: list[str]) -> None:
        self.certificate = certificate
        self._labels = labels
        self._known: dict[tuple, Terms] = {}

    def terms(
        self,
        max_error: float | None,
        assurance: float | None,
        precision: ByClass | None,
        recall: ByClass | None,
        cover: float | None = None,
    ) -> Terms:
        promises = promises_asked(self._labels, max_error, precision, recall)
        if assurance is not None:
            check_share(assurance, "The assurance", "0.9 for 90%")
        if assurance is not None and not promises:
            raise SecondguessError("An assurance is for a promise. Ask for one too, with --max-error or max_error=.")
        if cover is not None and not self._labels:
            raise SecondguessError("top and cover need classes, and this run is a rewriter.")
        if cover is not None:
            check_share(cover, "The coverage", "0.95 for 95%")
        if (promises, assurance, cover) not in self._known:
            self._known[promises, assurance, cover] = self._certify(promises, assurance, cover)
        return self._known[promises, assurance, cover]

    def _certify(self, promises: tuple[Promise, ...], assurance: float | None, cover: float | None) -> Terms:
        if not (promises or cover):
            return Terms(None, None, [])
        if self.certificate is None:
            raise SecondguessError(
                "This run set no rows aside to certify an error rate or to size label sets on. Run it again with "
                f"dataset.certify=0.5, or certify it on new labelled rows with {RECERTIFY}."
            )
        rule = self.certificate.rule(promises, assurance) if promises else None
        label_sets = self.certificate.label_sets(cover, rule) if cover else None
        messages = promise_text.messages(self.certificate, rule, assurance, self._labels) if rule else []
        if self.certificate.withheld and not rule:
            messages.append(Message(f"Every set holds every label, because {self.certificate.withheld}"))
        return Terms(rule, label_sets, messages)


def promises_asked(
    labels: list[str], max_error: float | None, precision: ByClass | None, recall: ByClass | None
) -> tuple[Promise, ...]:
    """From the arguments of `predict`."""
    promises = []
    if max_error is not None:
        check_share(max_error, "The error rate", "0.02 for 2%")
        promises.append(Promise("max_error", max_error))
    for kind, asked in (("precision", precision), ("recall", recall)):
        if not isinstance(asked, Mapping | None):
            raise SecondguessError(f"{kind} must map classes to shares, such as {{'refund': 0.98}}; got {asked!r}.")
        for name, share in (asked or {}).items():
            check_share(share, f"The {kind} of '{name}'", "0.95 for 95%")
            label = _class_number(labels, name)
            promises.append(Promise(kind, round(1 - float(share), 12), label, labels[label]))  # type: ignore[arg-type]
    return tuple(promises)


def check_share(value: object, name: str, example: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise SecondguessError(f"{name} must be a number between 0 and 1, such as {example}; got {value!r}.")


def _class_number(labels: list[str], name: object) -> int:
    if not labels:
        raise SecondguessError("Precision and recall need classes, and this run is a rewriter.")
    name = literal(name.item() if isinstance(name, np.generic) else name)
    keys = [label_key(label) for label in labels]
    if label_key(name) not in keys:
        nearest = truncate_list(difflib.get_close_matches(name, labels, n=10, cutoff=0), 10)
        raise SecondguessError(f"There is no class '{name}'. The nearest are: {nearest}.")
    return keys.index(label_key(name))
