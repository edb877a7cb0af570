"""Cleaning: which fixes to keep, in order of time, and why each other one goes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from wayfare.core import schemas
from wayfare.core.geodesy import METRES_PER_DEGREE, distance_m, east_scale, hop_m
from wayfare.core.kernels import formula, frozen, kernel
from wayfare.core.localtime import DAY, MINUTE, SECOND
from wayfare.core.types import Array, Floats, Ints
from wayfare.diary.batches import NO_ID, Batch
from wayfare.diary.segment.silence import usual_reach
from wayfare.diary.segment.sources import overlapped_rows

REASONS = (
    "kept",
    "no time",
    "no position",
    "impossible position",
    "position (0, 0)",
    "poor accuracy",
    "repeat",
    "same time, other position",
    "spike",
    "overlapping source",
    "no person id",
    "rejected",  # the ledger gives the format's own reason
)
KEPT, NO_TIME, NO_POSITION, IMPOSSIBLE, NULL_ISLAND, INACCURATE, REPEAT, TIE, SPIKE, OVERLAP, NO_PERSON, REJECTED = (
    range(len(REASONS))
)

_EARLIEST, _LATEST = -70 * 365 * DAY, 230 * 365 * DAY  # about 1900 to 2200
_MIN_SPIKE_M = 50.0
# How far one could go for a five-minute errand, by the minutes away. Past half an hour, a true one may leave one fix.
_ERRAND_M = np.maximum(usual_reach((np.arange(32) - 5) * MINUTE / 2), 300.0)
_MAX_SPIKE_FIXES = 5
_AT_AIRPORTS = 75 * MINUTE
_SUDDEN_M_S, _GROUND_M_S, _AIR_M_S = 10.0, 70.0, 330.0


@dataclass(frozen=True)
class Cleaned:
    """The kept fixes of a batch, by person and time, and a verdict (an index of REASONS) on every row read."""

    rows: Array  # unsigned, which spares kernels the check for negative indices
    offsets: Ints
    verdicts: Array
    read: tuple[Ints, Floats, Floats]  # the time, lat and lon of every row

    @cached_property
    def points(self) -> tuple[Ints, Floats, Floats]:
        """The time, lat and lon of the kept rows."""
        time, lat, lon = (frozen(_taken(values, self.rows), values.dtype) for values in self.read)
        return time, lat, lon


def clean(batch: Batch, max_accuracy_m: float) -> Cleaned:
    fixes, times = batch.fixes, batch.fixes["time"].to_physical()
    time = frozen(times.fill_null(_LATEST) if times.has_nulls() else times, np.int64)
    lat, lon = frozen(fixes["lat"]), frozen(fixes["lon"])
    accuracy = frozen(fixes["accuracy_m"] if "accuracy_m" in fixes.columns else np.empty(0))
    verdicts = np.empty(len(time), np.uint8)
    _check_rows(time, lat, lon, accuracy, float(max_accuracy_m), verdicts)
    if "rejected" in fixes.columns:
        verdicts[fixes["rejected"].is_not_null().to_numpy()] = REJECTED
    for person in (batch.people["user_id"] == NO_ID).arg_true():
        verdicts[batch.offsets[person] : batch.offsets[person + 1]] = NO_PERSON
    if "log_source" in fixes.columns:
        verdicts[overlapped_rows(batch, verdicts == KEPT)] = OVERLAP

    # Large arrays come from NumPy, which asks for huge pages; Numba's own cost more to touch than to fill.
    rows = np.empty(len(time), np.uint32)
    offsets, in_order = np.zeros(len(batch.offsets), np.int64), np.empty(len(batch.offsets) - 1, bool)
    _sound_rows(time, verdicts, batch.offsets, rows, offsets, in_order)
    rows = rows[: offsets[-1]]
    for person in np.flatnonzero(~in_order):
        theirs = rows[offsets[person] : offsets[person + 1]]
        theirs[:] = theirs[np.argsort(time[theirs], kind="stable")]
    _drop_ties(time, lat, lon, accuracy, _fingerprints(fixes, time, rows), rows, offsets, verdicts)
    _drop_spikes(time, lat, lon, rows, offsets, verdicts)
    return Cleaned(rows[: offsets[-1]], offsets, verdicts, (time, lat, lon))


def _taken(values: Array, rows: Array) -> Array:
    taken = np.empty(len(rows), values.dtype)
    _take(values.view(np.int64), rows, taken.view(np.int64))
    return taken


@kernel
def _take(values: Ints, rows: Array, taken: Ints) -> None:
    for at in range(len(rows)):
        taken[at] = values[rows[at]]


def ledger_of(batch: Batch, verdicts: Array, rows: Ints) -> pl.DataFrame:
    """How many of these removed rows each person has for each reason."""
    reason = pl.Series(REASONS).gather(verdicts[rows])
    if "rejected" in batch.fixes.columns:
        reason = batch.fixes["rejected"].gather(rows).cast(pl.String).fill_null(reason)
    user_id = batch.people["user_id"].gather(np.searchsorted(batch.offsets, rows, side="right") - 1)
    removed = pl.DataFrame({"user_id": user_id, "reason": reason})
    return removed.group_by("user_id", "reason").agg(fixes=pl.len().cast(pl.Int64))


def _fingerprints(fixes: pl.DataFrame, time: Ints, rows: Array) -> Array:
    """For rows that share an instant, a hash of their other columns, so that row order never picks the survivor."""
    others = [name for name in fixes.columns if name not in schemas.FIXES]
    if not others:
        return np.empty(0, np.uint64)
    prints = np.zeros(len(time), np.uint64)
    in_order = _taken(time, rows)
    tied = np.flatnonzero(in_order[1:] == in_order[:-1])
    tied_rows = rows[np.concatenate([tied, tied + 1])]
    values = fixes[others][tied_rows]
    # Null adds nothing, so a column that only other people's files have changes nothing.
    hashes = values.select(pl.when(pl.col(name).is_not_null()).then(pl.col(name).hash()) for name in others)
    prints[tied_rows] = np.bitwise_xor.reduce(hashes.fill_null(0).to_numpy(), axis=1)
    return prints


@kernel
def _check_rows(time: Ints, lat: Floats, lon: Floats, accuracy: Floats, max_accuracy_m: float, verdicts: Array) -> None:
    for row in range(len(time)):  # with no branches, so that several rows are checked at once
        timed, north, east = (time[row] > _EARLIEST) & (time[row] < _LATEST), abs(lat[row]), abs(lon[row])
        verdicts[row] = not (timed & (north <= 90) & (east <= 180) & ((north >= 1e-6) | (east >= 1e-6)))
    for row in range(len(accuracy)):
        verdicts[row] |= accuracy[row] > max_accuracy_m
    for row in range(len(time)):
        if verdicts[row] == KEPT:
            continue
        if not _EARLIEST < time[row] < _LATEST:
            verdicts[row] = NO_TIME
        elif not (abs(lat[row]) <= 90 and abs(lon[row]) <= 180):
            verdicts[row] = NO_POSITION if np.isnan(lat[row]) or np.isnan(lon[row]) else IMPOSSIBLE
        elif abs(lat[row]) < 1e-6 and abs(lon[row]) < 1e-6:
            verdicts[row] = NULL_ISLAND
        else:
            verdicts[row] = INACCURATE


@kernel
def _sound_rows(time: Ints, verdicts: Array, offsets: Ints, rows: Array, kept_offsets: Ints, in_order: Array) -> None:
    """Fill in the `rows` that are kept so far, their offsets, and whether each person's are in order of time."""
    count = 0
    for person in range(len(offsets) - 1):
        latest, ordered = _EARLIEST, True
        for row in range(np.uint64(offsets[person]), np.uint64(offsets[person + 1])):
            if verdicts[row] == KEPT:
                ordered &= time[row] >= latest
                latest = time[row]
                rows[np.uint64(count)] = row
                count += 1
        kept_offsets[person + 1], in_order[person] = count, ordered


