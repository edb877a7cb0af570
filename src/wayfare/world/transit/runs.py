"""The timetabled run that best explains each leg."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wayfare.core.geodesy import to_xyz
from wayfare.core.kernels import count_below, kernel, sorted_median
from wayfare.core.types import Floats, Ints
from wayfare.world.transit.networks import STATION_REACH_M
from wayfare.world.transit.probes import Probes
from wayfare.world.transit.projection import place_in_order
from wayfare.world.transit.schedule import WINDOW_S, Patterns, Runs, Schedule, ServiceDays, nearest_run

MIN_RIDE_M, MIN_RIDE_MPS = 250.0, 1.5
MIN_SHARE = 0.6
_ANCHORS = np.linspace(0, 1, 4)  # a line is tried if it passes near two of these places in the leg

# Each of these adds one to a run's misfit, which is roughly a negative log-likelihood.
_OFF_LINE_SHARE, _DISTANCE_M, _FROM_STOP_M = 0.1, 50.0, 300.0
_LATE_S, _EARLY_S, _SPREAD_S = 180.0, 90.0, 40.0
_UNTIMED = 2.0  # in place of the delay's part, for a run with no exact or current times

_MEASURES = ("misfit", "share", "distance_m", "from_stops_m", "delay_s", "spread_s", "pace", "headway_s")
_FIT = ("leg", "pattern", "boarded", "alighted", "in_date", *_MEASURES)
_NAMES = ("mode", "vehicle", "line", "boarded", "alighted")
_SCHEMA = pl.Schema(
    {"leg": pl.Int64(), "in_date": pl.Boolean()}
    | dict.fromkeys(_NAMES, pl.String())
    | dict.fromkeys(_MEASURES, pl.Float64())
)


def match_runs(schedules: Sequence[Schedule], probes: Probes, modes: pl.Series | None = None) -> pl.DataFrame:
    """A row for each leg, all null where no run fits. With `modes`, only runs of each leg's mode are tried."""
    found = [pl.DataFrame(schema=_SCHEMA), *(_match(schedule, probes, modes) for schedule in schedules)]
    best = pl.concat(found).sort("misfit", maintain_order=True).unique("leg", keep="first")
    legs = pl.DataFrame({"leg": np.arange(len(probes.offsets) - 1)})
    return legs.join(best, on="leg", how="left", maintain_order="left").drop("leg")


def _match(schedule: Schedule, probes: Probes, modes: pl.Series | None) -> pl.DataFrame:
    pairs = _candidates(schedule, probes)
    if modes is not None:
        pairs = pairs.filter(modes.gather(pairs["leg"]) == schedule.lines["mode"].gather(pairs["pattern"]))
    if pairs.is_empty():
        return pl.DataFrame(schema=_SCHEMA)
    xyz, days = np.column_stack(to_xyz(probes.lat, probes.lon)), schedule.days_around(probes.second)
    rows = np.full((pairs.height, len(_FIT)), np.nan)
    _fit_runs(schedule.patterns, schedule.runs, days, probes, xyz, np.array(pairs.to_numpy(), order="C"), rows)
    fits = pl.DataFrame(rows, schema=_FIT, orient="row").fill_nan(None).drop_nulls("misfit")
    fits = fits.with_columns(pl.col("leg", "pattern", "boarded", "alighted").cast(pl.Int64))
    # Any line that goes the same way would have done, so all count towards the chance of a fit.
    fits = fits.with_columns(headway_s=1 / (1 / pl.col("headway_s")).sum().over("leg"))
    names = {end: schedule.calls["name"].gather(fits[end]) for end in ("boarded", "alighted")}
    return fits.hstack(schedule.lines[fits["pattern"]]).with_columns(**names).select(*_SCHEMA).cast(_SCHEMA)


def _candidates(schedule: Schedule, probes: Probes) -> pl.DataFrame:
    """Pairs of a leg and a pattern that are worth fitting."""
    legs = np.flatnonzero(np.diff(probes.offsets) > 1)
    first, last = probes.offsets[legs], probes.offsets[legs + 1] - 1
    length_m = np.bincount(probes.leg, probes.step_m, len(probes.offsets))[legs]
    rides = length_m >= np.maximum(MIN_RIDE_M, MIN_RIDE_MPS * (probes.second[last] - probes.second[first]))
    anchors = np.rint(first[rides, None] + _ANCHORS * (last - first)[rides, None]).astype(np.int64)
    anchors = np.unique(anchors)
    hits = schedule.line_index.within(probes.lat[anchors], probes.lon[anchors], STATION_REACH_M)
    near = ~schedule.patterns.is_bus[hits.item] | schedule.patterns.hops[hits.item] | (hits.distance_m < 120)
    pairs = pl.DataFrame({"leg": probes.leg[anchors[hits.position]], "pattern": hits.item}).filter(near)
    return pairs.filter(pairs.is_duplicated()).unique().sort("leg", "pattern")


