"""Whether someone's trips end all over the place, as a taxi's do and a bus's or a commuter's do not."""

import polars as pl

from wayfare.core.geodesy import METRES_PER_DEGREE

_SPOT_M = 300
_NEW_SHARE, _SPARE_TRIPS = 0.35, 10  # a few trips always end at new spots, so they show nothing


def roams(trips: pl.DataFrame, among: pl.DataFrame) -> pl.Expr:
    """Of a `user_id`: whether it is `among` these people, and its trips often end at a spot that is new that week."""
    lat, lon = pl.col("destination_lat"), pl.col("destination_lon")
    north, east = (
        (degrees * METRES_PER_DEGREE / _SPOT_M).floor() for degrees in (lat, lon * lat.round().radians().cos())
    )
    spots = pl.struct(pl.col("started_at").dt.truncate("1w"), north, east).n_unique()
    theirs = trips.join(among, on="user_id", how="semi")
    people = theirs.group_by("user_id").agg(roams=spots >= _NEW_SHARE * (pl.len() + _SPARE_TRIPS))
    return pl.col("user_id").is_in(people.filter("roams")["user_id"].implode())
