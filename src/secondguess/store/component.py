"""Checked settings, and the parts that a config names and a run folder stores."""

import importlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator
from safetensors.numpy import load_file, save

from secondguess.errors import SecondguessError, explaining_imports
from secondguess.store import plugins, provenance
from secondguess.store.files import write_json
from secondguess.store.migrate import parts

Count = Annotated[int, Field(ge=1, le=10**9)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, lt=1)]

_KINDS: dict[str, type["Component"]] = {}


class Settings(BaseModel):
    """Typed values that refuse an unknown key or an impossible value."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def check(self) -> None:
        """Fail now, before any training, if something that will be needed is missing."""


class Component(Settings):
    """Settings that are saved under a stable name, `kind`. One of ours is its module's name, or a name within that.

    Arrays that it learns go into `_state`, which is saved for it. For anything else, override `save_state` and
    `load_state`.
    """

    kind: ClassVar[str]
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions decide its results

    _state: dict[str, np.ndarray] = PrivateAttr(default_factory=dict)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    @model_validator(mode="wrap")
    @classmethod
    def _by_kind(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        if isinstance(values, dict) and "kind" in values:
            settings = dict(values)
            part = _find(str(settings.pop("kind")))
            return validate(part(**settings))
        return validate(values)

    def describe(self) -> dict[str, Any]:
        """Plain values, from which `model_validate` builds it again."""
        if "kind" not in vars(type(self)):  # It would pass for its parent, in the cache and in a saved run.
            raise SecondguessError(f'{type(self).__name__} needs a name of its own, such as kind = "mine.v1".')
        nested = {name: value.describe() for name, value in self if isinstance(value, Component)}
        return {"kind": self.kind} | self.model_dump(mode="json", exclude=set(nested)) | nested

    def fingerprint(self) -> object:
        """All that determines its results, apart from the data."""
        versions = [provenance.version(library) for library in self.libraries]
        nested = [value.fingerprint() for _, value in self if isinstance(value, Component)]
        sources = [plugins.source(parent) for parent in type(self).__mro__ if issubclass(parent, Component)]
        return self.describe(), versions, nested, [source for source in sources if source]

    def save(self, folder: Path) -> None:
        write_json(folder / "component.json", self.describe())
        self.save_state(folder)

    @classmethod
    def described_in(cls, folder: Path) -> Self:
        return cls.model_validate(parts.description(folder))

    @classmethod
    def load(cls, folder: Path) -> Self:
        component = cls.described_in(folder)
        component.load_state(folder)
        return component

    def save_state(self, folder: Path) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self._state.items()}
        (folder / "state.safetensors").write_bytes(save(arrays))

    def load_state(self, folder: Path) -> None:
        self._state = load_file(folder / "state.safetensors")


def _find(kind: str) -> type[Component]:
    kind = parts.kind(kind)
    for module in (kind, kind.rpartition(".")[0]):
        if kind not in _KINDS and "__" not in module:
            with suppress(ModuleNotFoundError), explaining_imports():
                importlib.import_module(f"secondguess.{module}")
    if kind not in _KINDS:
        raise SecondguessError(
            f"This run uses the part '{kind}', which is not loaded. Name the module that defines it with --plugin "
            "(in Python, import it first), or upgrade secondguess."
        )
    return _KINDS[kind]
