"""What the ranker and the arrival model are told about each candidate."""

import math
from typing import NamedTuple

import numpy as np

from wayfare.core.kernels import formula, kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.destination import history as past
from wayfare.predict.destination import motion as now
from wayfare.predict.destination import votes as vote
from wayfare.predict.destination.candidates import AHEAD, HALF_TRUST, ODDS, SOURCE, cosine_to, plausibility
from wayfare.predict.destination.history import History, cell_key
from wayfare.predict.destination.motion import NOW, ORIGIN, TIME, apart
from wayfare.predict.destination.votes import KINDS, Votes, entries_below

VERSION = 3  # raise it when a feature changes: models saved before are then refitted from their history

# Columns. Those before TIMING depend on no other candidate, and are all that the arrival model sees.
_TRIP, _GEOMETRY, USUAL_LOG_SECONDS, TIMING = 0, 13, 22, 29
_SHARES = TIMING
_SUMS = _SHARES + KINDS
_OTHERS = _SUMS + 11
_HABITS = _OTHERS + 10
LOG_ODDS = _HABITS + vote.HABITS
WIDTH = LOG_ODDS + 1
_SUMMED = np.array([vote.VISITS, vote.SAME_ORIGIN, vote.ROUTE, vote.MATCH, vote.BACK_ROUTE, vote.CROWD_ROUTE])
_TOTALLED = np.array([vote.VISITS, vote.SAME_ORIGIN, vote.ROUTE, vote.BACK_ROUTE, vote.CROWD_ROUTE])

# What is tallied for each candidate, after the kinds of vote.
_OWN_TIME, _CROWD_TIME = KINDS, KINDS + 2  # a weight, and a weighted sum of log seconds
_ODDS_NEAR, _PRIOR, _PRIOR_NEAR, _SCATTER, _FRESHNESS, _CLOSENESS, _PLACE, _TALLIES = range(KINDS + 4, KINDS + 12)


class Evidence(NamedTuple):
    candidates: Floats
    features: Array
    place_ids: Ints  # -1 for somewhere new
    spread_m: Floats  # how far from a candidate the trips that count for it end
    nearest: Ints  # for each cell of the prior, the candidate that it counts for, or -1


def describe(
    state: Floats,
    candidates: Floats,
    votes: Votes,
    totals: Floats,
    prior: Floats,
    history: History,
    radius_m: float,
    first_shared_place: int,
) -> Evidence:
    count = len(candidates)
    tallies, features = np.zeros((count, _TALLIES)), np.empty((count, WIDTH), np.float32)
    place_ids, nearest = np.empty(count, np.int64), np.empty(len(prior), np.int64)
    _tally(np.ascontiguousarray(candidates.T), votes.rows, votes.own, totals, prior, radius_m, tallies, nearest)
    _describe_motion(state, candidates, tallies, features)
    _describe_votes(state, candidates, tallies, totals, votes.habits, len(prior) > 0, features)
    _look_up(candidates, tallies, *history.index, history.facts, votes.visible, first_shared_place, features, place_ids)
    spread_m = np.sqrt((tallies[:, _SCATTER] + 0.2 * radius_m**2) / (tallies[:, vote.VISITS] + 1))
    return Evidence(candidates, features, place_ids, spread_m, nearest)


@formula
def _nearest(across: Floats, x: float, y: float, z: float, squares: Floats, limit: float) -> int:
    """Fill in the squared distance to each candidate, and give the nearest one within the limit, or -1."""
    within = 0
    for number in range(len(squares)):
        squares[number] = (across[0, number] - x) ** 2 + (across[1, number] - y) ** 2 + (across[2, number] - z) ** 2
        within += squares[number] < limit
    nearest = -1
    if within:
        for number in range(len(squares)):
            if squares[number] < limit:
                nearest, limit = number, squares[number]
    return nearest


