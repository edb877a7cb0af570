"""Whole trips and prefixes, from a diary or a table, as thinned arrays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from wayfare.core import schemas
from wayfare.core.errors import InputError, NotEnoughDataError
from wayfare.core.geodesy import distance_expr, xyz_of
from wayfare.core.kernels import frozen, run_offsets, spanned
from wayfare.core.tables import as_frame, conform
from wayfare.core.types import Array, Floats, Ints, TableLike
from wayfare.diary.model import Diary
from wayfare.diary.tracks import iter_trip_tracks
from wayfare.predict.destination.motion import SLOT, Prefix, state_after

MOST_TRIPS = 250_000
RADIUS_M = 500.0
_RADII_M, _RADII_PER_TRIP = (RADIUS_M, 300.0, 200.0, 150.0, 100.0, 50.0), 3
_MOST_FIXES = 8_000_000
_FIX_COLUMNS = {"time": schemas.TIME, "lat": pl.Float64(), "lon": pl.Float64()}
_UNNAMED = "person"  # what the reader calls the owner of a table with no user_id
SIDES = ("origin", "destination")
COLUMNS: schemas.Schema = {
    "user_id": pl.String(),
    "started_at": schemas.TIME,
    "finished_at": schemas.TIME,
    "fixes": pl.Int64(),
    **{f"{side}_{axis}": pl.Float64() for side in SIDES for axis in ("lat", "lon")},
    **{f"{side}_place_id": pl.Int64() for side in SIDES},
}


@dataclass(frozen=True)
class Trips:
    """One row of `table` for each trip, whose `fixes` (time, lat, lon) are offsets[i] to offsets[i + 1]."""

    table: pl.DataFrame
    fixes: pl.DataFrame

    def __post_init__(self) -> None:
        if self.table["fixes"].sum() != self.fixes.height:
            raise ValueError("the trips and their fixes do not match")

    @cached_property
    def offsets(self) -> Ints:
        return np.append(0, np.cumsum(self.table["fixes"].to_numpy()))

    @cached_property
    def times(self) -> Ints:
        return frozen(self.fixes["time"], np.int64)

    @cached_property
    def lat(self) -> Floats:
        return frozen(self.fixes["lat"])

    @cached_property
    def lon(self) -> Floats:
        return frozen(self.fixes["lon"])

    @cached_property
    def _user_ids(self) -> list[str | None]:
        return self.table["user_id"].to_list()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        table = pl.concat([part.table for part in parts], how="diagonal", rechunk=True)
        return cls(table, pl.concat((part.fixes for part in parts), rechunk=True))

    def __len__(self) -> int:
        return self.table.height

    def take(self, rows: Array) -> Self:
        """The trips with these row numbers, or under this mask."""
        rows = np.arange(len(self))[rows]
        sizes = np.diff(self.offsets)[rows]
        return type(self)(self.table[rows], self.fixes[spanned(self.offsets[rows], sizes)])

    def xyz(self, side: str = "destination") -> Floats:
        return xyz_of(self.table, f"{side}_")

    def ends(self) -> pl.DataFrame:
        """user_id, lat, lon and place_id of every origin, and then of every destination."""
        names = ("lat", "lon", "place_id")
        return pl.concat(self.table.select("user_id", **{name: f"{side}_{name}" for name in names}) for side in SIDES)

    def seen_by(self, rows: Ints, elapsed: Array) -> Ints:
        """How many fixes each of these trips had given `elapsed` microseconds in. The last is never seen."""
        low, high = self.offsets[rows], self.offsets[rows + 1] - 1
        limit = self.times[low] + elapsed
        while (high - low > 1).any():
            middle = (low + high) // 2
            passed = self.times[middle] <= limit
            low, high = np.where(passed, middle, low), np.where(passed, high, middle)
        return np.asarray(low - self.offsets[rows] + 1)

    def durations(self) -> Ints:
        return self.times[self.offsets[1:] - 1] - self.times[self.offsets[:-1]]

    def prefix(self, row: int, seen: int | None = None, *, history_until: float = math.inf) -> Prefix:
        """The first `seen` fixes of a trip, or all of them."""
        first = self.offsets[row]
        part = slice(first, self.offsets[row + 1] if seen is None else first + seen)
        lat, lon = self.lat[part], self.lon[part]
        return Prefix(self._user_ids[row], state_after(self.times[part], lat, lon), lat, lon, history_until)


def whole_trips(source: Diary | TableLike) -> Trips:
    """Trips of two fixes or more, in order of their end. Past `MOST_TRIPS`, each person's latest are kept."""
    trips = _from_diary(source) if isinstance(source, Diary) else _gathered(_thinned(_checked(source)))
    table = _latest(trips.table.with_row_index("row").filter(pl.col("fixes") >= 2))
    rows = table.sort("finished_at", "started_at", "user_id", "destination_lat", "destination_lon", nulls_last=True)
    return trips.take(rows["row"].to_numpy())


