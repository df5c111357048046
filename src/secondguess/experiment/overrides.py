"""How a user's words get through Hydra's grammar unchanged."""

# Path would rewrite a column's name, and raise on a long override.
# ruff: noqa: PTH110, PTH111, PTH113

import os
import re
from collections.abc import Sequence
from itertools import groupby

from secondguess.errors import SecondguessError

# The keys whose values are paths, and all those whose values are a user's text: never numbers or interpolations.
PATH_KEYS = re.compile(
    r"dataset\.(path|train|dev|test|out_of_scope)|embeddings\.vectors|opinions\.\w+\.model|model\.(name|model)"
    r"|callbacks\.routing\.partner"
)
_TEXT_KEYS = re.compile(
    rf"{PATH_KEYS.pattern}|dataset\.(text|label|group|time|name|prediction|confidence|scores)|study\.positive"
    r"|dataset\.(where|rename|scale|encoding|separator)|(opinions\.\w+|model)\.prompt|logger\.(project|entity)|hydra\.(run|sweep)\.dir"
)
_UNBRACED = re.compile(r"""^dataset\.(?:where|rename)=(?!['"]?{)""")


def quote(text: str, interpolate: bool = False) -> str:
    """`text` as an override's value. In both grammars, backslashes count only before the character that they escape."""
    if not interpolate:
        text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return "'" + re.sub(r"(\\*)('|\Z)", lambda match: match[1] * 2 + ("\\'" if match[2] else ""), text) + "'"


def to_overrides(arguments: Sequence[str], sweeping: bool = False) -> list[str]:
    """Turn a leading FILE into overrides, and quote the values that are a user's text.

    A value that is already quoted is left alone, and in a sweep a comma still separates values.
    """
    overrides = []
    for index, argument in enumerate(_with_braces(arguments)):
        key, equals, value = argument.partition("=")
        if os.path.isfile(argument) or (index == 0 and not equals and not re.match(r"~\w[\w.]*$", argument)):
            if "dataset=file" in overrides:
                raise SecondguessError(f"Give one FILE. To score on {argument}, write dataset.test={argument}.")
            overrides += ["dataset=file", f"dataset.path={quote(argument)}"]
        elif _TEXT_KEYS.fullmatch(key) and value != "null" and not re.fullmatch(r"'.*'|\".*\"", value):
            folder = key.startswith("hydra.")  # It may use ${now:...}.
            value = value if key == "dataset.separator" else os.path.expanduser(value)
            whole = not sweeping or folder or os.path.exists(value) or value == ","
            values = [value] if whole else re.split(r",(?![^\[]*\])(?![^{]*\})", value)
            overrides.append(f"{key}={','.join(quote(one, interpolate=folder) for one in values)}")
        else:
            overrides.append(argument)
    return overrides


def _with_braces(arguments: Sequence[str]) -> list[str]:
    """A shell turns an unquoted `KEY={a:b,c:d}` into `KEY=a:b KEY=c:d`, of which only the last would count."""
    joined: list[str] = []
    for key, group in groupby(arguments, lambda word: "".join(_UNBRACED.findall(word))):
        words = list(group)
        pairs = ",".join(word.removeprefix(key) for word in words)
        joined += [f"{key}{{{pairs}}}"] if key and len(words) > 1 else words
    return joined


def for_audit(overrides: Sequence[str]) -> list[str]:
    """Read the file as a log, and leave out any model that an experiment would train."""
    model = [] if any(one.startswith("model=") for one in overrides) else ["model=external"]
    return ["dataset=log" if one == "dataset=file" else one for one in overrides] + model
