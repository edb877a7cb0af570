"""What a person's earlier stops say about the next one. A stop's evidence never reads a later row."""

from typing import NamedTuple

import numpy as np

from wayfare.core.kernels import formula, kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.arrays import columns

WINDOW = 1500  # stops looked back over

# Each earlier visit adds a weight to every one of these counts of its place. "Here" is the present stop's place.
COUNT = columns(
    "ever last_few last_tens last_hundreds last_days last_weeks",
    "from_here from_here_of_late from_last_two same_two_back two_after_here led_here",
    "left_at_hour left_about_hour left_here_at_hour after_like_stay",
    "starts_soon starts_today soon_in_week this_weekday next_weekday",
    "next_on_other_days next_in_other_weeks hours_before_here like_context",
)
PLACE = columns(
    "places_since stops_since hours_since last_interval age today yesterday stayed",
    "repeats travel travel_from_here depth_share",
)
STOP = columns(
    "leaving_hour new_share new_in_context new_of_late new_from_here leaving_weekday arrival_hour",
    "stops places stops_per_hour visits_here depth repeat_share usual_travel hours_since_last",
)
# The 10, 50 and 90% points and the weight of three sets of earlier stays; see `like_stays`.
STAY = columns(
    *(f"{stays}_{part}" for stays in ("here", "until", "anywhere") for part in ("10", "50", "90", "weight")),
    "last_here hour weekday",
)
COUNTS, PLACE_FACTS, STAY_FACTS = len(COUNT), len(PLACE), len(STAY)
_DEPTHS = 12
_STAY_BINS, _BINS_PER_LOG = 64, 7.0
STAY_PAD_HOURS = 0.1  # lengths of stay are compared as log(hours + this)


class Timeline(NamedTuple):
    """Stops in order of person and time. Times are hours; `clock` counts local ones from a Monday's midnight."""

    first: Ints  # the row of the person's first stop
    place: Ints  # numbered from 0
    start: Floats
    clock: Floats
    hours: Floats  # NaN if not known


@formula
def _within(hours: float, period: float) -> float:
    return hours - period * np.floor(hours / period)  # type: ignore[no-any-return]


@formula
def _hours_later(first: float, second: float) -> float:
    """By the clock's face: -12 to 12."""
    return _within(first - second + 12, 24.0) - 12


@formula
def _near(apart: float, width: float) -> float:
    """A bell: 1 at no distance, a quarter at `width`."""
    return 1 / (1 + (apart * (1 / width)) ** 2) ** 2  # a fixed width then costs no division


@formula
def _like_days(first: float, second: float) -> float:
    """Less where only one of the two times is in a weekend."""
    return 1.0 if (_within(first, 168.0) >= 120) == (_within(second, 168.0) >= 120) else 0.3


@kernel
def return_depths(first: Ints, place: Ints) -> Ints:
    """How many other places were visited since each stop's place last was, up to a limit; -1 for a new place."""
    depths, counted = np.empty(len(place), np.int64), np.zeros(len(place), np.int64)
    for row in range(len(place)):
        depth, depths[row] = 0, -1
        for earlier in range(row - 1, max(first[row], row - WINDOW) - 1, -1):
            if place[earlier] == place[row]:
                depths[row] = min(depth, _DEPTHS - 1)
                break
            if counted[place[earlier]] != row:
                counted[place[earlier]], depth = row, depth + 1
    return depths


@kernel
def gather(
    timeline: Timeline,
    depths: Ints,
    rows: Ints,
    stays: Floats,
    mix: Floats,
    latest: Ints,
    counts: Array,
    place_facts: Array,
    stop_facts: Array,
) -> None:
    """For each of `rows`, which lasts `stays` hours, list the places so far by a `mix` of their shares of counts.

    Fills `latest` (each listed place's last row), `counts` and `place_facts` by row and listed place, and `stop_facts`.
    The last position of `counts` takes the sum over the places that were not listed.
    """
    slot_of, last_row = np.zeros(len(depths), np.int64), np.zeros(WINDOW, np.int64)
    tally, facts = np.zeros((WINDOW, COUNTS)), np.zeros((WINDOW, PLACE_FACTS))
    scores = np.zeros(WINDOW)
    for query in range(len(rows)):
        count = _count_visits(
            timeline, depths, rows[query], stays[query], slot_of, last_row, tally, facts, stop_facts[query]
        )
        for way in range(COUNTS):
            total = 0.5
            for slot in range(count):
                total += tally[slot, way]
            for slot in range(count):
                scores[slot] += mix[way] * tally[slot, way] / total
        for position in range(min(count, latest.shape[1])):
            best = 0
            for slot in range(count):
                if scores[slot] > scores[best]:
                    best = slot
            latest[query, position], scores[best] = last_row[best], -1
            for way in range(COUNTS):
                counts[query, position, way] = tally[best, way]
            for way in range(PLACE_FACTS):
                place_facts[query, position, way] = facts[best, way]
        for slot in range(count):
            for way in range(COUNTS):
                counts[query, -1, way] += tally[slot, way] * (scores[slot] >= 0)
                tally[slot, way] = 0
            for way in range(PLACE_FACTS):
                facts[slot, way] = 0
            scores[slot] = 0


