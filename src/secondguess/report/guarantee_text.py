"""The guarantee in plain words, from the `guarantee` of a run's metrics."""

import math
from typing import Any

from secondguess.confidence.guarantee import RECERTIFY, Guarantee
from secondguess.confidence.sample_size import estimate_sample_size
from secondguess.risk.bounds import lower_bound


def percent(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def contradictions(guarantee: dict[str, Any] | None) -> list[str]:
    """The certified rates that the test split speaks against. They go before anything else."""
    found = []
    for rate in guarantee["rates"] if guarantee and not guarantee["test_certified"] else []:
        if rate["threshold"] is None:
            continue
        errors, texts = rate.get("text_errors", rate["test_errors"]), rate.get("texts", rate["test_accepted"])
        if lower_bound(errors, texts, 0.95) > rate["max_error"]:
            found.append(
                f"The test rows contradict the certified rate of {percent(rate['max_error'])}: {errors:,} of the "
                f"{texts:,} accepted texts are wrong ({percent(errors / texts)})."
            )
    advice = (
        "Do not rely on the guarantee for texts like the test rows, which probably differ from those it was certified "
        f"on. Certify on such texts with {RECERTIFY}."
    )
    return [*found, advice] if found else []


def answers(guarantee: dict[str, Any] | None) -> list[str]:
    """Which predictions can be acted on: contradictions, then a sentence for each rate, then the small print."""
    return contradictions(guarantee) + rate_sentences(guarantee) + conditions(guarantee)


def rate_sentences(guarantee: dict[str, Any] | None) -> list[str]:
    """The certified rates, and then those out of reach."""
    missed = [] if guarantee is None or guarantee["reason"] else guarantee["rates"][::-1]
    return certified_sentences(guarantee) + [
        f"At most {percent(rate['max_error'])} errors: cannot be certified.{_estimate(rate, (guarantee or {})['rows'])}"
        for rate in missed
        if rate["threshold"] is None
    ]


def certified_sentences(guarantee: dict[str, Any] | None) -> list[str]:
    """What is certified, or why nothing is."""
    if guarantee is None:
        return ["No error rate is certified, because no rows were set aside for that. Add dataset.certify=0.5."]
    if reason := guarantee["reason"]:
        return [f"No error rate can be certified, because {reason}. Add more labelled texts that differ."]
    certified = [rate for rate in guarantee["rates"] if rate["threshold"] is not None]
    missed = [rate["max_error"] for rate in guarantee["rates"] if rate["threshold"] is None]
    sentences, lowest = (
        [_certified(rate, guarantee["test_certified"]) for rate in certified],
        guarantee["lowest_rate"],
    )
    if missed and missed[-1] < lowest < 1 and all(lowest <= rate["max_error"] for rate in certified):
        sentences.append(lowest_rate_sentence(guarantee["rows"], lowest))
    return sentences


def conditions(guarantee: dict[str, Any] | None) -> list[str]:
    """What the promise means, and what it rests on."""
    if guarantee is None or guarantee["reason"]:
        return []
    sentences = [
        f"A certified rate holds with probability {percent(guarantee['confidence'])}, on new texts that come the way "
        "these came. That probability is for one rate at a time, not for all of them together."
    ]
    if source := guarantee.get("certified_on"):
        sentences.append(f"It was certified on {guarantee['rows']:,} rows of {source}.")
    elif guarantee["test_certified"]:
        sentences.append(
            f"The test rows are among the {guarantee['rows']:,} that chose the threshold, so they do not test it "
            "independently."
        )
    if frequent := guarantee["stock_texts"]:
        sentences.append(
            f"Texts or templates that each fill 1% of the file or more: {frequent:,}. The shares leave them out. Each "
            "goes to review, unless its own copies show that its answer is right often enough."
        )
    if singletons := guarantee["spared"]:
        sentences.append(
            f"Some classes have a single text, so new texts may belong to classes that the run lacks. Rows counted as "
            f"errors to allow for that: {singletons:,}. Merge such classes or add examples, and more can be certified."
        )
    return sentences


def lowest_rate_sentence(rows: int, rate: float) -> str:
    return f"The lowest error rate that the {rows:,} certification rows support is {percent(rate)}."


def out_of_reach(guarantee: Guarantee, max_error: float, assurance: float | None = None) -> str:
    """The warning for a rate that leaves every row at review."""
    opening = f"An error rate of {100 * max_error:g}% cannot be certified, so every row goes to review"
    if reason := guarantee.reason:
        return f"{opening}: {reason}. Certify on new labelled rows with {RECERTIFY}."
    warning = f"{opening}.{_estimate(estimate_sample_size(guarantee, max_error, assurance), guarantee.rows)}"
    lowest = guarantee.lowest_rate(assurance)
    if lowest < max_error:
        return f"{warning} Each rate is tested on its own, and {percent(lowest)} did pass: ask for that."
    return f"{warning} {lowest_rate_sentence(guarantee.rows, lowest)}" if lowest < 1 else warning


def _certified(rate: dict[str, Any], test_certified: bool) -> str:
    # Confidences crowd near 1, where four digits would name another threshold.
    digits = max(4, 2 - math.floor(math.log10(abs(1 - rate["threshold"]) or 1)))
    sentence = (
        f"At most {percent(rate['max_error'])} errors: accept {percent(rate['certified_share'])} of the predictions, "
        f"those with a confidence of {rate['threshold']:.{digits}f} or more."
    )
    if repeated := rate.get("repeated_to_review"):
        sentence += f" Often repeated texts that go to review all the same: {repeated:,}."
    if test_certified:
        return sentence
    return (
        f"{sentence} On the test split that accepted {percent(rate['test_share'])}, with {rate['test_errors']:,} wrong "
        f"among {rate['test_accepted']:,} ({percent(rate['test_errors'] / max(1, rate['test_accepted']))})."
    )


def _estimate(rate: dict[str, Any], rows: int) -> str:
    if "estimated_share" not in rate:
        return ""
    share, (low, high), more = rate["estimated_share"], rate["estimated_interval"], rate["more_rows"]
    estimate = f" An estimated {share:.0%} of the predictions would meet it (95% interval {low:.0%} to {high:.0%})."
    if more is None:
        return f"{estimate} More rows alone are unlikely to certify it."
    return f"{estimate} About {more:,} more labelled rows, held out with these {rows:,}, may certify it."
