"""Records.json from Google Takeout, streamed: it runs to gigabytes."""

from collections.abc import Iterator

import polars as pl

from wayfare.formats.episodes import PERSON, from_e7_column
from wayfare.formats.jsontext import json_items
from wayfare.formats.points import in_chunks, points_frame, repeated
from wayfare.formats.registry import ReadOptions
from wayfare.formats.streams import Source

_KEYS = {
    "time": "timestamp",
    "old_time": "timestampMs",
    "lat": "latitudeE7",
    "lon": "longitudeE7",
    "accuracy_m": "accuracy",
    "log_source": "deviceTag",
}


def read(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    keys = tuple(_KEYS.values())
    for rows in in_chunks(tuple(map(record.get, keys)) for record in json_items(source, "locations.item")):
        fixes = points_frame(rows, list(_KEYS), source.name)
        devices = fixes.get_column("log_source", default=pl.Series([None], dtype=pl.String)).fill_null("Records")
        yield fixes.with_columns(
            from_e7_column(fixes["lat"]),
            from_e7_column(fixes["lon"]),
            time=pl.coalesce(pl.col("^(old_)?time$")),
            user_id=repeated(PERSON, len(rows)),
            log_source=repeated(devices[0], len(rows)) if (devices == devices[0]).all() else devices,
        ).drop("old_time", strict=False)
