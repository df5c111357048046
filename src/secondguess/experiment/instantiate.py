"""From a config's nodes to the checked parts that they name. It imports only what they need."""

import importlib
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from secondguess.errors import SecondguessError
from secondguess.store.component import Settings

S = TypeVar("S", bound=Settings)


def instantiate(node: Any, prefix: str = "") -> Any:
    """Like Hydra's `instantiate`, which would expand a `${...}` in a user's path and would call any function."""
    if not isinstance(node, dict):
        return node
    values = {key: instantiate(value, f"{prefix}{key}.") for key, value in node.items() if key != "_target_"}
    if "_target_" not in node:
        return values
    return validated(target_class(str(node["_target_"]), prefix), values, prefix)


def target_class(target: str, prefix: str) -> type[Settings]:
    module, _, name = target.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SecondguessError(f"{prefix}_target_: cannot import {target} ({error}).") from error
    if not (isinstance(found, type) and issubclass(found, Settings)):
        raise SecondguessError(f"{prefix}_target_: {target} is not one of secondguess's kinds of component.")
    return found


def validated(target: type[S], values: dict[str, Any], prefix: str) -> S:
    try:
        return target(**values)
    except ValidationError as error:
        raise SecondguessError("\n".join(_problem(prefix, problem) for problem in error.errors())) from error


def _problem(prefix: str, problem: ErrorDetails) -> str:
    key = prefix + ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{key} is missing, and a run needs it. Give it a value."
    cause = "there is no such key" if problem["type"] == "extra_forbidden" else problem["msg"]
    return f"{key}={problem['input']!r}: {cause}"