@kernel
def _drop_ties(
    time: Ints, lat: Floats, lon: Floats, accuracy: Floats, prints: Array, rows: Array, offsets: Ints, verdicts: Array
) -> None:
    """Of fixes at one instant keep the most accurate, then the nearest to the fix before. Packs `rows` in place."""
    count = at = 0
    for person in range(len(offsets) - 1):
        own_first, end = count, offsets[person + 1]
        while at < end:
            while at + 1 < end and time[rows[np.uint64(at + 1)]] != time[rows[np.uint64(at)]]:  # the usual case
                rows[np.uint64(count)] = rows[np.uint64(at)]
                count, at = count + 1, at + 1
            best, after = rows[at], at + 1
            while after < end and time[rows[after]] == time[best]:
                after += 1
            if after > at + 1:
                before = rows[count - 1] if count > own_first else -1
                best_key = (np.inf, np.inf, np.inf, np.inf, np.inf)
                for tied in range(at, after):
                    row = rows[tied]
                    key = (
                        accuracy[row] if len(accuracy) and accuracy[row] > 0 else 1e9,
                        abs(lat[row] - lat[before]) + abs(lon[row] - lon[before]) if before >= 0 else 0.0,
                        lat[row],
                        lon[row],
                        float(prints[row]) if len(prints) else 0.0,
                    )
                    if key < best_key:
                        best, best_key = row, key
                for tied in range(at, after):
                    row = rows[tied]
                    if row != best:
                        verdicts[row] = REPEAT if lat[row] == lat[best] and lon[row] == lon[best] else TIE
            rows[count] = best
            count += 1
            at = after
        offsets[person + 1] = count


