"""Past trips as simplified routes, indexed by person and by where they passed. It grows a trip at a time."""

import math

import numpy as np

from wayfare.core.geodesy import to_xyz
from wayfare.core.kernels import formula, frozen, kernel
from wayfare.core.localtime import SECOND
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.destination.motion import apart, local_hour_and_weekday
from wayfare.predict.destination.trips import Trips

# The columns of `TripIndex.facts`. A position takes three.
STARTED, FINISHED, HOUR, WEEKDAY, PERSON, FROM_PLACE, TO_PLACE, FIRST_VERTEX, LAST_VERTEX = range(9)
FROM, TO, MIDDLE, EXTENT, _FACTS = 9, 12, 15, 18, 19  # the route lies within EXTENT metres of MIDDLE

# An entry of the index is a cell's hash above a trip's number, so sorted entries list each cell's trips in order.
TRIP_BITS = 26
PASSED, PASSED_FROM, ENDED = range(3)
_CELL_M, _ORIGIN_CELL_M = 250.0, 1200.0
_MOST_VERTICES, _TOLERANCE_M, _MOST_STEPS = 32, 30.0, 24
_MERGE_AT = 20_000


class TripIndex:
    """Trips are numbered in the order that they were added. Adding is safe while other threads read."""

    def __init__(self, trips: Trips) -> None:
        self.facts, self.vertices = np.empty((0, _FACTS)), np.empty((0, 4))
        self.entries: tuple[Ints, Ints] = (np.empty(0, np.int64), np.empty(0, np.int64))  # the bulk, and recent entries
        self.people: dict[str | None, tuple[int, Ints]] = {}  # a person's number, and those of their trips
        self.count = self._vertex_count = 0
        self.add(trips)

    def add(self, trips: Trips) -> None:
        table, starts = trips.table, trips.offsets[:-1]
        points = np.column_stack([*to_xyz(trips.lat, trips.lon), trips.times / SECOND])
        kept = np.zeros(len(points), np.bool_)
        _simplify(points, frozen(trips.offsets, np.int64), kept)
        vertex_numbers = self._vertex_count + np.cumsum(kept) - 1
        facts = np.empty((len(trips), _FACTS))
        facts[:, STARTED], facts[:, FINISHED] = points[starts, 3], points[trips.offsets[1:] - 1, 3]
        clocks = map(local_hour_and_weekday, *(part[starts].tolist() for part in (trips.times, trips.lat, trips.lon)))
        facts[:, HOUR : WEEKDAY + 1] = np.reshape(list(clocks), (-1, 2))
        facts[:, FROM_PLACE], facts[:, TO_PLACE] = table["origin_place_id"], table["destination_place_id"]
        facts[:, FIRST_VERTEX], facts[:, LAST_VERTEX] = vertex_numbers[starts], vertex_numbers[trips.offsets[1:] - 1]
        facts[:, FROM:TO], facts[:, TO:MIDDLE] = trips.xyz("origin"), trips.xyz()
        low, high = (bound.reduceat(points[:, :3], starts) for bound in (np.minimum, np.maximum))
        facts[:, MIDDLE:EXTENT], facts[:, EXTENT] = (low + high) / 2, np.linalg.norm(high - low, axis=1) / 2
        rows_of: dict[str | None, list[int]] = {}
        for row, user_id in enumerate(table["user_id"]):
            rows_of.setdefault(user_id, []).append(row)
        people, newcomers = {}, len(self.people)
        for user_id, rows in rows_of.items():
            person, earlier = self.people.get(user_id, (newcomers, np.empty(0, np.int64)))
            newcomers += user_id not in self.people
            facts[rows, PERSON] = person
            people[user_id] = person, np.concatenate([earlier, self.count + np.array(rows)])

        self.vertices = _appended(self.vertices, self._vertex_count, points[kept])
        self.facts = _appended(self.facts, self.count, facts)
        bulk, recent = self.entries
        recent = np.sort(np.concatenate([recent, self._entries(self.count, self.count + len(trips))]), kind="stable")
        if len(recent) > _MERGE_AT:
            bulk, recent = np.insert(bulk, np.searchsorted(bulk, recent), recent), np.empty(0, np.int64)
        self.entries = bulk, recent
        self.people.update(people)
        self.count += len(trips)
        self._vertex_count += int(kept.sum())

    def name_places(self, trips: Trips) -> None:
        """Take the places from another copy of all these trips."""
        self.facts[: self.count, FROM_PLACE : TO_PLACE + 1] = trips.table["origin_place_id", "destination_place_id"]

    def count_before(self, time: float) -> int:
        """How many trips had ended before `time`. Only a history in order of trip ends can say."""
        return self.count if time == math.inf else int(self.facts[: self.count, FINISHED].searchsorted(time))

    def _entries(self, first: int, last: int) -> Ints:
        found = [np.empty(0, np.int64)]
        for start in range(first, last, 2000):
            stop = min(start + 2000, last)
            entries = np.empty((stop - start) * (2 * _MOST_VERTICES * (_MOST_STEPS + 1) + 1), np.int64)
            found.append(entries[: _index(self.facts, self.vertices, start, stop, entries)].copy())
        entries = np.sort(np.concatenate(found))
        return entries[np.diff(entries, prepend=-1) > 0]


