"""Where each mode has been seen: lines, stops and stations, learned from the labelled legs alone."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from wayfare.core.geodesy import METRES_PER_DEGREE, east_scale
from wayfare.core.types import Array, Ints
from wayfare.predict.mode.steps import SILENCE_S, Steps

NO_MARKS = pl.DataFrame(schema={"leg": pl.Int64, "key": pl.Int64})
KINDS = 6
_ROUTE = 2
_PACES_M_S = (2.5, 6.0, 12.0, 18.0)


def marks_of(steps: Steps) -> pl.DataFrame:
    """`leg` and `key`, with no repeats. A key is a square, and one of the `KINDS` of thing that the leg did there."""
    heading = (np.arctan2(steps.north, steps.east) * 2 / np.pi + 4.5).astype(np.int64) % 4
    pace = np.digitize(steps.speed, _PACES_M_S)
    halts, seconds = steps.halts()
    silent = (steps.seconds >= SILENCE_S) & (steps.metres > 200)
    ends = steps.first | steps.last
    ways: list[tuple[Array, float, Array]] = [
        (np.flatnonzero(pace > 0), 30.0, heading),  # rode in this lane
        (np.flatnonzero(pace > 0), 120.0, heading),  # rode along this street
        (np.arange(len(pace)), 100.0, pace),  # passed at this pace
        (halts[seconds >= 5], 50.0, pace * 0),  # halted
        (np.flatnonzero(ends), 60.0, pace * 0),  # began or ended
        (np.flatnonzero(ends | silent | np.roll(silent, 1)), 250.0, pace * 0),  # went into or out of view
    ]
    marks = []
    for kind, (at, width_m, variant) in enumerate(ways):
        key = (_square(steps.lat[at], steps.lon[at], width_m) * 8 + variant[at]) * 8 + kind
        marks.append(pl.DataFrame({"leg": steps.legs[steps.leg[at]], "key": key}).unique(maintain_order=True))
    return pl.concat(marks)


def routes_among(marks: pl.DataFrame) -> pl.DataFrame:
    """The marks that say where a leg went and how fast."""
    return marks.filter(pl.col("key") % 8 == _ROUTE)


def _square(lat: Array, lon: Array, width_m: float) -> Ints:
    row = np.floor(lat * METRES_PER_DEGREE / width_m)
    column = np.floor(lon * east_scale(row * width_m / METRES_PER_DEGREE) / width_m)
    return np.asarray((row * 2**22 + column).astype(np.int64))


class Atlas(NamedTuple):
    """For each key, how much of each mode was seen there."""

    keys: Ints
    seen: Array

    @classmethod
    def learn(cls, marks: pl.DataFrame, modes: Ints, witnesses: Ints, classes: int) -> tuple[Self, Array]:
        """The atlas, and each leg's features from it as it would be without that leg's witness.

        `modes` and `witnesses` are by leg. A witness (a person, say) counts as the root of their number of legs.
        """
        leg = marks["leg"].to_numpy()
        keys, key = np.unique(marks["key"].to_numpy(), return_inverse=True)
        pairs, pair = np.unique(witnesses[leg] * len(keys) + key, return_inverse=True)
        own = np.sqrt(np.bincount(pair * classes + modes[leg], minlength=len(pairs) * classes), dtype=np.float32)
        own = own.reshape(-1, classes)
        seen = np.column_stack([np.bincount(pairs % max(len(keys), 1), mode, len(keys)) for mode in own.T])
        seen = seen.astype(np.float32)
        return cls(keys, seen), _summed(marks, seen[key] - own[pair], len(modes))

    def features(self, marks: pl.DataFrame, legs: int) -> Array:
        wanted, seen = marks["key"].to_numpy(), np.zeros((marks.height, self.seen.shape[1]), np.float32)
        if len(self.keys):
            at = np.minimum(np.searchsorted(self.keys, wanted), len(self.keys) - 1)
            seen = self.seen[at] * (self.keys[at] == wanted)[:, None]
        return _summed(marks, seen, legs)


def _summed(marks: pl.DataFrame, seen: Array, legs: int) -> Array:
    """For each leg and kind: how much of it is known, each mode's mean share, and how much of it each mode covers."""
    slot, total = marks["leg"].to_numpy() * KINDS + marks["key"].to_numpy() % 8, seen.sum(axis=1)

    def summed(values: Array | None) -> Array:
        return np.bincount(slot, values, legs * KINDS).reshape(legs, KINDS)

    trust, known = summed(total / (total + 1)), summed(total > 0.5)
    unknown = np.where(known > 0, 0, np.nan)
    columns = [trust / (summed(None) + 1e-9)]
    for mode in seen.T:
        columns += [summed(mode / (total + 1)) / (trust + unknown), (summed(mode > 0.5) / (known + unknown))[:, :4]]
    return np.hstack(columns).astype(np.float32)
