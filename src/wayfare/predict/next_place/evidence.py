"""What a person's earlier stops say about the next one. A stop's evidence never reads a later row."""

from typing import NamedTuple

import numpy as np

from wayfare.core.kernels import formula, kernel
from wayfare.core.types import Array, Floats, Ints

WINDOW = 1500  # stops looked back over

# Each earlier visit votes for its place in every one of these ways. "Here" is the present stop's place.
VOTES = 25
EVER, LAST_FEW, LAST_TENS, LAST_HUNDREDS, LAST_DAYS, LAST_WEEKS = range(6)
FROM_HERE, FROM_HERE_OF_LATE, FROM_LAST_TWO, SAME_TWO_BACK, TWO_AFTER_HERE, LED_HERE = range(6, 12)
LEFT_AT_HOUR, LEFT_ABOUT_HOUR, LEFT_HERE_AT_HOUR, AFTER_LIKE_STAY = range(12, 16)
STARTS_SOON, STARTS_TODAY, SOON_IN_WEEK, THIS_WEEKDAY, NEXT_WEEKDAY = range(16, 21)
NEXT_ON_OTHER_DAYS, NEXT_IN_OTHER_WEEKS, HOURS_BEFORE_HERE, LIKE_CONTEXT = range(21, VOTES)

PLACE_FACTS = 12
PLACES_SINCE, STOPS_SINCE, HOURS_SINCE, LAST_INTERVAL, AGE, TODAY, YESTERDAY, STAYED = range(8)
REPEATS, TRAVEL, TRAVEL_FROM_HERE, DEPTH_SHARE = range(8, PLACE_FACTS)

STOP_FACTS = 15
LEAVING_HOUR, NEW_SHARE = 0, 1
STAY_FACTS = 15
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
    return 1 / (1 + (apart / width) ** 2) ** 2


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
    votes: Array,
    place_facts: Array,
    stop_facts: Array,
) -> None:
    """For each of `rows`, which lasts `stays` hours, list the places so far by a `mix` of their shares of votes.

    Fills `latest` (each listed place's last row), `votes` and `place_facts` by row and listed place, and `stop_facts`.
    The last position of `votes` takes the sum over the places that were not listed.
    """
    slot_of, last_row = np.zeros(len(depths), np.int64), np.zeros(WINDOW, np.int64)
    tally, facts = np.zeros((WINDOW, VOTES)), np.zeros((WINDOW, PLACE_FACTS))
    scores = np.zeros(WINDOW)
    for query in range(len(rows)):
        count = _poll(timeline, depths, rows[query], stays[query], slot_of, last_row, tally, facts, stop_facts[query])
        for way in range(VOTES):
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
            for way in range(VOTES):
                votes[query, position, way] = tally[best, way]
            for way in range(PLACE_FACTS):
                place_facts[query, position, way] = facts[best, way]
        for slot in range(count):
            for way in range(VOTES):
                votes[query, -1, way] += tally[slot, way] * (scores[slot] >= 0)
                tally[slot, way] = 0
            for way in range(PLACE_FACTS):
                facts[slot, way] = 0
            scores[slot] = 0


