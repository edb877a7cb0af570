"""The split and the scores of the destination task."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wayfare.core.errors import InputError, NotEnoughDataError
from wayfare.core.geodesy import distance_m
from wayfare.core.localtime import MINUTE, SECOND
from wayfare.core.progress import progress
from wayfare.core.types import Array, Floats, TableLike
from wayfare.diary.model import Diary
from wayfare.predict.destination.ends import first_free_place, with_places
from wayfare.predict.destination.method import DestinationMethod, History
from wayfare.predict.destination.motion import Prefix
from wayfare.predict.destination.trips import Trips, suited_radius_m
from wayfare.predict.evaluation import Holdout, Scores
from wayfare.predict.splits import interval, mean_interval, resampling_units

_SHARES, _MINUTES = range(10, 100, 10), (1, 2, 5, 10, 15, 20, 30)
_TRIPS_AT_EVERY_SHARE = 1000  # more than these take turns, as one tenth tells much the same as the next
_FEWEST_TRIPS, _TRAIN_SHARE = 6, 0.7
_FIGURES = ("hit_pct", "top3_pct", "mean_error_m", "median_error_m")
_TOP = 3


class Questions(NamedTuple):
    """Several `cases` may share a prefix. `truths` has a row for each prefix."""

    cases: pl.DataFrame
    prefixes: list[Prefix]
    truths: pl.DataFrame


def holdout(
    trips: Trips, diary: Diary | TableLike, *, radius_m: float | None, nodes: int, test_trips: int | None, seed: int
) -> Holdout:
    """Train on the first 70% of trips to end, and ask about those that began after them, at the tenths of their time.

    It is one moment for everyone, or a method would learn from trips that others made after the one in question.
    With no `radius_m`, it is suited to the training trips.
    """
    if test_trips is not None and test_trips < 1:
        raise InputError(f"test_trips must be 1 or more; got {test_trips}.")
    count, later = int(_TRAIN_SHARE * len(trips) + 1e-9), np.empty(0, np.int64)
    if len(trips) >= _FEWEST_TRIPS:
        later = (trips.table["started_at"] >= trips.table["finished_at"][count - 1]).arg_true().to_numpy()
    if not len(later):
        raise NotEnoughDataError(
            f"Scoring destinations needs {_FEWEST_TRIPS} trips with positions, some of them after the rest; "
            f"there are {len(trips)}."
        )
    radius_m = radius_m or suited_radius_m(trips.table.head(count))
    shared = first_free_place(diary)
    training = History(with_places(trips.take(np.arange(count)), shared), count, radius_m, nodes, shared)
    drawn = np.random.default_rng(seed).permutation(later)[: test_trips or np.clip(len(trips) // 12, 250, 2000)]
    tested = trips.take(np.sort(drawn))
    words = (
        f"trained on the first 70% of trips, tested on {len(tested):,} later ones with 10 to 90% of each seen; "
        f"a hit is within {radius_m:g} m"
    )
    questions = _questions(tested, diary.people if isinstance(diary, Diary) else None)
    return Holdout(words, training, questions, partial(_scored, seed=seed), tested.table["user_id"].n_unique())


def _scored(outcomes: Mapping[str, pl.DataFrame], *, seed: int) -> Scores:
    """A hit is a top answer within the radius of the true end; errors are those of `predict_point`."""
    rows = pl.concat(table.with_columns(method=pl.lit(name)) for name, table in outcomes.items())
    by_share = rows.drop_nulls("share_pct")
    details = {
        "by_share": _figures(by_share, ["method", "share_pct"], seed),
        "by_minutes": _figures(rows.drop_nulls("minutes"), ["method", "minutes"], seed),
        "calibration": _calibration(by_share),
        "arrival": by_share.drop_nulls("late_min")
        .group_by("method", maintain_order=True)
        .agg(
            cases=pl.len(), mean_error_min=pl.col("late_min").abs().mean(), covered_pct=100 * pl.col("covered").mean()
        ),
    }
    return Scores(_with_gains(_figures(by_share, ["method"], seed), by_share, seed), details)


def _with_gains(scores: pl.DataFrame, rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each method's hits less those of "here" on the same cases, if that was scored."""
    here = rows.filter(method="here")
    if here.is_empty():
        return scores
    gains = [
        mean_interval("gain_pct", 100 * (own["hit"] - here["hit"]).to_numpy(), here["unit"].to_numpy(), seed=seed)
        for own in rows.partition_by("method", maintain_order=True)
    ]
    return (
        scores.select("method", "cases")
        .hstack(pl.DataFrame(gains).cast(pl.Float64))
        .hstack(scores.drop("method", "cases"))
    )


def calibration_error(probabilities: Array, hits: Array, weights: Array | None = None) -> float:
    """The mean gap between stated probability and the share of hits, over ten equal ranges of probability."""
    ranges = np.minimum((probabilities * 10).astype(np.int64), 9)
    weights = np.ones(len(hits)) if weights is None else weights
    return float(np.abs(np.bincount(ranges, weights * (probabilities - hits))).sum() / weights.sum())


