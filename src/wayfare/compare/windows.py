"""The regions that the default tests: every node of the tree, and the same boxes shifted by half their size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wayfare.core.types import Array, Ints


class Level(NamedTuple):
    """Sums over boxes of one size. The last axes of `sums` run over the boxes' positions."""

    sums: Array
    size: Ints
    stride: Ints


def halved(values: Array, axes: tuple[int, ...]) -> Array:
    """Sums of neighbouring pairs along these axes; an odd one out stays alone."""
    for axis in axes:
        along = np.moveaxis(values, axis, 0)
        values = along[::2].copy(order="K")
        values[: len(along) // 2] += along[1::2]
        values = np.moveaxis(values, 0, axis)
    return values


def levels(cells: Array, side: int, families: tuple[tuple[int, ...], ...]) -> Iterator[Level]:
    """From cells of `side` pixels up to the root. Axes count from the end, and those of a family grow together."""
    sides = np.full(sum(map(len, families)), side)
    return _crossed(Level(cells, sides, sides), families)


def _crossed(start: Level, families: tuple[tuple[int, ...], ...]) -> Iterator[Level]:
    if not families:
        yield start
        return
    for level in _pyramid(start, families[0]):
        yield from _crossed(level, families[1:])


def _pyramid(cells: Level, family: tuple[int, ...]) -> Iterator[Level]:
    yield cells
    while axes := tuple(axis for axis in family if cells.sums.shape[axis] > 1):
        sums, size = cells.sums, cells.size.copy()
        size[list(axes)] *= 2
        for axis in axes:
            along = np.moveaxis(sums, axis, 0)
            sums = np.moveaxis(along[:-1] + along[1:], 0, axis)
        yield Level(sums, size, cells.stride)
        stride = cells.stride.copy()
        stride[list(axes)] *= 2
        cells = Level(halved(cells.sums, axes), size, stride)
