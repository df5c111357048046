"""The only module that knows the formats of earlier releases. It turns what they saved into today's form.

`evaluate --certify` copies an old run's files into a new run, so each file is judged by what it holds, and not by
the run's format number.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from secondguess.store.files import flatten, read_json

FORMAT = 3

# Format 1's `kind`s, and the modules and classes of its `_target_`s, all within `secondguess`.
_RENAMED = {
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
# Keys that came later, by their last part, which a recipe may turn on. The other new keys are empty by default.
_LATER_KEYS = ("fold_apostrophes", "fold_digits", "fusion_fallback", "largest_batch", "precision", "refit")
_LATER_FACTS: dict[str, Any] = {
    "test_certified": False,
    "stock_texts": 0,
    "spared": 0,
    "reason": None,
    "groups": None,
    "warnings": [],
}
_LATER_METRICS = {"nll", "augrc"}


def kind(name: str) -> str:
    return _RENAMED.get(name, name)


def config(node: Any, key: str = "") -> Any:
    """A config of any release, with today's `_target_`s."""
    if isinstance(node, dict):
        study = {"_target_": "secondguess.papers.study.Study"} if key == "study" else {}
        return study | {name: config(value, name) for name, value in node.items()}
    if key != "_target_" or not str(node).startswith("secondguess."):
        return node
    module, _, leaf = (name := node.removeprefix("secondguess.")).rpartition(".")
    return f"secondguess.{_RENAMED.get(name) or f'{kind(module)}.{leaf}'}"


def same_settings(old: dict[str, Any], new: dict[str, Any], form: int, overrides: Sequence[str]) -> bool:
    """Whether a run of format `form` with the config `old` is what the `overrides`, which compose `new`, ask for."""
    old, new = flatten(config(old)), flatten(config(new))
    asked = {override.lstrip("+").partition("=")[0] for override in overrides}
    if form == 1 and new["dataset.name"] == "rotten_tomatoes" and "model.hidden_size" in new.keys() - asked:
        new["model.hidden_size"] = 128
    for side in (old, new) if form < 3 and "callbacks.metrics.names" in old.keys() & new.keys() - asked else ():
        side["callbacks.metrics.names"] = set(side["callbacks.metrics.names"]) - _LATER_METRICS
    added = new.keys() - old.keys()
    later = {key for key in added if not new[key] or (key.rpartition(".")[2] in _LATER_KEYS and key not in asked)}
    later |= {key for key in added for group in {"loss", "head"} - asked if f"model.{group}." in key}
    return old == {key: value for key, value in new.items() if key not in later}


def redefined_metrics(form: int) -> tuple[str, ...]:
    """The prefixes of the metrics that are computed otherwise today."""
    return {1: ("guarantee.", "word_level.claims."), 2: ("guarantee.",)}.get(form, ())


def read(path: Path) -> Any:
    """One of a run's JSON files, as it is written today."""
    if path.name == "fusion.json" and not path.exists():
        old = read_json(path.with_name("scorer.json"))
        main, opinions = [None], old["opinions"]  # None stands for the main classifier's name.
        sets = {"main_weights": main, "opinion_weights": opinions, "weights": main + opinions}
        weights = [(names, old[key]) for key, names in sets.items() if old.get(key)]
        return {"opinions": opinions, "decides": old["fusion"], "weights": weights}
    if path.name == "component.json" and path.with_name("ensemble.json").exists():
        return read_json(path.with_name("ensemble.json"))["architecture"]
    saved = read_json(path)
    if path.name == "guarantee.json" and "confidence" in saved:
        return _corrected(_guarantee(saved), path.parent)
    return _metrics(saved) if path.name == "metrics.json" else saved


def predictions(frame: Any) -> Any:
    return frame if "eligible" in frame else frame.assign(eligible=True)


def _guarantee(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has bounds at one assurance only, with neither a grid nor counts."""
    grid, repeats = saved.pop("plan", None), saved.pop("repeats", [])
    if grid:
        grid["error_multipliers"] = grid.pop("misjudged")
    for text in repeats:
        text["frequent"] = text.pop("stock")
    renamed = {"assurance": saved.pop("confidence"), "singletons": saved.pop("spared", 0)}
    return saved | renamed | {"grid": grid, "duplicates": repeats}


def _corrected(guarantee: dict[str, Any], model: Path) -> dict[str, Any]:
    """A run keeps its decisions, except where its promise was false."""
    if not (model / "reference.safetensors").exists():
        return guarantee
    rows, metrics = load_file(model / "reference.safetensors"), read_json(model.parent / "metrics.json")
    if "certified_on" in metrics.get("guarantee", {}):  # No row less confident than all those had been certified.
        guarantee["thresholds"] = np.maximum(guarantee["thresholds"], rows["confidence"].min()).tolist()
    if "audit" not in metrics:  # The copies that a model was fitted on had vouched for a frequent duplicate.
        for text in guarantee["duplicates"]:
            if text["frequent"] and np.uint64(text["hash"]) in rows.get("fitted", ()):
                text["errors"] = text["copies"]
    elif (scores := metrics["confidence"])["baseline"]["rows"] == scores["calibrated"]["rows"]:
        guarantee["floor"] = 0.0  # Nor had a row without the model's confidence been.
    return guarantee


def _metrics(saved: dict[str, Any]) -> dict[str, Any]:
    if "novelty_auroc" in saved:
        saved.setdefault("novelty", {"novelty": {"auroc": saved["novelty_auroc"]}})
    if guarantee := saved.get("guarantee"):
        saved["guarantee"] = _LATER_FACTS | guarantee
    return saved
