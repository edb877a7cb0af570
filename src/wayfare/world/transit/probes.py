"""A few fixes of each leg, spread along it, that stand for the whole."""

from typing import Any, NamedTuple

import numpy as np

from wayfare.core.geodesy import east_scale, hop_m
from wayfare.core.kernels import frozen, kernel
from wayfare.core.localtime import SECOND
from wayfare.core.types import Array, Bools, Floats, Ints

PROBES_PER_LEG = 24
MIN_STEP_M = 60.0
JUMP_M, JUMP_S = 400.0, 45.0  # two fixes further apart in both say nothing of the way between them


class Legs(NamedTuple):
    """Leg i is fixes offsets[i] to offsets[i + 1]."""

    second: Floats
    lat: Floats
    lon: Floats
    offsets: Ints

    @classmethod
    def of(cls, time: Any, lat: Any, lon: Any, offsets: Any) -> "Legs":
        return cls(frozen(frozen(time, np.int64) / SECOND), frozen(lat), frozen(lon), frozen(offsets, np.int64))


class Probes(NamedTuple):
    second: Floats
    lat: Floats
    lon: Floats
    offsets: Ints
    leg: Ints
    step_m: Floats  # to the leg's next probe; 0 for its last
    jumps: Bools  # whether that step is a silent jump
    by_jump: Bools  # whether a jump starts or ends here
    weight: Floats  # the share of its leg's length that it stands for

    def share(self, values: Array) -> Floats:
        """Each leg's mean over its length."""
        return np.bincount(self.leg, self.weight * values, len(self.offsets) - 1).astype(np.float64)

    def ends(self) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
        """The positions of the legs' starts and of their ends; NaN for a leg with no fix."""
        empty = np.diff(self.offsets) == 0
        lat, lon = np.append(self.lat, np.nan), np.append(self.lon, np.nan)
        first, last = np.where(empty, -1, self.offsets[:-1]), np.where(empty, -1, self.offsets[1:] - 1)
        return (lat[first], lon[first]), (lat[last], lon[last])


def probes_of(legs: Legs, wanted: Bools | None = None) -> Probes:
    """Legs that are not `wanted` get no probes."""
    count = len(legs.offsets) - 1
    room = [np.zeros(len(legs.lat), kind) for kind in (np.int64, np.int64, float, bool, bool)]
    kept = _thin(legs, frozen(np.ones(count, bool) if wanted is None else wanted, np.bool_), *room)
    rows, leg, step_m, jumps, _ = (column[:kept] for column in room)
    stands_for = step_m + np.roll(step_m, 1) + 1e-6
    weight = stands_for / np.bincount(leg, stands_for, count)[leg]
    offsets = leg.searchsorted(np.arange(count + 1))
    by_jump = jumps | np.roll(jumps, 1)
    return Probes(legs.second[rows], legs.lat[rows], legs.lon[rows], offsets, leg, step_m, jumps, by_jump, weight)


@kernel
def is_jump(metres: float, seconds: float) -> bool:
    return metres > JUMP_M and seconds > JUMP_S


@kernel
def _thin(legs: Legs, wanted: Bools, rows: Ints, owner: Ints, step_m: Floats, jumps: Bools, jumped: Bools) -> int:
    """Fill in the probes, and count them. `jumped` is room to work in."""
    second, lat, lon, offsets = legs
    count = 0
    for leg in range(len(offsets) - 1):
        first, last = offsets[leg], offsets[leg + 1] - 1
        if last < first or not wanted[leg]:
            continue
        scale, logged_m = east_scale(lat[first]), 0.0
        for i in range(first, last):
            metres = hop_m(lat[i], lon[i], scale, lat[i + 1], lon[i + 1])
            jumped[i] = is_jump(metres, second[i + 1] - second[i])
            logged_m += 0.0 if jumped[i] else metres
        spacing_m = max(MIN_STEP_M, logged_m / PROBES_PER_LEG)
        rows[count], owner[count] = first, leg
        count += 1
        for i in range(first + 1, last + 1):
            kept = rows[count - 1]
            metres = hop_m(lat[kept], lon[kept], scale, lat[i], lon[i])
            if metres >= spacing_m or i == last or jumped[i] or jumped[i - 1]:
                step_m[count - 1], jumps[count - 1] = metres, jumped[i - 1]
                rows[count], owner[count] = i, leg
                count += 1
    return count
