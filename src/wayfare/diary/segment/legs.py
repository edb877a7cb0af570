"""Cutting trips into legs: where a person is on foot, and where in a vehicle.

Speed alone cannot tell: a bus crawls at walking pace, and a walker's position may leap. So a trip is first cut wherever
slow gives way to fast, and a network then judges each stretch by its own motion and by its neighbours'.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.localtime import MINUTE
from wayfare.core.types import Array, Ints
from wayfare.diary.defaults import default_network
from wayfare.diary.segment.motion import beside, describe, is_steady_walk, scaled
from wayfare.diary.segment.steps import EAST, IS_SILENT, METRES, NORTH, SECONDS, SMOOTH_SPEED, Steps

_SLOW, _FAST, _UNSEEN = range(3)
_WALKING_SPEED = 2.3
_LEAP_M = 80.0  # a fast stretch that gets no further is noise
_PAUSE_S = 40.0  # a slow stretch within a ride that is no longer is no change of vehicle
_SURE_RIDE_M, _SURE_RIDE_SPEED = 600.0, 4.5
_UNSEEN_M = 500.0
_NEARBY = 10 * MINUTE
_MIN_WALK_M, _MIN_WALK_S = 100.0, 75.0  # a leg on foot has one or the other
_OWN = ("seconds", "metres", "headway_m", "speed", "top_speed", "straightness", "silent_time", "step_s", "steps")
_OWN_SHARES = (
    "speed>0.35",
    "speed>0.8",
    "speed>1.3",
    "speed>1.9",
    "speed>2.6",
    "speed>4.5",
    "smooth>0.3",
    "smooth>0.8",
)
_OF_NEIGHBOURS = ("seconds", "headway_m", "speed", "top_speed", "straightness", "silent_time")


@dataclass(frozen=True)
class Spans:
    """Pieces that tile the trips: each one's trip, and its first and last point."""

    trip: Ints
    first: Ints
    last: Ints

    def joined(self, *keys: Array) -> tuple[Self, Ints]:
        """Neighbours in a trip that agree in every key as one, and the first piece of each."""
        opens = np.ones(len(self.trip), bool)
        opens[1:] = np.any([key[1:] != key[:-1] for key in (self.trip, *keys)], axis=0)
        heads = np.flatnonzero(opens)
        return type(self)(self.trip[heads], self.first[heads], self.last[np.roll(opens, -1)]), heads


def find_legs(steps: Steps) -> Spans:
    """A given label always makes a leg of its own."""
    stretches = find_stretches(steps)
    if not len(stretches.trip):
        return stretches
    figures = describe(steps, stretches.first, stretches.last, brief=True)
    doubtful = np.flatnonzero(figures["headway_m"] < np.maximum(_SURE_RIDE_M, _SURE_RIDE_SPEED * figures["seconds"]))
    features = {name: values[doubtful] for name, values in stretch_features(steps, stretches, figures).items()}
    on_foot = np.zeros(len(stretches.trip), bool)
    on_foot[doubtful] = default_network("on_foot").probabilities(features)[:, 1] > 0.5
    on_foot |= is_steady_walk(figures)
    given = steps.given[stretches.first]
    legs, heads = stretches.joined(on_foot & (given < 0), given)
    on_foot, given = on_foot[heads], given[heads]
    metres, seconds = (np.add.reduceat(figures[name], heads) for name in ("metres", "seconds"))
    on_foot &= (metres >= _MIN_WALK_M) | (seconds >= _MIN_WALK_S) | (np.bincount(legs.trip)[legs.trip] == 1)
    return legs.joined(on_foot & (given < 0), given)[0]


def find_stretches(steps: Steps) -> Spans:
    states = np.empty(len(steps.clock), np.int8)
    _classify_steps(steps.motion, steps.offsets, states)
    opens = np.ones(len(states), bool)
    opens[1:] = (states[1:] != states[:-1]) | (steps.given[1:] != steps.given[:-1])
    edges = np.append(np.flatnonzero(opens), len(states))
    is_stretch = states[edges[:-1]] >= 0
    first = edges[:-1][is_stretch]
    return Spans(steps.trip_of(first), first, edges[1:][is_stretch])


def stretch_features(steps: Steps, stretches: Spans, figures: dict[str, Array]) -> dict[str, Array]:
    own, trip = scaled(figures), stretches.trip
    features = {
        name: own[name] for name in (*_OWN, *_OWN_SHARES, "turn>60", "turn>130", "opening_halt_s", "closing_halt_s")
    }
    for offset in -2, -1, 1, 2:
        features[f"there{offset:+}"] = beside(np.ones(len(trip), np.float32), trip, offset)
        for name in _OF_NEIGHBOURS if abs(offset) == 1 else _OF_NEIGHBOURS[:3]:
            features[f"{name}{offset:+}"] = beside(own[name], trip, offset)
    # What the trip is like for some minutes before and after.
    starts, ends, here = steps.clock[stretches.first], steps.clock[stretches.last], np.arange(len(trip))
    since = np.maximum(np.searchsorted(trip, trip, "left"), np.searchsorted(ends, starts - _NEARBY))
    until = np.minimum(np.searchsorted(trip, trip, "right"), np.searchsorted(starts, ends + _NEARBY))
    fast_m = figures["metres"] * (figures["metres"] > 3 * figures["seconds"])
    for name, values in ("way", figures["metres"]), ("fast_way", fast_m), ("time", figures["seconds"]):
        total = np.append(0, np.cumsum(np.rint(values), dtype=np.float64))
        features[f"{name}_before"] = np.log(20 + total[here] - total[since])
        features[f"{name}_after"] = np.log(20 + total[until] - total[here + 1])
    return features | {"cadence": np.log(steps.cadence_s)[trip]}


@kernel
def _classify_steps(motion: Array, offsets: Ints, states: Array) -> None:
    """Slow, fast, or slow but unseen; a trip's last point has -1. Slight stretches join their neighbours."""
    for trip in range(len(offsets) - 1):
        first, last = offsets[trip], offsets[trip + 1] - 1
        for at in range(first, last):
            unseen = motion[at, IS_SILENT] > 0 and motion[at, METRES] > _UNSEEN_M
            states[at] = _FAST if motion[at, SMOOTH_SPEED] > _WALKING_SPEED else _UNSEEN if unseen else _SLOW
        states[last] = -1
        for kind in _FAST, _SLOW:
            start, east, north, seconds = first, 0.0, 0.0, 0.0
            for at in range(first, last):
                east, north, seconds = east + motion[at, EAST], north + motion[at, NORTH], seconds + motion[at, SECONDS]
                if states[at + 1] == states[at]:
                    continue
                if kind == _FAST:
                    slight = np.hypot(east, north) < _LEAP_M
                else:
                    slight = seconds < _PAUSE_S and (start > first or at + 1 < last)
                if states[at] == kind and slight:
                    states[start : at + 1] = _SLOW if kind == _FAST else _FAST
                start, east, north, seconds = at + 1, 0.0, 0.0, 0.0
