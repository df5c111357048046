"""Saved parts, with their kinds, settings and weights; and the configs that name them."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from secondguess.store.files import flatten, read_json, with_strings_edited
from secondguess.store.migrate import scores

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
    "papers.traffic_rivals": "papers.traffic",
    "tracking": "experiment.tracking",
}
_CLASSES = {
    "classifiers.heads.linear": "classifiers.heads.Linear",
    "classifiers.heads.cosine": "classifiers.heads.Cosine",
    "classifiers.losses.cross_entropy": "classifiers.losses.CrossEntropy",
    "classifiers.losses.focal": "classifiers.losses.Focal",
}

_LAST_OLD_FORMAT = 3

# Keys that came later and are on by default, by their last part. A run from before them still counts as finished.
_LATER_DEFAULTS = (
    "check_scores",
    "stable_splits",
    "fold_apostrophes",
    "fold_digits",
    "fusion_fallback",
    "keep",
    "largest_batch",
    "loosen_after",
)
_LATER_METRICS = {"nll": 3, "augrc": 3, "prr": 4, "aupr": 4}  # each with the first format that had it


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


def todays_config(saved: dict[str, Any], form: int) -> dict[str, Any]:
    """The config of a run of format `form`: what that run did, in today's names."""
    if form > _LAST_OLD_FORMAT:
        return saved
    today = with_strings_edited(saved, _renamed_target)
    if today["study"]:
        today["study"].setdefault("_target_", "secondguess.papers.study.Study")
    today["scores"] = scores.config()
    today["trainer"].setdefault("precision", "float32")
    today["model"] = model_node(today["model"])
    if today["model"]["_target_"] == "secondguess.classifiers.external.External":
        _drop_what_an_audit_ignored(today)
    return today


def _renamed_target(key: str, value: str) -> str:
    if not (key.endswith("_target_") and value.startswith("secondguess.")):
        return value
    name = value.removeprefix("secondguess.")
    module, _, leaf = name.rpartition(".")
    return "secondguess." + RENAMED.get(name, f"{kind(module)}.{leaf}")


def _drop_what_an_audit_ignored(audit: dict[str, Any]) -> None:
    audit.update(fusion=False, refit=False)
    audit["mc"]["passes"] = 0
    for name in ("ensemble", "gradient"):
        audit["features"].pop(name, None)
    signals = audit.get("novelty", {}).get("signals") or []
    audit["novelty"] = {"signals": [name for name in signals if name.startswith(tuple(audit["opinions"]))] or None}


def same_settings(saved: dict[str, Any], asked: dict[str, Any], form: int, typed: Set[str]) -> bool:
    """Whether a run of format `form` has the settings that are asked for, of which the user `typed` those keys.

    A default that a later release changed is no difference. What the user or an experiment asks for is one.
    """
    old, new = flatten(saved), flatten(asked)
    if form > _LAST_OLD_FORMAT:
        return old == new
    for key in new.keys() - old.keys():
        if not new[key] or (key.rpartition(".")[2] in _LATER_DEFAULTS and key not in typed):
            del new[key]
    untyped = new.keys() - typed
    if form == 1 and new["dataset.name"] == "rotten_tomatoes" and "model.hidden_size" in untyped:
        new["model.hidden_size"] = 128
    metrics = "callbacks.metrics.names"
    if metrics in untyped and metrics in old:
        later = {name for name, since in _LATER_METRICS.items() if form < since}
        old[metrics] = set(old[metrics]) - later
        new[metrics] = set(new[metrics]) - later
    return old == new


def redefined_metrics(form: int) -> tuple[str, ...]:
    """The prefixes of the metrics that are gone today, or computed otherwise."""
    redefined = {1: ("guarantee.", "word_level.claims."), 2: ("guarantee.",)}
    return ("novelty_auroc", *redefined.get(form, ()))
