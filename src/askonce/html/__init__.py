"""Self-contained HTML pages with charts: no scripts, and nothing fetched from a network."""

from askonce.html.charts import Axis, bar_chart, line_chart
from askonce.html.rendering import render

__all__ = ["Axis", "bar_chart", "line_chart", "render"]
