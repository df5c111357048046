"""Saved parts: their kinds and their settings."""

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


def kind(name: str) -> str:
    return RENAMED.get(name, name)


def description(folder: Path) -> dict[str, Any]:
    """The kind and the settings of the part in `folder`."""
    if (folder / "ensemble.json").exists():
        return read_json(folder / "ensemble.json")["architecture"]
    return read_json(folder / "component.json")
