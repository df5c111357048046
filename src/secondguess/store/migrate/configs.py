"""A run's config, as today's release would compose it."""

from collections.abc import Sequence
from typing import Any

from secondguess.store.files import flatten
from secondguess.store.migrate.parts import RENAMED, kind

# Keys that came later, by their last part, which a recipe may turn on. The other new keys are empty by default.
_LATER_KEYS = ("fold_apostrophes", "fold_digits", "fusion_fallback", "largest_batch", "precision", "refit")
_LATER_METRICS = {"nll", "augrc"}


def config(node: Any, key: str = "") -> Any:
    """A config of any release, with today's `_target_`s."""
    if isinstance(node, dict):
        study = {"_target_": "secondguess.papers.study.Study"} if key == "study" else {}
        return study | {name: config(value, name) for name, value in node.items()}
    if key != "_target_" or not str(node).startswith("secondguess."):
        return node
    module, _, leaf = (name := node.removeprefix("secondguess.")).rpartition(".")
    return f"secondguess.{RENAMED.get(name) or f'{kind(module)}.{leaf}'}"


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
