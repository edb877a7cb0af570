"""Leak-free splits, and intervals from resampling people."""

from collections.abc import Callable

import numpy as np
import polars as pl

from wayfare.core.errors import NotEnoughDataError
from wayfare.core.types import Array, Bools, Floats, Ints

_FEWEST_PEOPLE = 5
_STRETCHES = 20
_RESAMPLES = 300


def later_rows(table: pl.DataFrame, *, train_share: float = 0.7, time: str = "started_at") -> Bools:
    """Which rows to test on: those after each person's first `train_share`. Everyone keeps a row to train on."""
    order = pl.col(time).rank("min").over("user_id")
    kept = (train_share * pl.len().over("user_id") + 1e-9).floor().clip(lower_bound=1)
    return table.select((order > kept).fill_null(False)).to_series().to_numpy()


def person_folds(user_ids: pl.Series, people: pl.DataFrame | None = None, *, folds: int = 5, seed: int = 0) -> Ints:
    """A fold number for each row. A person stays in one fold, with their household if `people` names one.

    With fewer households than `folds`, each is its own fold.
    """
    units = households(user_ids, people)
    count = int(units.max(initial=-1)) + 1
    if count < 2:
        raise NotEnoughDataError(f"A split by person needs at least two people or households; there are {count}.")
    return np.asarray(np.random.default_rng(seed).permutation(count)[units] % folds)


def households(user_ids: pl.Series, people: pl.DataFrame | None = None) -> Ints:
    """Each row's household, numbered from 0 whatever the row order. Someone with no household is their own."""
    ids = user_ids.cast(pl.String).fill_null("")
    names = "person " + ids
    if people is not None and "household" in people.columns:
        known = people.drop_nulls("household").unique("user_id")
        homes = ids.replace_strict(known["user_id"], known["household"], default=None, return_dtype=pl.String)
        names = ("household " + homes).fill_null(names)
    return (names.rank("dense").cast(pl.Int64) - 1).to_numpy()


def resampling_units(user_ids: pl.Series, people: pl.DataFrame | None = None, *, cases: Array | None = None) -> Ints:
    """What to resample: people or households, or, with under five of them, stretches of their rows in time order.

    Rows that share a value in `cases` (the prefixes of one trip, say) stay together; values rise with time.
    """
    units = households(user_ids, people)
    if units.max(initial=0) + 1 >= _FEWEST_PEOPLE:
        return units
    rows = pl.DataFrame({"unit": units, "case": np.arange(len(units)) if cases is None else cases})
    position = pl.col("case").rank("dense").over("unit").cast(pl.Int64) - 1
    stretch = position * _STRETCHES // pl.col("case").n_unique().over("unit")
    return rows.select((pl.col("unit") * _STRETCHES + stretch).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def interval(name: str, figure: Callable[[Floats], float], units: Ints, *, seed: int = 0) -> dict[str, float | None]:
    """`name`, `name_low` and `name_high`: a figure and its 95% interval. `figure` takes a weight for each row."""
    return _resampled(name, lambda drawn, rows: figure(drawn[rows]), units, seed)


def mean_interval(name: str, values: Array, units: Ints, *, seed: int = 0) -> dict[str, float | None]:
    """`interval` for a mean, at a cost that does not grow with the rows."""
    _, rows = np.unique(units, return_inverse=True)
    sums, sizes = np.bincount(rows, np.asarray(values, np.float64)), np.bincount(rows)
    return _resampled(name, lambda drawn, _: float(drawn @ sums / (drawn @ sizes)), units, seed)


def _resampled(name: str, figure: Callable[[Floats, Ints], float], units: Ints, seed: int) -> dict[str, float | None]:
    distinct, rows = np.unique(units, return_inverse=True)
    count, random = len(distinct), np.random.default_rng(seed)
    low = high = None
    if count > 1:
        draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
        low, high = np.quantile([figure(drawn.astype(np.float64), rows) for drawn in draws], [0.025, 0.975]).tolist()
    return {name: float(figure(np.ones(count), rows)) if count else None, f"{name}_low": low, f"{name}_high": high}
