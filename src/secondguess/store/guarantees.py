"""A run's held-out rows and its certificate, on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.confidence.scored import Scored
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.duplicates import Duplicate
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import GivenLabels, HeldOut
from secondguess.store.files import read_json, write_json
from secondguess.store.migrate import guarantees as earlier
from secondguess.store.runs import Run

ROWS, FACTS = "held_out.safetensors", "held_out.json"


def save_guarantee(folder: Path, held_out: HeldOut, certificate: Certificate | None) -> None:
    """Into a run's `model` folder."""
    arrays = held_out.rows.columns | {"given_hashes": held_out.given.hashes, "given_labels": held_out.given.labels}
    if held_out.fitted is not None:
        arrays["fitted"] = held_out.fitted
    (folder / ROWS).write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))
    saved: dict[str, Any] = {"duplicates": [text._asdict() for text in held_out.duplicates], "salt": held_out.salt}
    if certificate:
        saved["certificate"] = {
            "assurance": certificate.assurance,
            "withheld": certificate.withheld,
            "learnt": certificate.learnt,
            "forecast": asdict(certificate.forecast),
            "own_forecast": certificate.own_forecast and asdict(certificate.own_forecast),
        }
    write_json(folder / FACTS, saved)


def load_held_out(run: Run) -> HeldOut:
    folder = run.folder / "model"
    with run.reading():
        if not (folder / ROWS).exists():
            return earlier.held_out(run)
        arrays = load_file(folder / ROWS)
        fitted = arrays.pop("fitted", None)
        given = GivenLabels(arrays.pop("given_hashes"), arrays.pop("given_labels"))
        saved = read_json(folder / FACTS)
        return HeldOut(
            Scored.of(**arrays), fitted, [Duplicate(**text) for text in saved["duplicates"]], given, saved["salt"]
        )


def load_certificate(run: Run) -> Certificate | None:
    """None for a run that set no rows aside."""
    with run.reading():
        if not (run.folder / "model" / FACTS).exists():
            return earlier.certificate(run)
        saved = read_json(run.folder / "model" / FACTS).get("certificate")
        if saved is None:
            return None
        forecasts = {name: saved[name] and Forecast(**saved[name]) for name in ("forecast", "own_forecast")}
        return Certificate(load_held_out(run), **saved | forecasts)
