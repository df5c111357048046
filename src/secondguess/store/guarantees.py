"""A run's held-out rows and its certificate, on disk."""

from dataclasses import asdict
from pathlib import Path

from safetensors.numpy import load_file, save

from secondguess.confidence.scored import Scored
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.duplicates import Duplicate
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut
from secondguess.store.files import read_json, write_json
from secondguess.store.migrate import guarantees as earlier
from secondguess.store.runs import Run

ROWS, CERTIFICATE = "held_out.safetensors", "certificate.json"


def save_guarantee(folder: Path, held_out: HeldOut, certificate: Certificate | None) -> None:
    """Into a run's `model` folder."""
    arrays = {name: column.copy() for name, column in held_out.rows.columns.items()}  # contiguous
    if held_out.fitted is not None:
        arrays["fitted"] = held_out.fitted
    (folder / ROWS).write_bytes(save(arrays))
    if certificate:
        saved = {
            "assurance": certificate.assurance,
            "forecast": asdict(certificate.forecast),
            "duplicates": [text._asdict() for text in held_out.duplicates],
            "withheld": certificate.withheld,
            "warnings": certificate.warnings,
        }
        write_json(folder / CERTIFICATE, saved)


def load_held_out(run: Run) -> HeldOut:
    folder = run.folder / "model"
    with run.reading():
        if not (folder / ROWS).exists():
            return earlier.held_out(run)
        arrays = load_file(folder / ROWS)
        fitted = arrays.pop("fitted", None)
        duplicates = read_json(folder / CERTIFICATE)["duplicates"] if (folder / CERTIFICATE).exists() else []
        return HeldOut(Scored.of(**arrays), fitted, [Duplicate(**text) for text in duplicates])


def load_certificate(run: Run) -> Certificate | None:
    """None for a run that set no rows aside."""
    with run.reading():
        if not (run.folder / "model" / CERTIFICATE).exists():
            return earlier.certificate(run)
        saved = read_json(run.folder / "model" / CERTIFICATE)
        forecast = Forecast(**saved["forecast"])
        return Certificate(load_held_out(run), forecast, saved["assurance"], saved["withheld"], saved["warnings"])
