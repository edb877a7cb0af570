"""Column and line charts, laid out as SVG paths: they print sharply, fit any width and need no script."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wayfare.core.types import Floats
from wayfare.report.page.blocks import Mark, Plot, Tick, Tip

_BOX = 1000
_MOST_TIPS = 400


class Line(NamedTuple):
    """NaN in `y` breaks the line."""

    name: str
    colour: str
    y: ArrayLike
    band: tuple[ArrayLike, ArrayLike] | None = None
    dashed: bool = False


def number(value: float) -> str:
    """With as many decimals as a reader needs."""
    decimals = 0 if abs(value) >= 100 or value == round(value) else 1 if abs(value) >= 1 else 2
    return f"{value:,.{decimals}f}"


def percent(value: float) -> str:
    return "<0.1%" if 0 < value < 0.05 else f"{value:.{1 if 0 < value < 1 or 99 < value < 99.95 else 0}f}%"


def columns(
    labels: Sequence[str],
    stacks: Mapping[str, ArrayLike],
    colours: Mapping[str, str],
    *,
    ticks: Mapping[float, str] | None = None,
    show: Callable[[float], str] = number,
    top: float | None = None,
    x_title: str = "",
) -> Plot:
    """A stacked column for each label. `ticks` are placed in columns from the left; by default under each label."""
    heights = {name: np.nan_to_num(np.asarray(values, float)) for name, values in stacks.items()}
    top, y_ticks = _axis(top or float(np.max(sum(heights.values()), initial=0)), show)
    slot = _BOX / len(labels)
    width = min(slot * (0.82 if len(labels) <= 120 else 1), 120)
    marks, base = [], np.zeros(len(labels))
    for name, values in heights.items():
        boxes = (
            f"M{(at + 0.5) * slot - width / 2:.1f} {_BOX * (1 - base[at] / top):.1f}"
            f"h{width:.1f}v{-_BOX * values[at] / top:.1f}h{-width:.1f}z"
            for at in np.flatnonzero(values)
        )
        marks.append(Mark("fill", colours[name], "".join(boxes)))
        base = base + values
    if ticks is None:
        ticks = {at + 0.5: label for at, label in enumerate(labels)}
    x_ticks = [Tick(100 * at / len(labels), label) for at, label in ticks.items()]
    legend = {name: colours[name] for name in heights} if len(heights) > 1 else {}
    filled = {name: np.where(values > 0, values, np.nan) for name, values in heights.items()}
    tips = _tips(np.linspace(0.0, _BOX, len(labels) + 1, dtype=float), labels, filled, show)
    return Plot(marks, x_ticks, y_ticks, legend, tips, x_title)


def lines(
    x: ArrayLike,
    labels: Sequence[str],
    series: Sequence[Line],
    *,
    ticks: Mapping[float, str],
    show: Callable[[float], str] = number,
    top: float | None = None,
    x_title: str = "",
) -> Plot:
    """Lines over the same rising `x`, from a floor of zero. `labels` name each x; `ticks` are placed by x."""
    x = np.asarray(x, float)
    first, last = min(x[0], *ticks), max(x[-1], *ticks)
    span = last - first or 1
    across = _BOX * (x - first) / span
    values = {line.name: np.asarray(line.y, float) for line in series}
    highs = [np.asarray(line.band[1], float) for line in series if line.band]
    top, y_ticks = _axis(top or float(np.nanmax([*values.values(), *highs], initial=0)), show)

    def down(y: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(y, float), [0, top], [_BOX, 0]))

    marks = []
    for line in series:
        if line.band:
            low, high = down(line.band[0]), down(line.band[1])
            known = np.isfinite(low + high)
            ring = np.r_[across[known], across[known][::-1]], np.r_[low[known], high[known][::-1]]
            marks.append(Mark("band", line.colour, _path(*ring)))
    for line in reversed(series):  # the first is drawn on top
        marks.append(Mark("dashed" if line.dashed else "line", line.colour, _path(across, down(line.y))))
    x_ticks = [Tick(100 * (at - first) / span, label) for at, label in ticks.items()]
    tips = _tips(np.r_[0, (across[1:] + across[:-1]) / 2, _BOX], labels, values, show)
    return Plot(marks, x_ticks, y_ticks, {line.name: line.colour for line in series}, tips, x_title)


def spaced(labels: Sequence[str], most: int = 5) -> dict[float, str]:
    """Ticks under a few evenly spaced columns."""
    step = math.ceil(len(labels) / most)
    return {at + 0.5: labels[at] for at in range(step // 2, len(labels), step)}


def _axis(highest: float, show: Callable[[float], str]) -> tuple[float, list[Tick]]:
    """A round top at or over `highest`, and up to six ticks."""
    highest = max(highest, 1.0)
    magnitude = 10 ** math.floor(math.log10(highest / 5))
    step = max(1, next(size * magnitude for size in (1, 2, 5, 10) if 5 * size * magnitude >= highest * 0.999))
    steps = math.ceil(highest * 0.999 / step)
    return step * steps, [Tick(100 * at / steps, show(step * at)) for at in range(steps + 1)]


def _path(x: Floats, y: Floats) -> str:
    known = np.isfinite(y)
    starts = known & ~np.r_[False, known[:-1]]
    points = zip(x[known], y[known], starts[known], strict=True)
    return "".join(f"M{a:.1f} {b:.1f}h0" if start else f"L{a:.1f} {b:.1f}" for a, b, start in points)


def _tips(
    edges: Floats, labels: Sequence[str], series: Mapping[str, Floats], show: Callable[[float], str]
) -> list[Tip]:
    if len(labels) > _MOST_TIPS:
        return []
    tips = []
    for at, label in enumerate(labels):
        figures = [f"{name}: {show(values[at])}" for name, values in series.items() if np.isfinite(values[at])]
        tips.append(Tip(edges[at], edges[at + 1] - edges[at], "\n".join([label, *figures])))
    return tips
