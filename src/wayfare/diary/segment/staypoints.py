"""Staypoints and gaps: every spell in which a person kept still, activity or wait, and the unexplained silences."""

import numpy as np
import polars as pl

from wayfare.core.geodesy import distance_m, east_scale, hop_m, offset_m, shifted
from wayfare.core.kernels import kernel
from wayfare.core.localtime import MINUTE, SECOND
from wayfare.core.types import Bools, Floats, Ints
from wayfare.diary.segment.silence import find_silences, usual_travel
from wayfare.diary.segment.stays import EVERY_ROW, scan_stays
from wayfare.diary.segment.track import Track
from wayfare.diary.settings import MAX_SILENT_STOP, Settings, microseconds

_SEEN_SHARE = 0.55  # of the shortest stop must lie between fixes; the rest may hide in the steps at its ends
LASTED_SHARE = 0.85  # of the shortest stop must be estimated between sparse fixes, since the estimate errs both ways
SAME_SPOT, _DRIFT = 1.25, 2.5  # in radii: stays this close are one, unless the fixes between them went further
_LONG_SLEEP = 45 * MINUTE  # a receiver's first fixes after this may be off by the whole drift
_GOOD_FIX_M = 20
_MAX_APPROACH = 3 * MINUTE
_MAX_SILENCE = microseconds(MAX_SILENT_STOP)


