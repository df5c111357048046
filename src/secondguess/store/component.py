"""Checked settings, and the parts that a config names and a run folder stores."""

import importlib.util
import pkgutil
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from secondguess.errors import SecondguessError
from secondguess.store.files import read_json, write_json

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, lt=1)]

_KINDS: dict[str, type["Component"]] = {}


class Settings(BaseModel):
    """Typed values that refuse an unknown key or an impossible value."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Component(Settings):
    """Settings that are saved under a stable name, `kind`, so that their class is free to move.

    A component that learns something overrides `save_state` and `load_state`.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def describe(self) -> dict[str, Any]:
        if "kind" not in vars(type(self)):  # It would pass for its parent, in the cache and in a saved run.
            raise SecondguessError(f'{type(self).__name__} needs a name of its own, such as kind = "features.mine".')
        return {"kind": self.kind} | {
            name: value.describe() if isinstance(value, Component) else value for name, value in self
        }

    @classmethod
    def restore(cls, description: dict[str, Any]) -> Self:
        settings = {
            name: Component.restore(value) if isinstance(value, dict) else value for name, value in description.items()
        }
        restored = _find(str(settings.pop("kind")))(**settings)
        assert isinstance(restored, cls)
        return restored

    def save(self, folder: Path) -> None:
        write_json(folder / "component.json", self.describe())
        self.save_state(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        component = cls.restore(read_json(folder / "component.json"))
        component.load_state(folder)
        return component

    def save_state(self, folder: Path) -> None:
        pass

    def load_state(self, folder: Path) -> None:
        pass


def _find(kind: str) -> type[Component]:
    import secondguess

    if kind not in _KINDS:
        for module in pkgutil.walk_packages(secondguess.__path__, "secondguess."):
            importlib.import_module(module.name)
    if kind not in _KINDS:
        raise SecondguessError(f"This run uses the component '{kind}', which is not installed.")
    return _KINDS[kind]
