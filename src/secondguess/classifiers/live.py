"""Asking a user's own model, in Python."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from secondguess.classifiers.pretrained import longest_text
from secondguess.console import track
from secondguess.errors import SecondguessError
from secondguess.files.answers import Answers
from secondguess.files.scales import LOG, LOGITS, Scale
from secondguess.files.table import literal

BATCH = 256
_PIPELINES = ("text-classification", "sentiment-analysis", "zero-shot-classification")


def ask(model: Any, texts: Sequence[str], labels: Sequence[str]) -> Answers:
    """`model` has `predict` or `predict_proba`, is a transformers pipeline, or maps a list of texts to answers.

    It is asked about each distinct text once. A zero-shot pipeline chooses among `labels`, unless it has its own.
    """
    indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    distinct = list(indices)
    batches = [distinct[start : start + BATCH] for start in range(0, len(distinct), BATCH)]
    is_pipeline = getattr(model, "task", None) in _PIPELINES and hasattr(model, "tokenizer")
    answer = _pipeline(model, labels) if is_pipeline else _estimator(model)
    joined = Answers.join([*map(answer, track(batches, "Asking the model") if len(batches) > 1 else batches)])
    if joined is None:
        raise SecondguessError("The classifier must score the same classes for every batch of texts.")
    if joined.confidence is not None and np.isnan(joined.confidence).all():
        joined = joined.with_numbers({})
    return joined.take(np.array([indices[text] for text in texts], dtype=int))


def as_shares(values: np.ndarray, audited: Scale | None) -> np.ndarray:
    """From the audit's scale. That may have been a log's, so rows that are plainly probabilities stay as they are."""
    scale = audited if audited and audited.name != "shares" else Scale(LOGITS)
    within = ~Scale("shares").strays(values)
    if audited and audited.name in (LOG, LOGITS):
        within &= np.abs(values.reshape(len(values), -1).sum(1) - 1) < 1e-4
    return np.where(within, values.clip(0, 1).T, scale.shares(values).T).T


def _estimator(model: Any) -> Callable[[list[str]], Answers]:
    """Its answer is what `predict` says, which a tuned threshold can set apart from the top probability."""
    scoring = hasattr(model, "predict_proba")
    called = callable(model) and not (scoring and (hasattr(model, "predict") or hasattr(model, "classes_")))
    predict = model if called else getattr(model, "predict", None)
    if not predict and not (scoring and _classes(model)):
        raise SecondguessError(
            f"classifier= got a {type(model).__name__}. Give a fitted model with predict, or with predict_proba and "
            "classes_; a text-classification pipeline; or a function from a list of texts to their labels."
        )

    def answer(batch: list[str]) -> Answers:
        said = _said(_each(predict(batch), batch)) if predict else Answers([])
        if not scoring:
            return said
        given = said.answers or None
        scores = np.array(_each(model.predict_proba(batch), batch), dtype=float)
        classes = _classes(model)
        if scores.shape[1:] == (len(classes),):
            return _scored(classes, scores, given)
        if given is None or hasattr(model, "classes_"):
            raise SecondguessError(
                f"The classifier has {len(classes)} classes, but gave scores of shape {scores.shape}."
            )
        return Answers(given, confidence=scores.reshape(len(batch), -1).max(1))  # The top one needs no names.

    return answer


def _classes(model: Any) -> list[str]:
    """Those of `predict_proba`'s columns. SetFit keeps them in its head, and names numbered ones in `labels`."""
    if hasattr(model, "classes_"):
        return [_label(name) for name in _listed(model.classes_)]
    names = _listed(getattr(model, "labels", None)) or []
    head = _listed(getattr(getattr(model, "model_head", None), "classes_", range(len(names))))
    return [_label(names[key] if isinstance(key, int) and key in range(len(names)) else key) for key in head]


def _pipeline(model: Any, labels: Sequence[str]) -> Callable[[list[str]], Answers]:
    config, tokenizer = model.model.config, model.tokenizer
    padded = tokenizer.pad_token is not None and getattr(config, "pad_token_id", None) is not None
    options: dict[str, Any] = {"batch_size": 32 if padded else 1}

    def zero_shot(batch: list[str]) -> Answers:
        classes = list(getattr(model, "_preprocess_params", {}).get("candidate_labels") or sorted(labels))
        found = model(batch, candidate_labels=classes, **options)
        rows = (dict(zip(row["labels"], row["scores"], strict=True)) for row in found)
        return _scored(classes, np.array([[row[name] for name in classes] for row in rows]))

    def classify(batch: list[str]) -> Answers:
        classes = [config.id2label[number] for number in sorted(config.id2label)]
        rows = ({item["label"]: item["score"] for item in row} for row in model(batch, top_k=None, **options))
        return _scored([*map(literal, classes)], np.array([[row[name] for name in classes] for row in rows]))

    if model.task == "zero-shot-classification":
        return zero_shot
    if len(config.id2label) < 2:
        raise SecondguessError(
            "This pipeline's model has one output, so it names no class. Give an object whose classes_ names the two "
            "classes, and whose predict_proba returns [1 - score, score] for each text."
        )
    options |= {"truncation": True, "max_length": longest_text(config, tokenizer)}
    return classify


def _scored(classes: list[str], scores: np.ndarray, answers: list[str] | None = None) -> Answers:
    return Answers(answers or [classes[index] for index in scores.argmax(1)], classes=classes, scores=scores)


def _listed(values: Any) -> Any:
    """Arrays, tensors and pandas objects as plain values."""
    values = values.to_numpy() if hasattr(values, "to_numpy") else values
    return values.tolist() if hasattr(values, "tolist") else values


def _each(results: Any, batch: list[str]) -> list[Any]:
    results = _listed(results)
    several = hasattr(results, "__iter__") and not isinstance(results, str | dict)
    found = [_listed(result) for result in results] if several else []
    if len(found) != len(batch):
        raise SecondguessError(
            f"The classifier must take a list of texts and give a result for each. For {len(batch)} texts it gave "
            f"{len(found) if several else f'one {type(results).__name__}'}."
        )
    return found


def _said(results: list[Any]) -> Answers:
    """Each result is a label, a (label, confidence) pair, or a dict with `label` and `confidence` or `score`."""
    labels = []
    confidences = []
    for result in results:
        said = result[0] if isinstance(result, list) and len(result) == 1 else result
        confidence = None
        if isinstance(said, dict) and "label" in said:
            confidence = _listed(said.get("confidence", said.get("score")))
            said = said["label"]
        elif _is_pair(said):
            confidence = _listed(said[1])
            said = said[0]
        if not isinstance(confidence, Real | None):
            raise SecondguessError(f"The classifier's confidence must be a number or None, not {confidence!r:.40}.")
        labels.append(_label(said))
        confidences.append(confidence)
    return Answers(labels, confidence=np.array(confidences, dtype=float))


def _is_pair(said: Any) -> bool:
    """Two numbers in a list may be a row of probabilities, or a whole batch's labels."""
    if not (isinstance(said, list | tuple) and len(said) == 2):
        return False
    return isinstance(said[0], str) or (isinstance(said, tuple) and not isinstance(_listed(said[0]), float))


def _label(answer: Any) -> str:
    answer = _listed(answer)
    if isinstance(answer, dict | list | tuple):
        raise SecondguessError(
            f"The classifier must give a label, or (label, confidence), for each text, not a {type(answer).__name__}."
        )
    return literal(answer).strip()
