"""The true diary, written from what the simulated people did."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import numpy as np
import polars as pl

from wayfare.core.geodesy import shifted
from wayfare.core.localtime import to_clock
from wayfare.core.schemas import GIVEN, IDS_PER_PERSON, TIME
from wayfare.diary.model import Diary
from wayfare.simulate.journeys import Leg, Visit
from wayfare.simulate.streets import Point, Venue


@dataclass(frozen=True)
class LocalFrame:
    """Where and when the town is: turns its metres and seconds into positions and instants."""

    centre: tuple[float, float]
    timezone: str
    began: datetime
    dates: Sequence[date]

    def time(self, column: str) -> pl.Expr:
        microseconds = (pl.col(column).cast(pl.Float64).round() + self.began.timestamp()).cast(pl.Int64) * 1_000_000
        return microseconds.cast(TIME)

    def midnight(self, day: date) -> float:
        """The second at which a day begins, counted back from noon: on the day that the clocks change, habits and
        timetables keep to them."""
        return datetime.combine(day, time(12), self.began.tzinfo).timestamp() - self.began.timestamp() - 43_200

    def position(self, point: Point) -> tuple[float, float]:
        return self.positions([point])[0]

    def positions(self, points: Sequence[Point]) -> list[tuple[float, float]]:
        lat, lon = shifted(*self.centre, *np.array(points, float).T)
        return [(round(north, 7), round(east, 7)) for north, east in zip(lat.tolist(), lon.tolist(), strict=True)]

    def located(self, table: pl.DataFrame) -> pl.DataFrame:
        """The table with lat and lon in place of east and north."""
        lat, lon = shifted(*self.centre, table["east"].to_numpy(), table["north"].to_numpy())
        return table.with_columns(lat=lat.round(6), lon=lon.round(6)).drop("east", "north")


_COLUMNS = {
    "stops": "stop_id user_id started_at finished_at east north place_id activity",
    "trips": "trip_id user_id started_at finished_at origin_stop_id destination_stop_id distance_m mode tour_id",
    "legs": "leg_id trip_id user_id started_at finished_at distance_m mode vehicle line boarded alighted",
    "places": "place_id user_id east north category",
}


def true_diary(people: pl.DataFrame, visits: Sequence[list[Visit]], fixes: pl.DataFrame, frame: LocalFrame) -> Diary:
    """`visits` are in the order of `people`; `fixes` has a `fault` column."""
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    for number, user_id in enumerate(people["user_id"]):
        _add_person(rows, user_id, number * IDS_PER_PERSON, visits[number])
    stops, trips, legs, places = (_table(rows[name], name, frame) for name in _COLUMNS)
    given, zone = pl.lit(GIVEN), pl.lit(frame.timezone)
    stops = frame.located(stops).with_columns(timezone=zone, activity_source=given)
    for end in ("origin", "destination"):
        positions = stops.select(pl.col("stop_id", "lat", "lon").name.prefix(f"{end}_"))
        trips = trips.join(positions, on=f"{end}_stop_id", maintain_order="left")
    places = frame.located(places).join(stops.group_by("place_id").len("visits"), "place_id", maintain_order="left")
    tours = trips.group_by("tour_id", "user_id", maintain_order=True).agg(
        pl.col("started_at").min(), pl.col("finished_at").max(), pl.col("distance_m").sum(), trips=pl.len()
    )
    kept = _labelled(fixes.filter(pl.col("fault").is_null()).drop("fault"), stops, trips)
    return Diary(
        info={"simulated": True},
        fixes=kept,
        stops=stops,
        trips=trips.with_columns(timezone=zone, mode_source=given),
        legs=legs.with_columns(mode_source=given),
        places=places.with_columns(radius_m=30.0, category_source=given),
        tours=tours,
        days=_days(people, trips, frame),
        ledger=fixes.drop_nulls("fault").group_by("user_id", reason="fault").len("fixes").sort("user_id", "reason"),
        people=people.join(kept.group_by("user_id").len("fixes"), "user_id", how="left", maintain_order="left"),
    )


def _add_person(rows: dict[str, list[tuple[Any, ...]]], user_id: str, first_id: int, visits: list[Visit]) -> None:
    place_ids: dict[Venue, int] = {}
    leg_id = tour_id = first_id
    for stop_id, visit in enumerate(visits, first_id):
        venue, legs = visit.venue, visit.legs
        if venue not in place_ids:
            place_ids[venue] = first_id + len(place_ids)
            rows["places"].append((place_ids[venue], user_id, *venue.door, venue.category))
        rows["stops"].append((stop_id, user_id, visit.start, visit.end, *venue.door, place_ids[venue], visit.activity))
        if not legs:
            continue
        trip_id, distance = stop_id - 1, sum(leg.distance_m for leg in legs)
        span = (legs[0].start, visit.start)
        rows["trips"].append((trip_id, user_id, *span, stop_id - 1, stop_id, distance, _main_mode(legs), tour_id))
        tour_id += visit.activity == "home"
        for leg in legs:
            if round(leg.end) > round(leg.start):
                names = leg.ride.names() if leg.ride else (None,) * 4
                rows["legs"].append((leg_id, trip_id, user_id, leg.start, leg.end, leg.distance_m, leg.mode, *names))
                leg_id += 1


def _main_mode(legs: list[Leg]) -> str:
    return max(legs, key=lambda leg: sum(other.distance_m for other in legs if other.mode == leg.mode)).mode


def _table(rows: list[tuple[Any, ...]], name: str, frame: LocalFrame) -> pl.DataFrame:
    def dtype(column: str) -> type[pl.DataType]:
        if column in ("user_id", "activity", "mode", "category", "vehicle", "line", "boarded", "alighted"):
            return pl.String
        return pl.Int64 if column.endswith("_id") else pl.Float64

    table = pl.DataFrame(rows, schema={column: dtype(column) for column in _COLUMNS[name].split()}, orient="row")
    return table.with_columns(frame.time(column) for column in table.columns if column.endswith("_at"))


def _labelled(fixes: pl.DataFrame, stops: pl.DataFrame, trips: pl.DataFrame) -> pl.DataFrame:
    episodes = pl.concat(
        [stops.select("user_id", "started_at", "stop_id"), trips.select("user_id", "started_at", "trip_id")],
        how="diagonal",
    ).sort("user_id", "started_at")
    joined = fixes.join_asof(episodes, left_on="time", right_on="started_at", by="user_id", check_sortedness=False)
    return joined.drop("started_at")


def _days(people: pl.DataFrame, trips: pl.DataFrame, frame: LocalFrame) -> pl.DataFrame:
    day = to_clock(trips["started_at"], frame.timezone).dt.date().alias("date")
    travel = trips.group_by("user_id", day).agg(pl.col("distance_m").sum(), trips=pl.len())
    days = people.select("user_id").join(pl.DataFrame({"date": frame.dates}), how="cross")
    days = days.join(travel, on=["user_id", "date"], how="left").fill_null(0).sort("user_id", "date")
    return days.with_columns(tracked_hours=24.0, complete=True)
