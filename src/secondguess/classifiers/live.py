"""Asking a user's own model, in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from secondguess.console import track
from secondguess.data.answers import Answers
from secondguess.data.files.table import literal
from secondguess.errors import SecondguessError

BATCH = 256


def ask(model: Any, texts: Sequence[str]) -> Answers:
    """`model` has `predict_proba` and `classes_`, is a transformers pipeline, or maps a list of texts to labels.

    It sees each distinct text once.
    """
    indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    distinct, rows = list(indices), [indices[text] for text in texts]
    batches = [distinct[start : start + BATCH] for start in range(0, len(distinct), BATCH)]
    shown = track(batches, "Asking the model") if len(batches) > 1 else batches
    if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
        classes = list(np.asarray(model.classes_).tolist())
        scores = [row for batch in shown for row in _each(model.predict_proba(batch), batch)]
    elif getattr(model, "task", None) in ("text-classification", "sentiment-analysis"):
        classes = list(model.model.config.id2label.values())
        found = (row for batch in shown for row in model(batch, top_k=None, truncation=True, batch_size=32))
        scores = [[*map({one["label"]: one["score"] for one in row}.get, classes)] for row in found]
    elif callable(model):
        answers = [_label(answer) for batch in shown for answer in _each(model(batch), batch)]
        return Answers([answers[row] for row in rows], None, [], None)
    else:
        raise SecondguessError(
            f"classifier= got a {type(model).__name__}. Give a fitted model with predict_proba and classes_, a "
            "text-classification pipeline, or a function from a list of texts to their labels, such as model.predict."
        )
    matrix = np.array(scores, dtype=float)
    if matrix.shape[1:] != (len(classes),):
        raise SecondguessError(f"The classifier has {len(classes)} classes, but gave scores of shape {matrix.shape}.")
    return Answers.of_scores([literal(name) for name in classes], matrix[rows])


def _each(results: Any, batch: list[str]) -> list[Any]:
    several = hasattr(results, "__iter__") and not isinstance(results, str | dict)
    found = list(results.to_numpy() if hasattr(results, "to_numpy") else results) if several else []
    if len(found) != len(batch):
        raise SecondguessError(
            f"The classifier must take a list of texts and give a result for each. For {len(batch)} texts it gave "
            f"{len(found) if several else f'one {type(results).__name__}'}."
        )
    return found


def _label(answer: Any) -> str:
    if isinstance(answer, dict | list | tuple | np.ndarray):
        raise SecondguessError(f"The classifier must give one label for each text, not a {type(answer).__name__}.")
    return literal(answer.item() if isinstance(answer, np.generic) else answer).strip()
