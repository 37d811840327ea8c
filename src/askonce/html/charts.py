"""Line and bar charts as inline SVG, for the reports. The page's stylesheet colours them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from askonce.html.rendering import render

Point = tuple[float, float]

_LEFT, _RIGHT, _TOP, _BOTTOM = 68, 488, 12, 232  # The plot's edges, in a 520 by 280 picture.
_MOST_STEPS = 6


@dataclass(frozen=True)
class Axis:
    """`format` writes a value, as "{:.0%}".format does. Without `ticks`, round ones are chosen."""

    label: str
    format: Callable[[float], str] = "{:,g}".format
    ticks: Sequence[float] = ()


def share_axis(label: str) -> Axis:
    """An axis from 0% to 100%."""
    return Axis(label, "{:.0%}".format, [0, 0.25, 0.5, 0.75, 1])


def line_chart(
    series: Mapping[str, Sequence[Point]],
    *,
    x: Axis,
    y: Axis,
    mark: tuple[float, float, str] | None = None,
) -> Markup:
    """A line for each label, and one marked point with its caption.

    An axis runs from its first tick to its last, or from zero to the largest value. Whatever
    lies outside is cut off.
    """
    points = [point for line in series.values() for point in line]
    if not points:
        return Markup(render("no_data.html"))
    if mark:
        points.append(mark[:2])
    across = _Scale(x.ticks or _round_ticks([point[0] for point in points]), _LEFT, _RIGHT)
    up = _Scale(y.ticks or _round_ticks([point[1] for point in points]), _BOTTOM, _TOP)
    return Markup(
        render("line_chart.html", series=series, x=x, y=y, mark=mark, across=across, up=up)
    )


def bar_chart(bars: Mapping[str, float]) -> Markup:
    """A horizontal bar for each label, in the order given. No value may be negative."""
    if not bars:
        return Markup(render("no_data.html"))
    longest = max(bars.values()) or 1
    return Markup(render("bar_chart.html", bars=bars, longest=longest))


@dataclass(frozen=True)
class _Scale:
    """Turns a value on one axis into a coordinate in the picture."""

    ticks: Sequence[float]
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / ((self.ticks[-1] - self.ticks[0]) or 1)
        return round(self.start + share * (self.end - self.start), 1)


def _round_ticks(values: Sequence[float]) -> list[float]:
    low, high = min(0, *values), max(0, *values)
    if low == high:
        return [0, 1]
    least_step = (high - low) / _MOST_STEPS
    power = 10 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    return [step * n for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]