def _cases(trips: Trips, people: pl.DataFrame | None) -> pl.DataFrame:
    """Each trip at each share of its duration, and at each number of minutes for which it was still under way.

    Probabilities are for a moment of travel, so in judging them a share's `weight` is the duration of its trip.
    """
    durations, everyone = trips.durations(), np.arange(len(trips))
    units = resampling_units(trips.table["user_id"], people)
    moments: list[tuple[str, int, Array, Any]]
    halves = (everyone[::2], everyone[1::2]) if len(trips) > _TRIPS_AT_EVERY_SHARE else (everyone, everyone)
    moments = [("share_pct", share, rows, durations[rows] * share / 100) for share, rows in zip(_SHARES, cycle(halves))]
    moments += [("minutes", count, np.flatnonzero(durations > count * MINUTE), count * MINUTE) for count in _MINUTES]
    cases = pl.concat(
        (
            pl.DataFrame(
                {"row": rows, "seen": trips.seen_by(rows, np.asarray(elapsed)), "unit": units[rows]}
            ).with_columns(pl.lit(value, pl.Int64).alias(column))
            for column, value, rows, elapsed in moments
        ),
        how="diagonal",
    )
    minutes = pl.Series(durations[cases["row"].to_numpy()] / MINUTE)
    return cases.with_columns(weight=pl.when(pl.col("minutes").is_null()).then(minutes).otherwise(1.0))


def _questions(trips: Trips, people: pl.DataFrame | None) -> Questions:
    cases = _cases(trips, people)
    # Arrival times are reported by share alone, and vary little from one fix to the next.
    timed = pl.col("share_pct").is_not_null().any() & ((pl.first("row") + pl.first("seen")) % 3 == 0)
    asked = cases.group_by("row", "seen").agg(timed=timed).sort("row", "seen")
    ends = trips.table[asked["row"]].select(
        lat="destination_lat", lon="destination_lon", finished=pl.col("finished_at").to_physical() / SECOND
    )
    prefixes = [trips.prefix(row, seen) for row, seen, _ in asked.iter_rows()]
    return Questions(cases, prefixes, asked.hstack(ends))


def outcomes_of(method: DestinationMethod, questions: Questions) -> pl.DataFrame:
    """How the method does on each of a holdout's questions."""
    cases, prefixes, truths = questions
    lat, lon = np.full((2, len(prefixes), _TOP + 1), np.nan)  # the top answers, and then the point
    probabilities, arrivals = np.empty(len(prefixes)), np.full((len(prefixes), 3), np.nan)
    with progress(f"Scoring {method.name}", len(prefixes)) as advance:
        for at, (timed, *end) in enumerate(truths.select("timed", "lat", "lon").iter_rows()):
            ranking = method.predict(prefixes[at], _TOP)
            lat[at, : len(ranking.lat)], lon[at, : len(ranking.lon)] = ranking.lat, ranking.lon
            (lat[at, -1], lon[at, -1]), probabilities[at] = ranking.point(), ranking.probabilities[0]
            if timed:
                arrivals[at] = prefixes[at].time + method.seconds_to(prefixes[at], *end)
            advance(1)
    true_lat, true_lon, finished = truths.select("lat", "lon", "finished").to_numpy().T
    metres, (likeliest, earliest, latest) = distance_m(lat, lon, true_lat[:, None], true_lon[:, None]), arrivals.T
    hits = (metres[:, :-1] <= method.history.radius_m).astype(np.float64)
    outcomes = {
        "hit": hits[:, 0],
        "top3": hits.max(axis=1),
        "probability": probabilities,
        "error_m": metres[:, -1],
        "late_min": (finished - likeliest) / 60,
        "covered": np.where(truths["timed"], (earliest <= finished) & (finished <= latest), np.nan),
    }
    table = truths.select("row", "seen").hstack(pl.DataFrame(outcomes).fill_nan(None))
    return cases.join(table, on=["row", "seen"], maintain_order="left")


def _figures(rows: pl.DataFrame, keys: list[str], seed: int) -> pl.DataFrame:
    def figures(group: pl.DataFrame) -> dict[str, Any]:
        group = group.sort("error_m")
        units, hits, errors = (group[name].to_numpy() for name in ("unit", "hit", "error_m"))

        def median(weights: Floats) -> float:
            passed = weights.cumsum()
            return float(errors[passed.searchsorted(passed[-1] / 2)])

        return {
            **{key: group[key][0] for key in keys},
            "cases": group.height,
            **mean_interval("hit_pct", 100 * hits, units, seed=seed),
            **mean_interval("top3_pct", 100 * group["top3"].to_numpy(), units, seed=seed),
            **mean_interval("mean_error_m", errors, units, seed=seed),
            **interval("median_error_m", median, units, seed=seed),
            "calibration_error": calibration_error(group["probability"].to_numpy(), hits, group["weight"].to_numpy()),
        }

    names = [f"{name}{end}" for name in _FIGURES for end in ("", "_low", "_high")]
    schema: dict[str, Any] = {
        **rows.select(keys).schema,
        "cases": pl.Int64,
        **dict.fromkeys([*names, "calibration_error"], pl.Float64),
    }
    return pl.DataFrame([figures(group) for group in rows.partition_by(keys, maintain_order=True)], schema)


def _calibration(rows: pl.DataFrame) -> pl.DataFrame:
    tenth = (pl.col("probability") * 10).floor().clip(upper_bound=9).alias("tenth")
    ranges = rows.sort(tenth, maintain_order=True).group_by("method", tenth, maintain_order=True)
    probability, hit = (100 * pl.col(name).dot("weight") / pl.sum("weight") for name in ("probability", "hit"))
    means = ranges.agg(probability_pct=probability, hit_pct=hit, cases=pl.len())
    return means.sort("method", "tenth").drop("tenth")
