"""Figures without pyplot's global state, and the ways that they leave the program."""

import base64
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#666666"  # Okabe and Ito's


def canvas(width: float = 5.2, height: float = 3.6, **grid: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), dpi=130, layout="constrained")
    axes = figure.subplots(**grid)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _render(figure: Figure, form: str) -> bytes:
    buffer = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=form, metadata={"CreationDate": None} if form == "pdf" else {"Software": None})
    return buffer.getvalue()


def data_uri(figure: Figure | bytes) -> str:
    png = figure if isinstance(figure, bytes) else _render(figure, "png")
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def save_figures(figures: dict[str, Figure], folder: Path) -> dict[str, str]:
    """Write each as PNG and PDF, and return them ready for a page."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        for form in ("png", "pdf"):
            (folder / f"{name}.{form}").write_bytes(_render(figure, form))
            figure.set_layout_engine(None)  # Laying it out again would take as long as drawing it.
    return {name: data_uri((folder / f"{name}.png").read_bytes()) for name in figures}
