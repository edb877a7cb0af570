"""To and from the objects of GeoPandas, MovingPandas and trackintel. None of the three is needed until it is used."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wayfare.core import schemas
from wayfare.core.errors import InputError, import_extra, require_choice, warn
from wayfare.core.geodesy import distance_expr
from wayfare.core.localtime import check_zone, local_clock, pandas_in_zone, timezones_at, to_clock
from wayfare.core.tables import as_frame, conform
from wayfare.core.types import Array, TableLike
from wayfare.diary.export.shapes import points_of, shapes_of
from wayfare.diary.model import Diary
from wayfare.diary.tracks import trip_tracks
from wayfare.formats.fixes import as_fixes, concat_fixes
from wayfare.formats.geo import read_layer
from wayfare.formats.sheets.writing import with_distinct_names
from wayfare.formats.values.columns import parse_text

_TRACKINTEL_NAMES = {
    "time": "tracked_at",
    "accuracy_m": "accuracy",
    "altitude_m": "elevation",
    "stop_id": "staypoint_id",
    "place_id": "location_id",
    "origin_stop_id": "origin_staypoint_id",
    "destination_stop_id": "destination_staypoint_id",
    "activity": "purpose",
    "category": "purpose",
}
_INSTANTS = pl.selectors.datetime(time_zone="*")


class TrackintelTables(NamedTuple):
    """trackintel's `positionfixes`, `staypoints`, `triplegs`, `trips`, `locations` and `tours`."""

    positionfixes: Any
    staypoints: Any = None
    triplegs: Any = None
    trips: Any = None
    locations: Any = None
    tours: Any = None


def to_geopandas(data: Diary | TableLike, table: str = "trips") -> Any:
    """A GeoDataFrame in WGS 84 of `data`: one `table` of a diary, or a table of fixes."""
    if isinstance(data, Diary):
        require_choice("table", table, schemas.DIARY)
        return _geoframe(getattr(data, table), shapes_of(data, table))
    fixes = as_fixes(data)
    return _geoframe(fixes, points_of(fixes))


def from_geopandas(points: Any, *, tz: str | None = None, columns: dict[str, str] | None = None) -> pl.DataFrame:
    """Fixes from a GeoDataFrame of `points` in any coordinate system. `columns` are as in `read_fixes`."""
    return as_fixes(points, tz=tz, columns=columns)


def _geoframe(rows: pl.DataFrame, shapes: Array) -> Any:
    geopandas = import_extra("geopandas")
    rows = with_distinct_names(rows, taken=["geometry"])
    frame = rows.to_pandas()
    for column in rows:
        if column.dtype.is_integer() and column.null_count():  # else ids would become floats
            frame[column.name] = frame[column.name].astype("Int64")
    return geopandas.GeoDataFrame(frame, geometry=geopandas.array.from_shapely(shapes), crs="EPSG:4326")


def to_movingpandas(data: Diary | TableLike, *, by: str = "user_id") -> Any:
    """A TrajectoryCollection with a trajectory for each person or, with by="trip_id", each trip.

    MovingPandas keeps zoneless times, so it gets UTC, in which no hour repeats. A trip runs from its origin to
    its destination, whether or not it has fixes between them.

    `data` is a diary or a table of fixes, and `by` the column that parts it.
    """
    movingpandas = import_extra("movingpandas")
    fixes = data.fixes if isinstance(data, Diary) else as_fixes(data)
    require_choice("by", by, fixes.columns)
    if by == "trip_id" and isinstance(data, Diary):
        others = fixes.drop("user_id", "lat", "lon").cast({"time": data.trips.schema["started_at"]})
        fixes = trip_tracks(data.trips, fixes).join(others, on=["trip_id", "time"], how="left", maintain_order="left")
    fixes = fixes.drop_nulls([by, "time", "lat", "lon"])
    wanted = data.trips.height if by == "trip_id" and isinstance(data, Diary) else fixes[by].n_unique()
    if lost := wanted - fixes.filter(pl.len().over(by) > 1)[by].n_unique():
        warn(f"MovingPandas needs two timed positions for a trajectory, which {lost:,} of {wanted:,} do not have.")
    points = _geoframe(fixes.with_columns(to_clock(fixes["time"], "UTC")), points_of(fixes))
    return movingpandas.TrajectoryCollection(points, by, t="time", obj_id_col="user_id")


def from_movingpandas(trajectories: Any, *, tz: str | None = None) -> pl.DataFrame:
    """Fixes from `trajectories`, one or a collection. MovingPandas forgets time zones: say which with `tz`."""
    frames = []
    for trajectory in getattr(trajectories, "trajectories", [trajectories]):
        points = trajectory.df.drop(columns="time", errors="ignore").rename_axis("time").reset_index()
        if "user_id" not in points.columns:
            points["user_id"] = str(trajectory.id if trajectory.obj_id is None else trajectory.obj_id)
        frames.append(as_fixes(points, tz=tz, columns={"time": "time"}))
    return concat_fixes(frames)


