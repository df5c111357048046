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
_OPENS = re.compile(r"\s*(?:```\w*\s*)?(?P<whole>[\[{].*[\]}])\s*(?:```\s*)?", re.DOTALL)  # JSON may be fenced.
_PRINTED = re.compile(  # such as np.float32(0.9), or tensor([0.1, 0.9], device='cuda:0')
    r"(?P<whole>\b(?:tensor|array|(?:np|numpy)\.\w+)\((?P<value>'[^']*'|[^()=]+?)(?:,\s*\w+=[^()]*)?\))"
)
_NUMBERS = re.compile(r"[-+\d.e\s\[\]]+")


def parsed(cell: Any) -> Any:
    """The list, object or printed value that a cell spells, or else the cell. Do not change it, as it is shared."""
    match = _OPENS.fullmatch(cell) or _PRINTED.fullmatch(cell.strip()) if isinstance(cell, str) else None
    value = _parse(match["whole"]) if match else None
    return cell if value is None else value


@lru_cache(64)  # A row's cell is read once for each path into it.
def _parse(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if len(text) > 100_000:
        return None
    text = _PRINTED.sub(r"\g<value>", text)
    if _NUMBERS.fullmatch(text):  # NumPy prints no commas.
        text = re.sub(r"(?<=[\d.])\s+(?=[-\d])", ",", text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(re.sub(r"'\s+'", "','", text))
        return None if isinstance(value, tuple) else json.loads(json.dumps(value))
    return None


def unbatched(cell: Any) -> Any:
    """`parsed`, and `[[0.1, 0.9]]` as the one list in it."""
    value = parsed(cell)
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list) else value


def value_at(cell: Any, steps: Sequence[str]) -> Any:
    """None where the path leads nowhere. A key may itself hold dots, and a list's index may be negative.

    `*` gives a list of what the rest of the path finds in each item, and `KEY:VALUE` picks the item with that value.
    """
    if not steps:
        return cell
    value = parsed(cell)
    if steps[0] == "*":
        return _in_each(value, steps[1:]) or None
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", steps[0]):
        index = int(steps[0])
        return value_at(value[index], steps[1:]) if -len(value) <= index < len(value) else None
    for end in range(len(steps), 0, -1):
        step = ".".join(steps[:end])
        if isinstance(value, dict) and step in value:
            return value_at(value[step], steps[end:])
        if isinstance(value, list) and (items := [item for item in value if _has(item, step)]):
            return value_at(items[0], steps[end:]) if len(items) == 1 else _in_each(items, steps[end:])
    return None


def _in_each(value: Any, steps: Sequence[str]) -> list[Any]:
    items = list(value.values()) if isinstance(value, dict) else value
    standing = (item for item in items if not _is_withdrawn(item)) if isinstance(items, list) else [value]
    found = [inner for item in standing if (inner := value_at(item, steps)) is not None]
    return [inner for several in found for inner in several] if "*" in steps else found


def _has(item: Any, condition: str) -> bool:
    key, colon, wanted = condition.partition(":")
    return bool(colon) and isinstance(item, dict) and key in item and str(item[key]).casefold() == wanted.casefold()


def _is_withdrawn(item: Any) -> bool:
    """An annotation that its rater skipped, as Label Studio and Argilla mark it."""
    return isinstance(item, dict) and (item.get("was_cancelled") is True or item.get("status") == "discarded")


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
