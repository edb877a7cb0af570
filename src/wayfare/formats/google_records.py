"""Records.json from Google Takeout, streamed: it runs to gigabytes."""

from collections.abc import Iterator

import polars as pl

from wayfare.formats.episodes import PERSON, from_e7
from wayfare.formats.jsontext import json_items
from wayfare.formats.points import in_chunks, points_frame
from wayfare.formats.registry import ReadOptions
from wayfare.formats.streams import Source


def read(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    rows = (
        (
            record.get("timestamp") or record.get("timestampMs"),
            from_e7(record.get("latitudeE7")),
            from_e7(record.get("longitudeE7")),
            record.get("accuracy"),
            record.get("deviceTag"),
        )
        for record in json_items(source, "locations.item")
    )
    for chunk in in_chunks(rows):
        fixes = points_frame(chunk, ("time", "lat", "lon", "accuracy_m", "log_source"), source.name)
        device = pl.col("log_source") if "log_source" in fixes.columns else pl.lit(None, pl.String)
        yield fixes.with_columns(user_id=pl.lit(PERSON), log_source=device.fill_null("Records"))
