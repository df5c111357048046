"""Lists and mappings of a user's own words, as they are typed after `dataset.KEY=`.

Hydra would read `007` as a number and refuse `très sûr`, so these values reach us as text.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from secondguess.errors import SecondguessError
from secondguess.files.table import truncate_list

_QUOTED = r"""'[^']*'|"[^"]*\""""
_ITEM = re.compile(rf"\s*(?:({_QUOTED})\s*|([^,]*))(?:,|\Z)")
_PAIR = re.compile(rf"\s*({_QUOTED}|[^:,]+)\s*:\s*({_QUOTED}|\[[^\]]*\]|[^,]*)\s*(?:,|\Z)")


def is_list(text: str | None) -> bool:
    return bool(text and text.startswith("[") and text.endswith("]") and text[1:-1].strip())


def parse_list(text: str) -> list[str]:
    """`[a,b]` has two items, and `a` is one."""
    if not is_list(text):
        return [text]
    items = (_unquoted(quoted or bare) for quoted, bare in _ITEM.findall(text[1:-1]))
    return [item for item in items if item]


def parse_mapping(text: str | None, key: str) -> dict[str, str]:
    inner = (text or "").strip().removeprefix("{").removesuffix("}").strip()
    if _PAIR.sub("", inner):
        example = "{answer:accept}" if key == "where" else "{0:impolite,1:polite}"
        raise SecondguessError(f"Cannot read dataset.{key}={text}. Write pairs, such as {option(key, example)}")
    return {_unquoted(name): _unquoted(value) for name, value in _PAIR.findall(inner)}


def as_text(value: Any) -> Any:
    """A list or a mapping from a config file, as it would have been typed."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_word(name)}:{_word(inner)}" for name, inner in value.items()) + "}"
    return f"[{','.join(map(_word, value))}]" if isinstance(value, list) else value


Typed = Annotated[str | None, BeforeValidator(as_text)]  # a setting that may be a list or a mapping


def option(key: str, value: Any, form: str = "dataset.{}=") -> str:
    """Ready to paste into a shell."""
    if isinstance(value, str):
        return form.format(key) + shlex.quote(value)
    return shlex.quote(form.format(key) + as_text(value))


def refuse_unused(overrides: Iterable[str], used: str, command: str) -> None:
    """`used` is a pattern for the keys that the command reads."""
    keys = [override.lstrip("+~").partition("=")[0] for override in overrides]
    if unused := [key for key in keys if not re.fullmatch(used, key)]:
        raise SecondguessError(f"Leave out {quoted_names(unused)}: `{command}` has no such setting.")


def quoted_names(names: Iterable[str], shown: int = 5) -> str:
    return truncate_list((f"'{' '.join(name[:80].splitlines())}'" for name in names), shown)


def holds_votes(column: str) -> bool:
    """Whether a column of labels is named as a list of columns, or as a path with `*`."""
    return is_list(column) or "*" in column.split(".")[1:]


def _word(value: Any) -> str:
    text = as_text(value) if isinstance(value, list) else str(value)
    if isinstance(value, list) or not re.search(r"""[,:\[\]{}]|^['"]""", text):
        return text
    return f"'{text}'" if '"' in text else f'"{text}"'


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
