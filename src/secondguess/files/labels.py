"""When two spellings are one label, and when one label looks like several."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

TICKS = dict.fromkeys(("1", "true", "yes", "x"), True) | dict.fromkeys(("0", "false", "no", ""), False)
ACCEPTED = {"accept", "accepted", "approve", "approved"}
REJECTED = {"reject", "rejected", "ignore", "ignored", "skip", "skipped"}
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0+")
_LIST_OF_ONE = re.compile(r"""\[(?:'([^']*)'|"([^"]*)"|([0-9]+))\]""")
_WRAPPING = " \t\r\n.!?,;:\"'`*_“”‘’„«»。！？、，「」()[]"
_JOINERS = re.compile(r"[#,;|+&/]")


@lru_cache(maxsize=1 << 16)
def fold(word: str) -> str:
    """The form under which a word is looked up: one case, one Unicode spelling, one apostrophe."""
    return unicodedata.normalize("NFKC", word).casefold().replace("’", "'")


@lru_cache(4096)
def label_key(label: str) -> str:
    """Equal for labels that differ only in case or spacing, or as `1`, `1.0` and `[1]`. `007` is not `7`."""
    key = " ".join(fold(label).split())
    if listed := _LIST_OF_ONE.fullmatch(key):
        key = listed[listed.lastindex or 0]
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label, the commonest of its spellings; but `1` rather than `1.0`."""
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (bool(_WHOLE_NUMBER.fullmatch(label)), -counts[label], label)):
        usual.setdefault(label_key(label), label)
    return {label: usual[label_key(label)] for label in counts}


def joined_labels(labels: Iterable[str]) -> list[str]:
    """Those that are made of other labels, such as `billing#account` or `['billing', 'account']`."""
    parts = {label: {label_key(part.strip(" []'\"")) for part in _JOINERS.split(label)} for label in labels}
    single = {key for keys in parts.values() if len(keys) == 1 for key in keys}
    return [label for label, keys in parts.items() if len(keys & single) > 1]


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label under its `label_key`."""
    return {label_key(label): label for label in labels}


def unwrapped(answer: str) -> str:
    """Without a language model's quotes, asterisks or full stop."""
    return answer.strip(_WRAPPING)


def answer_keys(answer: str) -> list[str]:
    """The `label_key`s that an answer may stand for, the most literal first. A label may itself end in a bracket."""
    return [label_key(form) for form in (answer, answer.strip(" .!\"'`*“”‘’"), unwrapped(answer))]


def majority(votes: Iterable[str]) -> str:
    """The commonest vote. A tie is no label."""
    votes = list(votes)
    top = Counter(map(label_key, votes)).most_common(2)
    if not top or (len(top) > 1 and top[0][1] == top[1][1]):
        return ""
    return next(vote for vote in votes if label_key(vote) == top[0][0])
