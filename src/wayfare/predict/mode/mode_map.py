"""Where each mode has been seen: lines, stops and stations, learned from the labelled legs alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from wayfare.core.geodesy import METRES_PER_DEGREE, east_scale
from wayfare.core.kernels import factorised, frozen, kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.arrays import look_up
from wayfare.predict.mode.steps import SILENCE_S, Steps, band_of

NO_CELLS = pl.DataFrame(schema={"leg": pl.Int64, "key": pl.Int64})
KINDS = 6
_ROUTE = 2
_PACES_M_S = (2.5, 6.0, 12.0, 18.0)


def cells_of(steps: Steps) -> pl.DataFrame:
    """`leg` and `key`, with no repeats. A key is a square, and one of the `KINDS` of thing that the leg did there."""
    heading = (np.arctan2(steps.north, steps.east, dtype=np.float32) * 2 / np.pi + 4.5).astype(np.int64) % 4
    pace = band_of(steps.speed, _PACES_M_S)
    standstills, seconds = steps.standstills()
    silent = (steps.seconds >= SILENCE_S) & (steps.metres > 200)
    ends = steps.first | steps.last
    ways: list[tuple[Array, float, Array]] = [
        (np.flatnonzero(pace > 0), 30.0, heading),  # rode in this lane
        (np.flatnonzero(pace > 0), 120.0, heading),  # rode along this street
        (np.arange(len(pace)), 100.0, pace),  # passed at this pace
        (standstills[seconds >= 5], 50.0, pace * 0),  # stood
        (np.flatnonzero(ends), 60.0, pace * 0),  # began or ended
        (np.flatnonzero(ends | silent | np.roll(silent, 1)), 250.0, pace * 0),  # went into or out of view
    ]
    cells = []
    for kind, (at, width_m, variant) in enumerate(ways):
        key = (_square(steps.lat[at], steps.lon[at], width_m) * 8 + variant[at]) * 8 + kind
        leg = steps.leg[at]
        new = _first_in_leg(leg, key)
        cells.append((steps.legs[leg[new]], key[new]))
    return pl.DataFrame(dict(zip(NO_CELLS.columns, map(np.concatenate, zip(*cells, strict=True)), strict=True)))


def _first_in_leg(leg: Ints, key: Ints) -> Ints:
    """The rows that bring their leg a new key."""
    rows = np.flatnonzero((np.diff(key, prepend=-1) | np.diff(leg, prepend=-1)) != 0)  # most repeat the row before
    numbers, _ = factorised(frozen(key[rows], np.int64))
    return rows[factorised(frozen(numbers << 32 | leg[rows], np.int64))[1]]


def routes_among(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that say where a leg went and how fast."""
    return cells.filter(pl.col("key") & 7 == _ROUTE)


def _square(lat: Array, lon: Array, width_m: float) -> Ints:
    row = np.floor(lat * METRES_PER_DEGREE / width_m)
    lowest, highest = row.min(initial=np.inf), row.max(initial=-np.inf)
    if 0 <= highest - lowest < len(row):  # as it usually is, so each row's cosine is taken once
        scale = east_scale(np.arange(lowest, highest + 1) * width_m / METRES_PER_DEGREE)[
            (row - lowest).astype(np.int64)
        ]
    else:
        scale = east_scale(row * width_m / METRES_PER_DEGREE)
    column = np.floor(lon * scale / width_m)
    return np.asarray((row * 2**22 + column).astype(np.int64))


@dataclass(frozen=True)
class ModeMap:
    """For each key, how much of each mode was seen there."""

    keys: Ints
    counts: Array

    @classmethod
    def fit(cls, cells: pl.DataFrame, modes: Ints, groups: Ints, classes: int) -> tuple[Self, Array]:
        """The map, and each leg's features from it as it would be without that leg's group.

        `modes` and `groups` are by leg. A group (a person, say) counts as the root of their number of legs.
        """
        leg = cells["leg"].to_numpy()
        keys, key = np.unique(cells["key"].to_numpy(), return_inverse=True)
        pairs, pair = np.unique(groups[leg] * len(keys) + key, return_inverse=True)
        own = np.sqrt(np.bincount(pair * classes + modes[leg], minlength=len(pairs) * classes), dtype=np.float32)
        own = own.reshape(-1, classes)
        seen = np.column_stack([np.bincount(pairs % max(len(keys), 1), mode, len(keys)) for mode in own.T])
        seen = seen.astype(np.float32)
        return cls(keys, seen), _summed(cells, seen[key] - own[pair], np.arange(cells.height), len(modes))

    def features(self, cells: pl.DataFrame, legs: int) -> Array:
        wanted = frozen(cells["key"], np.int64)
        numbers, firsts = factorised(wanted)
        distinct = wanted[firsts]
        order, rows = np.argsort(distinct), np.empty(len(firsts), np.int64)  # searches in order stay in the cache
        rows[order] = look_up(self.keys, self._numbers, distinct[order]) - 1
        return _summed(cells, self.counts, rows[numbers], legs)

    @cached_property
    def _numbers(self) -> Ints:
        return np.arange(1, len(self.keys) + 1)


def _summed(cells: pl.DataFrame, seen: Array, rows: Ints, legs: int) -> Array:
    """For each leg and kind: how much of it is known, each mode's mean share, and how much of it each mode covers.

    `rows` has each cell's row of `seen`, or -1.
    """
    slots = cells["leg"].to_numpy() * KINDS + (cells["key"].to_numpy() & 7)
    sums = _add_up(slots, rows, frozen(seen, np.float32), legs * KINDS)
    count, trust, known, *of_modes = sums.T.reshape(sums.shape[1], legs, KINDS)
    unknown = np.where(known > 0, 0, np.nan)
    columns = [trust / (count + 1e-9)]
    for share, covered in zip(of_modes[::2], of_modes[1::2], strict=True):
        columns += [share / (trust + unknown), (covered / (known + unknown))[:, :4]]
    return np.hstack(columns, dtype=np.float32)


@kernel
def _add_up(slots: Ints, rows: Ints, seen: Array, count: int) -> Floats:
    sums = np.zeros((count, 3 + 2 * seen.shape[1]))
    for cell in range(len(slots)):
        slot, row, total = slots[cell], rows[cell], 0.0
        sums[slot, 0] += 1
        if row >= 0:
            for mode in range(seen.shape[1]):
                total += seen[row, mode]
            sums[slot, 1] += total / (total + 1)
            sums[slot, 2] += total > 0.5
            for mode in range(seen.shape[1]):
                sums[slot, 3 + 2 * mode] += seen[row, mode] / (total + 1)
                sums[slot, 4 + 2 * mode] += seen[row, mode] > 0.5
    return sums