def find_staypoints(
    track: Track, accuracy_m: pl.Series | None, settings: Settings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Staypoints (start, end, lat, lon) and gaps (start, end, reason), on the track's clock."""
    shortest, radius_m = microseconds(settings.min_duration), float(settings.radius_m)
    spans, centres = scan_stays(
        track.clock, track.lat, track.lon, EVERY_ROW, track.offsets, radius_m, int(shortest * _SEEN_SHARE)
    )
    silences = find_silences(track, settings)
    row, restful, explained = (silences[name].to_numpy() for name in ("row", "restful", "explained"))

    # A phone that slept marks a staypoint with its last fix, however briefly it was seen there, unless it wakes at one.
    sure = spans[track.clock[spans[:, 1]] - track.clock[spans[:, 0]] >= shortest]
    left_sure, right_sure = _staypoint_holding(sure, row) >= 0, _staypoint_holding(sure, row + 1) >= 0
    slept_after = restful & (explained | ~right_sure) & ~(left_sure & right_sure)
    slept_before = restful & ~slept_after & ~left_sure
    unseen = row[slept_after & (_staypoint_holding(spans, row) < 0)]
    stayed = np.concatenate([spans, np.column_stack([unseen, unseen])])
    order = np.argsort(stayed[:, 0])
    centres = np.concatenate([centres, np.column_stack([track.lat[unseen], track.lon[unseen]])])[order]
    spans = stayed[order]
    count = _merge(track.clock, track.lat, track.lon, spans, centres, _blur(spans, accuracy_m), radius_m)
    spans, centres = spans[:count], centres[:count]
    _trim(track.clock, track.lat, track.lon, spans, centres, radius_m)

    # Between two sure staypoints, nothing tells when in a long silence the person moved: that stays a gap.
    before, after = _staypoint_holding(spans, row), _staypoint_holding(spans, row + 1)
    gaps = silences.filter(~((before >= 0) & (before == after) | slept_after | slept_before | explained))

    # Time to spare in the step at either end goes to the staypoint where the phone slept, or else half of it does.
    first, last = spans.T
    early_share = 1 + np.isin(first - 1, row[slept_before]).astype(int) - np.isin(first - 1, row[slept_after])
    late_share = 1 + np.isin(last, row[slept_after]).astype(int) - np.isin(last, row[slept_before])
    early = _spare(track, first, -1, gaps["row"].to_numpy()) * early_share // 2
    late = _spare(track, last, 1, gaps["row"].to_numpy()) * late_share // 2
    staypoints = pl.DataFrame(
        {
            "start": track.clock[first] - early,
            "end": track.clock[last] + late,
            "lat": centres[:, 0],
            "lon": centres[:, 1],
        }
    )
    doubt = np.minimum((_step(track, first, -1)[0] + _step(track, last, 1)[0]) // 2, shortest * (1 - LASTED_SHARE))
    lasted = pl.col("end") - pl.col("start") + pl.Series(doubt) >= shortest
    return staypoints.filter(lasted), gaps.select("start", "end", reason=pl.lit("silence"))


def _blur(spans: Ints, accuracy_m: pl.Series | None) -> Floats:
    """How much further than a good fix each staypoint may be from where it seems, by its fixes' own accuracy."""
    if accuracy_m is None:
        return np.zeros(len(spans))
    rows = spans[:, :1] + (spans[:, 1:] - spans[:, :1]) * np.arange(5) // 4
    stated = accuracy_m.gather(rows.ravel()).fill_nan(0).fill_null(0).to_numpy().reshape(rows.shape)
    return np.asarray(np.maximum(np.median(stated, axis=1) - _GOOD_FIX_M, 0))


def _staypoint_holding(spans: Ints, rows: Ints) -> Ints:
    """The staypoint that each fix belongs to, or -1."""
    staypoint = np.searchsorted(spans[:, 0], rows, side="right") - 1
    return np.where(np.append(spans[:, 1], -1)[staypoint] >= rows, staypoint, -1)


def _step(track: Track, rows: Ints, side: int) -> tuple[Ints, Floats, Bools]:
    """The time and length of the step before (-1) or after (1) each fix, and whether there is one."""
    there, here = np.clip(rows + side, 0, len(track.clock) - 1), np.clip(rows, 0, len(track.clock) - 1)
    real = (track.person_at(track.clock[here]) == track.person_at(track.clock[there])) & (here != there)
    metres = distance_m(track.lat[here], track.lon[here], track.lat[there], track.lon[there])
    return np.abs(track.clock[there] - track.clock[here]) * real, metres, real


def _spare(track: Track, rows: Ints, side: int, gap_rows: Ints) -> Ints:
    """The time in the step before (-1) or after (1) each fix that its travel does not need, in even seconds."""
    micros, metres, real = _step(track, rows, side)
    next_micros, next_metres, next_real = _step(track, rows + side, side)
    at_next_speed = np.where(next_real, metres * next_micros / np.maximum(next_metres, 1e-3), np.inf)
    needed = np.maximum(np.minimum(usual_travel(metres), np.maximum(at_next_speed, metres / 40 * SECOND)), SECOND)
    usable = real & ~np.isin(np.minimum(rows, rows + side), gap_rows)
    return np.where(usable, np.maximum(micros - needed, 0) // (2 * SECOND) * 2 * SECOND, 0).astype(np.int64)


@kernel
def _merge(clock: Ints, lat: Floats, lon: Floats, spans: Ints, centres: Floats, blur_m: Floats, radius_m: float) -> int:
    """Join consecutive stays at one spot between which the position only drifted, in place, and count the rest."""
    count = 0
    for staypoint in range(len(spans)):
        first, last, here_lat, here_lon = (
            spans[staypoint, 0],
            spans[staypoint, 1],
            centres[staypoint, 0],
            centres[staypoint, 1],
        )
        if count:
            open_lat, open_lon, open_last = centres[count - 1, 0], centres[count - 1, 1], spans[count - 1, 1]
            scale = east_scale(open_lat)
            slept = first == open_last + 1 and clock[first] - clock[open_last] >= _LONG_SLEEP
            blur = blur_m[staypoint - 1] + blur_m[staypoint]
            apart = hop_m(open_lat, open_lon, scale, here_lat, here_lon)
            same = apart <= max((_DRIFT if slept else 0) * radius_m, SAME_SPOT * radius_m + blur)
            for row in range(open_last + 1, first + 1):
                same = same and clock[row] - clock[row - 1] <= _MAX_SILENCE
                same = same and hop_m(open_lat, open_lon, scale, lat[row], lon[row]) <= _DRIFT * radius_m + blur
                if not same:
                    break
            if same:
                share = (clock[last] - clock[first] + 1) / (clock[last] - clock[spans[count - 1, 0]] + 1)
                east, north = offset_m(open_lat, open_lon, scale, here_lat, here_lon)
                centres[count - 1, 0], centres[count - 1, 1] = shifted(open_lat, open_lon, east * share, north * share)
                spans[count - 1, 1] = last
                continue
        spans[count, 0], spans[count, 1], centres[count, 0], centres[count, 1] = first, last, here_lat, here_lon
        count += 1
    return count


@kernel
def _trim(clock: Ints, lat: Floats, lon: Floats, spans: Ints, centres: Floats, radius_m: float) -> None:
    """Give the walk in from the radius, and out to it, back to the trips. Works in place."""
    for staypoint in range(len(spans)):
        scale = east_scale(centres[staypoint, 0])
        for side in range(2):
            edge, step = spans[staypoint, side], 1 - 2 * side
            if 0 <= edge - step < len(clock) and abs(clock[edge] - clock[edge - step]) > _MAX_APPROACH:
                continue  # the phone slept here, so this fix is no walk
            row = edge
            while row != spans[staypoint, 1 - side] and abs(clock[row] - clock[edge]) <= _MAX_APPROACH:
                if hop_m(centres[staypoint, 0], centres[staypoint, 1], scale, lat[row], lon[row]) <= 0.35 * radius_m:
                    spans[staypoint, side] = row
                    break
                row += step
