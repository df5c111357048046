"""Values within values: nested JSON, and cells that hold JSON or a printed Python list or dict."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

MAX_DEPTH = 12  # of the paths that a message may propose
MAX_ITEMS = 3  # of a list, in those paths
_FIELD = re.compile(r"^(label|class|category|answer|prediction|id|index|value|score|confidence|probability)$", re.I)
_OPENS = re.compile(r"\s*(?:```\w*\s*)?([\[{].*[\]}])\s*(?:```\s*)?", re.DOTALL)  # Language models fence their JSON.


def parsed(cell: Any) -> Any:
    """The list or object that a cell spells, or else the cell. The result is shared, so do not change it."""
    match = _OPENS.fullmatch(cell) if isinstance(cell, str) else None
    value = _parse(match[1]) if match else None
    return cell if value is None else value


@lru_cache(64)  # A row's cell is read once for each path into it.
def _parse(text: str) -> list | dict | None:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if len(text) > 100_000:
        return None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(re.sub(r"'\s+'", "','", text))  # NumPy prints no commas.
        return json.loads(json.dumps(value)) if isinstance(value, list | dict) else None
    return None


def value_at(cell: Any, steps: Sequence[str]) -> Any:
    """None where the path leads nowhere. A key may itself hold dots, and a list's index may be negative."""
    if not steps:
        return cell
    value = parsed(cell)
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", steps[0]):
        index = int(steps[0])
        return value_at(value[index], steps[1:]) if -len(value) <= index < len(value) else None
    if isinstance(value, dict):
        for end in range(len(steps), 0, -1):
            key = ".".join(steps[:end])
            if key in value:
                return value_at(value[key], steps[end:])
    return None


def leaves(cell: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each path into a cell, with its value. A list of plain values is one leaf, and so are ticked classes."""
    value = parsed(cell)
    deep = path.count(".") >= MAX_DEPTH
    if isinstance(value, dict) and not deep and not _is_ticks(value):
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
    elif isinstance(value, list) and value and isinstance(value[0], dict) and not deep:
        for index, inner in enumerate(value[:MAX_ITEMS]):
            yield from leaves(inner, f"{path}.{index}")
    else:
        yield path, value


def labels_in(cell: Any) -> list[Any] | None:
    """The labels of `a`, `["a"]`, `{"choices": ["a"]}` or `{"a": 1, "b": 0}`. None for any other object."""
    value = parsed(cell)
    if isinstance(value, dict):
        if _is_ticks(value):
            return [key for key, tick in value.items() if tick]
        plain = all(isinstance(inner, str | list) or _FIELD.search(str(key)) for key, inner in value.items())
        return labels_in([*value.values()]) if len(value) < 2 and plain else None
    if not isinstance(value, list):
        return [value]
    found = [labels_in(item) for item in value]
    return None if None in found else [label for labels in found for label in labels or ()]


def _is_ticks(value: dict) -> bool:
    """Whether its keys are classes, each with 0 or 1."""
    return bool(value) and all(tick in (0, 1) and not _FIELD.search(str(key)) for key, tick in value.items())