def to_trackintel(data: Diary | TableLike, *, tz: str | None = None) -> TrackintelTables:
    """A diary as trackintel's six tables, or a table of fixes as its positionfixes. A table with no rows is None.

    trackintel reads hours and days off the times, and a table has one zone: `tz`, or else that of most people. Without
    `tz`, the times of someone who lives by another clock are moved to show theirs, by the seconds in `moved_s`.

    `data` is the diary or the fixes.
    """
    trackintel = import_extra("trackintel")
    import shapely

    diary = data if isinstance(data, Diary) else Diary()
    fixes = data.fixes if isinstance(data, Diary) else as_fixes(data).drop_nulls("time")
    if diary.stops["lat"].null_count():
        raise InputError("trackintel needs a position for every stop, and this diary has stops with none.")
    zone, moves = (check_zone(tz), {}) if tz else _shared_zone(diary, fixes)

    def timed(rows: pl.DataFrame) -> pl.DataFrame:
        if not moves or not rows.select(_INSTANTS).width:
            return rows
        rows = rows.with_columns(moved_s=pl.col("user_id").replace_strict(moves, default=0, return_dtype=pl.Int64))
        return rows.with_columns(_INSTANTS + pl.duration(seconds="moved_s"))

    def zoned(frame: Any) -> Any:
        for name in frame.select_dtypes("datetimetz").columns:
            frame[name] = pandas_in_zone(frame[name], zone)
        return frame

    def table(kind: str, rows: pl.DataFrame, key: str | None, shapes: Array, geometry: str = "geom") -> Any:
        rows = rows.drop(
            "lat", "lon", *(column.name for column in rows if not key and not column.count()), strict=False
        )
        names = {ours: theirs for ours, theirs in (_TRACKINTEL_NAMES | {key: "id"}).items() if ours in rows.columns}
        rows = with_distinct_names(timed(rows), taken=["id", geometry, *names.values()]).rename(names)
        frame = zoned(_geoframe(rows if key else rows.with_row_index("id"), shapes))
        frame = frame.rename_geometry(geometry).set_index("id")[~shapely.is_missing(shapes)]
        return getattr(trackintel, kind)(frame) if len(frame) else None

    legs, trips = (shapes_of(diary, name, cut=False) for name in ("legs", "trips"))
    legs[~shapely.is_valid(legs)] = None  # trackintel refuses a line of no length
    ends = np.array([line and shapely.MultiPoint([line.coords[0], line.coords[-1]]) for line in trips], dtype=object)
    members = diary.trips.group_by("tour_id").agg(trips="trip_id")
    tours = diary.tours.drop("trips").join(members, on="tour_id", maintain_order="left").rename({"tour_id": "id"})
    return TrackintelTables(
        table("Positionfixes", fixes, None, points_of(fixes)),
        table("Staypoints", diary.stops.with_columns(is_activity=True), "stop_id", shapes_of(diary, "stops")),
        table("Triplegs", diary.legs, "leg_id", legs),
        table("Trips", diary.trips, "trip_id", ends),
        table("Locations", diary.places, "place_id", shapes_of(diary, "places"), "center"),
        trackintel.Tours(zoned(timed(tours).to_pandas()).set_index("id")) if tours.height else None,
    )


