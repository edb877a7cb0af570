"""What the readers of logs share: raw values, or many small files of one layout, to frames of fixes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from wayfare.formats.files import limits
from wayfare.formats.files.jsontext import series_of
from wayfare.formats.files.streams import Source
from wayfare.formats.values.columns import parse_numbers
from wayfare.formats.values.times import parse_times

Row = Sequence[Any]
DEGREES_PER_SEMICIRCLE = 180 / 2**31
_SHARED_ROWS = 100_000
_NO_MODE = re.compile(
    r"(?i)[\d\s]*|other|unknown|undefined|generic|none|default|all|multi_?sport|.*(track|route|gps).*"
)


@lru_cache(maxsize=64)
def mode_of(kind: object) -> str | None:
    """A recording's sport or type as it is written, unless that is a code or names no way of travelling."""
    return kind.strip() if isinstance(kind, str) and not _NO_MODE.fullmatch(kind.strip()) else None


def in_chunks(items: Iterable[Any]) -> Iterator[list[Any]]:
    """Lists short enough that their Python objects take little memory."""
    items = iter(items)
    while chunk := list(islice(items, min(limits.CHUNK_ROWS, _SHARED_ROWS))):
        yield chunk


def point_frames(rows: Iterable[Row], names: Row, source: str, tz: str | None = "UTC") -> Iterator[pl.DataFrame]:
    return (points_frame(chunk, names, source, tz) for chunk in in_chunks(rows))


def points_frame(rows: Sequence[Row], names: Row, source: str, tz: str | None = "UTC") -> pl.DataFrame:
    """Rows may be short, or empty."""
    width = len(names)
    if set(map(len, rows)) != {width}:
        rows = [(*row, *[None] * width)[:width] for row in rows]
    flat = list(chain.from_iterable(rows))
    cells = (flat[at::width] for at in range(width))
    return typed_points(map(series_of, names, cells), source, tz)


def typed_points(raw: Iterable[pl.Series], source: str, tz: str | None = "UTC") -> pl.DataFrame:
    """Each column in the type that its name calls for. Empty ones are left out, but for time, lat and lon."""
    columns = []
    for values in raw:
        name = values.name
        if name == "time" or name.endswith("_at"):
            values = parse_times(values, tz=tz, source=source)
        elif name in ("lat", "lon") or name.endswith("_m"):  # some apps write numbers in the phone's own language
            values = parse_numbers(
                values, source=source, decimal="," if "," in str(values.drop_nulls().first()) else "."
            )
        else:
            values = values.cast(pl.String)
        if name in ("time", "lat", "lon") or values.count():
            columns.append(values)
    return pl.DataFrame(columns)


def repeated(text: str, rows: int) -> pl.Series:
    """A column of one text. Chunks of like size share a buffer, which nearly halves the memory of a long history."""
    if rows > _SHARED_ROWS:
        return pl.repeat(text, rows, eager=True)
    return _block_of(text, 1 << (rows - 1).bit_length())[:rows]


@lru_cache(maxsize=16)
def _block_of(text: str, rows: int) -> pl.Series:
    return pl.repeat(text, rows, eager=True)


def from_e7(values: pl.Series) -> pl.Series:
    """Degrees from ten-millionths. Some of Google's exports hold negative ones as unsigned 32-bit numbers."""
    return (values - (values > 1.8e9).cast(pl.Float64) * 2**32) / 1e7


def read_joined(
    sources: Sequence[Source], fields: Mapping[str, type[pl.DataType]], *, separator: str = ",", lines_above: int = 0
) -> pl.DataFrame:
    """The fields of each line, null where unreadable, and `file`: the index of the line's source."""
    bodies = []
    for source in sources:
        body = source.read().removeprefix(b"\xef\xbb\xbf").split(b"\n", lines_above)[lines_above:]
        lines, end, last = b"".join(body).rpartition(b"\n")
        is_cut = last.strip() and last.count(separator.encode()) < len(fields) - 1
        bodies.append(lines + end + (b"?" if is_cut else last) + b"\n" * bool(last))
    text = b"".join([separator.join(fields).encode(), b"\n", *bodies])
    leniently: dict[str, Any] = {"ignore_errors": True, "truncate_ragged_lines": True, "encoding": "utf8-lossy"}
    rows = pl.read_csv(text, separator=separator, schema=dict(fields), quote_char=None, **leniently)
    rows = rows.with_columns(file=np.repeat(np.arange(len(sources)), [body.count(b"\n") for body in bodies]))
    if all(rows[name].null_count() for name in fields):
        return rows.filter(pl.Series([bool(line.strip()) for line in text.split(b"\n")[1:-1]]))
    return rows
