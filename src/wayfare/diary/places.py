"""Places: the spots to which a person returns."""

import numpy as np
import polars as pl

from wayfare.core.geodesy import from_xyz, to_xyz
from wayfare.core.kernels import frozen, kernel, run_offsets
from wayfare.core.types import Array, Floats, Ints

PLACE_RADIUS_M = 100.0  # every stop lies this near its place's centre, so no chain of stops can stretch a place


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

    xyz, weight = _xyz(points), points["weight"].to_numpy().astype(np.float64)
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


def _xyz(table: pl.DataFrame) -> Floats:
    return frozen(np.column_stack(to_xyz(table["lat"].to_numpy(), table["lon"].to_numpy())))


def _pick(points: pl.DataFrame, centres: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """The centres, with those that points had to found, and each point's row among them."""
    rows = pl.concat([centres, points.select("person", "lat", "lon")], how="diagonal")
    rows = rows.with_row_index("row").sort("person", "row")
    is_point = frozen(rows["row"].to_numpy() >= centres.height, np.bool_)
    leaders = _follow_leaders(_xyz(rows), is_point, run_offsets(rows["person"]))
    leads = leaders == np.arange(rows.height)
    return rows.filter(leads).drop("row"), (np.cumsum(leads) - 1)[leaders[is_point]]


@kernel
def _follow_leaders(xyz: Floats, is_point: Array, offsets: Ints) -> Ints:
    """Each point follows the nearest leader within the radius, or becomes one. Other rows lead from the start."""
    follows, leaders = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.int64)
    for person in range(len(offsets) - 1):
        count = 0
        for row in range(offsets[person], offsets[person + 1]):
            follows[row], nearest = row, PLACE_RADIUS_M**2
            for leader in leaders[: count if is_point[row] else 0]:
                apart = (xyz[row, 0] - xyz[leader, 0]) ** 2
                if apart < nearest:
                    apart += (xyz[row, 1] - xyz[leader, 1]) ** 2 + (xyz[row, 2] - xyz[leader, 2]) ** 2
                    if apart < nearest:
                        follows[row], nearest = leader, apart
            if follows[row] == row:
                leaders[count] = row
                count += 1
    return follows
