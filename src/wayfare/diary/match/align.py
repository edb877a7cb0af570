"""Which logged trips each reported trip tells of.

A pairing joins one trip to a run of trips on the other side. It gains what leaving its trips unpaired would cost,
less the cost of their disagreement, both in units of log likelihood. The answer is the chain of pairings, in order
on both sides, with the greatest gain.
"""

import numpy as np
import polars as pl

from wayfare.core.kernels import frozen, kernel
from wayfare.core.localtime import MINUTE
from wayfare.core.types import Floats, Ints

_REACH_MIN = 200.0  # trips further apart are never paired
_USUAL_ERROR_MIN = 6.0  # rounding to five minutes, memory, and a phone's late first fix
_LONGEST_RUN = 5
_PAIR_GAIN = 7.5
_RUN_GAIN = 1.0  # for each further trip that a run accounts for
_FORGETTABLE_MIN = 20.0  # a stop within a run costs 1 for each so many minutes
_UNSEEN_COST = 1.0  # a trip told while the phone was silent needs no distant partner to explain it


def align(reported: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
    """One row per pairing: the rows `reported_first` to `reported_last`, and `logged_first` to `logged_last`.

    Both tables have person (a number), started_at, finished_at and distance_m, in order of person and time;
    `reported` also has `silent`.
    """
    sides = [_runs(side) for side in (reported, logged)]
    pairs = pl.concat(
        [
            _near(sides[0].filter(size=1), sides[1]),
            _near(sides[0].filter(pl.col("size") > 1), sides[1].filter(size=1)),
        ]
    )
    pairs = pairs.with_columns(silent=reported["silent"].gather(pairs["first"]))
    pairs = pairs.select(
        reported_first="first", reported_last="last", logged_first="first_right", logged_last="last_right", gain=_gain()
    )
    pairs = pairs.filter(pl.col("gain") > 0).sort(pl.exclude("gain"))
    first, last, logged_first, logged_last = (frozen(pairs[name], np.int64) for name in pairs.columns[:4])
    by_last = frozen(pairs["reported_last"].arg_sort(), np.int64)
    return pairs[
        best_chain(first, last, logged_first, logged_last, frozen(pairs["gain"]), by_last, logged.height)[::-1]
    ]


def _runs(trips: pl.DataFrame) -> pl.DataFrame:
    """Every run of a person's consecutive trips that might have been taken for one. Times are minutes."""
    trips = trips.select(
        "person",
        "distance_m",
        first=pl.int_range(pl.len()),
        start=pl.col("started_at").to_physical() / MINUTE,
        end=pl.col("finished_at").to_physical() / MINUTE,
    )
    pause = (pl.col("start") - pl.col("end").shift()).clip(0)
    runs = []
    for size in range(1, _LONGEST_RUN + 1):
        run = trips.select(
            "person",
            "first",
            "start",
            last=pl.col("first") + size - 1,
            end=pl.col("end").shift(1 - size),
            size=pl.lit(size),
            distance_m=pl.col("distance_m").rolling_sum(size).shift(1 - size),
            paused=pause.rolling_sum(size - 1).shift(1 - size) if size > 1 else pl.lit(0.0),
            whole=pl.col("person") == pl.col("person").shift(1 - size),
        )
        runs.append(run.filter("whole", pl.col("paused") < _FORGETTABLE_MIN * (_PAIR_GAIN + size * _RUN_GAIN)))
    return pl.concat(runs).drop("whole")


def _near(reported: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
    """Each reported run beside each of that person's logged runs that starts within reach."""
    logged = logged.sort("person", "start")
    clock = pl.col("person") * 1e10 + pl.col("start")
    theirs, ours = (side.select(clock).to_series().to_numpy() for side in (logged, reported))
    low, high = (np.searchsorted(theirs, ours + reach) for reach in (-_REACH_MIN, _REACH_MIN))
    rows = np.repeat(np.arange(len(ours)), high - low)
    partners = np.arange(len(rows)) + (high - np.cumsum(high - low))[rows]
    return reported[rows].hstack(logged[partners].select(pl.all().name.suffix("_right")))


def _gain() -> pl.Expr:
    def surprise(minutes: pl.Expr, usual: float | pl.Expr = _USUAL_ERROR_MIN) -> pl.Expr:
        return ((minutes / usual) ** 2).log1p()

    def both(name: str) -> pl.Expr:
        return pl.col(name) + pl.col(f"{name}_right")

    early, late = (pl.col(name) - pl.col(f"{name}_right") for name in ("start", "end"))
    # The two ends err on their own, or else the whole trip is put at the wrong time.
    apart = surprise(early) + surprise(late)
    shifted = surprise((early + late) / 2, 1.5 * _USUAL_ERROR_MIN) + surprise(early - late) + 0.7
    ratio = ((pl.col("distance_m") + 300) / (pl.col("distance_m_right") + 300)).log()
    unlike = surprise(ratio, 0.35).clip(upper_bound=3.0).fill_nan(None).fill_null(0.3)
    overlap = pl.min_horizontal("end", "end_right") - pl.max_horizontal("start", "start_right")
    unseen = _UNSEEN_COST * (pl.col("silent") & (overlap < -15))
    run = _RUN_GAIN * (both("size") - 2) - both("paused") / _FORGETTABLE_MIN
    return _PAIR_GAIN + run - pl.min_horizontal(apart, shifted) - unlike - unseen


def best_chain(
    first: Ints, last: Ints, logged_first: Ints, logged_last: Ints, gain: Floats, by_last: Ints, logged_count: int
) -> Ints:
    """The pairings of the best chain, last first. They come in order of `first`; `by_last` orders them by `last`."""
    count = len(gain)
    total, before = np.zeros(count + 1), np.empty(count, np.int64)  # index `count` is the empty chain
    tree = np.full(logged_count + 1, count)  # a Fenwick tree of the best finished chain up to each logged trip
    chain = np.empty(count, np.int64)
    return chain[: _link(first, last, logged_first, logged_last, gain, by_last, total, before, tree, chain)]


@kernel
def _link(
    first: Ints,
    last: Ints,
    logged_first: Ints,
    logged_last: Ints,
    gain: Floats,
    by_last: Ints,
    total: Floats,
    before: Ints,
    tree: Ints,
    chain: Ints,
) -> int:
    """Fill in the best chain that ends with each pairing, then the best `chain` of all, and give its length."""
    count, logged_count = len(gain), len(tree) - 1
    finished, best = 0, count
    for pair in range(count):
        while last[by_last[finished]] < first[pair]:
            done = by_last[finished]
            node = logged_last[done] + 1
            while node <= logged_count:
                if total[done] > total[tree[node]]:
                    tree[node] = done
                node += node & -node
            finished += 1
        before[pair], node = count, logged_first[pair]
        while node > 0:
            if total[tree[node]] > total[before[pair]]:
                before[pair] = tree[node]
            node -= node & -node
        total[pair] = total[before[pair]] + gain[pair]
        if total[pair] > total[best]:
            best = pair
    length = 0
    while best != count:
        chain[length], best = best, before[best]
        length += 1
    return length