def _appended(store: Array, used: int, rows: Array) -> Array:
    if used + len(rows) > len(store):
        grown = np.empty(((used + len(rows)) * 5 // 4 + 64, store.shape[1]))
        grown[:used] = store[:used]
        store = grown
    store[used : used + len(rows)] = rows
    return store


@formula
def cell_key(kind: int, x: float, y: float, z: float, origin: Floats, origin_at: int) -> int:
    """The first possible entry for the cell around a position; for PASSED_FROM, among trips from near `origin`."""
    key = math.floor(x / _CELL_M) * 73_856_093 + math.floor(y / _CELL_M) * 19_349_663_017 + kind * 7_919_000_003
    key += math.floor(z / _CELL_M) * 83_492_791_151
    if kind == PASSED_FROM:
        for axis in range(3):
            key = (key & (2**37 - 1)) * 1_000_003 + math.floor(origin[origin_at + axis] / _ORIGIN_CELL_M)
    return (key & (2**37 - 1)) << TRIP_BITS


@formula
def nearest_on_segment(points: Floats, one: int, other: int, x: float, y: float, z: float) -> tuple[float, float]:
    """The squared distance from a position to the segment between two points, and how far along it is nearest."""
    east, north, up = x - points[one, 0], y - points[one, 1], z - points[one, 2]
    dx, dy, dz = points[other, 0] - points[one, 0], points[other, 1] - points[one, 1], points[other, 2] - points[one, 2]
    along = min(max((east * dx + north * dy + up * dz) / (dx * dx + dy * dy + dz * dz + 1e-6), 0.0), 1.0)
    east, north, up = east - along * dx, north - along * dy, up - along * dz
    return east * east + north * north + up * up, along


@kernel
def _simplify(points: Floats, offsets: Ints, kept: Array) -> None:
    """Mark each trip's ends, then again and again the fix farthest from the marked line."""
    for trip in range(len(offsets) - 1):
        first, last = offsets[trip], offsets[trip + 1] - 1
        kept[first] = kept[last] = True
        for _ in range(_MOST_VERTICES - 2):
            worst, farthest, left, right = -1, _TOLERANCE_M**2, first, first
            for fix in range(first, last):
                if kept[fix]:
                    left, right = fix, fix + 1
                    while not kept[right]:
                        right += 1
                    continue
                off, _ = nearest_on_segment(points, left, right, points[fix, 0], points[fix, 1], points[fix, 2])
                if off > farthest:
                    worst, farthest = fix, off
            if worst < 0:
                break
            kept[worst] = True


@kernel
def _index(facts: Floats, vertices: Floats, first: int, last: int, entries: Ints) -> int:
    count = 0
    for trip in range(first, last):
        fact, previous = facts[trip], -1
        entries[count] = cell_key(ENDED, fact[TO], fact[TO + 1], fact[TO + 2], fact, FROM) + trip
        count += 1
        for vertex in range(int(fact[FIRST_VERTEX]), int(fact[LAST_VERTEX])):
            one, other = vertices[vertex], vertices[vertex + 1]
            steps = min(int(apart(one, 0, other, 0) / (0.5 * _CELL_M)) + 1, _MOST_STEPS)
            for step in range(steps + 1):
                along = step / steps
                x, y = one[0] + along * (other[0] - one[0]), one[1] + along * (other[1] - one[1])
                z = one[2] + along * (other[2] - one[2])
                key = cell_key(PASSED, x, y, z, fact, FROM)
                if key != previous:
                    entries[count], entries[count + 1] = key + trip, cell_key(PASSED_FROM, x, y, z, fact, FROM) + trip
                    count, previous = count + 2, key
    return count