def suited_radius_m(trips: pl.DataFrame) -> float:
    """The usual radius, or a smaller one if that would hold much of a typical trip, and make any answer a hit."""
    apart_m = trips.select(distance_expr("origin_lat", "origin_lon", "destination_lat", "destination_lon").median())
    return next((radius for radius in _RADII_M if radius <= apart_m.item() / _RADII_PER_TRIP), _RADII_M[-1])


def prefixes_of(source: Diary | TableLike) -> Trips:
    """Every trip in `source` as it stands, in order of first appearance, with the caller's ids."""
    if isinstance(source, Diary):
        source = pl.concat(_tracks(source, source.trips))
    fixes = _checked(source, lone_trip=True)
    asked = fixes.select("user_id", "trip_id").unique(maintain_order=True)
    trips = _gathered(_thinned(fixes))
    keys = trips.table.select("user_id", "trip_id").with_row_index("row")
    rows = asked.join(keys, on=["user_id", "trip_id"], how="left", nulls_equal=True, maintain_order="left")
    if not (unusable := rows.filter(pl.col("row").is_null())).is_empty():
        raise InputError(f"Trip {unusable['trip_id'][0]} has no fix with a time and a possible position.")
    return trips.take(rows["row"].to_numpy())


def _checked(source: TableLike, *, lone_trip: bool = False) -> pl.DataFrame:
    table = as_frame(source, "the trips")
    nameless = "user_id" not in table.columns
    if any(table.schema.get(name) != dtype for name, dtype in _FIX_COLUMNS.items()):
        from wayfare.formats.fixes import as_fixes

        table = as_fixes(table)
        nameless = nameless and (table["user_id"] == _UNNAMED).all()
    if "trip_id" not in table.columns:
        if not lone_trip:
            raise InputError(
                "The table has no trip_id column to say which fixes make a trip. Add one, or pass build_diary(fixes)."
            )
        table = table.with_columns(trip_id=pl.lit(0, pl.Int64))
    user_id = pl.lit(None, pl.String) if nameless else pl.col("user_id").cast(pl.String)
    return table.with_columns(user_id=user_id).select("user_id", "trip_id", *_FIX_COLUMNS).drop_nulls("trip_id")


def _thinned(fixes: pl.DataFrame) -> pl.DataFrame:
    """Usable fixes, trip by trip: the first in each slot of time, and the last."""
    lat, lon, time = pl.col("lat"), pl.col("lon"), pl.col("time").to_physical()
    usable = (lat.abs() <= 90) & (lon.abs() <= 180) & ((lat != 0) | (lon != 0)) & time.is_not_null()
    first = pl.any_horizontal(pl.col("user_id", "trip_id").ne_missing(pl.col("user_id", "trip_id").shift()))
    return (
        fixes.filter(usable)
        .sort("user_id", "trip_id", "time", maintain_order=True)
        .filter(first | (time != time.shift()))
        .filter(first | first.shift(-1, fill_value=True) | (time // SLOT != time.shift() // SLOT))
    )


def _gathered(fixes: pl.DataFrame) -> Trips:
    offsets = run_offsets(fixes.select(pl.struct("user_id", "trip_id").rle_id()).to_series())
    first, last = fixes[offsets[:-1]], fixes[offsets[1:] - 1]
    table = first.rename({"time": "started_at", "lat": "origin_lat", "lon": "origin_lon"}).with_columns(
        finished_at=last["time"], destination_lat=last["lat"], destination_lon=last["lon"], fixes=np.diff(offsets)
    )
    return Trips(conform(table, COLUMNS), fixes.select(*_FIX_COLUMNS))


def _latest(table: pl.DataFrame) -> pl.DataFrame:
    if table.height <= MOST_TRIPS:
        return table
    age = pl.col("started_at").rank("ordinal", descending=True).over("user_id")
    return table.sort(age, "user_id").head(MOST_TRIPS)


def _tracks(diary: Diary, trips: pl.DataFrame) -> Iterator[pl.DataFrame]:
    if trips.schema["started_at"] != schemas.TIME:
        raise NotEnoughDataError("Destinations need trips with positions and zoned times, which this diary lacks.")
    return iter_trip_tracks(diary, trips)


def _from_diary(diary: Diary) -> Trips:
    listed = _latest(diary.trips)
    position = pl.int_range(pl.len()).over("trip_id")
    stride = pl.len().over("trip_id") // (_MOST_FIXES // max(listed.height, 1)) + 1
    kept = (position % stride == 0) | pl.col("trip_id").is_last_distinct()
    trips = _gathered(pl.concat(_thinned(batch).filter(kept) for batch in _tracks(diary, listed)))
    table = trips.table
    for side in SIDES:  # a stop's centre is a better end than the fix at its edge
        stops = diary.stops.select("stop_id", "lat", "lon", "place_id")
        ends_at = listed.select("trip_id", stop_id=f"{side}_stop_id").join(stops, on="stop_id")
        found = table.select("trip_id").join(ends_at, on="trip_id", how="left", maintain_order="left")
        table = table.with_columns(
            pl.coalesce(found[name], f"{side}_{name}").alias(f"{side}_{name}") for name in ("lat", "lon", "place_id")
        )
    return replace(trips, table=table)
