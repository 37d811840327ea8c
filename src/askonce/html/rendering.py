"""Fills in the reports' templates. Every value is escaped, so users' text stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from askonce.costs import in_dollars
from askonce.html.labels import cache_label

ENVIRONMENT = Environment(
    loader=PackageLoader("askonce.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
ENVIRONMENT.filters["cache_label"] = cache_label
ENVIRONMENT.filters["number"] = "{:,.0f}".format
ENVIRONMENT.filters["dollars"] = in_dollars
ENVIRONMENT.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"


def render(template: str, /, **values: object) -> str:
    """Fill in a file of the templates folder.

    A page extends "page.html" and fills its blocks `title` and `content`.
    """
    return ENVIRONMENT.get_template(template).render(values)
