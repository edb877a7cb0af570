"""Trips as steps of at least a few seconds, so that a fix a second and a fix in ten look alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from wayfare.core.geodesy import distance_m, east_scale, offset_m
from wayfare.core.kernels import frozen, kernel, spanned
from wayfare.core.localtime import SECOND
from wayfare.core.types import Array, Floats, Ints
from wayfare.diary.flags import SILENCE
from wayfare.diary.segment.track import Track

_STEP = 8 * SECOND
_FLAT_M = 5000.0  # a longer step is measured on the sphere
_SMOOTHING = 20 * SECOND  # either side of a step
_CADENCE_STEPS = 6  # either side of a trip's ends
# A longer step is a silence, as in a tunnel, unless it is no more than the log's own cadence.
_SILENT_S, _SILENT_CADENCES = 150.0, 1.8
SECONDS, METRES, EAST, NORTH, SMOOTH_SPEED, IS_SILENT = range(6)
NO_LABELS = frozen(np.empty(0), np.int32)


@dataclass(frozen=True)
class Steps:
    """Trip i has the points offsets[i] to offsets[i + 1], from its origin to its destination.

    A point's row of `motion` is the step that leaves it; a trip's last point has none, and its row is zero.
    """

    clock: Ints
    lat: Floats
    lon: Floats
    motion: Array  # columns as named above
    given: Array  # the label of each point's fix, or -1
    offsets: Ints
    shifts: Ints  # of each trip: the clock less the real time
    cadence_s: Floats  # of each trip: the log's usual time between fixes around its ends

    @classmethod
    def of(cls, track: Track, trips: pl.DataFrame, labels: Array = NO_LABELS) -> Self:
        """`trips` have a start, an end, and the lat and lon of their origin and destination."""
        spans = frozen(trips.select("start", "end").to_numpy(), np.int64)
        ends = frozen(trips.select("origin_lat", "origin_lon", "destination_lat", "destination_lon").to_numpy())
        rows = frozen(np.column_stack([track.row_at(spans[:, 0]) + 1, track.row_at(spans[:, 1] - 1) + 1]), np.int64)
        inside = rows[:, 1] - rows[:, 0]
        most = 2 * len(spans) + (inside if len(labels) else np.minimum(inside, np.diff(spans)[:, 0] // _STEP)).sum()
        clock, lat, lon, given = np.empty(most, np.int64), np.empty(most), np.empty(most), np.empty(most, np.int32)
        motion = np.empty((most, IS_SILENT + 1), np.float32)
        offsets = np.zeros(len(spans) + 1, np.int64)
        _thin(track.clock, track.lat, track.lon, labels, spans, ends, rows, clock, lat, lon, given, offsets)
        cadence_s = _cadence_s(track, rows)
        _measure(clock, lat, lon, offsets, np.clip(_SILENT_CADENCES * cadence_s, _SILENT_S, SILENCE / SECOND), motion)
        used = slice(offsets[-1])
        shifts = track.shifts[track.person_at(spans[:, 0])]
        points = clock[used], lat[used], lon[used], motion[used], given[used]
        return cls(*points, offsets, shifts, cadence_s)

    def trip_of(self, points: Ints) -> Ints:
        return np.searchsorted(self.offsets, points, side="right") - 1

    def lines(self, first: Ints, last: Ints) -> tuple[Ints, Floats, Floats, Ints]:
        """The real time, lat and lon of these spans' points, and their offsets, as a `World` takes them."""
        sizes = last - first + 1
        points = spanned(first, sizes)
        time = self.clock[points] - np.repeat(self.shifts[self.trip_of(first)], sizes)
        return time, self.lat[points], self.lon[points], np.append(0, np.cumsum(sizes))


def _cadence_s(track: Track, rows: Ints) -> Floats:
    if not len(rows):
        return np.empty(0)
    person = track.person_at(track.clock[rows[:, 0] - 1])
    around = (rows[:, :, None] + np.arange(-_CADENCE_STEPS, _CADENCE_STEPS)).reshape(len(rows), -1)
    around = np.clip(around, track.offsets[person, None] + 1, track.offsets[person + 1, None] - 1)
    steps = np.sort(track.clock[around] - track.clock[around - 1], axis=1)
    return np.asarray(np.maximum(steps[:, _CADENCE_STEPS], _STEP) / SECOND)  # the lower quartile


@kernel
def _thin(
    fix_clock: Ints,
    fix_lat: Floats,
    fix_lon: Floats,
    labels: Array,
    spans: Ints,
    ends: Floats,
    rows: Ints,
    clock: Ints,
    lat: Floats,
    lon: Floats,
    given: Array,
    offsets: Ints,
) -> None:
    """Fill the last five arrays. A change of label always makes a point."""
    at, labelled = 0, len(labels) > 0
    for trip in range(len(spans)):
        label = labels[min(rows[trip, 0], len(labels) - 1)] if labelled else -1
        clock[at], lat[at], lon[at], given[at] = spans[trip, 0], ends[trip, 0], ends[trip, 1], label
        due, too_late = spans[trip, 0] + _STEP, spans[trip, 1] - _STEP // 2
        for row in range(rows[trip, 0], rows[trip, 1]):
            if due <= fix_clock[row] <= too_late or (labelled and labels[row] != label):
                at, due, label = at + 1, fix_clock[row] + _STEP, labels[row] if labelled else -1
                clock[at], lat[at], lon[at], given[at] = fix_clock[row], fix_lat[row], fix_lon[row], label
        clock[at + 1], lat[at + 1], lon[at + 1], given[at + 1] = spans[trip, 1], ends[trip, 2], ends[trip, 3], label
        offsets[trip + 1] = at = at + 2


@kernel
def _measure(clock: Ints, lat: Floats, lon: Floats, offsets: Ints, silent_s: Floats, motion: Array) -> None:
    for trip in range(len(offsets) - 1):
        first, last = offsets[trip], offsets[trip + 1] - 1
        scale, scale_lat = east_scale(lat[first]), lat[first]
        for at in range(first, last):
            if abs(lat[at] - scale_lat) > 0.01:
                scale, scale_lat = east_scale(lat[at]), lat[at]
            east, north = offset_m(lat[at], lon[at], scale, lat[at + 1], lon[at + 1])
            metres = np.sqrt(east * east + north * north)
            if metres > _FLAT_M or abs(lat[at]) > 85:
                metres = distance_m(lat[at], lon[at], lat[at + 1], lon[at + 1])
            motion[at, SECONDS], motion[at, METRES] = (clock[at + 1] - clock[at]) / SECOND, metres
            motion[at, EAST], motion[at, NORTH] = east, north
            motion[at, IS_SILENT] = motion[at, SECONDS] > silent_s[trip]
        motion[last] = 0

        # Headway over a sliding window: jitter cancels out of it.
        low, high, east, north = first, first, 0.0, 0.0
        for at in range(first, last):
            while high < last and (high <= at or clock[high + 1] <= clock[at + 1] + _SMOOTHING):
                east, north, high = east + motion[high, EAST], north + motion[high, NORTH], high + 1
            while clock[low] < clock[at] - _SMOOTHING:
                east, north, low = east - motion[low, EAST], north - motion[low, NORTH], low + 1
            motion[at, SMOOTH_SPEED] = np.sqrt(east * east + north * north) * SECOND / (clock[high] - clock[low])
