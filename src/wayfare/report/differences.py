"""Figures of a comparison of images: the partition over the mean image, and the normality map."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import patheffects, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from wayfare.compare.normality import Normality
from wayfare.compare.result import Comparison
from wayfare.compare.stack import box_of
from wayfare.core.types import Array, Bools, Floats, Ints, PathLike
from wayfare.diary.summary import counted
from wayfare.report.figure_files import save_figure
from wayfare.report.page.palette import INK, WARM, colours
from wayfare.report.print_style import PRINT_STYLE, PRINT_WIDTH_IN

_NUMBERED = 12
_MOST_CUTS = 3
_FINEST_DRAWN = 64  # cells across
_SIDES = (("L", "R"), ("P", "A"), ("I", "S"))  # towards lower and higher x, y and z
_METHODS = {"auto": "", "drp": " by dynamic recursive partitioning", "pixelwise": " pixel by pixel"}


class _Cut(NamedTuple):
    """A 2-D view: of the whole image, or of one slice of a volume. If `turned`, its first axis runs across."""

    axis: int | None = None
    at: int = 0
    turned: bool = False

    def of(self, image: Array) -> Array:
        plane = image if self.axis is None else image.take(self.at, axis=self.axis)
        return plane.T if self.turned else plane


@rc_context(PRINT_STYLE)
def plot_comparison(result: Comparison, path: PathLike | None = None, *, affine: Array | None = None) -> Figure:
    """The regions and the partition over the mean image. A volume is cut three ways through its surest regions.

    With a NIfTI `affine`, by default the result's own, slices are in millimetres with the subject's left on the left,
    however the voxels are stored.
    """
    centres = [_deepest(result.labels == number) for number in result.regions["region"].head(_MOST_CUTS)]
    centres = centres if centres and result.mean.ndim == 3 else [_middle(result.mean)]
    figure, rows = _panels(result.mean, result.mask, centres, result.affine if affine is None else affine)
    for axes, cut in (panel for row in rows for panel in row):
        boxes = np.array(list(_partition(result, cut._replace(turned=False)))).reshape(-1, 4) - 0.5
        corners = boxes[:, [[2, 0], [3, 0], [3, 1], [2, 1], [2, 0]]]
        lines = corners[..., ::-1] if cut.turned else corners
        axes.add_collection(LineCollection(list(lines), colors="#8fd3d8", linewidths=0.3, alpha=0.6), autolim=False)
        _draw_regions(axes, result, cut.of(result.labels))
    figure.suptitle(headline(result), wrap=True)
    handles = [
        Patch(facecolor=colour, alpha=0.7, label=_meaning(result, name))
        for name, colour in group_colours(result).items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    if path is not None:
        save_figure(figure, path, dpi=300)
    return figure


def _meaning(result: Comparison, name: str) -> str:
    if result.predictor is None:
        return f"higher in {name[:30]} (n = {result.groups[name]:,})"
    return f"{'rises' if name == 'positive' else 'falls'} with {result.predictor[:30]}"


@rc_context(PRINT_STYLE)
def plot_normality(
    normality: Normality | Mapping[str, Normality],
    mean: Floats,
    path: PathLike | None = None,
    *,
    alpha: float = 0.05,
    affine: Array | None = None,
) -> Figure:
    """Where Lilliefors's test rejects a normal distribution, over the mean image: one map, or one for each group.

    `normality` is what `normality_map` or `normality_by_group` gave, and `alpha` the level to reject at. With the
    images' `affine`, a volume's views have the subject's left on the left.
    """
    maps = dict(normality) if isinstance(normality, Mapping) else {"": normality}
    tested = np.any([~np.isnan(each.p_values) for each in maps.values()], axis=0)
    figure, rows = _panels(mean, tested, [_middle(mean)] * len(maps), affine)
    for (name, each), row in zip(maps.items(), rows, strict=True):
        rejected = each.p_values <= alpha
        for axes, cut in row:
            marks = np.where(cut.of(rejected), 1, np.nan)
            y, x = (np.arange(length + 1) - 0.5 for length in marks.shape)
            axes.pcolormesh(x, y, marks, cmap=ListedColormap([WARM]), alpha=0.6, rasterized=True)
        middle, share = row[len(row) // 2][0], rejected.sum() / max(np.count_nonzero(~np.isnan(each.p_values)), 1)
        middle.set_title(f"{name[:30]}{': ' * bool(name)}{share:.0%} not normal\n{middle.get_title()}".strip())
    figure.suptitle(f"Lilliefors's test at {tested.sum():,} pixels: p ≤ {alpha:g} in orange")
    if path is not None:
        save_figure(figure, path, dpi=300)
    return figure


def _draw_regions(axes: Axes, result: Comparison, labels: Ints) -> None:
    """Fill, outline and number a 2-D image of region numbers."""
    y, x = (np.arange(length + 1) - 0.5 for length in labels.shape)
    palette = group_colours(result)
    higher = np.array([np.nan, *(list(palette).index(name) for name in result.regions["higher"])])
    shades = ListedColormap(list(palette.values()))
    axes.pcolormesh(x, y, higher[labels], cmap=shades, vmin=-0.5, vmax=len(palette) - 0.5, alpha=0.5, rasterized=True)
    padded = np.pad(labels, 1)
    row, column = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    across = np.column_stack([x[column], y[row], x[column + 1], y[row]])
    row, column = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    down = np.column_stack([x[column], y[row], x[column], y[row + 1]])
    edges = np.vstack([across, down]).reshape(-1, 2, 2)
    axes.add_collection(LineCollection(list(edges), colors=INK, linewidths=0.8), autolim=False)
    halo = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    for number in np.unique(labels[(labels > 0) & (labels <= _NUMBERED)]):
        middle = _deepest(labels == number)[::-1]
        offset = (0, 0) if (labels == number).mean() > 0.003 else (8, 8)  # beside a region that it would hide
        place = {"xytext": offset, "textcoords": "offset points", "ha": "center", "va": "center"}
        axes.annotate(str(number), middle, color=INK, weight="bold", path_effects=halo, **place)  # type: ignore[arg-type]


def headline(result: Comparison) -> str:
    count = result.regions.height
    found = f"{counted(count, 'region')} of difference" if count else "No region of difference"
    return f"{found}{_METHODS[result.method]} ({counted(result.n_tests, 'test')}, α = {result.alpha:g})"


def group_colours(result: Comparison) -> dict[str, str]:
    names = list(result.groups) if result.predictor is None else ["negative", "positive"]
    return dict(zip(names, colours(map(str, range(len(names)))).values(), strict=True))


def _deepest(region: Bools) -> tuple[int, ...]:
    """The pixel furthest from the region's edge."""
    from scipy import ndimage

    box = box_of(region)
    depth = ndimage.distance_transform_edt(np.pad(region[box], 1))
    deepest = np.argwhere(depth == depth.max())
    return tuple(int(at) - 1 + side.start for at, side in zip(deepest[len(deepest) // 2], box, strict=True))


def _middle(image: Array) -> tuple[int, ...]:
    return tuple(length // 2 for length in image.shape)


def _panels(
    mean: Floats, mask: Bools, centres: list[tuple[int, ...]], affine: Array | None
) -> tuple[Figure, list[list[tuple[Axes, _Cut]]]]:
    """The mean image in grey: for each centre, the whole of a flat image, or a row of three slices of a volume."""
    world = list(range(mean.ndim)) if affine is None else _world_axes(affine)[: mean.ndim]
    sizes = np.ones(3) if affine is None else np.linalg.norm(affine[:3, :3], axis=0)
    if mean.ndim == 2:
        across = min(len(centres), 2)
        width, down = PRINT_WIDTH_IN * (0.65 if across == 1 else 1), -(-len(centres) // across)
        shape = np.clip(mean.shape[0] / mean.shape[1], 0.4, 1.2) if affine is None else 1
        height = down * (0.85 * width / across * shape + 0.55)
    else:
        across, down, width = 3, len(centres), PRINT_WIDTH_IN
        height = 2.25 * down
    figure = Figure(figsize=(width, height + 0.55), dpi=150, layout="constrained")
    known = mean[mask & np.isfinite(mean)]
    low, high = np.quantile(known, [0.001, 0.999]) if known.size else (0, 1)
    rows = []
    for centre in centres:
        rows.append(row := list[tuple[Axes, _Cut]]())
        for axis in [None] if mean.ndim == 2 else np.argsort(world).tolist():
            axes = figure.add_subplot(down, across, len(figure.axes) + 1)
            first, second = (each for each in range(mean.ndim) if each != axis)
            cut = _Cut(axis, 0 if axis is None else centre[axis], affine is not None and world[first] < world[second])
            up, along = (second, first) if cut.turned else (first, second)
            grey: dict[str, Any] = {"cmap": "gray", "vmin": low, "vmax": high, "interpolation": "nearest"}
            axes.imshow(cut.of(mean), aspect=sizes[up] / sizes[along], **grey)
            axes.set(xlabel=f"axis {along}", ylabel=f"axis {up}", autoscale_on=False)
            axes.set_title("" if axis is None else f"axis {axis} at {cut.at}")
            if affine is not None:
                _orient(axes, affine, mean.shape, centre, along, up, axis)
            row.append((axes, cut))
    return figure, rows


def _world_axes(affine: Array) -> list[int]:
    """Which of x, y and z each axis of the voxels runs most nearly along."""
    from scipy.optimize import linear_sum_assignment

    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return list(linear_sum_assignment(np.abs(directions.T), maximize=True)[1])


def _orient(
    axes: Axes, affine: Array, shape: tuple[int, ...], centre: tuple[int, ...], along: int, up: int, cut: int | None
) -> None:
    """Turn the view so that millimetres rise rightwards and upwards, and name the sides."""
    world, through = _world_axes(affine), affine[:3, : len(centre)] @ centre + affine[:3, 3]
    for axis, side, limit in ((along, axes.xaxis, axes.set_xlim), (up, axes.yaxis, axes.set_ylim)):
        step, ends = affine[world[axis], axis], np.array([-0.5, shape[axis] - 0.5])
        start = through[world[axis]] - step * centre[axis]
        least, most = np.sort(start + step * ends)
        marks = [mm for mm in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(least, most) if least <= mm <= most]
        side.set_ticks([(mm - start) / step for mm in marks], [f"{mm + 0:g}".replace("-", "−") for mm in marks])
        limit(*ends[:: int(np.sign(step))])
        low, high = _SIDES[world[axis]]
        side.set_label_text(f"{low}  ←  {'xyz'[world[axis]]} (mm)  →  {high}")
    if cut is not None:
        axes.set_title(f"{'xyz'[world[cut]]} = {round(through[world[cut]], 1) + 0:g} mm".replace("-", "−"))


def _partition(result: Comparison, cut: _Cut) -> Iterator[tuple[int, ...]]:
    """Boxes as top, bottom, left, right: those that DRP tested, or the default's tree as far as the regions' edges."""
    shown = [axis for axis in range(result.labels.ndim) if axis != cut.axis]
    if result.tests is not None:
        tests = result.tests
        if cut.axis is not None:
            tests = tests.filter((tests[f"start_{cut.axis}"] <= cut.at) & (tests[f"stop_{cut.axis}"] > cut.at))
        yield from tests.select(f"{end}_{axis}" for axis in shown for end in ("start", "stop")).iter_rows()
    elif result.method == "auto":
        root, labels = box_of(result.mask), cut.of(result.labels)
        rows, columns = (root[axis] for axis in shown)
        whole = 1 << (max(side.stop - side.start for side in root) - 1).bit_length()
        nodes = [(rows.start, columns.start, whole)]
        for top, left, size in nodes:
            bottom, right = min(top + size, rows.stop), min(left + size, columns.stop)
            if top < bottom and left < right:
                yield top, bottom, left, right
                if size > max(whole // _FINEST_DRAWN, 1) and np.ptp(labels[top:bottom, left:right]):
                    half = size // 2
                    nodes += [(top + down, left + across, half) for down in (0, half) for across in (0, half)]
