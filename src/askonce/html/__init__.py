"""The pages of `askonce report`, `calibrate` and `replay`. They need no script or network."""

from askonce.html.charts import Axis, bar_chart, line_chart, share_axis
from askonce.html.rendering import render

__all__ = ["Axis", "bar_chart", "line_chart", "render", "share_axis"]
