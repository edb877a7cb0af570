"""Every destination method and baseline, scored on the same later trips."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from wayfare.core.errors import InputError, NotEnoughDataError, require_choice
from wayfare.core.geodesy import distance_m
from wayfare.core.localtime import MINUTE, SECOND
from wayfare.core.progress import progress
from wayfare.core.types import Array, Floats, TableLike
from wayfare.diary.model import Diary
from wayfare.predict.destination.ends import first_free_place, with_places
from wayfare.predict.destination.method import Method, Settings
from wayfare.predict.destination.model import METHODS, DestinationModel
from wayfare.predict.destination.trips import Trips, whole_trips
from wayfare.predict.evaluation import Evaluation
from wayfare.predict.splits import interval, later_rows, mean_interval, resampling_units

BASELINES = ("here", "commonest")
QUICK_METHODS = ("auto", *BASELINES)
_SHARES, _MINUTES = range(10, 100, 10), (1, 2, 5, 10, 15, 20, 30)
_FEWEST_TRIPS = 6
_FIGURES = ("hit_pct", "top3_pct", "mean_error_m", "median_error_m")
_OUTCOMES = ("hit", "top3", "probability", "error_m", "late_min", "covered")


def evaluate(
    diary: Diary | TableLike,
    *,
    methods: Sequence[str] | None = None,
    seed: int = 0,
    radius_m: float = 500.0,
    test_trips: int | None = None,
) -> Evaluation:
    """Train on each person's first 70% of trips, and ask about the rest at every tenth of their duration.

    A hit is a top answer within `radius_m` of the true end; errors are those of `predict_point`. `test_trips` limits
    how many later trips are drawn: by default 250 to 2,000, by the size of the diary.
    """
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods or METHODS))
    for name in names:
        require_choice("method", name, METHODS)
    checked = DestinationModel(seed=seed, radius_m=radius_m)
    if test_trips is not None and test_trips < 1:
        raise InputError(f"test_trips must be 1 or more; got {test_trips}.")
    trips = whole_trips(diary)
    later = later_rows(trips.table)
    if len(trips) < _FEWEST_TRIPS or not later.any():
        raise NotEnoughDataError(
            f"Scoring destinations needs {_FEWEST_TRIPS} trips with positions, and someone who made two; "
            f"there are {len(trips)}."
        )
    settings = Settings(checked.radius_m, seed, checked.nodes, first_free_place(diary))
    earlier = with_places(trips.take(~later), settings.first_shared_place)
    drawn = np.random.default_rng(seed).permutation(np.flatnonzero(later))
    tested = trips.take(np.sort(drawn[: test_trips or np.clip(len(trips) // 12, 250, 2000)]))
    del trips
    cases = _cases(tested, diary.people if isinstance(diary, Diary) else None)
    outcomes = []
    for name in names:
        method = METHODS[name](settings)
        method.learn(earlier)
        outcomes.append(_ask(method, name, tested, cases).with_columns(method=pl.lit(name)))
    rows = pl.concat(outcomes)
    by_share = rows.drop_nulls("share_pct")
    scores = _figures(by_share, ["method"], seed).insert_column(1, pl.col("method").is_in(BASELINES).alias("baseline"))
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
    split = (
        f"trained on each person's first 70% of trips, tested on {len(tested):,} later ones with 10 to 90% of each "
        f"seen; a hit is within {radius_m:g} m"
    )
    return Evaluation("destination", split, "hit_pct", scores, details)


def calibration_error(probabilities: Array, hits: Array) -> float:
    """The mean gap between stated probability and the share of hits, over ten equal ranges of probability."""
    ranges = np.minimum((probabilities * 10).astype(np.int64), 9)
    return float(np.abs(np.bincount(ranges, probabilities - hits)).sum() / len(hits))


def _cases(trips: Trips, people: pl.DataFrame | None) -> pl.DataFrame:
    """Each trip at each share of its duration, and at each number of minutes for which it was still under way."""
    durations, everyone = trips.durations(), np.arange(len(trips))
    units = resampling_units(trips.table["user_id"], people)
    moments: list[tuple[str, int, Array, Any]]
    moments = [("share_pct", share, everyone, durations * share / 100) for share in _SHARES]
    moments += [("minutes", count, np.flatnonzero(durations > count * MINUTE), count * MINUTE) for count in _MINUTES]
    return pl.concat(
        (
            pl.DataFrame(
                {"row": rows, "seen": trips.seen_by(rows, np.asarray(elapsed)), "unit": units[rows]}
            ).with_columns(pl.lit(value, pl.Int64).alias(column))
            for column, value, rows, elapsed in moments
        ),
        how="diagonal",
    )


def _ask(method: Method, name: str, trips: Trips, cases: pl.DataFrame) -> pl.DataFrame:
    prefixes = cases.select("row", "seen").unique().sort("row", "seen")
    ends = trips.table.select("destination_lat", "destination_lon").rows()
    outcomes = np.full((prefixes.height, len(_OUTCOMES)), np.nan)
    with progress(f"Scoring {name}", prefixes.height) as advance:
        for number, (row, seen) in enumerate(prefixes.iter_rows()):
            started, finished = trips.times[[trips.offsets[row], trips.offsets[row + 1] - 1]] / SECOND
            prefix = trips.prefix(row, seen, history_until=started)
            outlook = method.outlook(prefix, 3)
            lat, lon = outlook.point()
            metres = distance_m(np.append(outlook.lat, lat), np.append(outlook.lon, lon), *ends[row])
            hits = metres[:-1] <= method.settings.radius_m
            outcomes[number, :4] = hits[0], hits.any(), outlook.probabilities[0], metres[-1]
            if (row + seen) % 3 == 0:  # arrival times vary little from one fix to the next
                (likeliest, least, most), left = method.seconds_to(prefix, *ends[row]), finished - prefix.time
                outcomes[number, 4:] = (left - likeliest) / 60, least <= left <= most
            advance(1)
    table = prefixes.hstack(pl.DataFrame(outcomes, list(_OUTCOMES), orient="row").fill_nan(None))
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
            "calibration_error": calibration_error(group["probability"].to_numpy(), hits),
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
    means = ranges.agg(
        probability_pct=100 * pl.col("probability").mean(), hit_pct=100 * pl.col("hit").mean(), cases=pl.len()
    )
    return means.sort("method", "tenth").drop("tenth")
