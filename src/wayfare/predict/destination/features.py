"""What the networks and the arrival model are told about a trip so far, and about each candidate."""

import math
from typing import NamedTuple

import numpy as np

from wayfare.core.kernels import count_below, kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.arrays import columns
from wayfare.predict.destination import index as past
from wayfare.predict.destination import motion as now
from wayfare.predict.destination.candidates import (
    AHEAD,
    ANCHORS,
    MOST_BESIDE_PRIOR,
    MOST_CANDIDATES,
    cosine_to,
    odds_of,
    plausibility,
    propose,
)
from wayfare.predict.destination.decisions import BLUR, SHARE, inside
from wayfare.predict.destination.index import TripIndex, cell_key
from wayfare.predict.destination.matches import HABIT, KINDS, LIKENESS, MATCH, Matches
from wayfare.predict.destination.motion import NOW, ORIGIN, TIME, apart

TRIP = columns(
    "day_sin day_cos path outwardness speed steady_speed top_speed step_speed step_seconds",  # in the state's order
    "longest_step still_share slow_seconds slow_path",
    "weekend elapsed reach pace since_near since_far far_speed straightness turning",
    *HABIT._fields,
    *(f"total_{kind}" for kind in LIKENESS),
    "all_odds prior_top prior_spread",
)
MOTION = TRIP.goes_farther  # the columns before it need no history
END = columns(
    "left direct past_closest detour left_to_reach cosine_near cosine_far cosine_origin seconds_at_speed",
    "usual_log_seconds by_pace by_own by_crowd own_weight crowd_weight usual_speed",
    *(f"share_{kind}" for kind in LIKENESS),
    "visits route match best_route freshest oldest",
    "is_anchor is_origin plausibility own_odds_near crowd_odds_near visits_near odds_share",
    "is_prior prior_near",
)
TIMING = END.share_visits  # the columns before it depend on no other candidate, and are all that arrival sees

# A row of the first guess: a position, its log odds by the rule, and the log of its blur in metres.
LOG_ODDS, LOG_BLUR = 3, 4
_ANCHOR_ODDS, _PRIOR_ODDS = 0.04, 10.0


class Evidence(NamedTuple):
    guesses: Floats
    trip: Array
    ends: Array


def describe(state: Floats, matches: Matches, prior: Floats, radius_m: float) -> tuple[Evidence, Floats]:
    """The evidence, and the candidates that it is for.

    `prior` is a belief that may be empty. If it is not, it is the last candidate, as a whole.
    """
    candidates, odds = propose(state, matches, radius_m, MOST_BESIDE_PRIOR if len(prior) else MOST_CANDIDATES)
    if len(prior):
        candidates = np.vstack([candidates, np.zeros(len(MATCH))])
        candidates[-1, MATCH.end : MATCH.end + 3], candidates[-1, MATCH.place] = prior[0, :3], -1
    trip, ends, guesses = *_described(state, candidates, matches, odds, radius_m), np.empty((len(candidates), 5))
    _describe_matches(state, candidates, matches.totals, matches.habits, radius_m, trip, ends, guesses)
    if len(prior):
        _describe_prior(prior, radius_m, trip, ends, guesses)
    return Evidence(guesses, trip, ends), candidates


def places_of(belief: Floats, candidates: Floats, index: TripIndex, radius_m: float, first_shared: int) -> Ints:
    """The place at each row: the person's own that is near, or else a shared one in that cell, or else -1."""
    places = np.full(len(belief), -1)
    _name(belief, candidates, *index.entries, index.facts, radius_m / 2, first_shared, places)
    return places


def timing_features(state: Floats, matches: Matches, positions: Floats, radius_m: float) -> Array:
    """What the arrival model is told of these ends."""
    candidates = np.zeros((len(positions), len(MATCH)))
    candidates[:, MATCH.end : MATCH.end + 3] = positions
    trip, ends = _described(state, candidates, matches, np.zeros(len(matches.rows)), radius_m)
    ends[:, TIMING : TIMING + MOTION] = trip[:MOTION]
    return ends[:, : TIMING + MOTION].copy()


