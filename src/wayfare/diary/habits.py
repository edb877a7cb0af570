"""Weighing each leg's own evidence of its mode with what its person does elsewhere.

People keep to a few modes, take the same one on the same route, and find their car or bicycle where they left it. A
given label counts as sure evidence, so each one also helps the legs that are like it.
"""

import numpy as np
import polars as pl

from wayfare.core.kernels import kernel, run_offsets
from wayfare.core.schemas import MODES
from wayfare.core.types import Floats, Ints
from wayfare.diary.likeness import SAME_SPOT_M, apart_m, ends_of, same_route, seconds_of, with_like_labels
from wayfare.diary.modes import coarse_modes
from wayfare.diary.roaming import roams
from wayfare.diary.tables import DiaryTables
from wayfare.learn.perceptron import normalised

_WALK, _CAR, _ON_LINES = MODES.index("walk"), MODES.index("car"), [MODES.index("bus"), MODES.index("train")]
# In the order of MODES: the shares of the rides that the network learned from; and the chance that a ride which starts
# where the last one ended is by the same means.
_USUAL = np.array([1e-9, 0.2, 0.27, 0.32, 0.2, 0.005, 0.005])
_STAYS_WITH = np.array([0.0, 0.7, 0.4, 0.7, 0.4, 0.4, 0.2])
_USUAL_RIDES, _USUAL_ON_A_ROUTE = 12.0, 1.5  # how many of a person's own rides count as much as what is usual
_GIVEN_RIDES, _FULL_RIDE_S = 4.0, 600.0  # a given label counts as several rides, and a short ride as less than one
_OVERLAP = 0.7  # a person's route, last ride and usual modes tell partly the same story
_MOST_COMPARED = 400
_NOT_ON_A_LINE = 0.95  # what moves like a bus or a train, but roams, is a car
_SOFTENING, _SLIP = 1.25, 0.02  # real travel is less tidy than simulated travel


def with_evidence(legs: pl.DataFrame, diary: DiaryTables) -> pl.DataFrame:
    """The legs with their `evidence`, null where there is none, and whether their person `is_vehicle` and `roams`."""
    people = diary.people.select("user_id", "is_vehicle", roams=False)
    if (vehicles := people.filter("is_vehicle")).height:
        people = people.with_columns(roams=roams(diary.trips, vehicles))
    evidence = diary.evidence.join(people, on="user_id", how="left")
    columns = ("leg_id", *MODES, pl.col("^(origin|destination)_(lat|lon)$"), "inner_points", "is_vehicle", "roams")
    return legs.join(evidence.select(columns), on="leg_id", how="left", maintain_order="left")


