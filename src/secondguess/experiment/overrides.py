"""How a user's words get through Hydra's grammar unchanged."""

# Path would rewrite a column's name, and raise on a long override.
# ruff: noqa: PTH110, PTH111, PTH113

import os
import re
from collections.abc import Sequence
from itertools import groupby

from secondguess.errors import SecondguessError
from secondguess.store.places import PATH_KEYS

# The keys whose values are a user's text: never numbers or interpolations.
_TEXT_KEYS = re.compile(
    PATH_KEYS.pattern
    + r"|dataset\.(text|label|group|time|name|prediction|confidence|scores|where|rename|scale|encoding|separator)"
    + r"|dataset\.(positive|one_hot|join_on)"
    + r"|study\.positive|(opinions\.\w+|model)\.prompt|logger\.(project|entity)|hydra\.(run|sweep)\.dir"
)
_UNBRACED = re.compile(r"""^dataset\.(?:where|rename)=(?!['"]?{)""")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])(?![^{]*\})")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def quote(text: str, interpolate: bool = False) -> str:
    """`text` as an override's value. In both grammars, backslashes count only before the character that they escape."""
    if not interpolate:
        text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    text = re.sub(r"(\\+)(?='|\Z)", r"\1\1", text)
    return "'" + text.replace("'", "\\'") + "'"


def to_overrides(arguments: Sequence[str], sweeping: bool = False) -> list[str]:
    """Turn a leading FILE into overrides, and quote the values that are a user's text."""
    overrides = []
    for index, argument in enumerate(_with_braces(arguments)):
        is_override = "=" in argument or re.fullmatch(r"~\w[\w.]*", argument)
        if os.path.isfile(argument) or (index == 0 and not is_override):
            if "dataset=file" in overrides:
                raise SecondguessError(f"Give one FILE. To score on {argument}, write dataset.test={argument}.")
            overrides += ["dataset=file", f"dataset.path={quote(argument)}"]
        else:
            overrides.append(_with_text_quoted(argument, sweeping))
    return overrides


def _with_text_quoted(override: str, sweeping: bool) -> str:
    """A value that is already quoted is left alone, and in a sweep a comma still separates values."""
    key, _, value = override.partition("=")
    if not _TEXT_KEYS.fullmatch(key) or value == "null" or re.fullmatch(r"'.*'|\".*\"", value):
        return override
    if key != "dataset.separator":
        value = os.path.expanduser(value)
    if key.startswith("hydra."):  # A folder's name may use ${now:...}.
        return f"{key}={quote(value, interpolate=True)}"
    if not sweeping or os.path.exists(value) or value == ",":
        return f"{key}={quote(value)}"
    return f"{key}={','.join(map(quote, _COMMA_OUTSIDE_BRACKETS.split(value)))}"


def _with_braces(arguments: Sequence[str]) -> list[str]:
    """A shell turns an unquoted `KEY={a:b,c:d}` into `KEY=a:b KEY=c:d`, of which only the last would count."""
    joined: list[str] = []
    for key, group in groupby(arguments, lambda word: "".join(_UNBRACED.findall(word))):
        words = list(group)
        if key and len(words) > 1:
            pairs = ",".join(word.removeprefix(key) for word in words)
            joined.append(f"{key}{{{pairs}}}")
        else:
            joined += words
    return joined


def for_audit(overrides: Sequence[str]) -> list[str]:
    """Read the file as a log, and leave out any model that an experiment would train."""
    audit = ["dataset=log" if override == "dataset=file" else override for override in overrides]
    if "model" not in map(key_of, overrides):
        audit.append("model=external")
    return audit
