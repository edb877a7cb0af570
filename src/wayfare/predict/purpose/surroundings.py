"""Evidence from where a stop is: how its place is used, what others did nearby, and points of interest."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from wayfare.core.errors import InputError
from wayfare.core.geodesy import distance_expr, nearest_few, xyz_of
from wayfare.core.types import Array, Floats, Ints
from wayfare.formats.tables import find_column, parse_numbers, parse_text, read_table, source_name

REACH_M = 5_000.0  # nothing further away says anything about a stop
_SCALES_M = (1.0, 20.0, 150.0)  # the same entry in a list of venues, the same door, the same block
_POI_SCALE_M = 80.0
_NEIGHBOURS = 48
_KIND_NAMES = ("category", "kind", "fclass", "amenity", "type", "class", "shop")
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".csv.gz")


def place_features(visits: pl.DataFrame) -> pl.DataFrame:
    """How the person uses this place, over the whole diary. `visits` are from `in_days`."""
    hour, stay = pl.col("hour"), pl.col("stay_min")
    visits = visits.with_columns(
        visits=pl.len().over("site"),
        minutes=stay.clip(upper_bound=1440).sum().over("site"),
        days=pl.col("date").n_unique().over("user_id"),
        closes=(pl.col("day") != pl.col("day").shift(-1)).fill_null(True),
    )
    main = pl.col("lat", "lon").sort_by("minutes", "visits", "site", maintain_order=True).last().over("user_id")
    visits = visits.with_columns(main.name.prefix("main_"))
    same_person = {step: pl.col("user_id") == pl.col("user_id").shift(step) for step in (1, -1)}
    share = pl.col("minutes") / (stay.clip(upper_bound=1440).sum().over("user_id") + 1)
    visits = visits.with_columns(
        time_share=share,
        from_last_m=pl.when(same_person[1]).then(
            distance_expr("lat", "lon", *(pl.col(a).shift() for a in ("lat", "lon")))
        ),
    )
    parts_of_day = {
        f"from_{start}": hour.is_between(start, start + 3, "left").mean().over("site") for start in range(4, 28, 3)
    }
    return visits.select(
        "time_share",
        "from_last_m",
        **parts_of_day,
        whole_stay=stay,
        place_visits="visits",
        visits_per_day=pl.col("visits") / pl.col("days"),
        days_there=pl.col("date").n_unique().over("site") / pl.col("days"),
        usual_stay=stay.median().over("site"),
        stay_spread=stay.log1p().std().over("site"),
        usual_hour=hour.median().over("site"),
        hour_spread=hour.std().over("site"),
        weekend_share=pl.when("weekdays").then(((pl.col("date") + 3) % 7 >= 5).mean().over("site")),
        closing_share=pl.col("closes").mean().over("site"),
        opening_share=pl.col("closes").shift(fill_value=True).mean().over("site"),
        usual_hop_m=pl.col("from_last_m").median().over("site"),
        from_main_m=distance_expr("lat", "lon", "main_lat", "main_lon"),
        share_before=pl.when(same_person[1]).then(pl.col("time_share").shift()),
        share_after=pl.when(same_person[-1]).then(pl.col("time_share").shift(-1)),
    )


def labelled_sites(visits: pl.DataFrame, label: str) -> pl.DataFrame:
    """One row for each label at each site that has a position: user_id, home, lat, lon, label and visits."""
    known = visits.drop_nulls([label, "lat", "lon"])
    return (
        known.group_by("site", label=label, maintain_order=True)
        .agg(pl.col("user_id", "lat", "lon").first(), home=_HOME.first(), visits=pl.len())
        .with_columns(share=pl.col("visits") / pl.col("visits").sum().over("site"))
    )


_HOME = pl.coalesce("household " + pl.col("household"), "person " + pl.col("user_id"))


def neighbour_features(visits: pl.DataFrame, known: pl.DataFrame, codes: Ints, classes: int) -> pl.DataFrame:
    """The labels that other households gave near each stop, at three scales. `known` is from `labelled_sites`."""
    sites, rows = _sites(visits.with_columns(home=_HOME))
    apart, nearest = nearest_points(known, sites, _NEIGHBOURS)
    homes = pl.concat([known["home"], sites["home"]]).rank("dense").to_numpy()
    apart[homes[nearest] == homes[known.height :, None]] = np.inf
    cells = np.arange(sites.height)[:, None] * classes + codes[nearest]
    columns = {"others_m": np.minimum(apart.min(axis=1, initial=np.inf), REACH_M)}
    for scale in _SCALES_M:
        weights = known["share"].to_numpy()[nearest] * np.exp(-apart / scale)
        counts = np.bincount(cells.ravel(), weights.ravel(), sites.height * classes).reshape(-1, classes)
        total = counts.sum(axis=1)
        columns[f"others_{scale:.0f}"] = total
        columns |= {f"others_{scale:.0f}_{code}": counts[:, code] / (total + 0.3) for code in range(classes)}
    return _spread(columns, rows)


def poi_features(visits: pl.DataFrame, pois: pl.DataFrame, kinds: Sequence[str]) -> pl.DataFrame:
    """For each kind of point of interest, how far the nearest is and how many stand around."""
    sites, rows = _sites(visits)
    columns = {}
    for number, kind in enumerate(kinds):
        apart = nearest_points(pois.filter(kind=kind), sites, 8)[0]
        columns[f"poi_{number}_m"] = np.log1p(np.minimum(apart[:, 0], REACH_M))
        columns[f"poi_{number}_near"] = np.exp(-apart / _POI_SCALE_M).sum(axis=1)
    near = np.array([columns[f"poi_{number}_near"] for number in range(len(kinds))])
    columns |= {f"poi_{number}_share": share for number, share in enumerate(near / (near.sum(axis=0) + 0.1))}
    return _spread(columns, rows)


def within_reach(points: pl.DataFrame, visits: pl.DataFrame) -> pl.Series:
    sites, rows = _sites(visits)
    return pl.Series(np.isfinite(nearest_points(points, sites, 1)[0][:, 0])).gather(rows).fill_null(False)


def nearest_points(points: pl.DataFrame, wanted: pl.DataFrame, count: int) -> tuple[Floats, Ints]:
    """For each wanted position, metres to its `count` nearest points (infinite beyond reach), and their rows."""
    if points.is_empty() or wanted.is_empty():
        return np.full((wanted.height, count), np.inf), np.zeros((wanted.height, count), np.int64)
    apart, rows = nearest_few(xyz_of(points), xyz_of(wanted), count, REACH_M)
    return apart, np.minimum(rows, points.height - 1)


def read_pois(source: Any, column: str | None = None) -> pl.DataFrame:
    """lat, lon and kind, from a vector layer (a shape counts at a point inside it) or a table with positions."""
    name = source_name(source, "the points of interest")
    is_file = isinstance(source, str | os.PathLike)
    if name.lower().endswith(_TABLE_ENDINGS) if is_file else not hasattr(source, "geometry"):
        table = read_table(source, what=name)
        found = [find_column(table, names) for names in (("lat", "latitude"), ("lon", "lng", "long", "longitude"))]
        if found[0] is None or found[1] is None:
            raise InputError(
                f"A table of points of interest needs lat and lon. {name} has: {', '.join(table.columns)}."
            )
        lat, lon = (parse_numbers(table[axis], source=name, strict=True) for axis in (found[0], found[1]))
    else:
        import shapely

        from wayfare.formats.geo import read_layer

        table, shapes = read_layer(source)
        inside = shapely.point_on_surface(shapes)
        inside[shapely.is_empty(inside)] = None
        lat, lon = pl.Series(shapely.get_y(inside)), pl.Series(shapely.get_x(inside))
    kinds = find_column(table, _KIND_NAMES, named=column, source=name)
    if kinds is None:
        raise InputError(f"Name the column of kinds in {name} with --poi-column. It has: {', '.join(table.columns)}.")
    pois = pl.DataFrame({"lat": lat, "lon": lon, "kind": parse_text(table[kinds]).str.to_lowercase()})
    pois = pois.fill_nan(None).drop_nulls()
    if pois.is_empty() or (pois["lat"].abs() > 90).any() or (pois["lon"].abs() > 180).any():
        raise InputError(f"{name} must hold points with a {kinds}, in degrees of latitude and longitude.")
    return pois


def _sites(visits: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Each located site's first visit, and every visit's row among those."""
    sites = visits.drop_nulls(["lat", "lon"]).unique("site", keep="first", maintain_order=True)
    rows = visits["site"].replace_strict(sites["site"], range(sites.height), default=None, return_dtype=pl.UInt32)
    return sites, rows


def _spread(columns: dict[str, Array], rows: pl.Series) -> pl.DataFrame:
    return pl.DataFrame(columns).cast(pl.Float32).select(pl.all().gather(rows))
