"""Prefixes to train on. Each may see only trips that ended before its own began."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from wayfare.core.localtime import SECOND
from wayfare.core.types import Floats, Ints
from wayfare.predict.destination.motion import ORIGIN, STATE_SIZE, Prefix
from wayfare.predict.destination.trips import Trips

_STALE_SHARE, _STRANGER_SHARE, _MOST_LAG = 0.65, 0.06, 0.5
_SOONEST_CHECK_S, _LATEST_CHECK_S = 40, 3600
_IMAGINED_TRIPS, _MOST_IMAGINED_SHARE = 30, 0.08
_BRIEF_S = 240


class Example(NamedTuple):
    prefix: Prefix
    own_until: float  # the person's own trips count only if they ended before this
    end: Floats
    seconds_left: float
    row: int


def moments(trips: Trips, rows: Ints, count: int, random: np.random.Generator) -> tuple[Ints, Ints]:
    """`count` draws from the trips in `rows`, pass after pass, and how many fixes to show of each: to a random moment.

    Trips count alike, but a brief one counts by its duration. Or else fares that were called off would fill the first
    minute, and the likeliest end of any trip would be its origin.
    """
    durations, drawn, left = trips.durations(), [rows[:0]], count
    chances = durations[rows] / min(_BRIEF_S * SECOND, np.median(durations[rows]) / 2)
    while left:
        drawn.append(random.permutation(rows[random.random(len(rows)) < chances])[:left])
        left -= len(drawn[-1])
    rows = np.concatenate(drawn)
    return rows, trips.seen_by(rows, random.random(count) * durations[rows])


def examples(trips: Trips, rows: Ints, count: int, random: np.random.Generator) -> Iterator[Example]:
    """`count` prefixes of the trips in `rows`, at their `moments`."""
    return _examples(trips, *moments(trips, rows, count, random), random)


def checks(trips: Trips, rows: Ints, count: int, random: np.random.Generator) -> Iterator[Example]:
    """Up to `count` prefixes as live use has them: at each time since departure, all trips under way count alike."""
    rows = np.resize(random.permutation(rows), 3 * count if len(rows) else 0)
    elapsed = SECOND * np.exp(random.uniform(math.log(_SOONEST_CHECK_S), math.log(_LATEST_CHECK_S), len(rows)))
    under_way = np.flatnonzero(elapsed < trips.durations()[rows])[:count]
    return _examples(trips, rows[under_way], trips.seen_by(rows[under_way], elapsed[under_way]), random)


def _examples(trips: Trips, rows: Ints, cut_at: Ints, random: np.random.Generator) -> Iterator[Example]:
    """The first `cut_at` fixes of these trips, person by person, some of them changed.

    A model meets people whose history has gone stale, people it has never seen, and journeys to new places, however
    regular its training data. So some prefixes lose their latest history or all of it, and some are turned about
    their origin to point somewhere else.
    """
    starts, finishes, ends = (
        trips.times[trips.offsets[:-1]] / SECOND,
        trips.times[trips.offsets[1:] - 1] / SECOND,
        trips.xyz(),
    )
    firsts = (
        trips.table.select(pl.col("started_at").min().over("user_id").to_physical()).to_series().to_numpy() / SECOND
    )
    earliest, imagined_share = starts.min(), min(_IMAGINED_TRIPS / len(trips), _MOST_IMAGINED_SHARE)
    order = np.lexsort((rows, trips.table["user_id"].rank("dense").fill_null(0).to_numpy()[rows]))  # for the cache
    draws = rows[order], cut_at[order], *random.random((3, len(rows)))
    for row, seen, luck, lag, turn in zip(*(draw.tolist() for draw in draws), strict=True):
        end, history_until, own_until = ends[row], starts[row], starts[row]
        if luck < _STRANGER_SHARE:
            history_until, own_until = starts[row] - _MOST_LAG * lag * (starts[row] - earliest), -math.inf
        elif luck < _STALE_SHARE:
            history_until = own_until = starts[row] - _MOST_LAG * lag * (starts[row] - firsts[row])
        prefix = trips.prefix(row, seen, history_until=history_until)
        if turn < imagined_share:
            end = _turn(prefix.state, end, random.uniform(0.1, 0.9) * 2 * math.pi)
        yield Example(prefix, own_until, end, finishes[row] - prefix.time, row)


def _turn(state: Floats, end: Floats, angle: float) -> Floats:
    """Turn a state in place about its origin, and give where its end then lies."""
    axis = state[ORIGIN : ORIGIN + 3] / np.linalg.norm(state[ORIGIN : ORIGIN + 3])
    across = np.cross(np.eye(3), axis)
    rotation = np.eye(3) + math.sin(angle) * across + (1 - math.cos(angle)) * across @ across
    positions = state[ORIGIN:STATE_SIZE].reshape(-1, 4)[:, :3]
    positions[:] = positions @ rotation
    return np.asarray(end @ rotation)
