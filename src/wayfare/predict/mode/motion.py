"""How a leg moved: its speeds, accelerations, turns, standstills and silences."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wayfare.core.kernels import kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.mode.steps import SILENCE_S, STILL_M_S, Steps, band_of

_BINS = 96
_SPEED_BANDS_M_S = (STILL_M_S, 2.0, 3.5, 6.0, 9.0, 13.0, 17.0, 23.0, np.inf)
_STILL_BANDS_S = (5, 15, 35, 80, np.inf)
_RIDING_M_S = 2.5


def describe_motion(steps: Steps) -> pl.DataFrame:
    """`leg` and its features, NaN where there is nothing to measure."""
    heard = steps.seconds < SILENCE_S
    features = _speeds(steps) | _changes(steps, heard) | _standstills(steps) | _silences(steps, heard)
    return pl.DataFrame({"leg": steps.legs, **{name: values.astype(np.float32) for name, values in features.items()}})


def describe_pace(steps: Steps) -> pl.DataFrame:
    """`leg`, and only the `track_m` and `speed_85` of `describe_motion`."""
    pace = _percentiles("speed", steps, steps.speed, np.minimum(steps.seconds, SILENCE_S), (85,), unit=1.0)
    return pl.DataFrame({"track_m": steps.total(steps.metres), **pace}).cast(pl.Float32).with_columns(leg=steps.legs)


def _speeds(steps: Steps) -> dict[str, Floats]:
    seconds, metres, speed = steps.total(steps.seconds), steps.total(steps.metres), steps.speed
    brief = np.minimum(steps.seconds, SILENCE_S)
    moving = brief * (speed >= STILL_M_S)
    cruise = steps.mean(speed, moving)
    straight = np.hypot(steps.total(steps.east), steps.total(steps.north))
    elapsed = np.cumsum(steps.seconds)
    since, until = elapsed - (elapsed - steps.seconds)[steps.first][steps.leg], elapsed[steps.last][steps.leg] - elapsed
    bands, band = len(_SPEED_BANDS_M_S), band_of(speed, _SPEED_BANDS_M_S[:-1])
    in_band = np.bincount(steps.leg * bands + band, brief, len(seconds) * bands).reshape(-1, bands).T / steps.total(
        brief
    )
    return {
        "track_m": metres,
        "straight_m": straight,
        "straightness": straight / (metres + 10),
        "track_speed": metres / seconds,
        "straight_speed": straight / seconds,
        "cruise": cruise,
        "unevenness": steps.mean(np.abs(speed - cruise[steps.leg]), moving) / cruise,
        "speed_at_start": steps.mean(speed, brief * (since - steps.seconds < 45)),
        "speed_at_end": steps.mean(speed, brief * (until < 45)),
        **_percentiles("speed", steps, speed, brief, (10, 25, 50, 75, 85, 95, 99), unit=1.0),
        **_percentiles("speed_by_metre", steps, speed, steps.metres, (10, 50, 80, 95), unit=1.0),
        **{f"time_under_{top}": share for top, share in zip(_SPEED_BANDS_M_S, in_band, strict=True)},
    }


def _changes(steps: Steps, heard: Array) -> dict[str, Floats]:
    """Between each step and the one before."""
    speed, before = steps.speed, np.roll(steps.speed, 1)
    east, north = np.roll(steps.east, 1), np.roll(steps.north, 1)
    seconds = (steps.seconds + np.roll(steps.seconds, 1)) / 2
    paired = heard & np.roll(heard, 1) & ~steps.first
    push = (speed - before) / seconds
    across, along = east * steps.north - north * steps.east, east * steps.east + north * steps.north
    turn = np.abs(np.arctan2(across, along, dtype=np.float32))
    moving, riding = (paired & (np.minimum(speed, before) > least) for least in (STILL_M_S, _RIDING_M_S))
    lively = paired & (np.maximum(speed, before) > _RIDING_M_S)
    jerk = np.abs(push - np.roll(push, 1)) / seconds
    return {
        **_percentiles("speeding_up", steps, np.abs(push), lively & (push > 0), (50, 80, 95), unit=0.05),
        **_percentiles("braking", steps, np.abs(push), lively & (push < 0), (50, 80, 95), unit=0.05),
        **_percentiles("jerk", steps, jerk, moving & np.roll(paired, 1), (50, 90), unit=0.01),
        **_percentiles("turn", steps, turn, moving, (25, 50, 75, 90), unit=0.01),
        **_percentiles("riding_turn", steps, turn, riding, (50, 90), unit=0.01),
        **_percentiles("sideways", steps, turn * np.minimum(speed, before) / seconds, riding, (50, 95), unit=0.05),
        "pulling_away": steps.mean(push, paired & (before < 5) & (push > 0.25)),
        "pulling_on": steps.mean(push, paired & (before >= 5) & (before < 12) & (push > 0.15)),
        "relative_change": steps.mean(np.abs(speed - before) / (speed + before + 1), paired),
        "corners_per_km": steps.total(riding & (turn > 0.5)) / (steps.total(steps.metres) / 1000 + 0.1),
    }


def _standstills(steps: Steps) -> dict[str, Floats]:
    at, seconds = steps.standstills()
    km, band = steps.total(steps.metres) / 1000 + 0.1, np.digitize(seconds, _STILL_BANDS_S[:-1])

    def total(values: Array) -> Array:
        return np.bincount(steps.leg[at], values, len(km))

    slowed = (steps.speed < _RIDING_M_S) & (np.roll(steps.speed, 1) >= _RIDING_M_S) & ~steps.first
    return {
        **{f"standstills_under_{top}": total(band == number) / km for number, top in enumerate(_STILL_BANDS_S)},
        "standstill_seconds": total(seconds) / (total(band >= 0) + 0.1),
        "first_wait": total(seconds * steps.first[at]),
        "slowdowns_per_km": steps.total(slowed) / km,
    }


def _silences(steps: Steps, heard: Array) -> dict[str, Floats]:
    """Tunnels and carriages cut the signal."""
    return {
        "silent_time": steps.mean(~heard, steps.seconds),
        "silent_distance": steps.mean(~heard, steps.metres),
        "silent_speed": steps.mean(steps.speed, steps.metres * ~heard),
        "longest_step_m": np.maximum.reduceat(steps.metres, steps.offsets[:-1]),
        "long_steps": steps.total(~heard & (steps.metres > 400)),
        "step_seconds": steps.mean(steps.seconds, heard),
        "steps": steps.total(np.ones(len(heard))),
    }


def _percentiles(
    name: str, steps: Steps, values: Floats, weights: Array, points: Sequence[int], *, unit: float
) -> dict[str, Floats]:
    """Weighted percentiles, read off a histogram whose bins are even in log(1 + value / unit)."""
    per_log, wanted = _BINS / 5.5, np.array(points, np.float64)
    logs = np.log(values.astype(np.float32) / unit + 1)  # NumPy's log1p takes one number at a time
    found = _read_off(logs * per_log, weights.astype(np.float32), steps.offsets, wanted)
    return {f"{name}_{point}": row for point, row in zip(points, unit * np.expm1(found / per_log), strict=True)}


@kernel
def _read_off(bins: Array, weights: Array, offsets: Ints, points: Floats) -> Floats:
    """For each of these rising percentiles and each leg, the bin that holds it, with the fraction of that bin."""
    found, histogram = np.full((len(points), len(offsets) - 1), np.nan), np.zeros(_BINS)
    for leg in range(len(offsets) - 1):
        total, below, point = 0.0, 0.0, 0
        for step in range(np.uint64(offsets[leg]), np.uint64(offsets[leg + 1])):
            if weights[step]:
                histogram[np.uint64(min(bins[step], _BINS - 1))] += weights[step]
        for at in range(_BINS):
            total += histogram[at]
        for at in range(_BINS if total > 0 else 0):
            below += histogram[at]
            while point < len(points) and below >= total * points[point] / 100:
                found[point, leg], point = at + 1 - (below - total * points[point] / 100) / histogram[at], point + 1
            histogram[at] = 0
    return found
