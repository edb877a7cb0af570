"""Past trips that resemble the one under way, each as evidence for where it ended."""

import math
from typing import NamedTuple

import numpy as np

from wayfare.core.kernels import count_below, formula, kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.arrays import columns
from wayfare.predict.destination import index as past
from wayfare.predict.destination import motion as now
from wayfare.predict.destination.index import TripIndex, cell_key, nearest_on_segment
from wayfare.predict.destination.motion import Prefix, apart

# The kinds of likeness. The "back" kinds speak for where a trip began, since people return the way they came.
LIKENESS = columns(
    "visits recent season same_hour arrival_hour same_origin near_origin habit weekly",
    "passing close route corridor match",
    "back_visits back_recent back_origin back_route back_corridor back_today",
    "crowd_passing crowd_route crowd_match",
)._fields
KINDS = len(LIKENESS)
# A match sums the likeness of the trips to one place, the person's own apart from the crowd's. Then come two more sums:
# a weight, and so weighted the log of the seconds that were left from here. The rest are means and extremes.
MATCH = columns(*LIKENESS, "timed log_seconds best_route freshest oldest end end_y end_z ends place is_own")
HABIT = columns("goes_farther goes_longer metres_to_go seconds_to_go since_last_trip")

MOST_OWN, _MOST_PER_CELL = 400, 80
_SLOTS = 4096  # a power of two, well above the most matches
_OFF_ROUTE_M = 1200.0  # a trip that came no nearer than this is not compared in detail
_PROBES = 60.0 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])  # a street may run along the edge of a cell
_NO_TRIPS = np.empty(0, np.int64)
_DAY = 86_400.0


class Matches(NamedTuple):
    """`totals` has the sum of each kind of likeness."""

    rows: Floats
    totals: Floats
    habits: Floats


def find_matches(index: TripIndex, prefix: Prefix, *, own_until: float = math.inf, most_own: int = MOST_OWN) -> Matches:
    visible = index.count_before(prefix.history_until)
    person, own = index.people.get(prefix.user_id, (-1, _NO_TRIPS))
    own = own[: own.searchsorted(min(visible, index.count_before(own_until)))][-most_own:]
    crowd = np.empty(2 * _MOST_PER_CELL, np.int64)
    count = _passing(prefix.state, *index.entries, index.facts, person, visible, crowd)
    rows, totals, habits = np.empty((2 * len(own) + count, len(MATCH))), np.zeros(KINDS), np.zeros(len(HABIT))
    _habits(prefix.state, index.facts, own, habits)
    slots, youngest = np.zeros(_SLOTS, np.int16), habits[HABIT.since_last_trip]
    count = _compare(prefix.state, index.facts, index.vertices, own, crowd[:count], youngest, slots, rows, totals)
    return Matches(rows[:count], totals, habits)


