"""What to tell someone who asks for promises: which cannot be certified, and what the others leave open."""

from secondguess.guarantee import outcomes
from secondguess.guarantee.bounds import rows_needed
from secondguess.guarantee.certificate import RECERTIFY, Certificate
from secondguess.guarantee.promises import Promise, Rule
from secondguess.messages import Message
from secondguess.report.guarantee_text import classes_past_rate, estimate_sentence, lowest_rate_sentence, percent


def messages(certificate: Certificate, rule: Rule, assurance: float | None, labels: list[str]) -> list[Message]:
    sentences = shortfalls(certificate, rule, assurance)
    if rule.own_confidence and certificate.learnt:
        sentences.append(
            "The decisions go by the model's own confidence, which accepts more here. `confidence` is ours."
        )
    first = rule.promises[0]
    if first.kind == "max_error" and labels:
        rows = certificate.ours.sample
        sentences += classes_past_rate(outcomes.worse_classes(rows, rule.accepts(rows), first.rate, labels), first.rate)
    elif first.kind != "max_error" and any(rule.certified):
        sentences.append(
            "Accepted answers that no promise is about may be wrong at any rate. --max-error bounds them too."
        )
    return [Message(sentence) for sentence in sentences]


def below_raters(rule: Rule | None, rater_error: float | None) -> list[str]:
    """For a run whose labels were raters' votes."""
    if not (rule and rater_error) or min(promise.rate for promise in rule.promises) >= rater_error:
        return []
    return [
        f"One rater differs from the others' majority on {percent(rater_error)} of the votes. A promise below that "
        "rate is about the majority's label, and means little."
    ]


def shortfalls(certificate: Certificate, rule: Rule, assurance: float | None = None) -> list[str]:
    """What cannot be certified, and so goes to review."""
    if certificate.withheld:
        return [f"Nothing can be certified, so every row goes to review: {certificate.withheld}"]
    failed = [promise for promise, certified in zip(rule.promises, rule.certified, strict=True) if not certified]
    if failed and [promise.kind for promise in rule.promises] == ["max_error"]:
        return [_out_of_reach(certificate, failed[0].rate, assurance or certificate.assurance)]
    return [_too_few(certificate, rule, promise, assurance) for promise in reversed(failed)]  # those by class first


def _out_of_reach(certificate: Certificate, max_error: float, assurance: float) -> str:
    opening = f"An error rate of {100 * max_error:g}% cannot be certified, so every row goes to review"
    if reason := outcomes.reason_for_nothing(certificate):
        return f"{opening}: {reason}. Certify on new labelled rows with {RECERTIFY}."
    estimate = outcomes.estimates(certificate, [max_error], assurance)[0] | {"max_error": max_error}
    groups = outcomes.group_count(certificate.rows)
    sentence = f"{opening}.{estimate_sentence(estimate, certificate.size, groups, assurance)}"
    lowest = certificate.lowest_rate(assurance)
    return f"{sentence} {lowest_rate_sentence(certificate.size, lowest)}" if lowest < 1 else sentence


def _too_few(certificate: Certificate, rule: Rule, promise: Promise, assurance: float | None) -> str:
    tracks, assurance = certificate.tracks(rule.promises, assurance)
    rows = tracks[-1].sample
    members = rows.take(promise.members(rows))
    reviewed, of_kind = {
        "max_error": ("row", ""),
        "precision": (f"answer '{promise.name}'", " with that answer"),
        "recall": (f"answer but '{promise.name}'", " of that class"),
    }[promise.kind]
    have = len(members.independent())
    needed = rows_needed(promise.rate, assurance)
    sentence = (
        f"{promise} cannot be certified, so every {reviewed} goes to review. It takes at least {needed:,} "
        f"certification {'groups' if rows.grouped else 'rows'}{of_kind}, and more for each error; this run has {have:,}"
    )
    if have >= needed:
        sentence += f", with {percent(members.wrong.mean())} errors"
    if have >= needed and len(rule.promises) > 1:
        sentence += ". The promises are certified together, so ask for fewer"
    return f"{sentence[0].upper()}{sentence[1:]}."
