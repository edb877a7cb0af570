"""Places: the spots to which a person returns."""

import numpy as np
import polars as pl

from wayfare.core.geodesy import distance_expr, from_xyz, xyz_of
from wayfare.core.kernels import frozen, kernel, run_offsets
from wayfare.core.localtime import DAY, HOUR, local_clock
from wayfare.core.schemas import INFERRED
from wayfare.core.types import Array, Floats, Ints
from wayfare.diary.nearest import PLACE_RADIUS_M as PLACE_RADIUS_M
from wayfare.diary.nearest import nearest_places

DWELLING_RADIUS_M = 250.0  # where a person sleeps: indoors, the position of a whole night may drift this far
_MIN_RADIUS_M = 25.0
_NIGHT_HOURS = 2  # between midnight and six

# What to show for a place. Many share an inferred name, which may be only a street or a town: "home, Elm Street".
place_title = (
    pl.when(pl.col("name_source") == INFERRED)
    .then(pl.concat_str("category", "name", separator=", ", ignore_nulls=True))
    .otherwise(pl.coalesce("name", "category"))
)


def cluster_places(stops: pl.DataFrame, known: pl.DataFrame | None = None) -> pl.DataFrame:
    """For each stop (person, lat, lon, weight), in order: `place`, `place_lat` and `place_lon`.

    Places count up within each person by first visit. `known` places (person, place, lat, lon) keep their number
    and centre, and new ones are numbered after them. The heaviest stops found the places, since their positions are
    the surest; each place then moves to the mean of its stops, and every stop picks again.
    """
    points = stops.select("person", "lat", "lon", "weight").with_row_index("stop")
    points = points.sort("person", "weight", "stop", descending=[False, True, False])
    if known is None:
        known = points.select("person", "lat", "lon", place=pl.lit(0, pl.Int64)).clear()
    known = known.select(pl.col("person").cast(points.schema["person"]), "lat", "lon", "place")

    xyz, weight = xyz_of(points), points["weight"].to_numpy().astype(np.float64)
    centres, picks = _pick(points, known)
    lat, lon = from_xyz(*(np.bincount(picks, xyz[:, axis] * weight, centres.height) for axis in range(3)))
    is_new = pl.col("place").is_null()
    moved = centres.with_columns(
        lat=pl.when(is_new).then(pl.Series(lat)).otherwise("lat"),
        lon=pl.when(is_new).then(pl.Series(lon)).otherwise("lon"),
    )
    centres, picks = _pick(points, moved)

    visits = centres[picks].with_columns(stop=points["stop"], centre=picks).sort("stop")
    last_known = known.group_by("person").agg(last_known=pl.col("place").max())
    visits = visits.join(last_known, on="person", how="left", maintain_order="left")
    first_visit = pl.when(is_new).then(pl.col("stop").min().over("centre"))
    visits = visits.with_columns(first_visit=first_visit)
    number = pl.col("last_known").fill_null(-1) + pl.col("first_visit").rank("dense").over("person")
    return visits.select(place=pl.coalesce("place", number).cast(pl.Int64), place_lat="lat", place_lon="lon")


def gather_nights(stops: pl.DataFrame, places: pl.DataFrame, kept: pl.Series) -> pl.Series:
    """The stops' place_ids, with each dwelling made one place. The `kept` places lose no stop.

    Where a person sleeps most takes in the nights around it, the places that are mostly such nights, and those that
    lie as near as one of its own stops might.
    """
    visits = on_local_clock(stops).with_columns(stops["lat"], stops["lon"], stop=pl.int_range(pl.len()))
    visits = visits.with_columns(
        night=hours_within(0, 6, days_a_week=7) >= _NIGHT_HOURS, lasted=pl.col("end") - pl.col("start")
    )
    if not visits["night"].any():
        return stops["place_id"]
    use = visits.group_by("place_id").agg(
        nights=pl.col("night").sum(), slept=(pl.col("lasted") * pl.col("night")).sum() / pl.col("lasted").sum()
    )
    places = places.select("user_id", "place_id", "lat", "lon").join(use, on="place_id")
    places = places.with_columns(kept=pl.col("place_id").is_in(kept.implode()), person=pl.col("user_id").rank("dense"))
    slept_at = places.filter(pl.col("nights") > 0).sort("person", "nights", "place_id", descending=[False, True, False])
    dwellings, _ = _pick(slept_at.filter(~pl.col("kept")), slept_at.filter("kept"), DWELLING_RADIUS_M)

    def nearest(points: pl.DataFrame, radius_m: float) -> pl.Series:
        return dwellings["place_id"].gather(nearest_places(points, dwellings, radius_m=radius_m))

    places = places.with_columns(beside=nearest(places, PLACE_RADIUS_M))
    visits = visits.join(places.select("place_id", "slept", "kept", "beside"), on="place_id")
    part_of_it = pl.col("night") | (pl.col("slept") > 0.5) | pl.col("beside").is_not_null()
    stays = pl.col("kept") | pl.col("place_id").is_in(dwellings["place_id"].implode())
    moved = pl.when(part_of_it & ~stays).then(nearest(visits, DWELLING_RADIUS_M))
    return visits.with_columns(place_id=pl.coalesce(moved, "place_id")).sort("stop")["place_id"]


