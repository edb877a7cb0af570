"""Stops as the next-place models read them, from a diary or a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from wayfare.core.errors import InputError
from wayfare.core.geodesy import distance_expr
from wayfare.core.kernels import frozen, run_offsets
from wayfare.core.localtime import HOUR, check_zone, local_clock, timezones_at
from wayfare.core.tables import require_columns
from wayfare.core.types import Floats, Ints, TableLike
from wayfare.diary.model import Diary
from wayfare.formats.tables import find_column, parse_numbers, parse_text, parse_times, read_table, source_name
from wayfare.predict.next_place.evidence import Timeline, return_depths

KEPT = ["user_id", "place", "start", "clock", "hours", "lat", "lon", "timezone"]  # what a model keeps of each stop
_NAMES = ("stop_id", "user_id", "place_id", "started_at", "finished_at", "lat", "lon", "timezone")
_MONDAY_TO_1970_HOURS = 72
_ANOTHER_PLACE_M = 1_000


def stop_table(source: Diary | TableLike, *, needs: str = "place_id") -> pl.DataFrame:
    """The stops under our names, with typed times. Rows are numbered from 0 if there is no stop_id."""
    if isinstance(source, Diary):
        if "assumed" not in source.places.columns:
            return source.stops
        assumed = source.places.filter("assumed")["place_id"].implode()
        return source.stops.with_columns(pl.when(~pl.col("place_id").is_in(assumed)).then("place_id"))
    table, name = read_table(source, what="the stops", text=["user_id"]), source_name(source, "the stops")
    table = table.rename({found: ours for ours in _NAMES if (found := find_column(table, [ours]))})
    require_columns(table, ["started_at", *(["lat", "lon"] if needs == "positions" else [needs])], name)
    untyped = [time for time in _NAMES[3:5] if time in table.columns and table.schema[time] != pl.Datetime]
    table = table.with_columns(
        *(parse_times(table[time], zoneless=True, source=name, strict=True).alias(time) for time in untyped),
        *(parse_numbers(table[axis], source=name).alias(axis) for axis in ("lat", "lon") if axis in table.columns),
    )
    absent = {
        "stop_id": pl.int_range(pl.len()),
        "user_id": pl.lit(""),
        "place_id": pl.lit(None, pl.Int64),
        "finished_at": pl.lit(None, table.schema["started_at"]),
        "lat": pl.lit(None, pl.Float64),
        "lon": pl.lit(None, pl.Float64),
    }
    return table.with_columns(value.alias(name) for name, value in absent.items() if name not in table.columns)


def as_visits(stops: pl.DataFrame, history: pl.DataFrame | None = None) -> pl.DataFrame:
    """stop_id and `KEPT`, in order of person and time, for the stops that have a person, a place and a time.

    `start` and `clock` are microseconds. A stop with only an end is put there; `hours` is null unless it has both.
    A stop in UTC with no zone or position is taken to be in the zone where its person's `history` ends.
    """
    zones = {getattr(stops.schema[name], "time_zone", None) is None for name in _NAMES[3:5] if stops[name].count()}
    if len(zones) > 1:
        raise InputError("Only one of started_at and finished_at has a time zone. Give both one, or neither.")
    start, finish = (pl.col(name).dt.epoch("us") for name in ("started_at", "finished_at"))
    timed = stops.with_columns(start=pl.coalesce(start, finish), hours=(finish - start) / HOUR)
    if (backwards := timed.filter(pl.col("hours") < 0)).height:
        raise InputError(f"Stop {backwards['stop_id'][0]} finishes before it starts, at {backwards['started_at'][0]}.")
    timed = timed.with_columns(user_id=parse_text(stops["user_id"]).fill_null(""))
    timed = timed.with_columns(at=pl.col("start").cast(time_type(stops)), timezone=_zones(timed, history))
    visits = timed.select(
        "stop_id",
        "start",
        "hours",
        pl.col("lat", "lon").fill_nan(None),
        "user_id",
        "timezone",
        place=parse_text(stops["place_id"]),
        clock=local_clock(timed, "at").dt.epoch("us"),
    )
    return visits.drop_nulls(["place", "start"]).sort("user_id", "start", "hours", "stop_id", nulls_last=True)


def _zones(stops: pl.DataFrame, history: pl.DataFrame | None) -> pl.Series:
    zones, own = stops.get_column("timezone", default=None), time_type(stops).time_zone
    zones = pl.repeat(None, stops.height, dtype=pl.String, eager=True) if zones is None else zones.cast(pl.String)
    for zone in zones.drop_nulls().unique():
        check_zone(zone)
    if own and zones.null_count() and stops["lat"].count():
        zones = zones.fill_null(timezones_at(stops["lat"], stops["lon"]))
    if own == "UTC" and zones.null_count() and history is not None:
        last = history.unique("user_id", keep="last")
        zones = zones.fill_null(
            stops.select("user_id").join(last, "user_id", "left", maintain_order="left")["timezone"]
        )
    return zones


def time_type(stops: pl.DataFrame) -> pl.Datetime:
    return pl.Datetime("us", getattr(stops.schema["started_at"], "time_zone", None))


def on_top_of(history: pl.DataFrame, visits: pl.DataFrame) -> pl.DataFrame:
    """Both in one order, with `asked` true on `visits`. A stop that is in both, even if retimed, is taken once."""
    if history.is_empty():
        return visits.with_columns(asked=True)
    earlier = history.join(visits, on=["user_id", "start"], how="anti", maintain_order="left")
    both = pl.concat([visits.with_columns(asked=True), earlier.with_columns(asked=False)], how="diagonal")
    both = both.sort("user_id", "start", maintain_order=True)
    end = pl.col("start") + (pl.col("hours").fill_null(0) * HOUR).round()
    same = pl.all_horizontal(pl.col("user_id", "place") == pl.col("user_id", "place").shift())
    overlaps = same & (pl.col("start") + HOUR / 60 < end.shift()) & (pl.col("asked") != pl.col("asked").shift())
    repeated = overlaps.fill_null(False) | overlaps.shift(-1).fill_null(False)
    both = both.filter(pl.col("asked") | ~repeated)
    if visits["lat"].null_count() and history["lat"].count():
        return both.with_columns(pl.col("lat", "lon").forward_fill().over("user_id", "place"))
    return both


def renumbered_people(history: pl.DataFrame, visits: pl.DataFrame, *, whole: bool) -> pl.Series:
    """Those whose place ids lie elsewhere in `visits` than in `history`, as when a diary was built from other logs.

    A `whole` diary that has none of a person's earlier ids was numbered afresh too.
    """
    old, new = (
        table.drop_nulls("lat").group_by("user_id", "place").agg(pl.col("lat", "lon").first())
        for table in (history, visits)
    )
    places = new.join(old, on="user_id", how="semi").join(old, on=["user_id", "place"], how="left")
    moved = (distance_expr("lat", "lon", "lat_right", "lon_right") > _ANOTHER_PLACE_M).alias("moved")
    shares = places.with_columns(moved).group_by("user_id").agg(pl.col("moved").mean())
    return shares.filter((pl.col("moved") > 0.3).fill_null(whole))["user_id"]


@dataclass(frozen=True)
class Sequences:
    """Visits in order of person and time, with the arrays that kernels read."""

    visits: pl.DataFrame

    @cached_property
    def timeline(self) -> Timeline:
        offsets, visits = run_offsets(self.visits["user_id"]), self.visits
        return Timeline(
            frozen(np.repeat(offsets[:-1], np.diff(offsets)), np.int64),
            frozen(visits["place"].rank("dense").to_numpy() - 1, np.int64),
            frozen(visits["start"].to_numpy() / HOUR),
            frozen(visits["clock"].to_numpy() / HOUR + _MONDAY_TO_1970_HOURS),
            frozen(visits["hours"]),
        )

    @cached_property
    def depths(self) -> Ints:
        return return_depths(self.timeline.first, self.timeline.place)

    @cached_property
    def positions(self) -> tuple[Floats, Floats]:
        return self.visits["lat"].to_numpy(), self.visits["lon"].to_numpy()

    def followed(self) -> Ints:
        """The rows that have a next stop."""
        first = self.timeline.first
        return np.flatnonzero(first[1:] == first[:-1])

    def start_and_duration(self, rows: Ints) -> Floats:
        """The hour of the day and the length in hours, as the thesis's networks take them."""
        return np.column_stack([self.timeline.clock[rows] % 24, self.timeline.hours[rows]])
