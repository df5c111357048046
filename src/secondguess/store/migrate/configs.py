"""A run's config, as today's release would compose it."""

from collections.abc import Set
from typing import Any

from secondguess.store.files import flatten, with_strings_edited
from secondguess.store.migrate.parts import RENAMED, kind, model_node

_LAST_OLD_FORMAT = 3

# Keys that came later and are on by default, by their last part. A run from before them still counts as finished.
_LATER_DEFAULTS = ("fold_apostrophes", "fold_digits", "fusion_fallback", "keep", "largest_batch", "loosen_after")
_LATER_METRICS = {"nll", "augrc"}


def config(saved: dict[str, Any], form: int) -> dict[str, Any]:
    """The config of a run of format `form`: what that run did, in today's names."""
    if form > _LAST_OLD_FORMAT:
        return saved
    today = with_strings_edited(saved, _renamed_target)
    if today["study"]:
        today["study"].setdefault("_target_", "secondguess.papers.study.Study")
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
    if form < 3 and metrics in untyped and metrics in old:
        old[metrics] = set(old[metrics]) - _LATER_METRICS
        new[metrics] = set(new[metrics]) - _LATER_METRICS
    return old == new


def redefined_metrics(form: int) -> tuple[str, ...]:
    """The prefixes of the metrics that are gone today, or computed otherwise."""
    redefined = {1: ("guarantee.", "word_level.claims."), 2: ("guarantee.",)}
    return ("novelty_auroc", *redefined.get(form, ()))
