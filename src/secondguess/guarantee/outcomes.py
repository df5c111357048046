"""What the certified rules do on labelled rows, and what a rate that is out of reach would take."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from secondguess.confidence.scored import Role, Scored
from secondguess.guarantee.bounds import lower_bound, upper_bound
from secondguess.guarantee.certificate import RECERTIFY, Certificate
from secondguess.guarantee.checks import FALSE_ALARMS
from secondguess.guarantee.promises import Promise, Rule
from secondguess.guarantee.track import ANY_ERROR_RATE, Track

RATES = (0.01, 0.02, 0.05)
GROWTH = np.geomspace(1.25, 200, 60)  # the multiples of today's rows that are tried


def summary(certificate: Certificate, test: Scored, certified_test: bool, labels: Sequence[str]) -> dict[str, Any]:
    """`guarantee` in metrics.json: the usual rates, and the lowest that can be certified if none of those can."""
    lowest = certificate.lowest_rate()
    rules = [certificate.at(rate) for rate in RATES]
    if lowest < 1 and not any(rule.certified[0] for rule in rules):
        rules.append(certificate.at(lowest))
    rows = certificate.rows
    return {
        "confidence": certificate.assurance,
        "rows": certificate.size,
        "lowest_rate": lowest,
        "rates": [_at_rate(certificate, rule, test, certified_test, labels) for rule in rules],
        "texts": len(np.unique(rows.hashes)),
        "groups": group_count(rows),
        "test_certified": certified_test,
        "stock_texts": sum(text.frequent for text in certificate.held_out.duplicates),
        "spared": int((certificate.held_out.rows.role == Role.SINGLETON).sum()),
        "reason": reason_for_nothing(certificate),
        "withheld": certificate.withheld is not None,
    }


def _at_rate(
    certificate: Certificate, rule: Rule, test: Scored, certified_test: bool, labels: Sequence[str]
) -> dict[str, Any]:
    (promise,), (threshold,), (exceptions,) = rule.promises, rule.thresholds, rule.exceptions
    if threshold == np.inf:
        return {"max_error": promise.rate, "threshold": None} | estimates(certificate, [promise.rate])[0]
    accepted = rule.accepts(test)
    track = certificate.own if certificate.own and rule.own_confidence else certificate.ours
    outcome = {
        "max_error": promise.rate,
        "threshold": threshold,
        "score": "baseline" if rule.own_confidence else "calibrated",
        "certified_share": float(track.shares(np.array([threshold]))[0]),
        "test_share": int(accepted.sum()) / max(len(test), 1),
        "test_accepted": int(accepted.sum()),
        "test_errors": int((accepted & test.wrong).sum()),
        "repeated_to_review": sum(own == np.inf for own in exceptions.values()),
        "worse_classes": worse_classes(test, accepted, promise.rate, labels),
    }
    if certified_test:
        return outcome
    return outcome | verdict(rule, promise, test.take(certificate.held_out.is_new(test)))


def acceptance_curve(certificate: Certificate) -> tuple[np.ndarray, np.ndarray]:
    """The error rates at which the search gets a step further, and the share that is certified from each on."""
    tracks, assurance = certificate.tracks()
    searches = [] if certificate.withheld else [(track, track.steps([ANY_ERROR_RATE], assurance)) for track in tracks]
    rates = np.unique(np.concatenate([[0, 1], *(steps.bounds[0] for _, steps in searches)]))
    shares = [np.zeros(len(rates))]
    for track, steps in searches:
        shares.append(track.shares(np.array([steps.last_passing([rate])[0] for rate in rates])))
    return rates, np.max(shares, axis=0)


def contradiction(found: dict[str, Any]) -> str | None:
    """How the test rows of a `summary` speak against its rates, if they do."""
    for rate in reversed(found["rates"]):
        if rate.get("verdict") == "contradicted":
            return (
                f"the test rows contradict the certified rate of {100 * rate['max_error']:g}%: {rate['text_errors']:,} "
                f"of the {rate['texts']:,} accepted texts are wrong. They probably differ from the rows that certified "
                f"it, so certify on such texts with {RECERTIFY}"
            )
    return None


def group_count(rows: Scored) -> int | None:
    return len(np.unique(rows.groups)) if rows.grouped else None


def reason_for_nothing(certificate: Certificate) -> str | None:
    """Why no rate at all can be certified, if none can."""
    if certificate.withheld or certificate.lowest_rate() < 1:
        return certificate.withheld
    if certificate.size:
        return f"too few of the {certificate.size:,} certification rows are confident and right"
    if any(text.frequent for text in certificate.held_out.duplicates):
        return "the held-out rows are copies of a few texts or templates, which say nothing about other texts"
    return "every held-out row has a text or a group that the run was fitted on"


def verdict(rule: Rule, promise: Promise, rows: Scored) -> dict[str, Any]:
    """New rows contradict a promise if the lower 95% bound on their error rate exceeds its rate.

    Each text and group counts once.
    """
    if not rule.certified[rule.promises.index(promise)]:
        return {"verdict": "not certified"}
    rows = rows.independent()
    texts, errors = (int(mask.sum()) for mask in promise.masks(rows, rule.accepts(rows)))
    bounds = [float(lower_bound(errors, texts, 0.95)), float(upper_bound(errors, texts, 0.95))]
    if not texts:
        word = "untested"
    elif bounds[0] > promise.rate:
        word = "contradicted"
    else:
        word = "consistent"
    return {"verdict": word, "texts": texts, "text_errors": errors, "error_bounds": bounds}


def worse_classes(rows: Scored, accepted: np.ndarray, rate: float, labels: Sequence[str]) -> list[dict[str, Any]]:
    """The classes that are clearly past an overall `rate`, the worst first.

    By `precision`, too many of a class's accepted answers are wrong. By `recall`, too many of its rows are accepted
    under another answer.
    """
    independent = rows.one_per_cluster()
    rows, accepted = rows.take(independent), accepted[independent]
    assurance = 1 - FALSE_ALARMS / max(2 * len(labels), 1)
    found = []
    for kind, classes, counted in (("precision", rows.answers, accepted), ("recall", rows.labels, True)):
        total = np.bincount(classes[counted & (classes >= 0)], minlength=len(labels))
        wrong = np.bincount(classes[accepted & rows.wrong & (classes >= 0)], minlength=len(labels))
        for index in np.flatnonzero(lower_bound(wrong, total, assurance) > rate).tolist():
            found.append({"class": labels[index], "by": kind, "wrong": int(wrong[index]), "rows": int(total[index])})
    return sorted(found, key=lambda case: -case["wrong"] / case["rows"])


def estimates(certificate: Certificate, rates: Sequence[float], assurance: float | None = None) -> list[dict[str, Any]]:
    """For each rate, the share that could be accepted with its 95% interval, and the further rows to certify some.

    Empty without counts or rows. `more_rows` is None where no number of rows would, at the error rates seen.
    """
    tracks, assurance = certificate.tracks(assurance=assurance)
    usable = [track for track in tracks if track.size and track.counts is not None and not certificate.withheld]
    if not (usable and len(rates)):
        return [{} for _ in rates]
    by_rate = zip(*(_estimates(track, rates, assurance) for track in usable), strict=True)
    return [min(cases, key=lambda case: (case["more_rows"] or np.inf, -case["estimated_share"])) for cases in by_rate]


def _estimates(track: Track, rates: Sequence[float], assurance: float) -> Iterator[dict[str, Any]]:
    assert track.counts is not None
    errors, rows = track.counts  # each [V, T]
    shares = track.shares(track.thresholds)
    seen = [errors / np.maximum(rows, 1e-9), upper_bound(errors, rows, 0.975), lower_bound(errors, rows, 0.975)]
    likely = (errors + 0.5) / (rows + 1)  # Without half an error, a few rows with none would promise too much.
    grown = GROWTH[:, None, None] * rows
    provable = upper_bound(likely * grown, grown, assurance).max(1)  # [growth, T]
    for rate in rates:
        share, *ends = (float(np.max(shares, where=view.max(0) <= rate, initial=0)) for view in seen)
        enough = (provable <= rate).any(1)
        more = (GROWTH[enough.argmax()] - 1) * track.size
        yield {
            "estimated_share": share,
            "estimated_interval": ends,
            "more_rows": int(np.ceil(float(f"{more:.2g}"))) if enough.any() else None,
        }
