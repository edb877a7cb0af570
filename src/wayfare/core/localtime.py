"""Time zones from positions, and local clock times from instants."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from wayfare.core.errors import InputError
from wayfare.core.types import Array

SECOND = 1_000_000  # times inside kernels are microseconds
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{name!r} is not a time zone. Give --tz an IANA name such as Europe/Athens or UTC.") from None
    return name


def timezones_at(lat: pl.Series | Array, lon: pl.Series | Array) -> pl.Series:
    """The IANA zone at each position; null where the position is missing."""
    from tzfpy import get_tz

    points = pl.DataFrame({"lat": lat, "lon": lon}).cast(pl.Float64).fill_nan(None).select(pl.all().round(3))
    distinct = points.drop_nulls().unique()
    zones = [get_tz(max(-179.999, min(x, 179.999)), y) or "UTC" for y, x in distinct.iter_rows()]
    distinct = distinct.with_columns(timezone=pl.Series(zones, dtype=pl.String))
    return points.join(distinct, on=["lat", "lon"], how="left", maintain_order="left")["timezone"]


def local_clock(table: pl.DataFrame, column: str = "started_at") -> pl.Series:
    """What the clock on the wall showed at each row's `column`, as zoneless times.

    The zone is the row's `timezone`, or else that of its `lat` and `lon`, or else the column's own.
    Zoneless times are local already.
    """
    times = table[column]
    if not isinstance(times.dtype, pl.Datetime) or times.dtype.time_zone is None:
        return times
    clock = times.dt.replace_time_zone(None)
    if "timezone" in table.columns:
        zones = table["timezone"].cast(pl.String)
    elif {"lat", "lon"} <= set(table.columns):
        zones = timezones_at(table["lat"], table["lon"])
    else:
        return clock
    distinct = zones.unique().to_list()
    if len(distinct) == 1 and distinct[0]:
        return times.dt.convert_time_zone(distinct[0]).dt.replace_time_zone(None)
    for zone in filter(None, distinct):
        rows = (zones == zone).arg_true()
        clock = clock.scatter(rows, times.gather(rows).dt.convert_time_zone(zone).dt.replace_time_zone(None))
    return clock


def hour_of_day(clock: pl.Expr) -> pl.Expr:
    """Hours since midnight, with their fraction."""
    return clock.dt.hour() + clock.dt.minute() / 60 + clock.dt.second() / 3600