@kernel
def _count_visits(
    timeline: Timeline,
    depths: Ints,
    now: int,
    stay: float,
    slot_of: Ints,
    last_row: Ints,
    tally: Floats,
    facts: Floats,
    out: Array,
) -> int:
    """Walk back from row `now`, giving each place a slot of `tally` and `facts` as it is met. Gives their count."""
    first, place, start, clock, hours = timeline
    oldest = max(first[now], now - WINDOW + 1)
    here, before = place[now], place[now - 1] if now > oldest else -1
    leaving = clock[now] + stay
    today = np.floor((leaving - 4) / 24)  # a day turns at four in the morning
    count, few, tens, hundreds, here_fade, seen_here = 0, 1.0, 1.0, 1.0, 1.0, start[now]
    like, like_new, like_travel, here_new, here_all, few_new, all_depths = 1e-3, 0.0, 0.0, 0.3, 1.0, 0.0, 0.0
    by_depth = np.zeros(_DEPTHS + 1)
    for row in range(now, oldest - 1, -1):
        slot, age, is_new = slot_of[place[row]], start[now] + stay - start[row], depths[row] < 0
        if slot >= count or place[last_row[slot]] != place[row]:
            slot, count = count, count + 1
            slot_of[place[row]], last_row[slot] = slot, row
            facts[slot, PLACE.places_since], facts[slot, PLACE.stops_since] = slot, now - row
            facts[slot, PLACE.hours_since], facts[slot, PLACE.last_interval] = age, -1
        fade = (0.2 + 0.8 * hundreds) / (1 + age / 720)
        tally[slot, COUNT.ever] += 1
        tally[slot, COUNT.last_few] += few
        tally[slot, COUNT.last_tens] += tens
        tally[slot, COUNT.last_hundreds] += hundreds
        tally[slot, COUNT.last_days] += _near(age, 96.0)
        tally[slot, COUNT.last_weeks] += _near(age, 600.0)
        if age > 12:
            wait, weight = _within(clock[row] - leaving + 0.25, 168.0), fade * _like_days(clock[row], leaving)
            tally[slot, COUNT.starts_soon] += weight * _near(_within(wait, 24.0), 3.0)
            tally[slot, COUNT.starts_today] += weight * _near(_within(wait, 24.0), 12.0)
            tally[slot, COUNT.soon_in_week] += fade * _near(wait, 12.0)
            tally[slot, COUNT.this_weekday] += fade * (wait < 24)
            tally[slot, COUNT.next_weekday] += fade * (24 <= wait < 48)
        if row < now and place[row + 1] == here:
            tally[slot, COUNT.led_here] += fade
        if place[row] == here:
            seen_here = start[row]
        else:
            tally[slot, COUNT.hours_before_here] += fade * _near(seen_here - start[row], 8.0)

        if tally[slot, COUNT.ever] == 2:
            facts[slot, PLACE.last_interval] = age - facts[slot, PLACE.hours_since]
        day = np.floor((clock[row] - 4) / 24)
        facts[slot, PLACE.age] = age
        facts[slot, PLACE.today] += day == today
        facts[slot, PLACE.yesterday] += day == today - 1
        facts[slot, PLACE.stayed] += hours[row] if row < now and hours[row] >= 0 else 0.0
        facts[slot, PLACE.repeats] += depths[row] == 0
        by_depth[depths[row]] += tens + 0.2 * hundreds
        all_depths, few_new = all_depths + tens + 0.2 * hundreds, few_new + few * is_new
        few, tens, hundreds = few * 0.75 + 1e-20, tens * 0.95 + 1e-20, hundreds * 0.993
        if row == oldest:
            break

        came = row - 1
        stayed = hours[came] if hours[came] >= 0 else 0.0
        left, gap = clock[came] + stayed, max(start[row] - start[came] - stayed, 0.0)
        apart, weight, travel = _hours_later(left, leaving), fade * _like_days(left, leaving), gap / (gap + 6)
        from_here, two_back = place[came] == here, place[came - 1] if came > oldest else -2
        alike = weight * (0.03 + _near(apart, 3.0)) * (1.0 if from_here else 0.08) * (1 + 2 * (two_back == before))
        tally[slot, COUNT.same_two_back] += fade * (two_back == before)
        tally[slot, COUNT.two_after_here] += fade * (two_back == here)
        tally[slot, COUNT.left_at_hour] += weight * _near(apart, 1.5)
        tally[slot, COUNT.left_about_hour] += weight * _near(apart, 5.0)
        tally[slot, COUNT.like_context] += alike
        facts[slot, PLACE.travel] += travel
        like, like_new, like_travel = like + alike, like_new + alike * is_new, like_travel + alike * travel
        if from_here:
            as_long = _near((stayed - stay) / (stayed + stay + 0.2), 0.5)
            tally[slot, COUNT.from_here] += 1
            tally[slot, COUNT.from_here_of_late] += here_fade
            tally[slot, COUNT.from_last_two] += fade * (two_back == before)
            tally[slot, COUNT.left_here_at_hour] += weight * _near(apart, 3.0)
            tally[slot, COUNT.after_like_stay] += weight * as_long * _near(_hours_later(clock[came], clock[now]), 4.0)
            facts[slot, PLACE.travel_from_here] += travel
            here_fade, here_new, here_all = here_fade * 0.85 + 1e-20, here_new + is_new, here_all + 1
        # On how many days, and in how many weeks, was this the visit that came next at this time?
        latest = clock[row] - leaving - 0.01
        earliest = latest - gap - 0.5
        tally[slot, COUNT.next_on_other_days] += weight * min(np.floor(latest / 24) - np.floor(earliest / 24), 2.0)
        tally[slot, COUNT.next_in_other_weeks] += fade * min(np.floor(latest / 168) - np.floor(earliest / 168), 2.0)

    for slot in range(count):
        facts[slot, PLACE.depth_share] = by_depth[min(slot, _DEPTHS - 1)] / all_depths
    stops = now - oldest + 1
    out[STOP.leaving_hour], out[STOP.new_share] = _within(leaving, 24.0), by_depth[-1] / all_depths
    out[STOP.new_in_context], out[STOP.new_of_late] = like_new / like, few_new
    out[STOP.new_from_here], out[STOP.repeat_share] = here_new / here_all, by_depth[0] / all_depths
    out[STOP.leaving_weekday], out[STOP.arrival_hour] = _within(leaving, 168.0) / 24, _within(clock[now], 24.0)
    out[STOP.stops], out[STOP.places] = stops, count
    out[STOP.stops_per_hour], out[STOP.usual_travel] = stops / (start[now] - start[oldest] + 24), like_travel / like
    out[STOP.visits_here], out[STOP.depth] = tally[0, COUNT.ever], depths[now]
    out[STOP.hours_since_last] = start[now] - start[now - 1] if now > oldest else -1
    return count


