"""Plain stay detection: spells spent within a radius."""

from datetime import timedelta

import numpy as np
import polars as pl

from wayfare.core import schemas
from wayfare.core.geodesy import east_scale, offset_m, shifted
from wayfare.core.kernels import formula, kernel
from wayfare.core.localtime import MINUTE, timezones_at
from wayfare.core.threads import map_threads
from wayfare.core.types import Array, Floats, Ints, TableLike
from wayfare.diary.batches import BATCH_ROWS, group_people, plan_batches, take_batch
from wayfare.diary.segment.clean import clean
from wayfare.diary.settings import MAX_SILENT_STOP, Settings, microseconds
from wayfare.formats.fixes import as_fixes

EVERY_ROW = np.empty(0, np.uint32)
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
        spans, centres = scan_stays(*kept.read, kept.rows, kept.offsets, float(radius_m), microseconds(min_duration))
        started_at, finished_at = kept.read[0][kept.rows[spans]].T
        return batch.people[np.searchsorted(kept.offsets, spans[:, 0], side="right") - 1].with_columns(
            started_at=started_at, finished_at=finished_at, lat=centres[:, 0], lon=centres[:, 1]
        )

    stays = pl.concat(map_threads(stays_of, plan_batches(people, 2 * BATCH_ROWS) or [people]))
    return stays.select(
        (pl.col("number") * schemas.IDS_PER_PERSON + pl.int_range(pl.len()).over("number")).alias("stop_id"),
        "user_id",
        pl.col("started_at", "finished_at").cast(schemas.TIME),
        "lat",
        "lon",
        timezone=timezones_at(stays["lat"], stays["lon"]),
    )


@formula
def scan_stays(
    time: Ints, lat: Floats, lon: Floats, rows: Array, offsets: Ints, radius_m: float, min_micros: int
) -> tuple[Ints, Floats]:
    """Each stay's first and last fix, and its centre. A stay grows while fixes fall within the radius of its mean.

    Fix i is row `rows[i]` of the read-only (`frozen`) arrays, or row i with EVERY_ROW. Fixes run in order of time
    within each person.
    """
    spans, centres = np.empty((offsets[-1] // 2, 2), np.int64), np.empty((offsets[-1] // 2, 2))
    count = _scan(time, lat, lon, rows, offsets, radius_m, min_micros, spans, centres)
    return spans[:count], centres[:count]


@kernel
def _scan(
    time: Ints,
    lat: Floats,
    lon: Floats,
    rows: Array,
    offsets: Ints,
    radius_m: float,
    min_micros: int,
    spans: Ints,
    centres: Floats,
) -> int:
    count, picked = 0, len(rows) > 0
    for person in range(len(offsets) - 1):
        first, end = offsets[person], offsets[person + 1]
        while first < end:
            row = rows[first] if picked else np.uint32(first)
            began, lat0, lon0, scale = time[row], lat[row], lon[row], east_scale(lat[row])
            last, inside, sum_east, sum_north, previous, latest = first, 1, 0.0, 0.0, began, began
            for fix in range(first + 1, end):
                row = rows[np.uint64(fix)] if picked else np.uint32(fix)
                if time[row] - previous > _MAX_SILENCE:
                    break
                previous = time[row]
                east, north = offset_m(lat0, lon0, scale, lat[row], lon[row])
                # The distance to the mean, times the count: no division in the loop.
                if (east * inside - sum_east) ** 2 + (north * inside - sum_north) ** 2 <= (radius_m * inside) ** 2:
                    last, latest, inside = fix, previous, inside + 1
                    sum_east, sum_north = sum_east + east, sum_north + north
                elif latest - began < min_micros or previous - latest > _MAX_WANDER:
                    break
            if latest - began >= min_micros:
                spans[count, 0], spans[count, 1] = first, last
                centres[count, 0], centres[count, 1] = shifted(lat0, lon0, sum_east / inside, sum_north / inside)
                count += 1
            first = last + 1
    return count
