"""What the certified rules do on labelled rows: a run's test split, or a later file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from secondguess.confidence.by_class import Ask, JointRule
from secondguess.confidence.guarantee import Guarantee, Rule
from secondguess.confidence.sample_size import estimate_sample_size
from secondguess.confidence.scored import Scored
from secondguess.guarantee.bounds import lower_bound, upper_bound
from secondguess.guarantee.checks import FALSE_ALARMS

RATES = (0.01, 0.02, 0.05)


def check(rule: Rule | JointRule, ask: Ask, rows: Scored, certified: bool) -> dict[str, Any]:
    """New rows contradict a promise when the lower 95% bound on their error rate exceeds its rate.

    `rows` must be independent.
    """
    if not certified:
        return {"verdict": "not certified"}
    accepted, members = rule.accepts(rows), ask.members(rows)
    texts = int((members if ask.kind == "recall" else members & accepted).sum())
    errors = int((members & accepted & (rows.correct == 0)).sum())
    low, high = (float(bound(errors, texts, 0.95)) for bound in (lower_bound, upper_bound))
    verdict = "untested" if not texts else "contradicted" if low > ask.rate else "consistent"
    return {"verdict": verdict, "texts": texts, "text_errors": errors, "error_bounds": [low, high]}


def worse_classes(rows: Scored, accepted: np.ndarray, rate: float, labels: Sequence[str]) -> list[dict[str, Any]]:
    """The classes that are clearly past an overall `rate`, the worst first.

    By `precision`, too many of a class's accepted answers are wrong. By `recall`, too many of its rows are accepted
    under another answer.
    """
    found, one = [], rows.one_per_cluster()
    rows, accepted = rows.take(one), accepted[one]
    for kind, classes, counted in (("precision", rows.answers, accepted), ("recall", rows.labels, rows.labels >= 0)):
        total, wrong = (
            np.bincount(classes[mask & (classes >= 0)], minlength=len(labels))
            for mask in (counted, accepted & (rows.correct == 0))
        )
        low = lower_bound(wrong, total, 1 - FALSE_ALARMS / max(2 * len(labels), 1))
        found += [
            {"class": labels[index], "by": kind, "wrong": int(wrong[index]), "rows": int(total[index])}
            for index in np.flatnonzero(low > rate).tolist()
        ]
    return sorted(found, key=lambda one: -one["wrong"] / one["rows"])


def decisions(guarantee: Guarantee, test: Scored, new: np.ndarray | None, labels: Sequence[str] = ()) -> dict[str, Any]:
    """At the usual rates, and at the lowest that can be certified if none of those can.

    `new` marks the test rows that check the rates. It is None if the test rows themselves certified.
    """
    lowest, outcomes = guarantee.lowest_rate(), []
    none = all(guarantee.threshold(rate) is None for rate in RATES)
    for rate in (*RATES, *([lowest] if none and lowest < 1 else [])):
        rule = guarantee.rule(rate)
        outcome: dict[str, Any] = {"max_error": rate, "threshold": rule.threshold}
        if rule.threshold is None:
            outcome |= estimate_sample_size(guarantee, rate)
        else:
            correct = test.correct[accepted := rule.accepts(test)]
            outcome |= {
                "certified_share": rule.share,
                "test_share": len(correct) / max(len(test), 1),
                "test_accepted": len(correct),
                "test_errors": int((correct == 0).sum()),
                "repeated_to_review": sum(own == np.inf for own in rule.own.values()),
                "worse_classes": worse_classes(test, accepted, rate, labels),
            }
            if new is not None:
                outcome |= check(rule, Ask("max_error", -1, rate), test.take(new).independent(), certified=True)
        outcomes.append(outcome)
    return {
        "confidence": guarantee.assurance,
        "rows": guarantee.rows,
        "lowest_rate": lowest,
        "rates": outcomes,
        "texts": guarantee.texts,
        "groups": guarantee.groups,
        "test_certified": new is None,
        "stock_texts": sum(text.frequent for text in guarantee.duplicates),
        "spared": guarantee.singletons,
        "reason": guarantee.reason,
        "warnings": guarantee.warnings,
    }
