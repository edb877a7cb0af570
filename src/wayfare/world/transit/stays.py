"""Measurements of staypoints against stops and their departures."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wayfare.core.kernels import kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.world.transit.legs import distance_to
from wayfare.world.transit.networks import Networks
from wayfare.world.transit.schedule import WINDOW_S, Runs, Schedule, ServiceDays, nearest_run

WAIT_AT_STATION_M, WAIT_AT_BUS_STOP_M = 200.0, 60.0
_SCHEMA = pl.Schema(
    {
        "stay": pl.Int64(),
        "departure_delay_s": pl.Float64(),
        "departure_in_date": pl.Boolean(),
        "departure_headway_s": pl.Float64(),
        "departures_missed": pl.Int64(),
    }
)


def measure_stays(
    networks: Networks, schedules: Sequence[Schedule], lat: Floats, lon: Floats, start_s: Floats, end_s: Floats
) -> pl.DataFrame:
    columns: dict[str, Array] = {"stay": np.arange(len(lat))}
    for name, stops in {"station": networks.stations, "bus_stop": networks.bus_stops}.items():
        columns |= {f"{name}_m": distance_to(stops, lat, lon), f"{name}_known": stops.known.hold(lat, lon)}
    found = [pl.DataFrame(schema=_SCHEMA), *(_departures(each, lat, lon, start_s, end_s) for each in schedules)]
    nearest = pl.concat(found).sort(~pl.col("departure_in_date"), pl.col("departure_delay_s").abs(), nulls_last=True)
    nearest = nearest.unique("stay", keep="first")
    return pl.DataFrame(columns).join(nearest, on="stay", how="left", maintain_order="left").drop("stay")


def _departures(schedule: Schedule, lat: Floats, lon: Floats, start_s: Floats, end_s: Floats) -> pl.DataFrame:
    hits = schedule.stop_index.within(lat, lon, WAIT_AT_STATION_M)
    near = pl.DataFrame({"stay": hits.position, "stop": hits.item, "distance_m": hits.distance_m})
    calls = schedule.calls.select("pattern", "stop").with_row_index("call").cast(pl.Int64)
    near = near.join(calls.filter(~pl.col("pattern").is_last_distinct()), on="stop")
    near = near.filter(
        ~schedule.patterns.is_bus[near["pattern"]] | (near["distance_m"] <= WAIT_AT_BUS_STOP_M).to_numpy()
    )
    near = near.sort("stay", "pattern", "distance_m", "call").unique(
        ["stay", "pattern"], keep="first", maintain_order=True
    )
    if near.is_empty():
        return pl.DataFrame(schema=_SCHEMA)
    rows = np.array(near.select("stay", "pattern", "call").to_numpy(), order="C")
    days = schedule.days_around(end_s[rows[:, 0]])
    found = np.tile([np.inf, 0, 0, 0], (len(end_s), 1))
    _nearest_departures(
        schedule.patterns.calls, schedule.patterns.timings, schedule.runs, days, rows, start_s, end_s, found
    )
    delay, in_date, count, missed = found.T
    served = np.flatnonzero(count)
    values = served, delay[served], in_date[served] > 0, 2 * WINDOW_S / count[served], missed[served].astype(np.int64)
    return pl.DataFrame(dict(zip(_SCHEMA, values, strict=True))).with_columns(
        pl.col("departure_delay_s").replace(np.inf, None)
    )


@kernel
def _nearest_departures(
    calls: Ints,
    first_timing: Ints,
    runs: Runs,
    days: ServiceDays,
    rows: Ints,
    start_s: Floats,
    end_s: Floats,
    found: Floats,
) -> None:
    """For each stay: how long after the nearest exact departure it ends, whether that is in date, how many there are
    around then, and how many of the same pattern left during the stay before that one."""
    for row in range(len(rows)):
        stay, pattern, call = rows[row, 0], rows[row, 1], rows[row, 2] - calls[rows[row, 1]]
        timings = range(first_timing[pattern], first_timing[pattern + 1])
        nearer = False
        for timing in timings:
            start = end_s[stay] - runs.depart_s[runs.times[timing] + call]
            count, delay_s, run, day = nearest_run(runs, days, timing, start, WINDOW_S)
            found[stay, 2] += count
            if count and np.isinf(found[stay, 0]):
                found[stay, 1] = days.in_date[day]
            if count and runs.exact[run] and abs(delay_s) < abs(found[stay, 0]):
                found[stay, 0], found[stay, 1], nearer = delay_s, days.in_date[day], True
        if nearer:
            until = min(end_s[stay] - found[stay, 0] - 1, end_s[stay])
            half = min(until - start_s[stay], 2 * WINDOW_S) / 2
            found[stay, 3] = 0
            for timing in timings:
                middle = until - half - runs.depart_s[runs.times[timing] + call]
                found[stay, 3] += nearest_run(runs, days, timing, middle, half)[0]
