"""Each trip's whole line, from its origin to its destination."""

from collections.abc import Iterator

import polars as pl

from wayfare.diary.model import Diary

_COLUMNS = ["trip_id", "user_id", "time", "lat", "lon"]


def trip_tracks(trips: pl.DataFrame, fixes: pl.DataFrame) -> pl.DataFrame:
    """trip_id, user_id, time, lat, lon for these trips, in order of trip and time.

    A trip's two ends are points of its line even where no fix was taken at that instant.
    """
    ends = [
        trips.select("trip_id", "user_id", time=time, lat=f"{end}_lat", lon=f"{end}_lon").drop_nulls()
        for end, time in (("origin", "started_at"), ("destination", "finished_at"))
    ]
    logged = fixes.select(_COLUMNS).filter(pl.col("trip_id").is_in(trips["trip_id"].implode()))
    points = pl.concat([logged, *ends] if logged.height else ends).sort("trip_id", "time", maintain_order=True)
    repeated = (pl.col("trip_id") == pl.col("trip_id").shift()) & (pl.col("time") == pl.col("time").shift())
    return points.filter(~repeated.fill_null(False))


def iter_trip_tracks(diary: Diary, trips: pl.DataFrame | None = None) -> Iterator[pl.DataFrame]:
    """`trip_tracks` of all trips, or of these, a few whole people at a time. There is always at least one batch."""
    waiting = diary.trips if trips is None else trips
    for fixes in diary.fix_batches(pl.col("trip_id").is_in(waiting["trip_id"].implode())):
        theirs = pl.col("user_id").is_in(fixes["user_id"].unique().implode())
        yield trip_tracks(waiting.filter(theirs), fixes)
        waiting = waiting.filter(~theirs)
    if waiting.height:
        yield trip_tracks(waiting, fixes.clear())
