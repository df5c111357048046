"""The names and files of earlier releases, as they are called today."""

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
ON_BY_DEFAULT = ("fold_apostrophes", "fold_digits", "fusion_fallback", "largest_batch")  # keys that format 1 lacks
EARLIER_DEFAULTS = {"rotten_tomatoes": {"model.hidden_size": 128}}  # format 1's, by dataset


def target(name: str) -> str:
    """Today's `_target_` for one of any release."""
    if not name.startswith("secondguess."):
        return name
    name = name.removeprefix("secondguess.")
    module, _, leaf = name.rpartition(".")
    return f"secondguess.{RENAMED.get(name) or f'{RENAMED.get(module, module)}.{leaf}'}"


def description(folder: Path) -> dict[str, Any] | None:
    """Format 1 describes its ensemble in a file of another name."""
    return read_json(folder / "ensemble.json")["architecture"] if (folder / "ensemble.json").exists() else None