def _shared_zone(diary: Diary, fixes: pl.DataFrame) -> tuple[str, dict[str, int]]:
    """The zone that most people live in, and by how many seconds the others' clocks are usually ahead of it."""
    seen = pl.concat(rows.select("user_id", "timezone", time="started_at") for rows in (diary.stops, diary.trips))
    if seen.is_empty():
        some = fixes.filter(pl.int_range(pl.len()).over("user_id") % (pl.len().over("user_id") // 50 + 1) == 0)
        seen = some.select("user_id", "time", timezone=timezones_at(some["lat"], some["lon"]))
    seen = seen.drop_nulls().with_columns(pl.col("timezone").cast(pl.String).mode().min().over("user_id"))
    zone = str(seen.unique("user_id")["timezone"].mode().min() or "UTC")
    ahead = (local_clock(seen, "time") - to_clock(seen["time"], zone)).dt.total_seconds()
    usual = seen.with_columns(ahead=ahead).group_by("user_id").agg(pl.col("ahead").mode().min())
    moves = dict(usual.filter(pl.col("ahead") != 0).rows())
    if moves:
        warn(
            f"trackintel's tables hold one time zone, here {zone}. The times of {len(moves):,} of the people are moved "
            "to show their own clocks; see the column moved_s. For true instants, give tz=."
        )
    return zone, moves


def _moved_back(rows: pl.DataFrame) -> pl.DataFrame:
    if "moved_s" not in rows.columns:
        return rows
    return rows.with_columns(_INSTANTS - pl.duration(seconds="moved_s")).drop("moved_s")


def from_trackintel(positionfixes: Any) -> pl.DataFrame:
    """Fixes from trackintel's positionfixes, ready for `build_diary`."""
    return _moved_back(as_fixes(positionfixes.reset_index(drop=True).rename(columns={"elevation": "altitude_m"})))


def diary_from_trackintel(tables: TrackintelTables) -> Diary:
    """A diary of the `tables` of trackintel's own staypoints, triplegs, trips, locations and tours, under their ids.

    Nothing is detected again, so it has no gaps or days, and keeps only the promises that those tables keep.
    """
    import shapely

    stops = _ours(tables.staypoints, "stops", "stop_id", {"location_id": "place_id", "purpose": "activity"})
    if "is_activity" in stops.columns:  # the rest are waits within trips
        stops = stops.filter(pl.col("is_activity").fill_null(True)).drop("is_activity")
    stops = stops.with_columns(timezone=timezones_at(stops["lat"], stops["lon"]))
    legs = _ours(tables.triplegs, "legs", "leg_id", {})
    ends = {f"{end}_staypoint_id": f"{end}_stop_id" for end in ("origin", "destination")}
    trips = _ours(tables.trips, "trips", "trip_id", ends)
    if legs.height and not legs["distance_m"].count():
        points, owner = shapely.get_coordinates(read_layer(tables.triplegs).geometry, return_index=True)
        path = pl.DataFrame(
            {"leg_id": tables.triplegs.index.to_numpy()[owner], "lon": points[:, 0], "lat": points[:, 1]}
        )
        step = distance_expr("lat", "lon", pl.col("lat").shift().over("leg_id"), pl.col("lon").shift().over("leg_id"))
        legs = legs.update(
            path.with_columns(distance_m=step).group_by("leg_id").agg(pl.col("distance_m").sum()), on="leg_id"
        )
    longest = pl.col("mode").sort_by("distance_m", maintain_order=True).last()
    from_legs = legs.group_by("trip_id").agg(pl.col("distance_m").sum(), longest)
    trips = _filled(trips, from_legs, "trip_id")
    for end in ("origin", "destination"):
        trips = _filled(trips, stops.select(pl.col("stop_id", "lat", "lon").name.prefix(f"{end}_")), f"{end}_stop_id")
    lat, lon = trips.select(pl.coalesce(f"origin_{axis}", f"destination_{axis}") for axis in ("lat", "lon"))
    trips = trips.with_columns(timezone=timezones_at(lat, lon))
    tours = _ours(tables.tours, "tours", "tour_id", {"trips": "members"})
    if "members" in tours.columns:
        trips = _filled(
            trips,
            tours.select("tour_id", trip_id="members").explode("trip_id").unique("trip_id", keep="first"),
            "trip_id",
        )
        tours = tours.with_columns(trips=pl.col("members").list.len()).drop("members")
    places = _ours(tables.locations, "places", "place_id", {"purpose": "category"})
    places = _filled(places, stops.group_by("place_id").agg(visits=pl.len()), "place_id")
    fixes = conform(pl.DataFrame(), schemas.DIARY["fixes"])
    if tables.positionfixes is not None:
        fixes = from_trackintel(tables.positionfixes).drop("trip_id", strict=False).sort("user_id", "time")
        for rows, key in ((trips, "trip_id"), (stops, "stop_id")):
            spans = rows.select("user_id", key, "finished_at", time="started_at")
            fixes = fixes.join_asof(spans, on="time", by="user_id", check_sortedness=False)
            fixes = fixes.with_columns(pl.when(pl.col("time") < pl.col("finished_at")).then(key)).drop("finished_at")
    return Diary(fixes=fixes, stops=stops, trips=trips, legs=legs, tours=tours, places=places)


def _filled(rows: pl.DataFrame, values: pl.DataFrame, key: str) -> pl.DataFrame:
    """The rows with their nulls filled from `values`."""
    found = rows.select(key).join(values, on=key, how="left", maintain_order="left").drop(key)
    return rows.with_columns(rows[column.name].fill_null(column) for column in found)


def _ours(theirs: Any, table: str, key: str, names: dict[str, str]) -> pl.DataFrame:
    """One of trackintel's tables in our schema, in order of person and time."""
    schema = schemas.DIARY[table]
    if theirs is None or not len(theirs):
        return pl.DataFrame(schema=schema)
    plain = import_extra("pandas").DataFrame(theirs).rename_axis(key).rename(columns=names)
    rows = as_frame(plain[[name for name in plain.columns if name in (*schema, "is_activity", "members", "moved_s")]])
    if "lat" in schema:
        import shapely

        lon, lat = shapely.bounds(read_layer(theirs).geometry).T[:2]
        rows = rows.with_columns(lat=lat, lon=lon)
    rows = _moved_back(conform(rows.with_columns(parse_text(rows["user_id"])), schema))
    for label in ("activity", "mode", "category"):
        if label in schema:
            imported = pl.when(pl.col(label).is_not_null()).then(pl.lit(schemas.IMPORTED))
            rows = rows.with_columns(pl.col(f"{label}_source").fill_null(imported))
    return rows.sort("user_id", "started_at" if "started_at" in schema else key)
