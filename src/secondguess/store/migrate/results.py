"""What a run has measured and fitted."""

from pathlib import Path
from typing import Any

from secondguess.store.files import read_json

_LATER_FACTS: dict[str, Any] = {
    "test_certified": False,
    "stock_texts": 0,
    "spared": 0,
    "reason": None,
    "groups": None,
}


def read(path: Path) -> Any:
    """A run's metrics.json."""
    saved = read_json(path)
    if "novelty_auroc" in saved:
        saved.setdefault("novelty", {"novelty": {"auroc": saved["novelty_auroc"]}})
        del saved["novelty_auroc"]
    if saved.get("guarantee"):
        withheld = "secondguess label" in (saved["guarantee"].get("reason") or "")
        saved["guarantee"] = _LATER_FACTS | {"withheld": withheld} | saved["guarantee"]
    return saved


def fusion(folder: Path, main: str) -> dict[str, Any]:
    """fusion.json, whose content formats 1 and 2 kept in scorer.json. `main` names the main classifier."""
    if (folder / "fusion.json").exists():
        return read_json(folder / "fusion.json")
    saved = read_json(folder / "scorer.json")
    opinions = saved["opinions"]
    parts = {"main_weights": [main], "opinion_weights": opinions, "weights": [main, *opinions]}
    weights = [(names, saved[key]) for key, names in parts.items() if saved.get(key)]
    return {"opinions": opinions, "decides": saved["fusion"], "weights": weights}


def predictions(frame: Any) -> Any:
    return frame if "eligible" in frame else frame.assign(eligible=True)


def warnings(manifest: dict[str, Any]) -> list[str]:
    """The notes that are warnings. Up to format 3, only their first word said so."""
    return manifest.get("warnings", [note for note in manifest["notes"] if note.startswith("Warning: ")])
