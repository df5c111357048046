"""What a run has measured and fitted."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from secondguess.store.files import read_json

_LATER_FACTS: dict[str, Any] = {
    "test_certified": False,
    "stock_texts": 0,
    "spared": 0,
    "reason": None,
    "groups": None,
    "warnings": [],
}


def read(path: Path) -> Any:
    """One of a run's JSON files, as it is written today."""
    if path.name == "fusion.json" and not path.exists():
        old = read_json(path.with_name("scorer.json"))
        main, opinions = [None], old["opinions"]  # None stands for the main classifier's name.
        sets = {"main_weights": main, "opinion_weights": opinions, "weights": main + opinions}
        weights = [(names, old[key]) for key, names in sets.items() if old.get(key)]
        return {"opinions": opinions, "decides": old["fusion"], "weights": weights}
    saved = read_json(path)
    if path.name == "guarantee.json" and "confidence" in saved:
        return _corrected(_guarantee(saved), path.parent)
    return _metrics(saved) if path.name == "metrics.json" else saved


def predictions(frame: Any) -> Any:
    return frame if "eligible" in frame else frame.assign(eligible=True)


def _guarantee(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has bounds at one assurance only, with neither a grid nor counts."""
    grid, repeats = saved.pop("plan", None), saved.pop("repeats", [])
    if grid:
        grid["error_multipliers"] = grid.pop("misjudged")
    for text in repeats:
        text["frequent"] = text.pop("stock")
    renamed = {"assurance": saved.pop("confidence"), "singletons": saved.pop("spared", 0)}
    return saved | renamed | {"grid": grid, "duplicates": repeats}


def _corrected(guarantee: dict[str, Any], model: Path) -> dict[str, Any]:
    """A run keeps its decisions, except where its promise was false."""
    if not (model / "reference.safetensors").exists():
        return guarantee
    rows, metrics = load_file(model / "reference.safetensors"), read_json(model.parent / "metrics.json")
    if "certified_on" in metrics.get("guarantee", {}):  # No row less confident than all those had been certified.
        guarantee["thresholds"] = np.maximum(guarantee["thresholds"], rows["confidence"].min()).tolist()
    if "audit" not in metrics:  # The copies that a model was fitted on had vouched for a frequent duplicate.
        for text in guarantee["duplicates"]:
            if text["frequent"] and np.uint64(text["hash"]) in rows.get("fitted", ()):
                text["errors"] = text["copies"]
    elif (scores := metrics["confidence"])["baseline"]["rows"] == scores["calibrated"]["rows"]:
        guarantee["floor"] = 0.0  # Nor had a row without the model's confidence been.
    return guarantee


def _metrics(saved: dict[str, Any]) -> dict[str, Any]:
    if "novelty_auroc" in saved:
        saved.setdefault("novelty", {"novelty": {"auroc": saved["novelty_auroc"]}})
    if guarantee := saved.get("guarantee"):
        saved["guarantee"] = _LATER_FACTS | guarantee
    return saved
