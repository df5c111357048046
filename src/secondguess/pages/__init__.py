"""HTML that opens offline and runs no script. Jinja escapes everything that goes into it."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("secondguess.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["css"] = lambda colour: "#{:02x}{:02x}{:02x}".format(*colour)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)
