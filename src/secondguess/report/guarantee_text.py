"""The guarantee in plain words, from the `guarantee` of a run's metrics."""

import math
import shlex
from collections.abc import Sequence
from typing import Any

from secondguess.guarantee.bounds import lower_bound, rows_needed
from secondguess.guarantee.certificate import RECERTIFY

Summary = dict[str, Any] | None  # None for a run that set no rows aside
MOST_CLASSES = 3  # that are named as past a rate
HOPELESS = 0.25  # More rows are said not to help only if less than this share could be accepted.


def percent(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def answers(guarantee: Summary) -> list[str]:
    """Which answers can be acted on: any doubts, a sentence for each rate, and the conditions."""
    parts = contradictions, certified_sentences, class_sentences, missed_sentences, conditions
    return [sentence for part in parts for sentence in part(guarantee)]


def certified_rates(guarantee: Summary) -> list[dict[str, Any]]:
    """The laxest first."""
    if guarantee is None or guarantee["reason"]:
        return []
    return [rate for rate in guarantee["rates"][::-1] if rate["threshold"] is not None]


def contradictions(guarantee: Summary) -> list[str]:
    """What speaks against the certified rates. It goes before anything else."""
    if guarantee is None:
        return []
    found = []
    for rate in [] if guarantee["test_certified"] else certified_rates(guarantee)[::-1]:
        errors = rate.get("text_errors", rate["test_errors"])
        texts = rate.get("texts", rate["test_accepted"])
        if lower_bound(errors, texts, 0.95) > rate["max_error"]:
            found.append(
                f"The test rows contradict the certified rate of {percent(rate['max_error'])}: {errors:,} of the "
                f"{texts:,} accepted texts are wrong ({percent(errors / texts)})."
            )
    if found:
        found.append(
            "Do not rely on the guarantee for texts like the test rows, which probably differ from those it was "
            f"certified on. Certify on such texts with {RECERTIFY}."
        )
    return [*found, *guarantee.get("warnings", [])]  # Only an earlier release certified beside a warning.


def certified_sentences(guarantee: Summary) -> list[str]:
    """What is certified, or why nothing is."""
    if guarantee is None:
        return ["No error rate is certified, because no rows were set aside for that. Add dataset.certify=0.5."]
    if reason := guarantee["reason"]:
        advice = "" if guarantee["withheld"] else ". Add more labelled texts that differ."
        return [f"No error rate can be certified, because {reason}{advice}"]
    certified = certified_rates(guarantee)
    lowest = guarantee["lowest_rate"]
    missed = [rate["max_error"] for rate in guarantee["rates"] if rate["threshold"] is None]
    sentences = [_certified(rate, guarantee["test_certified"]) for rate in certified]
    if missed and missed[-1] < lowest < 1 and all(lowest <= rate["max_error"] for rate in certified):
        sentences.append(lowest_rate_sentence(guarantee["rows"], lowest))
    return sentences


def class_sentences(guarantee: Summary) -> list[str]:
    """At the laxest certified rate, the classes that are clearly past it."""
    rates = certified_rates(guarantee)
    return classes_past_rate(rates[0].get("worse_classes", []), rates[0]["max_error"]) if rates else []


def classes_past_rate(worse: Sequence[dict[str, Any]], rate: float) -> list[str]:
    sentences = []
    for case in worse[:MOST_CLASSES]:
        name = case["class"]
        count = f"{case['wrong']:,} of {case['rows']:,}"
        if case["by"] == "precision":
            fact = f"{count} accepted answers '{name}' are wrong"
        else:
            fact = f"{count} rows of '{name}' are accepted under another answer"
        option = f"--{case['by']} {shlex.quote(f'{name}={1 - rate:g}')}"
        sentences.append(f"At {percent(rate)} overall, {fact} ({percent(case['wrong'] / case['rows'])}). Add {option}")
    if len(worse) > MOST_CLASSES:
        sentences.append(f"{len(worse) - MOST_CLASSES:,} more such cases are in metrics.json.")
    return sentences


def missed_sentences(guarantee: Summary) -> list[str]:
    if guarantee is None or guarantee["reason"]:
        return []
    size = guarantee["rows"], guarantee["groups"], guarantee["confidence"]
    return [
        f"At most {percent(rate['max_error'])} errors: cannot be certified.{estimate_sentence(rate, *size)}"
        for rate in guarantee["rates"][::-1]
        if rate["threshold"] is None
    ]


def conditions(guarantee: Summary) -> list[str]:
    """What the promise means, and what it rests on."""
    if guarantee is None or guarantee["reason"]:
        return []
    new = "new groups" if guarantee["groups"] else "new texts"
    sentences = [
        f"A certified rate holds with probability {percent(guarantee['confidence'])}, on {new} that are drawn like "
        "these. It is for all classes together."
    ]
    if guarantee.get("audited"):
        sentences.append("These rows must be new to the model: it was neither trained nor tuned on them.")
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
            "goes to review, unless copies that were not trained on show that its answer is right often enough."
        )
    if singletons := guarantee["spared"]:
        sentences.append(
            "Some classes have a single text, so new texts may belong to classes that the run lacks. Rows counted as "
            f"errors to allow for that: {singletons:,}. Merge such classes or add examples, and more can be certified."
        )
    return sentences


def more_rows(rate: dict[str, Any]) -> str:
    """For a rate out of reach."""
    if rate["more_rows"] is not None:
        return f"about {rate['more_rows']:,}"
    return "unlikely to help" if rate["estimated_interval"][1] < HOPELESS else "too few rows to tell"


def lowest_rate_sentence(rows: int, rate: float) -> str:
    return f"The lowest error rate that the {rows:,} certification rows support is {percent(rate)}."


def _certified(rate: dict[str, Any], test_certified: bool) -> str:
    # Confidences crowd near 1, where four digits would name another threshold.
    digits = max(4, 2 - math.floor(math.log10(abs(1 - rate["threshold"]) or 1)))
    score = "to which the model itself gave" if rate.get("score") == "baseline" else "with"
    sentence = (
        f"At most {percent(rate['max_error'])} errors: accept {percent(rate['certified_share'])} of the predictions, "
        f"those {score} a confidence of {rate['threshold']:.{digits}f} or more."
    )
    if repeated := rate.get("repeated_to_review"):
        sentence += f" Often repeated texts that go to review all the same: {repeated:,}."
    if test_certified:
        return sentence
    return (
        f"{sentence} On the test split that accepted {percent(rate['test_share'])}, with {rate['test_errors']:,} wrong "
        f"among {rate['test_accepted']:,} ({percent(rate['test_errors'] / max(1, rate['test_accepted']))})."
    )


def estimate_sentence(rate: dict[str, Any], rows: int, groups: int | None, assurance: float) -> str:
    needed = rows_needed(rate["max_error"], assurance)
    if groups and groups < needed:
        return (
            f" That takes at least {needed:,} held-out groups, however many rows they have, and there are {groups:,}."
        )
    if "estimated_share" not in rate:
        return ""
    share = rate["estimated_share"]
    low, high = rate["estimated_interval"]
    more = rate["more_rows"]
    estimate = f" An estimated {share:.0%} of the predictions would meet it (95% interval {low:.0%} to {high:.0%})."
    if more is not None:
        source = " from new groups" if groups else ""
        return f"{estimate} About {more:,} more labelled rows{source}, held out with these {rows:,}, may certify it."
    if high < HOPELESS:
        return f"{estimate} More rows alone are unlikely to certify it for many of them."
    return f"{estimate} These rows are too few to tell whether more would certify it."
