"""Garmin's FIT and Training Center XML. A point with a pulse but no position is kept, with a null position."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from wayfare.core.errors import InputError
from wayfare.formats.files.streams import ReadOptions, Source
from wayfare.formats.files.xmltext import local_name, records
from wayfare.formats.logs.points import DEGREES_PER_SEMICIRCLE, Row, mode_of, point_frames, points_frame

_EPOCH_S = 631_065_600  # 1989-12-31
_FIRST_REAL_TIME = 0x10000000  # below this, seconds since the device was switched on
_TAGS = {"time": "Time", "lat": "LatitudeDegrees", "lon": "LongitudeDegrees", "altitude_m": "AltitudeMeters"}


def tcx(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    def row(point: Any) -> Row:
        values = {local_name(element.tag): element.text for element in point.iter()}
        activity = next(point.iterancestors("{*}Activity"), {})  # type: ignore[var-annotated]
        return *map(values.get, _TAGS.values()), mode_of(activity.get("Sport"))

    points = records(source, "TrainingCenterDatabase", "Trackpoint")
    return point_frames((() if point is None else row(point) for _, point in points), [*_TAGS, "mode"], source.name)


def fit(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    rows = []
    sports: dict[int, str | None] = {}
    for name, values in _messages(source):
        if name == "record":
            seconds = values.get("timestamp", 0)
            time = seconds + _EPOCH_S if seconds >= _FIRST_REAL_TIME else None
            altitude = values.get("enhanced_altitude", values.get("altitude"))
            rows.append((time, *map(values.get, ("position_lat", "position_long", "gps_accuracy")), altitude))
        elif name == "session" or not sports:  # a session may be written before its records, or after
            sports[values.get("start_time", 0) + _EPOCH_S] = mode_of(values.get("sport"))
    fixes = points_frame(rows, ("time", "lat", "lon", "accuracy_m", "altitude_m"), source.name)
    if rows and not any(rows[-1]):  # records just before the damage was noticed may be nonsense, which their times show
        step = pl.col("time").diff().dt.total_seconds().fill_null(0)
        fixes = fixes.select(pl.when(step.is_between(0, 86_400).cum_min()).then(pl.all()))
    if any(sports.values()):
        starts, modes = zip(*sorted(sports.items()), strict=True)
        session = pl.Series(starts[1:], dtype=pl.Int64).search_sorted(fixes["time"].dt.epoch("s"), side="right")
        fixes = fixes.with_columns(mode=pl.Series(modes, dtype=pl.String).gather(session))
    yield fixes.with_columns(pl.col("lat", "lon") * DEGREES_PER_SEMICIRCLE)


def _messages(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    """Up to any damage, for which an empty record stands."""
    import fitdecode

    data = source.read()
    if data[8:12] != b".FIT":
        raise InputError(f"{source.name} is no FIT file.")
    crc = fitdecode.CrcCheck.RAISE
    if not any(data[4:8]):  # never closed, so the header has no size
        data, crc = (
            data[:4] + (len(data) - data[0]).to_bytes(4, "little") + data[8:] + b"\0\0",
            fitdecode.CrcCheck.DISABLED,
        )
    try:
        for frame in fitdecode.FitReader(
            data, processor=None, check_crc=crc, error_handling=fitdecode.ErrorHandling.IGNORE
        ):
            if frame.frame_type == fitdecode.FIT_FRAME_DATA and frame.name in ("record", "sport", "session"):
                yield (
                    frame.name,
                    {field.name: field.value for field in frame.fields if isinstance(field.value, int | float | str)},
                )
    except fitdecode.FitHeaderError:  # padding, where another file might have been chained
        return
    except Exception:  # on damaged bytes fitdecode raises many kinds, assertions among them
        yield "record", {}
