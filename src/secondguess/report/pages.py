"""HTML that opens offline and runs no script. Jinja escapes everything that goes into it."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from secondguess.explain.explanation import Explanation
from secondguess.explain.heatmap import caption, pieces
from secondguess.report.canvas import data_uri
from secondguess.report.table import Bold
from secondguess.report.word_figures import reading_figures

_TEMPLATES = Environment(
    loader=PackageLoader("secondguess.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(pieces=pieces, caption=caption)
_TEMPLATES.filters["css"] = lambda colour: "#{:02x}{:02x}{:02x}".format(*colour)
_TEMPLATES.tests["bold"] = lambda cell: isinstance(cell, Bold)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def explanation_fragment(explanation: Explanation) -> str:
    return render("fragment.html", explanation=explanation)


def explanation_page(explanation: Explanation, palette: str = "paper") -> str:
    curves = [data_uri(figure) for figure in reading_figures(explanation)]
    return render("explanation.html", explanation=explanation, curves=curves, palette=palette)