@kernel
def _fit_runs(
    patterns: Patterns, runs: Runs, days: ServiceDays, probes: Probes, xyz: Floats, pairs: Ints, fits: Floats
) -> None:
    """Write a row of _FIT for each pair, but where the leg leaves the line or nothing runs then."""
    for pair in range(len(pairs)):
        leg, pattern = pairs[pair, 0], pairs[pair, 1]
        first, end = probes.offsets[leg], probes.offsets[leg + 1]
        line = slice(patterns.vertices[pattern], patterns.vertices[pattern + 1])
        distance, place = place_in_order(
            patterns.xyz[line], patterns.along_m[line], xyz[first:end], patterns.hops[pattern]
        )
        second, on, share, length_m = np.empty(end - first), 0, 0.0, 0.0
        for probe in range(first, end):  # those on the line move to the front
            underground = probes.by_jump[probe] and not patterns.is_bus[pattern]
            length_m += probes.step_m[probe]
            if distance[probe - first] <= (STATION_REACH_M if underground else 1.5 * patterns.on_line_m[pattern]):
                distance[on], place[on], second[on] = (
                    distance[probe - first],
                    place[probe - first],
                    probes.second[probe],
                )
                on, share = on + 1, share + probes.weight[probe]
        if share < MIN_SHARE:
            continue
        place, second = place[:on], second[:on]
        if place[-1] - place[0] < max(MIN_RIDE_M, 0.6 * share * length_m):
            continue  # the leg goes the other way

        stop_m = patterns.call_m[patterns.calls[pattern] : patterns.calls[pattern + 1]]
        boarded, alighted = _ends(stop_m, place[0], place[-1])
        if stop_m[0] - place[0] + place[-1] - stop_m[-1] > 0.5 * (place[-1] - place[0]):
            continue  # the shape goes on past the stops that this pattern serves
        from_stops_m = abs(place[0] - stop_m[boarded]) + abs(place[-1] - stop_m[alighted])
        distance_m = sorted_median(distance[:on])
        in_space = (1 - share) / _OFF_LINE_SHARE + distance_m / _DISTANCE_M + np.log1p(from_stops_m / _FROM_STOP_M)

        timings = range(patterns.timings[pattern], patterns.timings[pattern + 1])
        count, in_time, delay_s, spread_s, pace, in_date = _fit_times(runs, days, timings, stop_m, place, second)
        if count:
            calls, fit = patterns.calls[pattern], fits[pair]
            fit[0], fit[1], fit[2], fit[3], fit[4] = leg, pattern, calls + boarded, calls + alighted, in_date
            fit[5], fit[6], fit[7], fit[8] = in_space + in_time, share, distance_m, from_stops_m
            fit[9], fit[10], fit[11], fit[12] = delay_s, spread_s, pace, 2 * WINDOW_S / count


@kernel
def _ends(stop_m: Floats, start_m: float, end_m: float) -> tuple[int, int]:
    """The stops of boarding and alighting. A log more often misses the ends of a ride than runs past them."""
    boarded, alighted = 0, len(stop_m) - 1
    while boarded < len(stop_m) - 2 and start_m > _most_of_the_way(stop_m[boarded], stop_m[boarded + 1]):
        boarded += 1
    while alighted > boarded + 1 and end_m < _most_of_the_way(stop_m[alighted], stop_m[alighted - 1]):
        alighted -= 1
    return boarded, alighted


@kernel
def _most_of_the_way(start_m: float, end_m: float) -> float:
    return float(end_m - np.sign(end_m - start_m) * min(0.35 * abs(end_m - start_m), 2 * STATION_REACH_M))


@kernel
def _fit_times(
    runs: Runs, days: ServiceDays, timings: range, stop_m: Floats, place: Floats, second: Floats
) -> tuple[int, float, float, float, float, bool]:
    """How many runs there are around then; and the best one's misfit, delay, spread and pace, and if it is in date."""
    if len(place) >= 6:  # the ends may hold a wait
        place, second = place[1:-1], second[1:-1]
    hop, part = np.empty(len(place), np.int64), np.empty(len(place))
    for probe in range(len(place)):
        stop = hop[probe] = min(max(count_below(stop_m, place[probe], False) - 1, 0), len(stop_m) - 2)
        part[probe] = min(max((place[probe] - stop_m[stop]) / max(stop_m[stop + 1] - stop_m[stop], 1.0), 0.0), 1.0)
    due, starts = np.empty(len(place)), np.empty(len(place))
    total, best = 0, (np.inf, np.nan, np.nan, np.nan, False)
    for timing in timings:
        at = runs.times[timing]
        if not nearest_run(runs, days, timing, second[0] - runs.depart_s[at + hop[0]], 2 * WINDOW_S)[0]:
            continue
        for probe in range(len(place)):
            left, came = runs.depart_s[at + hop[probe]], runs.arrive_s[at + hop[probe] + 1]
            due[probe] = (1 - part[probe]) * left + part[probe] * came
            starts[probe] = second[probe] - due[probe]
        start = sorted_median(starts)  # when a run that kept time with the leg would have set out
        count, delay_s, run, day = nearest_run(runs, days, timing, start, WINDOW_S)
        if not count:
            continue
        total += count
        spread_s = 0.0
        for probe in range(len(place)):
            spread_s += abs(starts[probe] - start) / len(place)
        late = delay_s / _LATE_S if delay_s > 0 else -delay_s / _EARLY_S
        if not runs.exact[run]:
            late, delay_s = _UNTIMED, np.nan
        elif not days.in_date[day]:
            late = _UNTIMED + min(late, _UNTIMED) / 2
        misfit = late + spread_s / (_SPREAD_S + 0.02 * (due[-1] - due[0]))
        if misfit < best[0]:
            pace = (second[-1] - second[0]) / max(due[-1] - due[0], 30.0)
            best = (misfit, delay_s, spread_s, pace, days.in_date[day])
    return total, best[0], best[1], best[2], best[3], best[4]
