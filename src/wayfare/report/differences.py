"""Figures of a comparison of images: the partition over the mean image, and the normality map."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import ndimage

from wayfare.compare.normality import Normality
from wayfare.compare.result import Comparison
from wayfare.compare.stack import box_of
from wayfare.core.types import Array, Bools, Floats, Ints, PathLike
from wayfare.diary.summary import counted
from wayfare.report.cartography.picture import save_figure
from wayfare.report.page.palette import INK, WARM, colours

_NUMBERED = 12
_MOST_CUTS = 3
_FINEST_DRAWN = 64  # cells across
_METHODS = {"auto": "", "drp": " by dynamic recursive partitioning", "pixelwise": " pixel by pixel"}


class _Cut(NamedTuple):
    """A 2-D view: of the whole image, or of one slice of a volume."""

    axis: int | None = None
    at: int = 0

    def of(self, image: Array) -> Array:
        return image if self.axis is None else image.take(self.at, axis=self.axis)


def plot_comparison(result: Comparison, path: PathLike | None = None, *, affine: Array | None = None) -> Figure:
    """The regions and the partition over the mean image. A volume is cut three ways through its surest regions.

    With a NIfTI `affine`, slices are drawn as in a scan viewer, with the voxels' true proportions.
    """
    centres = [_deepest(result.labels == number) for number in result.regions["region"].head(_MOST_CUTS)]
    figure, panels = _panels(result.mean, result.mask, centres, affine)
    for axes, cut in panels:
        labels = cut.of(result.labels)
        boxes = np.array(list(_partition(result, cut))).reshape(-1, 4) - 0.5
        corners = boxes[:, [[2, 0], [3, 0], [3, 1], [2, 1], [2, 0]]]
        lines = corners if affine is None else corners[..., ::-1]
        axes.add_collection(LineCollection(list(lines), colors="#8fd3d8", linewidths=0.4, alpha=0.7), autolim=False)
        labels = labels if affine is None else labels.T
        _draw_regions(axes, result, labels)
    figure.suptitle(headline(result))
    handles = [
        Patch(facecolor=colour, alpha=0.7, label=f"higher in {name[:40]} ({result.groups[name]:,} images)")
        for name, colour in group_colours(result).items()
    ]
    for text in figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False).get_texts():
        text.set_parse_math(False)
    if path is not None:
        save_figure(figure, path)
    return figure


def plot_normality(
    normality: Normality,
    mean: Floats,
    path: PathLike | None = None,
    *,
    alpha: float = 0.05,
    affine: Array | None = None,
) -> Figure:
    """The pixels at which Lilliefors's test rejects a normal distribution, over the mean image."""
    tested, rejected = ~np.isnan(normality.p_values), normality.p_values <= alpha
    figure, panels = _panels(mean, tested, [], affine)
    for axes, cut in panels:
        marks = np.where(cut.of(rejected), 1, np.nan)
        place = {"origin": "upper" if affine is None else "lower", "aspect": axes.get_aspect()}
        axes.imshow(marks if affine is None else marks.T, cmap=ListedColormap([WARM]), alpha=0.6, **place)  # type: ignore[arg-type]
    share = rejected.sum() / max(tested.sum(), 1)
    figure.suptitle(f"Not normal at {share:.0%} of {tested.sum():,} pixels (Lilliefors, p ≤ {alpha:g})")
    if path is not None:
        save_figure(figure, path)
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
    return dict(zip(result.groups, colours(map(str, range(len(result.groups)))).values(), strict=True))


def _deepest(region: Bools) -> tuple[int, ...]:
    """The pixel furthest from the region's edge."""
    box = box_of(region)
    depth = ndimage.distance_transform_edt(np.pad(region[box], 1))
    deepest = np.argwhere(depth == depth.max())
    return tuple(int(at) - 1 + side.start for at, side in zip(deepest[len(deepest) // 2], box, strict=True))


def _panels(
    mean: Floats, mask: Bools, centres: list[tuple[int, ...]], affine: Array | None
) -> tuple[Figure, list[tuple[Axes, _Cut]]]:
    """The mean image in grey: once, or as a row of three slices through each centre."""
    centres = centres or [tuple(length // 2 for length in mean.shape)]
    cuts = [_Cut()] if mean.ndim == 2 else [_Cut(axis, at) for centre in centres for axis, at in enumerate(centre)]
    rows, columns = (1, 1) if mean.ndim == 2 else (len(centres), 3)
    figure = Figure(figsize=(8, 7) if mean.ndim == 2 else (11, 3.6 * rows + 0.9), dpi=130, layout="constrained")
    known = mean[mask & np.isfinite(mean)]
    low, high = np.quantile(known, [0.001, 0.999]) if known.size else (0, 1)
    panels = list(zip(figure.subplots(rows, columns, squeeze=False).flat, cuts, strict=True))
    for axes, cut in panels:
        down, across = (axis for axis in range(mean.ndim) if axis != cut.axis)
        if affine is None:
            axes.imshow(cut.of(mean), cmap="gray", vmin=low, vmax=high, interpolation="nearest")
        else:
            down, across = across, down
            sizes = np.linalg.norm(affine[:3, :3], axis=0)
            view = {"origin": "lower", "aspect": sizes[down] / sizes[across], "interpolation": "nearest"}
            axes.imshow(cut.of(mean).T, cmap="gray", vmin=low, vmax=high, **view)
        axes.set(xlabel=f"axis {across}", ylabel=f"axis {down}", autoscale_on=False)
        if cut.axis is not None:
            axes.set_title(f"axis {cut.axis} at {cut.at}", fontsize=10)
    return figure, panels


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
