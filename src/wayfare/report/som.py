"""Pictures of a self-organising map's units on their lattice."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import RegularPolygon
from numpy.typing import ArrayLike

from wayfare.core.errors import InputError
from wayfare.core.types import Floats, PathLike
from wayfare.maps.breaks.result import number_text
from wayfare.report.figure_files import save_figure
from wayfare.report.page.palette import INK
from wayfare.report.print_style import PRINT_WIDTH_IN

if TYPE_CHECKING:
    from wayfare.learn.som import SelfOrganizingMap

_MOST_INPUTS, _MOST_NUMBERED_ACROSS = 10, 8


def plot_som(
    som: "SelfOrganizingMap", data: ArrayLike, path: PathLike | None = None, *, names: Sequence[str] = ()
) -> Figure:
    """Each input's weights, each unit's hits among the rows of `data`, and its mean distance to its neighbours.

    `som` is a fitted `SelfOrganizingMap`, and `names` are those of its inputs.
    """
    inputs = som.weights_.shape[1]
    if inputs > _MOST_INPUTS:
        inputs = 0  # so many planes say nothing
    elif names and len(names) != inputs:
        raise InputError(f"The map has {inputs} inputs; got {len(names)} names.")
    hits = np.bincount(som.predict(data), minlength=len(som.weights_))
    planes = [
        (f"Weight: {names[at] if names else f'input {at + 1}'}", som.weights_[:, at], "YlOrRd") for at in range(inputs)
    ]
    planes += [("Hits", hits.astype(float), "Blues"), ("Distance to neighbours (U-matrix)", _u_matrix(som), "Greys")]
    positions = som.positions_
    wide, tall = np.ptp(positions, axis=0) + 1.3
    across = min(len(planes), 3)
    down = -(-len(planes) // across)
    height = down * (min(PRINT_WIDTH_IN / across * tall / wide, 2.6) + 0.75) + 0.3
    figure = Figure(figsize=(PRINT_WIDTH_IN, height), layout="constrained", facecolor="white")
    for at, (title, values, colours) in enumerate(planes, 1):
        axes = figure.add_subplot(down, across, at)
        _draw_units(axes, positions, values, colours, hexagonal=som.lattice == "hexagonal")
        axes.set_title(title, fontsize=8, color=INK, parse_math=False)
    errors = (
        f"quantisation error {som.quantization_error(data):.3g}, topographic error {som.topographic_error(data):.3g}"
    )
    figure.suptitle(f"{som.rows} × {som.columns} units: {errors}", fontsize=9, color=INK)
    if path is not None:
        save_figure(figure, path)
    return figure


def _u_matrix(som: "SelfOrganizingMap") -> Floats:
    from scipy.spatial import KDTree

    pairs = KDTree(som.positions_).query_pairs(1.5, output_type="ndarray")
    apart = np.linalg.norm(som.weights_[pairs[:, 0]] - som.weights_[pairs[:, 1]], axis=1)
    units, count = pairs.ravel(), len(som.weights_)
    return np.asarray(np.bincount(units, apart.repeat(2), count) / np.bincount(units, minlength=count).clip(1))


def _draw_units(axes: Axes, positions: Floats, values: Floats, colours: str, *, hexagonal: bool) -> None:
    from matplotlib.collections import PatchCollection

    sides, radius, turn = (6, 3**-0.5, 0.0) if hexagonal else (4, 0.5**0.5, np.pi / 4)
    shapes = [RegularPolygon(centre, sides, radius=radius, orientation=turn) for centre in positions]
    units = PatchCollection(shapes, cmap=colours, array=values, edgecolor="#8b969c", linewidth=0.4)
    axes.add_collection(units)
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()
    if np.ptp(positions, axis=0).max() >= _MOST_NUMBERED_ACROSS:
        axes.figure.colorbar(units, ax=axes, location="bottom", shrink=0.8).ax.tick_params(labelsize=6)
        return
    for (x, y), value in zip(positions, values, strict=True):
        is_dark = value - values.min() > 0.6 * np.ptp(values)
        text = number_text(round(value) if abs(value) >= 100 else float(f"{value:.3g}"))
        axes.text(x, y, text, ha="center", va="center", fontsize=6, color="white" if is_dark else INK)
