"""CSV and its relatives: the layout from the first rows, then the rest in blocks."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import polars as pl

from wayfare.core.errors import InputError
from wayfare.formats import limits
from wayfare.formats.headers import SAMPLE_ROWS, column_names, find_header, without_empty_rows, without_footer
from wayfare.formats.streams import HEAD_BYTES, Source

_PLAIN_DECIMAL = re.compile(r"-?\d+\.\d+")
csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    unnamed: list[str]
    lines_above: int  # lines before the first row of data
    sample: list[list[str]]
    encoding: str
    is_plain: bool  # Polars can split it: no runs of spaces, and no space before a quote


@contextmanager
def open_text(source: Source) -> Iterator[IO[str]]:
    """UTF-8 or UTF-16 text, with any kind of line end."""
    with source.open() as file:
        try:
            yield io.TextIOWrapper(file, json.detect_encoding(source.read(4)))
        except UnicodeError as error:
            raise _not_text(source) from error


def _not_text(source: Source, line: int | None = None) -> InputError:
    return InputError(
        f"{source.name} is in no format that Wayfare knows, or its encoding is not UTF-8 or UTF-16"
        f"{f' (see line {line:,})' if line else ''}. If it is a table, save it as 'CSV UTF-8'."
    )


def read_delimited(source: Source, may_be_number: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    """The table in chunks, at least one. Columns are text, but for plain decimals in columns that `may_be_number`."""
    layout = find_layout(source)
    types = {
        name: pl.Float64() if may_be_number(name) and _has_decimals(layout, index) else pl.String()
        for index, name in enumerate(layout.names)
    }
    line = layout.lines_above + 1
    for block, is_last in _blocks(source, layout):
        table = _parse(block, layout, types, source, line)
        line += table.height
        table = without_empty_rows(table)
        table = table.drop(name for name in layout.unnamed if table[name].null_count() == table.height)
        yield without_footer(table) if is_last else table


def _has_decimals(layout: Layout, index: int) -> bool:
    cells = [row[index] for row in layout.sample[:20] if index < len(row) and row[index]]
    could_be_thousands = layout.separator != "," and all(re.search(r"\.\d{3}$", cell) for cell in cells)
    return bool(cells) and all(_PLAIN_DECIMAL.fullmatch(cell) for cell in cells) and not could_be_thousands


def find_layout(source: Source) -> Layout:
    with source.open() as file:
        head = file.read(HEAD_BYTES)
        while len(head) >= HEAD_BYTES and head.count(b"\n") + head.count(b"\r") < 10 and (more := file.read(len(head))):
            head += more
            _check_line(source, len(head) // 10)
        is_whole = not file.read(1)
    encoding = json.detect_encoding(head)
    text = head.decode(encoding, errors="replace")
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", text[:2000])) > 2 or text[:2000].count("\0") > len(text[:2000]) // 4:
        raise _not_text(source)
    lines = io.StringIO(text, newline=None).readlines()
    lines = lines if is_whole else lines[:-1]
    if lines and (told := re.fullmatch(r'"?sep=(.)"?\W*', lines[0])):
        lines[0], separators = "\n", [told[1]]
    else:
        separators = [mark for mark in "\t;|," if mark in text] or [","]
    readings = [_reading(lines, separator, encoding) for separator in separators]
    layout = max(readings, key=lambda reading: reading[0])[1]
    if len(layout.names) == 1 and (spaced := _reading(lines, " ", encoding))[0][0] and len(spaced[1].names) > 2:
        layout = spaced[1]
    if len(layout.names) > limits.MAX_COLUMNS:
        raise InputError(f"{source.name} has over {limits.MAX_COLUMNS:,} columns, which is the limit.")
    return layout


def _reading(lines: list[str], separator: str, encoding: str) -> tuple[tuple[bool, float], Layout]:
    """The layout if this is the separator, and how well that fits."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    with suppress(csv.Error):
        for row in islice(reader, SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    header, start = find_header(rows)
    sample = [row for row in rows[start:] if any(row)]
    heading = [] if header is None else rows[header]
    width, agreeing = Counter(map(len, sample)).most_common(1)[0] if sample else (len(heading), 1)
    if separator == "," and heading and width == len(heading) + 1 and _has_row_names(sample):
        heading = ["", *heading]
    names = column_names(heading, len(heading) or width)
    unnamed = [name for index, name in enumerate(names) if index >= len(heading) or not heading[index]]
    plain = separator != " " and not any(f'{separator} "' in line for line in lines[:SAMPLE_ROWS])
    fits = len(heading) > 1 and abs(len(heading) - width) <= 1
    score = (fits, (width > 1) * (round(agreeing / max(len(sample), 1), 1) + min(width, 3)) + (len(heading) > 1))
    return score, Layout(separator, names, unnamed, ends[start], sample, encoding, plain)


def _has_row_names(sample: list[list[str]]) -> bool:
    """R writes row numbers under no heading."""
    return len(sample) > 1 and all(row[0] == str(number) and row[-1] for number, row in enumerate(sample, 1))


def _check_line(source: Source, length: int) -> None:
    if length > limits.MAX_LINE_BYTES:
        raise InputError(
            f"{source.name} has a row of over {limits.MAX_LINE_BYTES >> 20} MB, which is the limit. "
            "A quote may be unclosed."
        )


def _blocks(source: Source, layout: Layout) -> Iterator[tuple[bytes, bool]]:
    """Whole rows of data as UTF-8, each block under a line of numbered headings with one to spare."""
    heading = layout.separator.join(map(str, range(len(layout.names) + 1))).encode() + b"\n"
    as_it_is = layout.encoding == "utf-8" and not re.search(rb"\r(?!\n|\Z)", source.read(HEAD_BYTES))
    with source.open() if as_it_is else open_text(source) as file:
        for _ in range(layout.lines_above):
            file.readline()
        while True:
            block: Any = file.read(limits.CHUNK_BYTES)
            is_last, quote = len(block) < limits.CHUNK_BYTES, b'"' if as_it_is else '"'
            parts, length = [block], 0
            open_quote = not is_last and quote in block and block.count(quote) % 2
            while not is_last and (line := file.readline(limits.MAX_LINE_BYTES + 1)):
                parts.append(line)
                _check_line(source, length := length + len(line))
                open_quote ^= line.count(quote) % 2  # type: ignore[arg-type]
                if not open_quote or len(parts) > 1000:  # a stray quote never closes
                    break
            yield b"".join([heading, *(parts if as_it_is else map(str.encode, parts))]), is_last
            if is_last:
                return


def _parse(block: bytes, layout: Layout, types: dict[str, pl.DataType], source: Source, line: int) -> pl.DataFrame:
    width = len(layout.names)
    last_row = block[block.rfind(b"\n") + 1 :]
    full_rows = len(layout.sample) > 1 and all(len(row) >= width for row in layout.sample[:-1])
    if (
        full_rows
        and re.search(rb"\d", last_row)
        and b'"' not in last_row
        and last_row.count(layout.separator.encode()) < width - 1
    ):
        raise InputError(f"{source.name} is cut short: it ends in the middle of line {line + block.count(10) - 1:,}.")
    for dtypes in (list(types.values()), [pl.String()] * width) if layout.is_plain else ():
        schema = {str(index): dtype for index, dtype in enumerate([*dtypes, pl.String()])}
        with suppress(pl.exceptions.PolarsError):
            table = pl.read_csv(block, separator=layout.separator, schema=schema, null_values="")
            if table[str(width)].null_count() == table.height:
                return table.drop(str(width)).rename(dict(zip(schema, layout.names, strict=False)))
    return _parse_slowly(block, layout, source, line)


def _parse_slowly(block: bytes, layout: Layout, source: Source, line: int) -> pl.DataFrame:
    """Python's reader takes stray quotes and ragged rows, and can say on which line a file is broken."""
    try:
        text = block.decode()
    except UnicodeDecodeError as error:
        raise _not_text(source, line + block.count(10, 0, error.start) - 1) from None
    text = re.sub(rf'" +(?=[{re.escape(layout.separator)}\r\n])', '"', text) if layout.separator != " " else text
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=layout.separator, skipinitialspace=True, strict=True)
    width, rows, done = len(layout.names), [], 1
    try:
        for row in islice(reader, 1, None):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"Line {line + done - 1:,} of {source.name} has {len(row)} fields where the header has {width}. "
                    f"A value with {layout.separator!r} in it must be in quotes."
                )
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{source.name} is cut short or has a stray quote at line {line + done - 1:,}: {error}."
        ) from None
    return pl.DataFrame(rows, schema=dict.fromkeys(layout.names, pl.String), orient="row")
