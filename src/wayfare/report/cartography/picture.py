"""A sheet as a Matplotlib figure. Lengths here are inches from the top left."""

import textwrap
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Circle, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from wayfare.core.errors import InputError
from wayfare.core.types import Floats
from wayfare.report.cartography.ground import ground_labels, ground_marks
from wayfare.report.cartography.sheet import (
    GROUND,
    HATCH,
    RULE,
    SOFT,
    WIDTH,
    Key,
    Label,
    Mark,
    Page,
    Panel,
    Sheet,
)
from wayfare.report.ground_styles import LAND
from wayfare.report.page.palette import INK
from wayfare.report.webmap.ground import strokes

_SWATCH = 0.34
_FULL_WIDTH = 7.2  # of a map on which a page unit counts as a pixel
_LETTER = 0.0084  # inches that a letter takes, for each point of its size
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")


class _Type(NamedTuple):
    """Sizes of letters in points, and of spaces in inches."""

    title: float
    heading: float
    key: float
    note: float
    margin: float
    gutter: float
    row: float


_SCREEN, _PRINT = _Type(17, 10, 8.5, 7.5, 0.45, 0.3, 0.25), _Type(10, 8, 7, 6, 0.14, 0.16, 0.17)
_NARROWEST_BESIDE, _NARROWEST_PANEL = 5.0, 1.6  # a page with room for a legend beside its map; one of several maps


def draw_sheet(sheet: Sheet) -> Figure:
    """One map with its legend beside or below it, or several in rows with their legends below."""
    sizes, count = _SCREEN if sheet.page is None else _PRINT, len(sheet.panels)
    if sheet.page and sheet.page.height:  # a whole sheet of paper needs room for the printer
        sizes = (sizes if sheet.page.width < 10 else _SCREEN)._replace(margin=min(0.5, sheet.page.width / 16))
    longest = max(len(key.label) + len(key.tally) + 4 for panel in sheet.panels for key in panel.keys)
    legend_width = max(_SWATCH + 0.12 + longest * 1.06 * sizes.key * _LETTER, 0.23 * sizes.key)
    across = 2 if count == 4 else min(count, 3)
    if sheet.page is None:
        one = (7.2 if sheet.height > 0.75 * WIDTH else 8.4) + sizes.gutter + legend_width
        page = Page(2 * sizes.margin + (one if count == 1 else across * (3.7 + sizes.gutter) - sizes.gutter))
    else:
        page = sheet.page
    room = page.width - 2 * sizes.margin + sizes.gutter
    across = min(across, max(1, int(room / (max(_NARROWEST_PANEL, legend_width) + sizes.gutter))))
    beside = legend_width if count == 1 and page.width > _NARROWEST_BESIDE else 0
    map_width = room / across - sizes.gutter - (beside and beside + sizes.gutter)
    while map_width >= min(_NARROWEST_PANEL, page.width / 4):
        figure, frames = _lay_out(sheet, page.width, sizes, across, map_width, beside)
        if page.height is None or figure.get_figheight() <= page.height:
            break
        map_width *= 0.95
    else:
        raise InputError("The map and its legend do not fit on that page. Give a larger one, or only its width.")
    height, map_height = page.height or figure.get_figheight(), map_width * sheet.height / WIDTH
    figure.set_size_inches(page.width, height)
    figure.axes[0].set(xlim=(0, page.width), ylim=(height, 0))
    for panel, (x, y) in zip(sheet.panels, frames, strict=True):
        place = x / page.width, 1 - (y + map_height) / height, map_width / page.width, map_height / height
        axes = figure.add_axes(place)
        draw_frame(axes, sheet.height)
        labels = list(panel.labels)
        if sheet.ground:
            smaller = max(1, _FULL_WIDTH / map_width)
            zoom = sheet.ground.zoom - np.log2(smaller)
            axes.set_facecolor(LAND)
            for mark in ground_marks(sheet.ground, zoom):
                draw_mark(axes, mark)
            labels += ground_labels(sheet.ground, zoom, sheet.height, labels, smaller)
        for mark in panel.marks:
            draw_mark(axes, mark if sheet.page is None else mark._replace(edge_pt=0.7 * mark.edge_pt))
        for label in labels:
            draw_label(axes, label, size=5.5 if count > 1 else min(sizes.note, 7))
    return figure


def _lay_out(
    sheet: Sheet, width: float, sizes: _Type, across: int, map_width: float, beside: float
) -> tuple[Figure, list[tuple[float, float]]]:
    """A figure with all the words and legends, and the corner of each map. `beside` is a legend's width, if there."""
    figure = Figure(facecolor="white")
    page = figure.add_axes((0, 0, 1, 1))
    page.set_axis_off()
    margin, inner, map_height = sizes.margin, width - 2 * sizes.margin, map_width * sheet.height / WIDTH
    y = _paragraph(page, margin, 0.85 * margin, sheet.title, inner, sizes.title, weight="bold", color=INK)
    bottom = y = _paragraph(page, margin, y, sheet.subtitle, inner, sizes.heading, color=SOFT) + sizes.row / 2
    column = (inner + sizes.gutter) / across - sizes.gutter
    frames = []
    for number, panel in enumerate(sheet.panels):
        x = margin + number % across * (column + sizes.gutter)
        if number % across == 0:
            y = bottom + sizes.row * (1.3 * bool(panel.title) + 0.8 * bool(number))
        heading = textwrap.shorten(panel.title, int(column / (sizes.heading * _LETTER)), placeholder="…")
        if panel.title:
            _text(page, x, y - 0.56 * sizes.row, heading, sizes.heading, weight="bold", color=INK)
        if panel.note:
            _text(page, x + map_width, y + map_height + sizes.row / 2, panel.note, sizes.note, ha="right", color=SOFT)
        corner = (x + map_width + sizes.gutter, y) if beside else (x, y + map_height + 1.1 * sizes.row)
        frames.append((x, y))
        legend_bottom = _legend(page, panel, *corner, beside or column, map_width / WIDTH, sizes)
        bottom = max(bottom, y + map_height + sizes.row / 2, legend_bottom)
    y = bottom + 0.7 * sizes.row
    credit = sheet.ground.features.credit if sheet.ground else ""
    for note in [*sheet.notes, *[f"Base map: {credit}."] * bool(credit)]:
        y = _paragraph(page, margin, y, note, inner, sizes.note, color=SOFT)
    figure.set_size_inches(width, y + 0.55 * margin)
    return figure, frames


