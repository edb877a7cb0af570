"""A diary as minutes spent, by person, local day and cell."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from wayfare.compare.grid import Grid
from wayfare.core.geodesy import wrap_degrees
from wayfare.core.kernels import run_offsets
from wayfare.core.localtime import DAY, HOUR, MINUTE, local_clock
from wayfare.diary.model import Diary
from wayfare.diary.tracks import iter_trip_tracks

HOURS = 24
_MOST_STEPS = 240  # a trip is sampled each minute, or this many times if it is longer
_BATCH = 20_000


def time_spent(diary: Diary, user_ids: pl.Series, grid: Grid, *, by_hour: bool) -> pl.DataFrame:
    """user_id, date, cell, minutes: time at stops and on trips. By hour, `cell` also runs over the hours of the day.

    Time outside the grid is in cell -1. Gaps count for nothing.
    """
    theirs = pl.col("user_id").is_in(user_ids.implode()) & (pl.col("finished_at") > pl.col("started_at"))

    def pieces() -> Iterator[pl.DataFrame]:
        stops, trips = diary.stops.filter(theirs).drop_nulls(["lat", "lon"]), diary.trips.filter(theirs)
        yield from map(_stop_hours, stops.iter_slices(_BATCH) if stops.height else [stops])
        for tracks in iter_trip_tracks(diary, trips):
            starts = np.append(run_offsets(tracks["trip_id"])[:-1:_BATCH], tracks.height)
            for start, length in zip(starts, np.diff(starts), strict=False):
                yield _trip_minutes(tracks.slice(start, length), trips)

    def counted(piece: pl.DataFrame) -> pl.DataFrame:
        clock = local_clock(piece, "time").to_physical().to_numpy()
        cells = grid.cells_at(piece["lat"].to_numpy(), piece["lon"].to_numpy())
        if by_hour:
            cells = np.where(cells < 0, -1, cells * HOURS + clock % DAY // HOUR)
        return _summed(piece.select("user_id", "span", date=pl.Series(clock // DAY).cast(pl.Date), cell=cells))

    spent = _summed(pl.concat(map(counted, pieces()))).filter(pl.col("span") > 0).sort("user_id", "date", "cell")
    return spent.select("user_id", "date", "cell", minutes=pl.col("span") / MINUTE)


def _summed(pieces: pl.DataFrame) -> pl.DataFrame:
    return pieces.group_by("user_id", "date", "cell").agg(pl.col("span").sum())


def _stop_hours(stops: pl.DataFrame) -> pl.DataFrame:
    """Each stop cut where its clock strikes the hour: the `time` at which a piece starts, and its `span`."""
    start, end = pl.col("started_at").to_physical(), pl.col("finished_at").to_physical()
    struck = start - local_clock(stops).to_physical() % HOUR
    hours = stops.with_columns(hour=pl.int_ranges(struck, end, HOUR)).explode("hour")
    opens, closes = pl.max_horizontal("hour", start), pl.min_horizontal(pl.col("hour") + HOUR, end)
    return hours.select(
        "user_id", "timezone", "lat", "lon", time=opens.cast(stops.schema["started_at"]), span=closes - opens
    )


def _trip_minutes(tracks: pl.DataFrame, trips: pl.DataFrame) -> pl.DataFrame:
    """Positions at even steps of time along each track, so that how often a phone logs does not matter."""
    offsets = run_offsets(tracks["trip_id"])
    firsts, lasts = offsets[:-1], offsets[1:] - 1
    times = tracks["time"].to_physical().to_numpy()
    spans = times[lasts] - times[firsts]
    steps = np.clip(-(-spans // MINUTE), 1, _MOST_STEPS)
    trip = np.repeat(np.arange(len(steps)), steps)
    span = (spans // steps)[trip]
    elapsed = (np.arange(len(trip)) - (np.cumsum(steps) - steps)[trip]) * span + span // 2
    # Laid end to end, the tracks are one rising series to interpolate in.
    opens = np.cumsum(spans + 1) - spans - 1
    along, at = times + np.repeat(opens - times[firsts], np.diff(offsets)), opens[trip] + elapsed
    lon = np.unwrap(tracks["lon"].to_numpy(), period=360)
    owners = tracks[firsts].select("trip_id", "user_id")
    owners = owners.join(trips.select("trip_id", "timezone"), on="trip_id", how="left", maintain_order="left")
    return owners[trip].with_columns(
        lat=np.interp(at, along, tracks["lat"].to_numpy()),
        lon=wrap_degrees(np.interp(at, along, lon)),
        time=pl.Series(times[firsts][trip] + elapsed).cast(tracks.schema["time"]),
        span=span,
    )