@kernel
def _tally(
    across: Floats,
    rows: Floats,
    own: int,
    totals: Floats,
    prior: Floats,
    radius_m: float,
    tallies: Floats,
    owners: Ints,
) -> None:
    """Count each vote, and each cell of the prior, for its nearest candidate; some sums take all within the radius."""
    squares, limit = np.empty(len(tallies)), radius_m * radius_m
    for number in range(len(rows)):
        row = rows[number]
        nearest = _nearest(across, row[vote.END], row[vote.END + 1], row[vote.END + 2], squares, limit)
        if nearest < 0:
            continue
        tally, odds = tallies[nearest], 0.0
        for kind in range(KINDS):
            tally[kind] += row[kind]
            odds += row[kind] * ODDS[kind] / (totals[kind] + HALF_TRUST[kind])
        if number < own:
            tally[_SCATTER] += row[vote.VISITS] * squares[nearest]
            tally[_FRESHNESS] = max(tally[_FRESHNESS], row[vote.RECENT] + row[vote.BACK_RECENT])
            closeness = 1 - 4 * squares[nearest] / limit
            if closeness > tally[_CLOSENESS]:
                tally[_CLOSENESS], tally[_PLACE] = closeness, row[vote.PLACE]
        timing = _OWN_TIME if number < own else _CROWD_TIME
        weight = row[vote.MATCH] + 0.1 * (row[vote.ROUTE] + row[vote.BACK_ROUTE])
        weight += row[vote.CROWD_MATCH] + 0.1 * row[vote.CROWD_PASSING]
        log_seconds = math.log(row[vote.SECONDS_LEFT] + 30)
        for near in range(len(tallies)):
            if squares[near] < limit:
                share = weight * (1 - squares[near] / limit) ** 2
                tallies[near, _ODDS_NEAR] += odds
                tallies[near, timing] += share
                tallies[near, timing + 1] += share * log_seconds
    for cell in range(len(prior)):
        owners[cell] = nearest = _nearest(across, prior[cell, 0], prior[cell, 1], prior[cell, 2], squares, limit)
        if nearest >= 0:
            tallies[nearest, _PRIOR] += prior[cell, 3]
            for near in range(len(tallies)):
                tallies[near, _PRIOR_NEAR] += prior[cell, 3] * (squares[near] < limit)


@kernel
def _describe_motion(state: Floats, candidates: Floats, tallies: Floats, features: Array) -> None:
    elapsed, reach = state[NOW + TIME] - state[ORIGIN + TIME], apart(state, NOW, state, ORIGIN)
    pace = (state[now.PATH] + 50) / (elapsed + 10)
    for number in range(len(candidates)):
        end, tally, row = candidates[number], tallies[number], features[number]
        for column in range(now.STEP_SECONDS + 1):
            row[_TRIP + column] = state[column]
        row[now.FARTHEST] = (reach + 50) / (state[now.FARTHEST] + 50)
        row[_TRIP + 9], row[_TRIP + 10], row[_TRIP + 11] = elapsed, reach, pace
        row[_TRIP + 12] = state[NOW + TIME] - state[now.NEAR + TIME]

        left, direct, closest = apart(state, NOW, end, 0), apart(state, ORIGIN, end, 0), math.inf
        for crumb in range(now.TRAIL, now.STATE_SIZE, 4):
            closest = min(closest, apart(state, crumb, end, 0))
        row[_GEOMETRY], row[_GEOMETRY + 1], row[_GEOMETRY + 2] = left, direct, left - closest
        row[_GEOMETRY + 3] = (reach + left + 50) / (direct + 50)
        row[_GEOMETRY + 4] = (left + 50) / (reach + 50)
        row[_GEOMETRY + 5] = cosine_to(state, now.NEAR, end, 0)
        row[_GEOMETRY + 6] = cosine_to(state, now.FAR, end, 0)
        row[_GEOMETRY + 7] = cosine_to(state, ORIGIN, end, 0)
        row[_GEOMETRY + 8] = left / (state[now.STEADY_SPEED] + 0.5)

        by_pace = math.log(1.25 * left / max(pace, 1.0 + math.sqrt(left) / 40) + 30)
        own, crowd = tally[_OWN_TIME], tally[_CROWD_TIME]
        usual = (tally[_OWN_TIME + 1] + 0.3 * tally[_CROWD_TIME + 1] + 0.03 * by_pace) / (own + 0.3 * crowd + 0.03)
        row[USUAL_LOG_SECONDS], row[USUAL_LOG_SECONDS + 1] = usual, by_pace - usual
        row[USUAL_LOG_SECONDS + 2] = (tally[_OWN_TIME + 1] + 1e-3 * usual) / (own + 1e-3) - usual
        row[USUAL_LOG_SECONDS + 3] = (tally[_CROWD_TIME + 1] + 1e-3 * usual) / (crowd + 1e-3) - usual
        row[USUAL_LOG_SECONDS + 4], row[USUAL_LOG_SECONDS + 5] = own, crowd
        row[USUAL_LOG_SECONDS + 6] = (left + 50) / math.exp(usual)