def draw_frame(axes: Axes, height: float) -> None:
    axes.set(xlim=(0, WIDTH), ylim=(0, height), xticks=[], yticks=[], facecolor=GROUND, aspect="equal")
    axes.spines[:].set(color=RULE, linewidth=0.6)


def draw_mark(axes: Axes, mark: Mark) -> None:
    if len(mark.shapes):
        outlines: list[list[Floats]] = [[] for _ in mark.shapes]
        for points, shape in zip(*strokes(mark.shapes, filled=bool(mark.fills)), strict=True):
            outlines[shape].append(points)
        paths = [_path(lines, closed=bool(mark.fills)) for lines in outlines]
        fills = to_rgba_array(list(mark.fills)) * (1, 1, 1, 0 if mark.hatched else mark.opacity)
        style: dict[str, Any] = {
            "facecolors": fills if mark.fills else "none",
            "edgecolors": mark.edge,
            "linewidths": mark.edge_pt,
        }
        collection = PathCollection(paths, joinstyle="round", **style, **_hatching(mark.hatched))
        axes.add_collection(collection, autolim=False)


def draw_label(axes: Axes, label: Label, *, size: float = 7) -> None:
    styles: dict[str, dict[str, Any]] = {
        "left": {"ha": "right", "rotation": 90},
        "bottom": {"ha": "center", "va": "top"},
        "scale": {"path_effects": [withStroke(linewidth=2, foreground=GROUND)]},
        "ground": {
            "ha": "center",
            "color": "#46525a",
            "path_effects": [withStroke(linewidth=2, foreground="#ffffffc0")],
        },
        "centre": {"ha": "center", "color": INK, "path_effects": [withStroke(linewidth=2.4, foreground="white")]},
    }
    x, y = label.x - 4 * (label.side == "left"), label.y - 6 * (label.side == "bottom")
    _text(axes, x, y, label.text, size, **{"color": SOFT} | styles[label.side])


def _path(lines: list[Floats], *, closed: bool) -> Path:
    if not lines:
        return Path(np.empty((0, 2)))
    ends = np.cumsum([len(line) for line in lines])
    codes = np.full(ends[-1], Path.LINETO, Path.code_type)
    codes[0] = codes[ends[:-1]] = Path.MOVETO
    if closed:
        codes[ends - 1] = Path.CLOSEPOLY
    return Path(np.concatenate(lines), codes)


def _hatching(hatched: bool) -> dict[str, Any]:
    return {"hatch": "////", "hatchcolor": HATCH, "hatch_linewidth": 0.4} if hatched else {}


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["sans-serif", *(name for name in _OTHER_SCRIPTS if name in installed)]


def _text(axes: Axes, x: float, y: float, text: str, size: float, **style: Any) -> None:
    printable = "".join(letter if letter >= " " or letter == "\n" else " " for letter in text)
    style.setdefault("va", "center")
    axes.text(x, y, printable, fontsize=size, family=_fonts(), parse_math=False, usetex=False, **style)


def _paragraph(page: Axes, x: float, y: float, text: str, width: float, size: float, **style: Any) -> float:
    """Write wrapped text, and give the y below it."""
    letters = width / (size * _LETTER * (1.1 if "weight" in style else 0.9))
    for line in textwrap.wrap(text, int(letters), max_lines=8):
        _text(page, x, y + size / 144, line, size, **style)
        y += 1.45 * size / 72
    return y


def _legend(page: Axes, panel: Panel, x: float, y: float, width: float, inches_per_unit: float, sizes: _Type) -> float:
    row = sizes.row * (0.78 if panel.title else 1)
    y = _paragraph(page, x, y, panel.unit, width - 0.45, sizes.key + 0.5, weight="bold", color=INK)
    _text(page, x + width, y - 0.0135 * sizes.key, panel.counted, sizes.note, ha="right", color=SOFT)
    page.plot([x, x + width], [y, y], color=RULE, linewidth=0.5)
    y += sizes.row / 3
    for before, key in zip([panel.keys[0], *panel.keys], panel.keys, strict=False):
        y += sizes.row / 3 * (key.shape != before.shape or key.label == "No data")
        page.add_patch(_swatch(key, x, y + row / 2, row, key.size * inches_per_unit))
        _text(page, x + _SWATCH + 0.12, y + row / 2, key.label, sizes.key, color=INK)
        _text(page, x + width, y + row / 2, key.tally, sizes.key, ha="right", color=SOFT)
        y += row
    return y


def _swatch(key: Key, x: float, y: float, row: float, size: float) -> Circle | Rectangle:
    if key.shape == "circle":
        return Circle((x + _SWATCH / 2, y), size / 2, facecolor=key.fill, edgecolor=SOFT, linewidth=0.5)
    tall, edge = (size, "none") if key.shape == "line" else (row - 0.04, RULE)
    style = {"facecolor": key.fill, "edgecolor": edge, "linewidth": 0.4, **_hatching(key.shape == "hatched")}
    return Rectangle((x, y - tall / 2), _SWATCH, tall, **style)
