"""Plain stay detection: spells spent within a radius."""

from datetime import timedelta

import numpy as np
import polars as pl

from wayfare.core import schemas
from wayfare.core.geodesy import east_scale, offset_m, shifted
from wayfare.core.kernels import kernel, map_threads
from wayfare.core.localtime import MINUTE, timezones_at
from wayfare.core.types import Floats, Ints, TableLike
from wayfare.diary.batches import BATCH_ROWS, group_people, plan_batches, take_batch
from wayfare.diary.clean import clean
from wayfare.diary.settings import MAX_SILENT_STOP, Settings, microseconds
from wayfare.formats.fixes import as_fixes

_MAX_SILENCE = microseconds(MAX_SILENT_STOP)
_MAX_WANDER = 2 * MINUTE  # fixes that stray and come back this soon are noise


def find_stops(
    fixes: TableLike, *, radius_m: float = 100, min_duration: timedelta = timedelta(minutes=5)
) -> pl.DataFrame:
    """Every spell of `min_duration` or more within `radius_m` of its centre, from its first fix to its last.

    The fixes are cleaned first. Unlike `build_diary`, this does not tell a wait from an activity.
    Gives stop_id, user_id, started_at, finished_at, lat, lon and timezone.
    """
    settings = Settings(radius_m=radius_m, min_duration=min_duration)
    table = as_fixes(fixes)
    used = [name for name in (*schemas.FIXES, "accuracy_m", "rejected", "log_source") if name in table.columns]
    table, people = group_people(table.select(used))
    people = people.with_row_index("number")

    def stays_of(some_people: pl.DataFrame) -> pl.DataFrame:
        batch = take_batch(table, some_people)
        kept = clean(batch, settings.max_accuracy_m)
        spans, centres = scan_stays(
            kept.time, kept.lat, kept.lon, kept.offsets, float(radius_m), microseconds(min_duration)
        )
        return batch.people[np.searchsorted(kept.offsets, spans[:, 0], side="right") - 1].with_columns(
            started_at=kept.time[spans[:, 0]], finished_at=kept.time[spans[:, 1]], lat=centres[:, 0], lon=centres[:, 1]
        )

    stays = pl.concat(map_threads(stays_of, plan_batches(people, BATCH_ROWS) or [people]))
    return stays.select(
        (pl.col("number") * schemas.IDS_PER_PERSON + pl.int_range(pl.len()).over("number")).alias("stop_id"),
        "user_id",
        pl.col("started_at", "finished_at").cast(schemas.TIME),
        "lat",
        "lon",
        timezone=timezones_at(stays["lat"], stays["lon"]),
    )


@kernel
def scan_stays(
    time: Ints, lat: Floats, lon: Floats, offsets: Ints, radius_m: float, min_micros: int
) -> tuple[Ints, Floats]:
    """Each stay's first and last fix, and its centre. A stay grows while fixes fall within the radius of its mean.

    The arrays are read-only (`frozen`), and run in order of time within each person.
    """
    spans, centres = np.empty((len(time) // 2, 2), np.int64), np.empty((len(time) // 2, 2))
    count = 0
    for person in range(len(offsets) - 1):
        first, end = offsets[person], offsets[person + 1]
        while first < end:
            scale = east_scale(lat[first])
            last, inside, sum_east, sum_north = first, 1, 0.0, 0.0
            for row in range(first + 1, end):
                if time[row] - time[row - 1] > _MAX_SILENCE:
                    break
                east, north = offset_m(lat[first], lon[first], scale, lat[row], lon[row])
                # The distance to the mean, times the count: no division in the loop.
                if (east * inside - sum_east) ** 2 + (north * inside - sum_north) ** 2 <= (radius_m * inside) ** 2:
                    last, inside, sum_east, sum_north = row, inside + 1, sum_east + east, sum_north + north
                elif time[last] - time[first] < min_micros or time[row] - time[last] > _MAX_WANDER:
                    break
            if time[last] - time[first] >= min_micros:
                spans[count, 0], spans[count, 1] = first, last
                centres[count, 0], centres[count, 1] = shifted(
                    lat[first], lon[first], sum_east / inside, sum_north / inside
                )
                count += 1
            first = last + 1
    return spans[:count], centres[:count]