def _described(
    state: Floats, candidates: Floats, matches: Matches, odds: Floats, radius_m: float
) -> tuple[Array, Array]:
    trip, ends = np.zeros(len(TRIP), np.float32), np.zeros((len(candidates), len(END)), np.float32)
    _describe_trip(state, trip)
    _describe_ways(state, candidates, matches.rows, odds, radius_m, trip, ends)
    return trip, ends


@kernel
def _describe_trip(state: Floats, trip: Array) -> None:
    elapsed, reach = state[NOW + TIME] - state[ORIGIN + TIME], apart(state, NOW, state, ORIGIN)
    for column in range(ORIGIN):
        trip[column] = state[column]
    angle = state[now.HOUR] * math.pi / 12
    trip[TRIP.day_sin], trip[TRIP.day_cos], trip[TRIP.weekend] = (
        math.sin(angle),
        math.cos(angle),
        state[now.WEEKDAY] > 4,
    )
    trip[TRIP.outwardness] = (state[now.FARTHEST] + 50) / (reach + 50) - 1
    trip[TRIP.still_share] = state[now.STILL_SECONDS] / (elapsed + 30)
    trip[TRIP.elapsed], trip[TRIP.reach], trip[TRIP.pace] = elapsed, reach, (state[now.PATH] + 50) / (elapsed + 10)
    trip[TRIP.since_near] = state[NOW + TIME] - state[now.NEAR + TIME]
    trip[TRIP.since_far] = state[NOW + TIME] - state[now.FAR + TIME]
    trip[TRIP.far_speed] = apart(state, NOW, state, now.FAR) / (trip[TRIP.since_far] + 10)
    trip[TRIP.straightness] = (reach + 50) / (state[now.PATH] + 50)
    trip[TRIP.turning] = cosine_to(state, now.NEAR, state, ORIGIN)


@kernel
def _describe_ways(
    state: Floats, candidates: Floats, rows: Floats, odds: Floats, radius_m: float, trip: Array, ends: Array
) -> None:
    """Where each candidate lies from the trip, how long the way there takes, and what ended around it."""
    reach, limit = apart(state, NOW, state, ORIGIN), radius_m * radius_m
    for number in range(len(candidates)):
        end, row = candidates[number, MATCH.end :], ends[number]
        x, y, z, own, own_logs, crowd, crowd_logs = end[0], end[1], end[2], 0.0, 0.0, 0.0, 0.0
        for match in range(len(rows)):
            dx, dy, dz = rows[match, MATCH.end] - x, rows[match, MATCH.end + 1] - y, rows[match, MATCH.end + 2] - z
            if dx * dx + dy * dy + dz * dz < limit:
                near = 1 - (dx * dx + dy * dy + dz * dz) / limit
                weight, logs = near * near * rows[match, MATCH.timed], near * near * rows[match, MATCH.log_seconds]
                if rows[match, MATCH.is_own]:
                    own, own_logs = own + weight, own_logs + logs
                    row[END.own_odds_near] += near * odds[match]
                    row[END.visits_near] += near * rows[match, MATCH.ends]
                else:
                    crowd, crowd_logs = crowd + weight, crowd_logs + logs
                    row[END.crowd_odds_near] += near * odds[match]

        left, direct, closest = apart(state, NOW, end, 0), apart(state, ORIGIN, end, 0), math.inf
        for waypoint in range(now.TRAIL, now.STATE_SIZE, 4):
            closest = min(closest, apart(state, waypoint, end, 0))
        row[END.left], row[END.direct], row[END.past_closest] = left, direct, left - closest
        row[END.detour] = (reach + left + 50) / (direct + 50) - 1
        row[END.left_to_reach] = (left + 50) / (reach + 50)
        row[END.cosine_near] = cosine_to(state, now.NEAR, end, 0)
        row[END.cosine_far] = cosine_to(state, now.FAR, end, 0)
        row[END.cosine_origin] = cosine_to(state, ORIGIN, end, 0)
        row[END.seconds_at_speed] = left / (state[now.STEADY_SPEED] + 0.5)

        by_pace = math.log(1.25 * left / max(trip[TRIP.pace], 1.0 + math.sqrt(left) / 40) + 30)
        usual = (own_logs + 0.3 * crowd_logs + 0.03 * by_pace) / (own + 0.3 * crowd + 0.03)
        row[END.usual_log_seconds], row[END.by_pace] = usual, by_pace - usual
        row[END.by_own] = (own_logs + 1e-3 * usual) / (own + 1e-3) - usual
        row[END.by_crowd] = (crowd_logs + 1e-3 * usual) / (crowd + 1e-3) - usual
        row[END.own_weight], row[END.crowd_weight] = own, crowd
        row[END.usual_speed] = (left + 50) / math.exp(usual)