@kernel
def like_stays(timeline: Timeline, rows: Ints) -> Floats:
    """For each of `rows`, the columns of `STAY`, in log hours.

    The sets are the stays at this place; those stretched to end at the hour they did; and stays anywhere. Those that
    began near this hour count most. Unknowns are NaN.
    """
    first, place, _, clock, hours = timeline
    out = np.full((len(rows), STAY_FACTS), np.nan)
    for query in range(len(rows)):
        now, fade = rows[query], 1.0
        weights, sums = np.zeros((3, _STAY_BINS)), np.zeros((3, _STAY_BINS))
        for row in range(now - 1, max(first[now], now - WINDOW) - 1, -1):
            is_here, fade = place[row] == place[now], fade * 0.997
            if not hours[row] >= 0 or not (is_here or now - row < 200):
                continue
            later = _hours_later(clock[row], clock[now])
            weight = fade * (0.01 + _near(later, 2.5)) * _like_days(clock[row] + 6, clock[now] + 6) ** 2
            for kind in range(0 if is_here else 2, 3):
                length = max(hours[row] + later, hours[row] / 4) if kind == 1 else hours[row]
                logged = np.log(length + STAY_PAD_HOURS)
                cell = min(int((logged - np.log(STAY_PAD_HOURS)) * _BINS_PER_LOG), _STAY_BINS - 1)
                weights[kind, cell] += weight
                sums[kind, cell] += weight * logged
            if is_here and np.isnan(out[query, STAY.last_here]):
                out[query, STAY.last_here] = np.log(hours[row] + STAY_PAD_HOURS)
        for kind in range(3):
            total, below, point = 0.0, 0.0, 0
            for cell in range(_STAY_BINS):
                total += weights[kind, cell]
            for cell in range(_STAY_BINS):
                below += weights[kind, cell]
                while point < 3 and below > (0.1 + 0.4 * point) * total:
                    out[query, 4 * kind + point], point = sums[kind, cell] / weights[kind, cell], point + 1
            out[query, 4 * kind + 3] = total
        out[query, STAY.hour], out[query, STAY.weekday] = _within(clock[now], 24.0), _within(clock[now], 168.0) / 24
    return out
