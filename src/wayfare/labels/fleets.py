"""Which logs are a vehicle's. It has one mode, and no home or workplace."""

import polars as pl

from wayfare.diary.model import Diary
from wayfare.diary.roaming import roams
from wayfare.diary.segment.given import BETWEEN_TRIPS

_WORKING_HOURS = 7  # on the move on a usual day, for at least three days' worth
_ROAMING_HOURS = 5  # will do for one who is all over town and is never seen to walk
_TOURING_M = 50_000  # someone who ranges further in a day is on a long journey
_EMPTY_SHARE = 0.2  # of a vehicle for hire's moving time, the least that it spends between fares
# Of the time, going by the motion alone. Between fixes minutes apart, a jam or a taxi rank looks like a walk.
_MOST_WALKED, _MOST_SEEN_WALKED, _NEVER_WALKED = 0.3, 0.15, 0.05


def find_vehicles(diary: Diary) -> pl.Series:
    """The ids of those who move all day, or travel on between the trips that the log marks, and do not walk."""
    hours = (pl.col("finished_at") - pl.col("started_at")).dt.total_seconds() / 3600
    legs = diary.legs.select("leg_id", hours=hours).join(diary.evidence, on="leg_id")
    seen = pl.col("hours").filter(pl.col("inner_points") * 0.25 >= pl.col("hours"))  # a silent journey shows nothing
    walked = pl.col("hours") * pl.col("walk") / pl.col("hours").sum()
    is_dense = pl.col("inner_points") >= 30 * pl.col("hours")
    travel = legs.group_by("user_id").agg(
        hours=seen.sum(), walked=walked.sum(), seen_walked=walked.filter(is_dense).sum()
    )
    empty = diary.gaps.filter(reason=BETWEEN_TRIPS).group_by("user_id").agg(empty=hours.sum())
    days = (
        diary.days.filter(pl.col("trips") > 0)
        .group_by("user_id")
        .agg(days=pl.len(), range_m=pl.col("gyration_m").median())
    )
    record = travel.join(days, on="user_id").join(empty, on="user_id", how="left")
    record = record.with_columns(daily=pl.col("hours") / pl.col("days").clip(3))
    busy = record.filter(pl.col("daily") >= _ROAMING_HOURS, pl.col("seen_walked") < _NEVER_WALKED)
    all_day = ((pl.col("daily") >= _WORKING_HOURS) | roams(diary.trips, busy)) & (pl.col("range_m") < _TOURING_M)
    for_hire = (pl.col("empty") >= _EMPTY_SHARE * (pl.col("empty") + pl.col("hours"))).fill_null(False)
    rides = (pl.col("walked") < _MOST_WALKED) & (pl.col("seen_walked") < _MOST_SEEN_WALKED)
    return record.filter(all_day | for_hire, rides)["user_id"]
