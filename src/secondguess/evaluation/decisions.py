"""What the certified thresholds do on labelled rows: a run's test split, or a later file."""

from typing import Any

import numpy as np

from secondguess.confidence.guarantee import Guarantee, Rule
from secondguess.confidence.sample_size import estimate_sample_size
from secondguess.confidence.scored import Scored
from secondguess.risk.bounds import lower_bound, upper_bound

RATES = (0.01, 0.02, 0.05)


def check(rule: Rule, max_error: float, once: Scored) -> dict[str, Any]:
    """New rows contradict a rate when the lower 95% bound on the accepted ones' error exceeds it.

    `once` has one copy of each text.
    """
    if rule.threshold is None:
        return {"verdict": "not certified"}
    correct = once.correct[rule.accepts(once.hashes, once.score)]
    texts, errors = len(correct), int((correct == 0).sum())
    low, high = (float(bound(errors, texts, 0.95)) for bound in (lower_bound, upper_bound))
    verdict = "contradicted" if low > max_error else "consistent"
    return {"verdict": verdict, "texts": texts, "text_errors": errors, "error_bounds": [low, high]}


def decisions(guarantee: Guarantee, test: Scored, test_certified: bool, fitted: np.ndarray) -> dict[str, Any]:
    """At the usual rates, and at the lowest that can be certified if none of those can.

    A test split that did not certify is a check, by its texts that are not among the hashes `fitted`.
    """
    lowest, new = guarantee.lowest_rate(), test.take(~np.isin(test.hashes, fitted)).deduplicated()
    none = all(guarantee.threshold(rate) is None for rate in RATES)
    outcomes = []
    for rate in (*RATES, *([lowest] if none and lowest < 1 else [])):
        rule = guarantee.rule(rate)
        outcome: dict[str, Any] = {"max_error": rate, "threshold": rule.threshold}
        if rule.threshold is None:
            outcome |= estimate_sample_size(guarantee, rate)
        else:
            correct = test.correct[rule.accepts(test.hashes, test.score)]
            outcome |= {
                "certified_share": rule.share,
                "test_share": len(correct) / max(len(test), 1),
                "test_accepted": len(correct),
                "test_errors": int((correct == 0).sum()),
                "repeated_to_review": sum(own == np.inf for own in rule.own.values()),
            }
            outcome |= {} if test_certified else check(rule, rate, new)
        outcomes.append(outcome)
    return {
        "confidence": guarantee.assurance,
        "rows": guarantee.rows,
        "lowest_rate": lowest,
        "rates": outcomes,
        "texts": guarantee.texts,
        "test_certified": test_certified,
        "stock_texts": sum(text.frequent for text in guarantee.duplicates),
        "spared": guarantee.singletons,
        "reason": guarantee.reason,
    }
