"""A setting that the user types takes effect, or is refused.

A dataset or an experiment may set keys that the chosen model never reads, since one recipe serves many models.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from omegaconf import DictConfig, OmegaConf

from secondguess.classifiers.base import HasDropout
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.recurrent.words import WordEnsemble
from secondguess.errors import SecondguessError
from secondguess.experiment.instantiate import target_class
from secondguess.experiment.overrides import key_of
from secondguess.files.options import parse_list


def refuse_unread(overrides: Sequence[str], jobs: Iterable[DictConfig]) -> None:
    """`jobs` holds the config of one run, or those of a sweep, where it is enough that one job reads a key."""
    keys = [key_of(override) for override in overrides]
    reasons: dict[str, str] = {}
    for config in jobs:
        reasons = _unread(keys, config)
        if not reasons:
            return
        keys = list(reasons)
    lines = [f"{key} would have no effect: {reason}. Leave it out." for key, reason in reasons.items()]
    raise SecondguessError("\n".join(lines))


def _unread(keys: Sequence[str], config: DictConfig) -> dict[str, str]:
    """Those of `keys` that nothing reads, each with the reason."""
    reasons: dict[str, str] = {}
    for pattern, reason in (*_unread_by_model(config), *_unread_by_others(config)):
        for key in keys:
            if re.fullmatch(pattern, key) and not _is_looked_up(key, config):
                reasons.setdefault(key, reason)
    return reasons


def _unread_by_model(config: DictConfig) -> Iterator[tuple[str, str]]:
    """Patterns of keys, each with the reason why nothing reads them."""
    model = target_class(str(OmegaConf.select(config, "model._target_")), "model.")
    if not issubclass(model, Ensemble):
        yield r"(ensemble|executor)\..*|trainer\.(?!accelerator).*", "this run trains no network"
        yield r"tokens\..*", "no part of this run splits its texts by that key"
        if not str(OmegaConf.select(config, "executor._target_")).endswith(".Local"):
            yield r"executor", "this run trains no network"
        if OmegaConf.select(config, "fusion_fallback"):
            yield r"fusion_fallback", "this run trains no network"
        if OmegaConf.select(config, "trainer.processes") != 1:
            yield r"trainer", "this run trains no network"
    if len(parse_list(str(OmegaConf.select(config, "model.name")))) > 1:
        yield r"model\.passes", "the members of this ensemble are the models"
    if not issubclass(model, WordEnsemble):
        yield r"tokens\.(max_length|min_count|max_words)", "this model reads subwords, up to model.max_length"
    if not issubclass(model, HasDropout):
        yield r"mc\.(?!passes).*", "this model has no MC dropout"


def _unread_by_others(config: DictConfig) -> Iterator[tuple[str, str]]:
    def is_set(key: str) -> bool:
        return bool(OmegaConf.select(config, key))

    yield r"tuned\..*", "no key looks it up"
    if is_set("fusion_fallback") and not is_set("fusion"):
        yield r"fusion_fallback", "there is no fusion"
    if is_set("trainer.batch_size"):
        yield r"trainer\.largest_batch", "it is for trainer.batch_size=null"
    if not is_set("trainer.patience"):
        yield r"trainer\.monitor", "with trainer.patience=null, training never stops early"
    if is_set("dataset.dev"):
        yield r"dataset\.dev_share", "dataset.dev holds the dev rows"
    if is_set("dataset.test") and is_set("dataset.dev_share"):
        yield r"dataset\.test_share", "dataset.test holds the test rows"
    if is_set("refit") and (is_set("dataset.shots") or is_set("dataset.label_noise")):
        yield r"refit", "dev's rows would undo dataset.shots and dataset.label_noise, so there is no refit"


def _is_looked_up(key: str, config: DictConfig) -> bool:
    """Whether another key takes its value from this one, as an encoder's `keep` does from `tokens.keep`."""
    return bool(re.search(rf"\$\{{(oc\.select:)?{re.escape(key)}\b", str(config)))