def with_sizes(places: pl.DataFrame, stops: pl.DataFrame) -> pl.DataFrame:
    """The places that these stops visit, with their `visits` and `radius_m`."""
    visits = stops.select("place_id", "lat", "lon").join(places.select("place_id", y="lat", x="lon"), on="place_id")
    sizes = (
        visits.with_columns(apart=distance_expr("lat", "lon", "y", "x"))
        .group_by("place_id")
        .agg(visits=pl.len().cast(pl.Int64), radius_m=pl.col("apart").max().clip(_MIN_RADIUS_M).round(1))
    )
    return places.drop("visits", "radius_m", strict=False).join(sizes, on="place_id", maintain_order="left")


def role_of_stops(stops: pl.DataFrame, places: pl.DataFrame) -> pl.Series:
    """What each stop's place was to its person at the time: a former home is no longer one."""
    roles = places.select("place_id", "role", "held_from", "held_until").drop_nulls("role")
    visits = stops.select("place_id").join(roles, on="place_id", how="left", maintain_order="left")
    if not roles["held_from"].count():
        return visits["role"]
    came, left = (pl.lit(local_clock(stops, end).dt.date()) for end in ("started_at", "finished_at"))
    held = ((left >= pl.col("held_from")) & (came <= pl.col("held_until"))).fill_null(True)
    return visits.select(pl.when(held).then("role")).to_series()


def on_local_clock(stops: pl.DataFrame) -> pl.DataFrame:
    """user_id, place_id, and each stop's `start` and `end` in microseconds of its local clock."""
    start = local_clock(stops).to_physical()
    return stops.select(
        "user_id", "place_id", start=start, end=start + (pl.col("finished_at") - pl.col("started_at")).to_physical()
    )


def hours_within(from_hour: int, to_hour: int, *, days_a_week: int) -> pl.Expr:
    """Hours of each visit, `on_local_clock`, in this daily window, on the first so many days of the week."""
    window = (to_hour - from_hour) * HOUR

    def so_far(clock: pl.Expr) -> pl.Expr:
        days = clock // DAY + 3  # 1970 began on a Thursday
        today = (clock % DAY - from_hour * HOUR).clip(0, window) * (days % 7 < days_a_week)
        return (days // 7 * days_a_week + (days % 7).clip(0, days_a_week)) * window + today

    return (so_far(pl.col("end")) - so_far(pl.col("start"))) / HOUR


def _pick(points: pl.DataFrame, centres: pl.DataFrame, radius_m: float = PLACE_RADIUS_M) -> tuple[pl.DataFrame, Ints]:
    """The centres, with those that points had to found, and each point's row among them."""
    rows = pl.concat(
        [centres, points.select(pl.col(name) for name in centres.columns if name in points.columns)], how="diagonal"
    )
    rows = rows.with_row_index("row").sort("person", "row")
    is_point = frozen(rows["row"].to_numpy() >= centres.height, np.bool_)
    leaders = _follow_leaders(xyz_of(rows), is_point, run_offsets(rows["person"]), radius_m)
    leads = leaders == np.arange(rows.height)
    return rows.filter(leads).drop("row"), (np.cumsum(leads) - 1)[leaders[is_point]]


def _follow_leaders(xyz: Floats, is_point: Array, offsets: Ints, radius_m: float) -> Ints:
    """Each point follows the nearest leader within the radius, or else leads too. Other rows always lead."""
    follows, leaders = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.int64)
    _follow(xyz, is_point, offsets, radius_m, follows, leaders)
    return follows


@kernel
def _follow(xyz: Floats, is_point: Array, offsets: Ints, radius_m: float, follows: Ints, leaders: Ints) -> None:
    for person in range(len(offsets) - 1):
        count = 0
        for row in range(offsets[person], offsets[person + 1]):
            follows[row], nearest = row, radius_m**2
            for leader in leaders[: count if is_point[row] else 0]:
                apart = (xyz[row, 0] - xyz[leader, 0]) ** 2
                if apart < nearest:
                    apart += (xyz[row, 1] - xyz[leader, 1]) ** 2 + (xyz[row, 2] - xyz[leader, 2]) ** 2
                    if apart < nearest:
                        follows[row], nearest = leader, apart
            if follows[row] == row:
                leaders[count] = row
                count += 1