@kernel
def _describe_votes(
    state: Floats, candidates: Floats, tallies: Floats, totals: Floats, habits: Floats, has_prior: bool, features: Array
) -> None:
    all_odds, prior_left = 1.0, 1.0
    for number in range(len(candidates)):
        prior_left -= tallies[number, _PRIOR]
    for number in range(len(candidates)):
        end, tally, row, odds = candidates[number], tallies[number], features[number], 0.0
        for kind in range(KINDS):
            row[_SHARES + kind] = tally[kind] / (totals[kind] + 0.02)
            odds += tally[kind] * ODDS[kind] / (totals[kind] + HALF_TRUST[kind])
        for column in range(len(_SUMMED)):
            row[_SUMS + column] = tally[_SUMMED[column]]
        for column in range(len(_TOTALLED)):
            row[_SUMS + len(_SUMMED) + column] = totals[_TOTALLED[column]]
        for column in range(vote.HABITS):
            row[_HABITS + column] = habits[column]
        likely = plausibility(state, end, 0)
        odds = odds * (0.01 + likely) + 0.1 * tally[vote.MATCH] + (0.04 if end[SOURCE] == AHEAD else 0.002)
        if has_prior:
            odds = 0.1 * odds + tally[_PRIOR] / (prior_left + 0.02)
        all_odds += odds
        row[_OTHERS], row[_OTHERS + 1], row[_OTHERS + 2] = end[SOURCE], likely, tally[_ODDS_NEAR]
        row[_OTHERS + 3], row[_OTHERS + 4], row[_OTHERS + 5] = tally[_FRESHNESS], tally[_PRIOR], tally[_PRIOR_NEAR]
        row[_OTHERS + 6], row[LOG_ODDS] = odds, math.log(odds)
    for number in range(len(candidates)):
        features[number, _OTHERS + 6] /= all_odds
        features[number, _OTHERS + 7] = all_odds


@kernel
def _look_up(
    candidates: Floats,
    tallies: Floats,
    bulk: Ints,
    recent: Ints,
    facts: Floats,
    visible: int,
    first_shared_place: int,
    features: Array,
    place_ids: Ints,
) -> None:
    """How many of everyone's trips ended in each candidate's cell, and what place the candidate is."""
    for number in range(len(candidates)):
        end, ended, place = candidates[number], 0, -1
        key = cell_key(past.ENDED, end[0], end[1], end[2], end, 0)
        for part in range(2):
            entries = recent if part else bulk
            first, last = entries_below(entries, key), entries_below(entries, key + visible)
            ended += last - first
            if last > first and facts[entries[last - 1] - key, past.TO_PLACE] >= first_shared_place:
                place = int(facts[entries[last - 1] - key, past.TO_PLACE])
        place_ids[number] = int(tallies[number, _PLACE]) if tallies[number, _CLOSENESS] > 0 else place
        features[number, _OTHERS + 8] = ended / (visible + 100)
        features[number, _OTHERS + 9] = tallies[number, _CLOSENESS]
