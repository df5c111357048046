"""Saved parts: their kinds, their settings and their weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from secondguess.store.files import read_json

# Format 1's `kind`s, and the modules and classes of its `_target_`s, all within `secondguess`.
RENAMED = {
    "calibrators.gbdt": "confidence.calibrators.gbdt",
    "calibrators.isotonic": "confidence.calibrators.isotonic",
    "calibrators.logistic": "confidence.calibrators.logistic",
    "calibrators.softmax": "confidence.calibrators.softmax",
    "calibrators.temperature": "confidence.calibrators.temperature",
    "calibrators.uncalibrated": "confidence.calibrators.softmax.uncalibrated",
    "features.agreement": "confidence.features.agreement",
    "features.ensemble": "confidence.features.ensemble",
    "features.gradient": "confidence.features.gradient",
    "features.posterior": "confidence.features.posterior",
    "features.agreement.Agreement": "confidence.features.Agreement",
    "features.ensemble.Disagreement": "confidence.features.Disagreement",
    "features.gradient.Gradients": "confidence.features.Gradients",
    "features.posterior.Posterior": "confidence.features.Posterior",
    "models.cells": "classifiers.recurrent.cells",
    "models.gru": "classifiers.recurrent.cells.gru",
    "models.lstm": "classifiers.recurrent.cells.lstm",
    "models.classifier": "classifiers.recurrent.ensemble",
    "models.classifier.Classifier": "classifiers.recurrent.ensemble.RecurrentEnsemble",
    "models.encoder": "classifiers.encoder",
    "models.lexical": "classifiers.lexical",
    "models.pointer_generator": "rewriting.rewriter",
    "models.pointer.PointerGenerator": "rewriting.rewriter.Rewriter",
    "evaluation.callbacks.Routing": "papers.routing_callback.Routing",
    "tracking": "experiment.tracking",
}
_CLASSES = {
    "classifiers.heads.linear": "classifiers.heads.Linear",
    "classifiers.heads.cosine": "classifiers.heads.Cosine",
    "classifiers.losses.cross_entropy": "classifiers.losses.CrossEntropy",
    "classifiers.losses.focal": "classifiers.losses.Focal",
}


def kind(name: str) -> str:
    return RENAMED.get(name, name)


def description(folder: Path) -> dict[str, Any]:
    """The kind and the settings of the part in `folder`."""
    if (folder / "ensemble.json").exists():
        saved = read_json(folder / "ensemble.json")["architecture"]
    else:
        saved = read_json(folder / "component.json")
    if _is_transformer(saved):  # Its calibrator was fitted on the gradients of the linear layers alone.
        saved.setdefault("gradients", "linear")
    return _with_head_and_loss(saved, "kind")


def model_node(saved: dict[str, Any]) -> dict[str, Any]:
    """The `model` node of a config of any release, with today's keys."""
    return _with_head_and_loss(saved, "_target_")


def _with_head_and_loss(saved: dict[str, Any], key: str) -> dict[str, Any]:
    """An RNN had `focal_gamma`, and a transformer `scale`. Before format 3, neither had a `head` or a `loss`.

    `key` says how a nested part is named: by its `kind`, or by its class as `_target_`.
    """

    def part(name: str, **settings: float) -> dict[str, Any]:
        return {key: name if key == "kind" else f"secondguess.{_CLASSES[name]}", **settings}

    model = dict(saved)
    if "focal_gamma" in model and "cell" in model:
        head = part("classifiers.heads.linear")
        if gamma := model.pop("focal_gamma"):
            model["loss"] = part("classifiers.losses.focal", gamma=gamma)
    elif "scale" in model and _is_transformer(model):
        head = part("classifiers.heads.cosine", scale=model.pop("scale"))
    else:
        return model
    model["head"] = model.get("head") or head
    model.setdefault("loss", part("classifiers.losses.cross_entropy"))
    return model


def _is_transformer(settings: dict[str, Any]) -> bool:
    """By its keys, since a plugin's subclass has a kind of its own."""
    return {"name", "max_length", "head_learning_rate"} <= settings.keys()


def transformer_weights(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Format 2 has the cosine head's weight under the name "head"."""
    return {"output.weight" if name == "head" else name: weight for name, weight in saved.items()}


def encoder_source(folder: Path) -> dict[str, Any]:
    """Format 1 recorded no revision and used no prompt. Up to format 3, a model's files were read by loader 1."""
    saved = read_json(folder / "source.json") if (folder / "source.json").exists() else {}
    return {"revision": None, "prompt": None, "loader": 1} | saved