@kernel
def _passing(state: Floats, bulk: Ints, recent: Ints, facts: Floats, person: int, visible: int, found: Ints) -> int:
    """Other people's latest trips through this cell or a close neighbour: those from a like origin, then any."""
    count, x, y, z = 0, state[now.NOW], state[now.NOW + 1], state[now.NOW + 2]
    for kind in range(past.PASSED_FROM, past.PASSED - 1, -1):
        full, tried, home = count + _MOST_PER_CELL, 0, cell_key(kind, x, y, z, state, now.ORIGIN)
        for probe in range(2 * len(_PROBES)):
            entries, shift = bulk if probe % 2 else recent, _PROBES[probe // 2]
            key = cell_key(kind, x + shift[0], y + shift[1], z + shift[2], state, now.ORIGIN)
            if count == full or (key == home and probe >= 2):
                continue
            at, before = count_below(entries, key + visible, False) - 1, count
            while at >= 0 and entries[at] >= key and count < full and tried < 8 * _MOST_PER_CELL:
                trip = entries[at] - key
                fresh = facts[trip, past.PERSON] != person
                for earlier in range(before):
                    fresh &= found[earlier] != trip
                if fresh:
                    found[count] = trip
                    count += 1
                at, tried = at - 1, tried + 1
    return count


@formula
def _alike(difference: float, scale: float) -> float:
    return scale * scale / (scale * scale + difference * difference)


@formula
def _nearest_on_route(vertices: Floats, fact: Floats, state: Floats, at: int) -> tuple[float, int, float]:
    least, segment, share = math.inf, 0, 0.0
    for vertex in range(int(fact[past.FIRST_VERTEX]), int(fact[past.LAST_VERTEX])):
        off, along = nearest_on_segment(vertices, vertex, vertex + 1, state[at], state[at + 1], state[at + 2])
        if off < least:
            least, segment, share = off, vertex, along
    return math.sqrt(least), segment, share


@formula
def _hours_alike(one: float, other: float, scale: float) -> float:
    hours = abs(one - other)
    return _alike(hours - 24 * math.floor(hours / 24 + 0.5), scale)


@formula
def _match_of(fact: Floats, side: int, is_own: bool, slots: Array, rows: Floats) -> int:
    """The row for the place at one side of a trip, by a hash table whose first slot counts the rows."""
    place = fact[past.TO_PLACE if side == past.TO else past.FROM_PLACE]
    slot = (int(place) * 0x2545F4914F6CDD1D >> 40) & (_SLOTS - 1) or 1
    while slots[slot] and (
        rows[slots[slot] - 1, MATCH.place] != place or rows[slots[slot] - 1, MATCH.is_own] != is_own
    ):
        slot = slot % (_SLOTS - 1) + 1
    if not slots[slot]:
        for column in range(len(MATCH)):
            rows[slots[0], column] = 0.0
        rows[slots[0], MATCH.place], rows[slots[0], MATCH.is_own] = place, is_own
        slots[slot] = slots[0] = slots[0] + 1
    row = slots[slot] - 1
    rows[row, MATCH.ends] += 1
    for axis in range(3):
        rows[row, MATCH.end + axis] += fact[side + axis]
    return int(row)


@formula
def _time(row: Floats, weight: float, seconds_left: float) -> None:
    if weight > 1e-5:
        row[MATCH.timed] += weight
        row[MATCH.log_seconds] += weight * math.log(seconds_left + 30)


@kernel
def _compare(
    state: Floats,
    facts: Floats,
    vertices: Floats,
    own: Ints,
    crowd: Ints,
    youngest: float,
    slots: Array,
    rows: Floats,
    totals: Floats,
) -> int:
    started = state[now.ORIGIN + now.TIME]
    elapsed, moved = state[now.NOW + now.TIME] - started, apart(state, now.NOW, state, now.NEAR)
    for number in range(len(own) + len(crowd)):
        is_own = number < len(own)
        fact = facts[own[number] if is_own else crowd[number - len(own)]]
        off, passed_at, cosine, trail = math.inf, fact[past.STARTED], 0.0, 0.0
        if apart(state, now.NOW, fact, past.MIDDLE) < fact[past.EXTENT] + _OFF_ROUTE_M:
            off, one, share = _nearest_on_route(vertices, fact, state, now.NOW)
            passed_at, length = vertices[one, 3] + share * (vertices[one + 1, 3] - vertices[one, 3]), 0.0
            for axis in range(3):
                step = vertices[one + 1, axis] - vertices[one, axis]
                cosine, length = cosine + step * (state[now.NOW + axis] - state[now.NEAR + axis]), length + step * step
            cosine /= math.sqrt(length) * max(moved, 100.0) + 1e-6
            if off < 400:
                trail = 0.05 + _alike(_nearest_on_route(vertices, fact, state, now.FAR)[0], 200.0)
        on_route, in_corridor = _alike(off, 130.0) ** 2, _alike(off, 800.0) ** 2
        forward, backward = (0.55 + 0.45 * cosine) ** 2, (0.55 - 0.45 * cosine) ** 2
        origins_apart = apart(state, now.ORIGIN, fact, past.FROM)
        same_origin, near_origin = _alike(origins_apart, 250.0), _alike(origins_apart, 1500.0)
        same_days = 1.0 if (state[now.WEEKDAY] >= 5) == (fact[past.WEEKDAY] >= 5) else 0.3
        hour = same_days * _hours_alike(state[now.HOUR], fact[past.HOUR], 1.2)
        pace = _alike(passed_at - fact[past.STARTED] - elapsed, 90 + 0.3 * elapsed)
        passing = on_route * forward

        row = rows[_match_of(fact, past.TO, is_own, slots, rows)]
        if not is_own:
            route = passing * trail * (0.05 + near_origin)
            match = route * (0.2 + same_origin) * (0.3 + hour) * (0.3 + pace)
            row[MATCH.crowd_passing] += passing
            row[MATCH.crowd_route] += route
            row[MATCH.crowd_match] += match
            _time(row, match + 0.1 * passing, fact[past.FINISHED] - passed_at)
            continue
        age = abs(started - fact[past.FINISHED])
        older = age - youngest
        recent, season = 1 / (1 + older / (7 * _DAY)), _alike(older, 30 * _DAY + 0.5 * youngest)
        route = passing * trail * (0.1 + same_origin)
        match = route * (0.15 + hour) * (0.2 + recent) * (0.3 + pace)
        arrived = fact[past.HOUR] + (fact[past.FINISHED] - fact[past.STARTED]) / 3600
        row[MATCH.visits] += 1.0
        row[MATCH.recent] += recent
        row[MATCH.season] += season
        row[MATCH.same_hour] += hour
        row[MATCH.arrival_hour] += _hours_alike(state[now.HOUR] + elapsed / 3600 + 0.3, arrived, 2.0) ** 2 * season
        row[MATCH.same_origin] += same_origin
        row[MATCH.near_origin] += near_origin * near_origin * season * (0.2 + hour)
        row[MATCH.habit] += same_origin * hour * (0.2 + recent)
        row[MATCH.weekly] += hour * (0.2 + same_origin) * season * (state[now.WEEKDAY] == fact[past.WEEKDAY])
        row[MATCH.passing] += passing
        row[MATCH.close] += _alike(off, 40.0) ** 2 * forward * forward * (0.1 + season) * (0.1 + near_origin)
        row[MATCH.route] += route
        row[MATCH.corridor] += in_corridor * forward * (0.1 + near_origin) * (0.2 + recent)
        row[MATCH.match] += match
        row[MATCH.best_route] = max(row[MATCH.best_route], route * (0.3 + pace))
        row[MATCH.freshest], row[MATCH.oldest] = max(row[MATCH.freshest], recent), max(row[MATCH.oldest], older / _DAY)
        _time(row, match + 0.1 * route, fact[past.FINISHED] - passed_at)

        row = rows[_match_of(fact, past.FROM, True, slots, rows)]
        came_here = _alike(apart(state, now.ORIGIN, fact, past.TO), 300.0)
        route = on_route * backward * trail * (0.1 + came_here) * (0.2 + recent)
        row[MATCH.back_visits] += season
        row[MATCH.back_recent] += recent
        row[MATCH.back_origin] += came_here * (0.2 + recent)
        row[MATCH.back_route] += route
        row[MATCH.back_corridor] += in_corridor * backward * (0.1 + came_here)
        row[MATCH.back_today] += _alike(age, 8 * 3600.0) * (0.2 + came_here)
        row[MATCH.freshest], row[MATCH.oldest] = max(row[MATCH.freshest], recent), max(row[MATCH.oldest], older / _DAY)
        _time(row, 0.1 * route, passed_at - fact[past.STARTED])
    for number in range(slots[0]):
        for kind in range(KINDS):
            totals[kind] += rows[number, kind]
        for axis in range(3):
            rows[number, MATCH.end + axis] /= rows[number, MATCH.ends]
    return int(slots[0])


@kernel
def _habits(state: Floats, facts: Floats, own: Ints, habits: Floats) -> None:
    """How the person travels: how often and how much farther and longer than this, and how long since their last."""
    started = state[now.ORIGIN + now.TIME]
    reach, elapsed = apart(state, now.NOW, state, now.ORIGIN), state[now.NOW + now.TIME] - started
    total = farther = longer = metres = seconds = 0.0
    youngest = 1e9
    for trip in own:
        youngest = min(youngest, abs(started - facts[trip, past.FINISHED]))
    for trip in own[-100:]:
        fact = facts[trip]
        weight = 0.2 + _alike(apart(state, now.ORIGIN, fact, past.FROM), 300.0)
        direct, duration = apart(fact, past.FROM, fact, past.TO), fact[past.FINISHED] - fact[past.STARTED]
        total += weight
        if direct > reach:
            farther, metres = farther + weight, metres + weight * (direct - reach) / (direct + 500)
        if duration > elapsed:
            longer, seconds = longer + weight, seconds + weight * (duration - elapsed) / duration
    habits[HABIT.goes_farther] = (farther + 0.1) / (total + 0.2)
    habits[HABIT.metres_to_go] = (metres + 0.1) / (farther + 0.2)
    habits[HABIT.goes_longer] = (longer + 0.1) / (total + 0.2)
    habits[HABIT.seconds_to_go] = (seconds + 0.1) / (longer + 0.2)
    habits[HABIT.since_last_trip] = youngest
