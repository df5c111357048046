"""A labelling folder's state. Its format 1 kept only each row's latest label, and not which sheets were handed out."""

from pathlib import Path
from typing import Any

from secondguess.store.files import digest, read_json


def progress(path: Path) -> dict[str, Any]:
    """The content of progress.json at `path`, with its checksum.

    All the old sheets count as one. Any old label may be a correction, so none of them can be undone by a sheet.
    """
    saved = read_json(path)
    if saved["format"] != 1:
        return saved
    typed = {int(row): label for row, label in saved.pop("typed").items()}
    asked = set(typed).union(*(past["rows"] for past in saved["rounds"]))
    check = saved["check"] or {"order": [], "answers": [], "sample": []}
    are_rows = {*asked, *check["order"]} <= set(range(saved["rows"]))
    are_places = set(check["sample"]) <= set(range(len(check["order"])))
    if not (are_rows and are_places and len(check["answers"]) == len(check["order"])):
        raise ValueError("An index is out of range.")
    if any(past["step"] == "finish" for past in saved["rounds"]):  # A correction may have added rows to that round.
        asked.update(check["order"])
    saved["format"] = 2
    saved["goal"] = {key: saved.pop(key) for key in ("max_error", "assurance", "seed")}
    saved["sheets"] = [sorted(asked)]
    saved["record"] = [[row, label, "an earlier release", 2, True] for row, label in typed.items()]
    if any(path.parent.glob("*.xlsx")):
        saved["overrides"] = ["review=xlsx"]
    return saved | {"checksum": digest(saved)}
