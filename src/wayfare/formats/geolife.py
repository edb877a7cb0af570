"""GeoLife's .plt files, with the modes in each person's labels.txt. Times are UTC."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

import numpy as np
import polars as pl

from wayfare.core.errors import InputError
from wayfare.core.localtime import SECOND
from wayfare.core.schemas import TIME
from wayfare.formats.joined import people_of, read_joined
from wayfare.formats.registry import ReadOptions
from wayfare.formats.streams import Source
from wayfare.formats.times import parse_instants

_FIELDS = ("lat", "lon", "zero", "feet", "days", "date", "clock")
_POSITION = {"lat": pl.Float64(), "lon": pl.Float64()}
_DAY_ZERO = datetime(1899, 12, 30)
_DAYS_TO_1970 = 25_569


def read_together(sources: Sequence[Source], options: ReadOptions) -> pl.DataFrame:
    rows = _timed_rows(sources)
    files = rows.drop_in_place("file")
    fixes = rows.with_columns(people_of(files, [source.label for source in sources]))
    modes, first = [], 0
    for _, group in groupby(sources, lambda source: source.parts[:-1]):
        theirs = list(group)
        start, end = (files.search_sorted(index) for index in (first, first + len(theirs)))
        labels = theirs[0].beside("labels.txt", up=1) if theirs[0].person else None
        times = fixes["time"][start:end]
        modes.append(_modes(times, labels) if labels else pl.repeat(None, times.len(), dtype=pl.String, eager=True))
        first += len(theirs)
    mode = pl.concat(modes)
    return fixes.with_columns(mode=mode) if mode.count() else fixes


def _timed_rows(sources: Sequence[Source]) -> pl.DataFrame:
    """A line gives its time twice. The count of days is quicker to parse, and serves if the text bears it out."""
    rows, last_lines = read_joined(sources, _FIELDS, {**_POSITION, "days": pl.Float64()}, lines_above=6)
    days = rows["days"]
    if not days.null_count() and days.is_between(1, 100_000).all() and all(map(_times_agree, last_lines)):
        time = ((pl.col("days") - _DAYS_TO_1970) * 86_400 + 0.5).floor().cast(pl.Int64) * SECOND
    else:
        rows = read_joined(
            sources, _FIELDS, {**_POSITION, "date": pl.String(), "clock": pl.String()}, lines_above=6
        ).rows
        time = (
            pl.concat_str("date", "clock")
            .str.strip_chars()
            .str.to_datetime("%Y-%m-%d%H:%M:%S", time_unit="us", strict=False)
        )
    rows = rows.select("file", "lat", "lon", time=time.cast(TIME))
    if rows["time"].null_count() and (unread := rows.filter(pl.col("time").count().over("file") == 0)).height:
        raise InputError(f"{sources[unread['file'][0]].name} has no GeoLife dates and times from line 7 on.")
    return rows


def _times_agree(line: bytes) -> bool:
    try:
        days, date, clock = line.decode().split(",")[4:7]
        return abs((datetime.fromisoformat(f"{date} {clock}") - _DAY_ZERO).total_seconds() - float(days) * 86_400) < 0.5
    except (ValueError, TypeError):  # OziExplorer, whose format this is, leaves the text out or spells it freely
        return True


def _modes(times: pl.Series, labels: Source) -> pl.Series:
    """The label of the span that holds each time, ends included. Where spans overlap, the one that began last."""
    spans = read_joined(
        [labels],
        ("start", "end", "mode"),
        dict.fromkeys(("start", "end", "mode"), pl.String()),
        separator="\t",
        lines_above=1,
    ).rows
    spans = (
        spans.select(
            parse_instants(spans["start"], labels.name).to_physical(),
            parse_instants(spans["end"], labels.name).to_physical() + SECOND,
            pl.col("mode").str.strip_chars().str.to_lowercase(),
        )
        .drop_nulls()
        .sort("start", maintain_order=True)
    )
    edges = np.unique(np.concatenate([spans["start"], spans["end"]]))
    owner = np.full(len(edges) + 1, spans.height)
    for span, (first, last) in enumerate(
        zip(edges.searchsorted(spans["start"]), edges.searchsorted(spans["end"]), strict=True)
    ):
        owner[first + 1 : last + 1] = span
    slots = edges.searchsorted(times.to_physical().fill_null(0).to_numpy(), side="right")
    return spans["mode"].extend_constant(None, 1).gather(owner[slots])
