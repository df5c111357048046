"""How a run reads later tables. Formats 1 to 3 saved no schema, but their config and an audit's state say as much."""

from pathlib import Path
from typing import Any

from secondguess.store.files import read_json

_KEYS = ("text", "label", "group", "time", "where", "rename", "extract", "encoding", "separator")
_MODEL_KEYS = ("prediction", "confidence", "scores", "scale")


def schema(folder: Path, dataset: dict[str, Any], task: str) -> dict[str, Any]:
    """The content of schema.json in a run's model `folder`. `dataset` is that part of its config.

    A column that an old run found by its name stays unnamed, and is found so again. Its hashes always folded digits.
    """
    if (folder / "schema.json").exists():
        return read_json(folder / "schema.json")
    found = {"task": task} | {key: dataset[key] for key in _KEYS if dataset.get(key) is not None}
    if not (folder / "answers.json").exists():
        return found
    saved = answers(folder)
    model = {key: dataset.get(key) for key in _MODEL_KEYS} | {"scales": saved["scales"], "classes": saved["classes"]}
    if "confidence" not in saved["scales"]:
        model["confidence"] = ""
    return found | {"models": {"model": model}}


def answers(folder: Path) -> dict[str, Any]:
    """An audit's answers.json. Formats 2 and 3 gave a scale by its name, and the positive class apart from it."""
    saved = read_json(folder / "answers.json")
    for name, scale in saved["scales"].items():
        if isinstance(scale, str):
            saved["scales"][name] = [scale, saved.get("positive") if name == "confidence" else None]
    return saved