@kernel
def _poll(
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
            facts[slot, PLACES_SINCE], facts[slot, STOPS_SINCE] = slot, now - row
            facts[slot, HOURS_SINCE], facts[slot, LAST_INTERVAL] = age, -1
        fade = (0.2 + 0.8 * hundreds) / (1 + age / 720)
        tally[slot, EVER] += 1
        tally[slot, LAST_FEW] += few
        tally[slot, LAST_TENS] += tens
        tally[slot, LAST_HUNDREDS] += hundreds
        tally[slot, LAST_DAYS] += _near(age, 96.0)
        tally[slot, LAST_WEEKS] += _near(age, 600.0)
        if age > 12:
            wait, weight = _within(clock[row] - leaving + 0.25, 168.0), fade * _like_days(clock[row], leaving)
            tally[slot, STARTS_SOON] += weight * _near(_within(wait, 24.0), 3.0)
            tally[slot, STARTS_TODAY] += weight * _near(_within(wait, 24.0), 12.0)
            tally[slot, SOON_IN_WEEK] += fade * _near(wait, 12.0)
            tally[slot, THIS_WEEKDAY] += fade * (wait < 24)
            tally[slot, NEXT_WEEKDAY] += fade * (24 <= wait < 48)
        if row < now and place[row + 1] == here:
            tally[slot, LED_HERE] += fade
        if place[row] == here:
            seen_here = start[row]
        else:
            tally[slot, HOURS_BEFORE_HERE] += fade * _near(seen_here - start[row], 8.0)

        if tally[slot, EVER] == 2:
            facts[slot, LAST_INTERVAL] = age - facts[slot, HOURS_SINCE]
        day = np.floor((clock[row] - 4) / 24)
        facts[slot, AGE] = age
        facts[slot, TODAY] += day == today
        facts[slot, YESTERDAY] += day == today - 1
        facts[slot, STAYED] += hours[row] if row < now and hours[row] >= 0 else 0.0
        facts[slot, REPEATS] += depths[row] == 0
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
        tally[slot, SAME_TWO_BACK] += fade * (two_back == before)
        tally[slot, TWO_AFTER_HERE] += fade * (two_back == here)
        tally[slot, LEFT_AT_HOUR] += weight * _near(apart, 1.5)
        tally[slot, LEFT_ABOUT_HOUR] += weight * _near(apart, 5.0)
        tally[slot, LIKE_CONTEXT] += alike
        facts[slot, TRAVEL] += travel
        like, like_new, like_travel = like + alike, like_new + alike * is_new, like_travel + alike * travel
        if from_here:
            as_long = _near((stayed - stay) / (stayed + stay + 0.2), 0.5)
            tally[slot, FROM_HERE] += 1
            tally[slot, FROM_HERE_OF_LATE] += here_fade
            tally[slot, FROM_LAST_TWO] += fade * (two_back == before)
            tally[slot, LEFT_HERE_AT_HOUR] += weight * _near(apart, 3.0)
            tally[slot, AFTER_LIKE_STAY] += weight * as_long * _near(_hours_later(clock[came], clock[now]), 4.0)
            facts[slot, TRAVEL_FROM_HERE] += travel
            here_fade, here_new, here_all = here_fade * 0.85 + 1e-20, here_new + is_new, here_all + 1
        # On how many days, and in how many weeks, was this the visit that came next at this time?
        latest = clock[row] - leaving - 0.01
        earliest = latest - gap - 0.5
        tally[slot, NEXT_ON_OTHER_DAYS] += weight * min(np.floor(latest / 24) - np.floor(earliest / 24), 2.0)
        tally[slot, NEXT_IN_OTHER_WEEKS] += fade * min(np.floor(latest / 168) - np.floor(earliest / 168), 2.0)

    for slot in range(count):
        facts[slot, DEPTH_SHARE] = by_depth[min(slot, _DEPTHS - 1)] / all_depths
    stops = now - oldest + 1
    out[LEAVING_HOUR], out[NEW_SHARE] = _within(leaving, 24.0), by_depth[-1] / all_depths
    out[2], out[3], out[4] = like_new / like, few_new, here_new / here_all  # other signs of a new place
    out[5], out[6] = _within(leaving, 168.0) / 24, _within(clock[now], 24.0)
    out[7], out[8], out[9] = stops, count, stops / (start[now] - start[oldest] + 24)
    out[10], out[11], out[12] = tally[0, EVER], depths[now], by_depth[0] / all_depths
    out[13], out[14] = like_travel / like, start[now] - start[now - 1] if now > oldest else -1
    return count


@kernel
def like_stays(timeline: Timeline, rows: Ints) -> Floats:
    """For each of `rows`, the 10, 50 and 90% points and the weight of three sets of earlier stays, as log hours.

    They are the stays at this place; those stays stretched to end at the hour they did; and stays anywhere. Those that
    began near this hour count most. Then come the last stay here, the hour and the weekday. Unknowns are NaN.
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
            if is_here and np.isnan(out[query, 12]):
                out[query, 12] = np.log(hours[row] + STAY_PAD_HOURS)
        for kind in range(3):
            total, below, point = 0.0, 0.0, 0
            for cell in range(_STAY_BINS):
                total += weights[kind, cell]
            for cell in range(_STAY_BINS):
                below += weights[kind, cell]
                while point < 3 and below > (0.1 + 0.4 * point) * total:
                    out[query, 4 * kind + point], point = sums[kind, cell] / weights[kind, cell], point + 1
            out[query, 4 * kind + 3] = total
        out[query, 13], out[query, 14] = _within(clock[now], 24.0), _within(clock[now], 168.0) / 24
    return out