def weighed_chances(legs: pl.DataFrame) -> Floats:
    """Each leg's chance of each mode. They come `with_evidence`, by person and time; `mode` is null unless stated."""
    own = np.ascontiguousarray(legs.select(MODES).to_numpy(), np.float64) + 1e-9
    codes = coarse_modes(legs["mode"]).cast(pl.Enum(MODES)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    # Habits tell one vehicle from another; whether a leg is walked is left to its motion.
    rows = np.flatnonzero(np.where(codes < 0, own[:, _WALK] < 0.8, codes != _WALK))
    rides = legs.select("user_id", "started_at", "finished_at", pl.col("^(origin|destination)_(lat|lon)$"))[rows]
    seconds = seconds_of(rides)
    weights = np.where(codes[rows] < 0, (1 - own[rows, _WALK]) * np.minimum(seconds / _FULL_RIDE_S, 1), _GIVEN_RIDES)
    chances, ridden = own.copy(), own[rows] * (np.arange(len(MODES)) != _WALK)
    places, offsets = ends_of(rides), run_offsets(rides["user_id"])
    beliefs = _weigh(ridden, codes[rows], weights, places, seconds, offsets)
    unseen = np.flatnonzero(legs["inner_points"].to_numpy()[rows] == 0)
    beliefs[unseen] = normalised(np.sqrt(beliefs[unseen]))  # two ends and a time say less of real rides than of ours
    chances[rows] = beliefs * (1 - own[rows, _WALK, None])
    chances[rows, _WALK] = own[rows, _WALK]

    chances = (1 - _SLIP) * normalised(chances ** (1 / _SOFTENING)) + _SLIP * normalised(own**0.2)
    chances, people = with_like_labels(chances, codes, legs), run_offsets(legs["user_id"])
    for person in legs["is_vehicle"].gather(people[:-1]).arg_true():
        theirs = slice(people[person], people[person + 1])
        metres, is_roaming = legs["distance_m"][theirs].to_numpy(), legs["roams"][int(people[person])]
        chances[theirs] = _one_mode(chances[theirs], codes[theirs], metres, is_roaming)
    return np.asarray(chances)


def _one_mode(chances: Floats, given: Ints, metres: Floats, is_roaming: bool) -> Floats:
    """A vehicle is what it is said to be, or else what most of its travel looks like; the surer the more there is."""
    shares = np.average(chances, axis=0, weights=np.minimum(metres, 20_000) + 1)
    shares[_WALK] = 0
    shares = normalised(shares)
    if is_roaming:
        shares[_CAR] += _NOT_ON_A_LINE * shares[_ON_LINES].sum()
        shares[_ON_LINES] *= 1 - _NOT_ON_A_LINE
    if (given >= 0).any():
        return normalised(np.bincount(given[given >= 0], minlength=len(MODES)) + _SLIP * shares)
    return (1 - _SLIP) * normalised(shares ** min(np.sqrt(len(chances)), 10)) + _SLIP * shares


def _weigh(evidence: Floats, given: Ints, weights: Floats, ends: Floats, seconds: Floats, offsets: Ints) -> Floats:
    beliefs, keys = np.empty_like(evidence), ends.sum(axis=(1, 2))  # like rides have like keys, in either direction
    for theirs in map(slice, offsets[:-1], offsets[1:]):
        stated, weight, belief = given[theirs], weights[theirs], beliefs[theirs]
        usual = _by_own_shares(evidence[theirs], stated, weight, belief)
        order = np.argsort(keys[theirs], kind="stable")
        on_route = by_route(belief, weight, usual, ends[theirs], seconds[theirs], keys[theirs], order)
        _update(belief, on_route, _OVERLAP, stated, belief)
        after_last = np.ones_like(belief)
        _by_last_ride(belief, usual, ends[theirs], after_last)
        _update(belief, after_last, _OVERLAP, stated, belief)
    return beliefs


def _by_own_shares(own: Floats, given: Ints, weight: Floats, belief: Floats) -> Floats:
    """A person's own shares of the modes, by expectation and maximisation. Fills `belief`."""
    ratios, usual = np.ones_like(own), _USUAL
    for _ in range(8):
        _update(own, ratios, 1.0, given, belief)
        usual = _USUAL * _USUAL_RIDES + weight @ belief
        usual /= usual.sum()
        ratios[:] = usual / _USUAL
    _update(own, ratios, 1.0, given, belief)
    return usual


@kernel
def _update(before: Floats, ratios: Floats, power: float, given: Ints, after: Floats) -> None:
    for ride in range(len(before)):
        total = 0.0
        for mode in range(before.shape[1]):
            ratio = ratios[ride, mode] if power == 1 else ratios[ride, mode] ** power
            after[ride, mode] = before[ride, mode] * ratio if given[ride] < 0 else given[ride] == mode
            total += after[ride, mode]
        for mode in range(before.shape[1]):
            after[ride, mode] /= total


def by_route(
    belief: Floats, weight: Floats, usual: Floats, ends: Floats, seconds: Floats, keys: Floats, order: Ints
) -> Floats:
    """How much likelier than usual each mode is among the other rides between the same two spots, in about the time."""
    ratios, totals = np.full(belief.shape, _USUAL_ON_A_ROUTE), np.full(len(belief), _USUAL_ON_A_ROUTE)
    _lend_by_route(belief, weight, usual, ends, seconds, keys, order, ratios, totals)
    return np.asarray(ratios / totals[:, None])


@kernel
def _lend_by_route(
    belief: Floats,
    weight: Floats,
    usual: Floats,
    ends: Floats,
    seconds: Floats,
    keys: Floats,
    order: Ints,
    ratios: Floats,
    totals: Floats,
) -> None:
    for rank, one in enumerate(order):
        for other in order[rank + 1 : rank + _MOST_COMPARED]:
            if keys[other] - keys[one] > 2 * np.sqrt(3) * SAME_SPOT_M:
                break
            # A call costs far more than this test, which most pairs fail: the middles of one route lie together.
            apart = 0.0
            for axis in range(3):
                apart += (ends[one, 0, axis] + ends[one, 1, axis] - ends[other, 0, axis] - ends[other, 1, axis]) ** 2
            if apart > (2 * SAME_SPOT_M) ** 2:
                continue
            alike = same_route(ends, seconds, one, other)
            if alike > 0:
                for here, lender in (one, other), (other, one):
                    totals[here] += alike * weight[lender]
                    for mode in range(len(usual)):
                        ratios[here, mode] += alike * weight[lender] * belief[lender, mode] / usual[mode]


@kernel
def _by_last_ride(belief: Floats, usual: Floats, ends: Floats, ratios: Floats) -> None:
    """Scale by how much likelier each mode is for the rides that end where this one starts, and start where it ends."""
    for ride in range(1, len(belief)):
        if apart_m(ends, ride - 1, 1, ride, 0) < SAME_SPOT_M:
            for here, lender in (ride, ride - 1), (ride - 1, ride):
                free = 1.0
                for mode in range(len(usual)):
                    free -= belief[lender, mode] * _STAYS_WITH[mode]
                for mode in range(len(usual)):
                    ratios[here, mode] *= free + belief[lender, mode] * _STAYS_WITH[mode] / (usual[mode] + 0.02)
