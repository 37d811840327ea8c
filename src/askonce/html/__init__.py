"""HTML pages for `askonce report` and `askonce calibrate`. They need no script or network."""

from askonce.html.charts import Axis, bar_chart, line_chart
from askonce.html.rendering import render

__all__ = ["Axis", "bar_chart", "line_chart", "render"]
