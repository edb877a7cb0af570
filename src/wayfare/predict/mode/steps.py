"""Each leg's line, as steps from point to point."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from wayfare.core.geodesy import east_scale, offset_m
from wayfare.core.kernels import even_batches, frozen, run_offsets, spanned
from wayfare.core.localtime import SECOND
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.diary.model import Diary
from wayfare.diary.tracks import fixes_by_spans

_THINNED_TO = 3 * SECOND  # so that loggers of different rates look alike
_BATCH_POINTS = 200_000  # so that their arrays stay in the processor's cache
NO_POINTS = pl.DataFrame(schema={"time": pl.Int64, "lat": pl.Float64, "lon": pl.Float64, "leg": pl.Int64})
SILENCE_S = 25.0
STILL_M_S = 0.7


@dataclass(frozen=True)
class LegPoints:
    """The fixes of each leg, its ends included, in batches of whole legs: leg (a row of `legs`), time, lat, lon."""

    diary: Diary
    legs: pl.DataFrame

    def __iter__(self) -> Iterator[pl.DataFrame]:
        spans = self.legs.select("user_id", "started_at", "finished_at", leg=pl.int_range(pl.len())).drop_nulls()
        for some, store in fixes_by_spans(self.diary, spans):
            fixes = pl.concat(store.batches(None, ["time", "lat", "lon"]))
            theirs = some.with_columns(pl.col("^.*_at$").dt.epoch("us")).partition_by("user_id", as_dict=True)
            people = store.runs.group_by("user_id", maintain_order=True).agg(pl.col("rows").sum())
            people = people.select("user_id", pl.col("rows").cum_sum().alias("end"), "rows")
            parts = (_thinned(fixes[end - rows : end], theirs[user_id,]) for user_id, end, rows in people.iter_rows())
            points = pl.concat([NO_POINTS, *parts], rechunk=True)
            offsets = run_offsets(points["leg"])
            yield from (points[offsets[first] : offsets[last]] for first, last in even_batches(offsets, _BATCH_POINTS))


def _thinned(fixes: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """One person's points. A fix at the instant where two legs meet belongs to both."""
    fixes = fixes.drop_nulls()
    time, lat, lon = frozen(fixes["time"], np.int64), frozen(fixes["lat"]), frozen(fixes["lon"])
    if not (sound := np.isfinite(lat) & np.isfinite(lon)).all() or (time[1:] < time[:-1]).any():
        rows = np.flatnonzero(sound)[np.argsort(time[sound], kind="stable")]
        time, lat, lon = time[rows], lat[rows], lon[rows]
    first, end = time.searchsorted(spans["started_at"]), time.searchsorted(spans["finished_at"], side="right")
    first, end, leg = (values[end > first] for values in (first, end, spans["leg"].to_numpy()))
    tick = time // _THINNED_TO
    opens = np.flatnonzero(np.append(True, tick[1:] != tick[:-1]))
    since = opens.searchsorted(first, side="right") - 1
    sizes = opens.searchsorted(end) - since
    rows = np.maximum(opens[spanned(since, sizes)], np.repeat(first, sizes))
    return pl.DataFrame({"time": time[rows], "lat": lat[rows], "lon": lon[rows], "leg": np.repeat(leg, sizes)})


@dataclass(frozen=True)
class Steps:
    """One entry per step, in order of leg and time. `lat` and `lon` are where it starts."""

    legs: Ints  # the legs that have a step
    leg: Ints  # a position in `legs`
    lat: Floats
    lon: Floats
    east: Floats
    north: Floats
    seconds: Floats
    metres: Floats
    speed: Floats
    first: Bools
    last: Bools
    offsets: Ints  # each leg's first step, then the number of steps

    @classmethod
    def between(cls, points: pl.DataFrame) -> Self:
        leg, time, lat, lon = (points[name].to_numpy() for name in ("leg", "time", "lat", "lon"))
        at = np.flatnonzero(leg[1:] == leg[:-1])
        east, north = offset_m(lat[at], lon[at], east_scale(lat[at]), lat[at + 1], lon[at + 1])
        seconds, metres = np.maximum((time[at + 1] - time[at]) / SECOND, 0.5), np.sqrt(east**2 + north**2)
        first, last = np.diff(leg[at], prepend=-1) != 0, np.diff(leg[at], append=-1) != 0
        motion = east, north, seconds, metres, metres / seconds
        offsets = np.append(np.flatnonzero(first), len(at))
        return cls(leg[at][first], np.cumsum(first) - 1, lat[at], lon[at], *motion, first, last, offsets)

    def total(self, values: Array) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.float64)

    def mean(self, values: Array, weights: Array) -> Floats:
        """NaN for a leg with no weight."""
        total = self.total(weights)
        return self.total(values * weights) / np.where(total > 0, total, np.nan)

    def standstills(self) -> tuple[Ints, Floats]:
        """The first step of each spell of standing still, and its seconds."""
        still = self.speed < STILL_M_S
        begins = still & (self.first | ~np.roll(still, 1))
        return np.flatnonzero(begins), np.bincount(np.cumsum(begins)[still] - 1, self.seconds[still]).astype(float)


def band_of(values: Floats, edges: Iterable[float]) -> Array:
    """`np.digitize`, several times as fast for a few edges."""
    return np.asarray(sum((values >= edge).view(np.int8) for edge in edges))