@kernel
def _describe_matches(
    state: Floats,
    candidates: Floats,
    totals: Floats,
    habits: Floats,
    radius_m: float,
    trip: Array,
    ends: Array,
    guesses: Floats,
) -> None:
    all_odds = 0.0
    for number in range(len(candidates)):
        pool, row = candidates[number], ends[number]
        for kind in range(KINDS):
            row[END.share_visits + kind] = pool[kind] / (totals[kind] + 0.02)
        row[END.visits], row[END.route], row[END.match] = pool[MATCH.visits], pool[MATCH.route], pool[MATCH.match]
        for column in range(3):
            row[END.best_route + column] = pool[MATCH.best_route + column]
            guesses[number, column] = pool[MATCH.end + column]
        likely = plausibility(state, pool, MATCH.end)
        odds, blur = odds_of(pool, totals) * (0.01 + likely) + 0.1 * pool[MATCH.match] + 0.002, 0.2
        if number < len(AHEAD):
            odds, blur = _ANCHOR_ODDS, 0.4 + 0.5 * AHEAD[number]
        all_odds += odds
        row[END.is_anchor], row[END.is_origin] = number < ANCHORS, number == ANCHORS - 1
        row[END.plausibility], row[END.odds_share] = likely, odds
        guesses[number, LOG_ODDS], guesses[number, LOG_BLUR] = math.log(odds), math.log(blur * radius_m)
    for number in range(len(candidates)):
        ends[number, END.odds_share] /= all_odds
    for column in range(len(HABIT)):
        trip[TRIP.goes_farther + column] = habits[column]
    for kind in range(KINDS):
        trip[TRIP.total_visits + kind] = totals[kind]
    trip[TRIP.all_odds] = all_odds


@kernel
def _describe_prior(prior: Floats, radius_m: float, trip: Array, ends: Array, guesses: Floats) -> None:
    for number in range(len(guesses)):
        held = 0.0
        for cell in range(len(prior)):
            square = apart(prior[cell], 0, guesses[number], 0) ** 2
            held += prior[cell, SHARE] * inside(square, prior[cell, BLUR], 0.7 * radius_m)[0]
        ends[number, END.prior_near] = held
    for cell in range(len(prior)):
        trip[TRIP.prior_spread] += prior[cell, SHARE] * prior[cell, BLUR]
    trip[TRIP.prior_top], ends[-1, END.is_prior] = ends[-1, END.prior_near], 1
    guesses[-1, LOG_ODDS] = math.log(_PRIOR_ODDS)


@kernel
def _name(
    belief: Floats,
    candidates: Floats,
    bulk: Ints,
    recent: Ints,
    facts: Floats,
    reach_m: float,
    first_shared: int,
    places: Ints,
) -> None:
    for number in range(len(belief)):
        end, least = belief[number], reach_m
        key = cell_key(past.ENDED, end[0], end[1], end[2], end, 0)
        for part in range(2):
            entries = recent if part else bulk
            last = count_below(entries, key + len(facts), False) - 1
            if last >= 0 and entries[last] >= key and facts[entries[last] - key, past.TO_PLACE] >= first_shared:
                places[number] = int(facts[entries[last] - key, past.TO_PLACE])
        for other in range(ANCHORS, len(candidates)):
            pool = candidates[other]
            usable = pool[MATCH.is_own] or (other == number and pool[MATCH.place] >= first_shared)
            metres = apart(end, 0, pool, MATCH.end)
            if usable and metres < least:
                places[number], least = int(pool[MATCH.place]), metres if pool[MATCH.is_own] else least
        if end[BLUR] > 2 * reach_m:
            places[number] = -1