@kernel
def _drop_spikes(time: Ints, lat: Floats, lon: Floats, rows: Array, offsets: Ints, verdicts: Array) -> None:
    """Packs `rows` in place."""
    count = at = 0
    for person in range(len(offsets) - 1):
        own_first, end = count, offsets[person + 1]
        while at < end:
            if count > own_first:
                count, at = _keep_plain_steps(time, lat, lon, rows, count, at, end)
            if at == end:
                break
            row, length = rows[at], 0
            if count == own_first:
                if at + 2 < end and _is_stray_end(time, lat, lon, row, rows[at + 1], rows[at + 2]):
                    length = 1
            else:
                before = rows[count - 1]
                scale = east_scale(lat[before])
                out_m = hop_m(lat[before], lon[before], scale, lat[row], lon[row])
                if out_m > _MIN_SPIKE_M:
                    earlier = rows[max(count - 2, own_first)]
                    length = _spike_length(time, lat, lon, rows, earlier, before, at, end, out_m, scale)
            if length == 0:
                rows[count] = row
                count += 1
            for spike in range(at, at + length):
                verdicts[rows[spike]] = SPIKE
            at += max(length, 1)
        offsets[person + 1] = count


@kernel
def _keep_plain_steps(
    time: Ints, lat: Floats, lon: Floats, rows: Array, count: int, at: int, end: int
) -> tuple[int, int]:
    """Most steps are plainly too short, or too slow, to be spikes. Gives `count` and `at` where one is not."""
    before = rows[count - 1]
    while at < end:
        row = rows[np.uint64(at)]
        at_most_m = (abs(lat[row] - lat[before]) + abs(lon[row] - lon[before])) * METRES_PER_DEGREE
        if at_most_m > _MIN_SPIKE_M:
            after, took = rows[min(at + 1, end - 1)], time[row] - time[before]
            goes_on = at + 1 < end and _is_beyond(lat[before], lat[row], lat[after])
            goes_on = goes_on and _is_beyond(lon[before], lon[row], lon[after])
            if not (goes_on and took < 5 * MINUTE and at_most_m * SECOND <= took * _GROUND_M_S):
                break
        rows[np.uint64(count)] = before = row
        count, at = count + 1, at + 1
    return count, at


@formula
def _is_beyond(before: float, here: float, after: float) -> bool:
    return abs(after - before) >= abs(here - before)


@kernel
def _spike_length(
    time: Ints,
    lat: Floats,
    lon: Floats,
    rows: Array,
    earlier: int,
    before: int,
    at: int,
    end: int,
    out_m: float,
    scale: float,
) -> int:
    """How many fixes from `at` leave the track and come back faster than anyone could; 0 if this is real travel."""
    if at + 1 == end:
        return int(earlier != before and _is_stray_end(time, lat, lon, rows[at], before, earlier))
    out_us = time[rows[at]] - time[before]
    for length in range(1, min(_MAX_SPIKE_FIXES, end - at - 1) + 1):
        last, after = rows[at + length - 1], rows[at + length]
        back_m, back_us = hop_m(lat[last], lon[last], scale, lat[after], lon[after]), time[after] - time[last]
        bypass_m = hop_m(lat[before], lon[before], scale, lat[after], lon[after])
        if bypass_m > 0.5 * min(out_m, back_m):
            if length == 1 and not too_fast(out_m, out_us) and out_us < 5 * MINUTE:
                return 0
            continue
        if too_fast(out_m, out_us) or too_fast(back_m, back_us):
            return length
        minutes = (out_us + back_us) // MINUTE
        if length == 1 and minutes < len(_ERRAND_M):
            # A car could do this, but not from a standstill and back to one, and nobody goes far only to turn round.
            later = rows[min(at + 2, end - 1)]
            lead_in = hop_m(lat[earlier], lon[earlier], scale, lat[before], lon[before])
            lead_out = hop_m(lat[after], lon[after], scale, lat[later], lon[later])
            around = (lead_in + lead_out) / max(time[before] - time[earlier] + time[later] - time[after], 1)
            speed = min(out_m / out_us, back_m / back_us)
            return int(speed > 3 * around and (speed * SECOND > _SUDDEN_M_S or min(out_m, back_m) > _ERRAND_M[minutes]))
    return 0


@kernel
def too_fast(metres: float, micros: int) -> bool:
    """Whether a lone jump beats both the ground and a flight with its time at the airports."""
    return metres * SECOND > max(micros * _GROUND_M_S, (micros - _AT_AIRPORTS) * _AIR_M_S)


@kernel
def _is_stray_end(time: Ints, lat: Floats, lon: Floats, end: int, beside: int, further: int) -> bool:
    """Whether a log's first or last fix is out of all reach of the two beside it, which agree."""
    jump_m = distance_m(lat[end], lon[end], lat[beside], lon[beside])
    step_m = distance_m(lat[beside], lon[beside], lat[further], lon[further])
    return bool(jump_m > max(1000.0, 10 * step_m) and jump_m * SECOND > _AIR_M_S * abs(time[end] - time[beside]))
