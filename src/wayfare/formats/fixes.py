"""Location fixes from files, folders, archives and tables."""

import importlib
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import polars as pl

from wayfare.core.errors import InputError, require_choice, warn
from wayfare.core.progress import progress
from wayfare.core.schemas import FIXES
from wayfare.core.tables import as_frame
from wayfare.core.threads import map_threads, thread_count
from wayfare.core.types import PathLike, TableLike
from wayfare.formats.files import limits
from wayfare.formats.files.people import UNNAMED_PERSON, as_one_user, with_people
from wayfare.formats.files.registry import READ_TOGETHER, format_of
from wayfare.formats.files.sources import find_logs
from wayfare.formats.files.streams import ReadOptions, Source, closing_archives
from wayfare.formats.geo import geoparquet_metadata, read_layer
from wayfare.formats.logs.layers import layer_fixes
from wayfare.formats.logs.points import repeated
from wayfare.formats.logs.tabular import chosen_columns, read_together, table_fixes
from wayfare.formats.values.clocks import split_zone
from wayfare.formats.values.dates import DATE_ORDERS

__all__ = ["Source", "as_fixes", "concat_fixes", "iter_fixes", "list_sources", "read_fixes"]

OnSkipped = Callable[[str, str], None]
_OPTIONAL = {"accuracy_m": pl.Float64(), "rejected": pl.String()}
_BATCH_BYTES = 16 << 20
_PEEKED_FRAMES = 3
_DAMAGED = "damaged row"


def read_fixes(
    source: PathLike | TableLike | Sequence[PathLike | TableLike],
    *,
    tz: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    user: str | None = None,
    skip_bad: bool = False,
) -> pl.DataFrame:
    """Fixes from `source`, a file, folder, glob, archive or table, or a list of them: user_id, time, lat, lon and the
    rest.

    Nothing is dropped or sorted; what cannot be parsed is null. `tz` is the zone of times that give none, `columns`
    maps our names to the table's, `date_order` is "dmy" or "mdy", and `user` makes everything one person's. With
    `skip_bad`, a file that cannot be read gives a warning in place of an error.
    """
    options: dict[str, Any] = {"tz": tz, "columns": columns, "date_order": date_order, "user": user}
    items = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    frames = [as_fixes(item, **options) for item in items if not isinstance(item, str | os.PathLike)]
    if paths:
        frames += iter_fixes(list_sources(paths, **options), skip_bad=skip_bad, **options)
    return concat_fixes(frames)


def as_fixes(
    table: TableLike,
    *,
    tz: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    user: str | None = None,
) -> pl.DataFrame:
    """A Polars, pandas, GeoPandas or Arrow table as fixes. One that is right already is not copied."""
    options = _options(tz, columns, date_order)
    if hasattr(table, "crs") and hasattr(table, "geometry"):
        frame = layer_fixes(read_layer(table), options, "the table")
    else:
        if getattr(getattr(table, "index", None), "tz", None) and table.index.name is None:  # a pandas time index
            table = table.rename_axis("time")
        frame = as_frame(table, "the fixes")
        schema = frame.schema
        wanted = FIXES | {name: dtype for name, dtype in _OPTIONAL.items() if name in schema}
        if columns or any(schema.get(name) != dtype for name, dtype in wanted.items()) or "accuracy" in schema:
            with Source("the table").explained():
                frame = table_fixes(frame, options, "the table")
    return _finished(frame, Source("the table", person=user, label=UNNAMED_PERSON))


def list_sources(
    source: PathLike | Iterable[PathLike],
    *,
    tz: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    user: str | None = None,
    known: Collection[str] = (),
) -> list[Source]:
    """Every log under the files, folders, globs and zip archives of `source`, once each, by name, with its person.

    `user` makes them all one person's; "{folder}" and "{file}" in it stand for each log's own folder and name.
    `known` are the people of a diary that the logs will be added to. The other options are those of `read_fixes`.
    """
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    options = _options(tz or "UTC", columns, date_order)
    with closing_archives():
        logs = find_logs(paths)
        if user is not None:
            return as_one_user(logs, str(user))
        is_lone = [log.name for log in logs] == [os.fspath(path) for path in paths[:1]]
        return with_people(logs, lambda log: _peek(log, options), known, is_lone=is_lone)


def _peek(source: Source, options: ReadOptions) -> pl.DataFrame | None:
    """The first fixes, in order; None if the log names its own people. Faults are told when it is read in earnest."""
    frames = [pl.DataFrame(schema=FIXES)]
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        for frame in islice(_read_one(replace(source, label=UNNAMED_PERSON), options), _PEEKED_FRAMES):
            if (frame["user_id"] != UNNAMED_PERSON).any():
                return None
            frames.append(frame[list(FIXES)])
    return pl.concat(frames).drop("user_id").fill_nan(None).drop_nulls().filter(pl.col("lat") != 0).sort("time")


def iter_fixes(
    sources: Iterable[Source],
    *,
    tz: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    user: str | None = None,
    skip_bad: bool = False,
    on_skipped: OnSkipped | None = None,
) -> Iterator[pl.DataFrame]:
    """The fixes of the `sources` that `list_sources` gave, in order, in frames of at most about two million rows.

    With `skip_bad`, `on_skipped(name, reason)` hears of each file that cannot be read; by default that is a warning.
    The other options are those of `read_fixes`.
    """
    options, sources = _options(tz, columns, date_order), list(sources)

    def failed(source: Source, error: InputError, kept: int = 0) -> None:
        if not skip_bad:
            raise error if len(sources) == 1 else type(error)(f"{error} To leave out such files, give --skip-bad.")
        reason = f"{error} Its first {kept:,} fixes were kept." if kept else str(error)
        on_skipped(source.name, reason) if on_skipped else warn(f"Skipped {source.name}: {reason}")

    def named(frame: pl.DataFrame) -> pl.DataFrame:
        is_everyone = user is not None and "{" not in str(user)
        return frame.with_columns(user_id=repeated(str(user), frame.height)) if is_everyone else frame

    total = sum(source.size for source in sources) if len(sources) > 1 else None
    with closing_archives(), progress("Reading", total) as advance:
        for wave in _waves(sources):
            if len(wave) == len(wave[0]) == 1:
                source, kept = wave[0][0], 0
                try:
                    for frame in _read_one(source, options):
                        yield from map(named, frame.iter_slices(limits.CHUNK_ROWS))
                        kept += frame.height
                except InputError as error:
                    failed(source, error, kept)
            else:
                for frames, failures in map_threads(lambda batch: _read_batch(batch, options), wave):
                    for failure in failures:
                        failed(*failure)
                    yield from map(named, concat_fixes(frames).iter_slices(limits.CHUNK_ROWS))
            advance(sum(source.size for batch in wave for source in batch))


def concat_fixes(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end, with every column of any. One whose type differs between them, but for numbers, is text."""
    frames = list(frames)
    if len(frames) < 2:
        return frames[0] if frames else pl.DataFrame(schema=FIXES)
    if all(frame.schema == frames[0].schema for frame in frames):
        return pl.concat(frames)
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for column in frame:
            if column.null_count() < column.len():
                types.setdefault(column.name, set()).add(column.dtype)
    common = {
        name: next(iter(found)) if len(found) == 1 else pl.String()
        for name, found in types.items()
        if len(found) == 1 or not all(dtype.is_numeric() for dtype in found)
    }

    def agreed(frame: pl.DataFrame) -> pl.DataFrame:
        changes = {name: common[name] for name, dtype in frame.schema.items() if common.get(name, dtype) != dtype}
        return frame.cast(changes, strict=False) if changes else frame  # type: ignore[arg-type]

    return pl.concat(map(agreed, frames), how="diagonal_relaxed")


def _options(tz: str | None, columns: Mapping[str, str] | None, date_order: str | None) -> ReadOptions:
    if tz is not None:
        split_zone(str(tz))
    if date_order is not None:
        require_choice("--date-order", date_order, DATE_ORDERS)
    return ReadOptions(tz and str(tz), chosen_columns(dict(columns or {})), date_order)


def _waves(sources: list[Source]) -> Iterator[list[list[Source]]]:
    """Batches of small files, a few at a time for as many threads. A large file is a wave to itself."""
    wave: list[list[Source]] = []
    room = 0
    for source in sources:
        size = source.size * (10 if source.name.lower().endswith((".gz", ".parquet", ".xlsx")) else 1)
        if size > _BATCH_BYTES:
            yield from filter(None, (wave, [[source]]))
            wave, room = [], 0
            continue
        if size > room or not wave:
            if len(wave) == min(2 * thread_count(), 8):
                yield wave
                wave = []
            wave.append([])
            room = _BATCH_BYTES
        wave[-1].append(source)
        room -= size
    yield from ([wave] if wave else [])


def _reader(name: str) -> Any:
    module, _, function = name.partition(".")
    return getattr(importlib.import_module(f"wayfare.formats.logs.{module}"), function or "read")


def _read_one(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    with source.explained():
        name = _format(source, options)
        rows = timed = damaged = 0
        for frame in [_reader(name)([source], options)] if name in READ_TOGETHER else _reader(name)(source, options):
            is_lost = pl.all_horizontal(pl.col("time", "lat", "lon").is_null())
            if frame["time"].null_count() and frame.select(is_lost.any()).item():
                frame = _rejecting(frame, is_lost, _DAMAGED)
                damaged += int((frame["rejected"] == _DAMAGED).sum())
                if "user_id" in frame:  # what stands there is no new person
                    near = pl.when(~is_lost).then("user_id").forward_fill().backward_fill()
                    frame = frame.with_columns(user_id=pl.when(is_lost).then(near).otherwise("user_id"))
            rows, timed = rows + frame.height, timed + frame["time"].count()
            yield _finished(frame, source)
    if damaged == rows > 0:
        raise InputError(f"{source.name} is cut short or damaged before its first fix.")
    if rows and not timed:
        warn(f"{source.name} has positions but no dates and times, so a diary can use none of it.")
    elif damaged:
        warn(f"{source.name} is cut short or damaged in {damaged:,} of {rows:,} rows. The others were read.")


def _rejecting(frame: pl.DataFrame, rows: pl.Expr, reason: str) -> pl.DataFrame:
    earlier = ["rejected"] if "rejected" in frame else []
    return frame.with_columns(rejected=pl.coalesce(*earlier, pl.when(rows).then(pl.lit(reason))))


def _format(source: Source, options: ReadOptions) -> str:
    name = format_of(source)
    if name == "tabular" and source.read(4) == b"PAR1":
        with source.on_disk() as path:
            return "layers" if geoparquet_metadata(path) else name
    return "tabular" if options.columns and name.startswith("taxis") else name


def _read_batch(
    batch: list[Source], options: ReadOptions
) -> tuple[list[pl.DataFrame], list[tuple[Source, InputError]]]:
    """Files of one fixed layout are parsed together; if that fails, singly, to find the one at fault."""

    def shared_format(source: Source) -> str | None:
        with suppress(InputError):
            name = _format(source, options)
            is_small_csv = name == "tabular" and source.ending in (".csv", ".tsv", ".txt") and source.size < 1 << 20
            return name if is_small_csv or (name in READ_TOGETHER and not source.device) else None
        return None

    frames, failures = [], []
    for (shared, _), group in groupby(batch, lambda source: (shared_format(source), bool(source.device))):
        sources = list(group)
        if shared and len(sources) > 1:
            with suppress(InputError), sources[0].explained():
                frame = (read_together if shared == "tabular" else _reader(shared))(sources, options)
                if not frame["time"].null_count():
                    frames.append(_finished(frame, replace(sources[0], person=None)))
                    continue
        for source in sources:
            try:
                frames += list(_read_one(source, options))
            except InputError as error:
                failures.append((source, error))
    return frames, failures


def _finished(frame: pl.DataFrame, source: Source) -> pl.DataFrame:
    """With a person on every row, our columns first, and the axes checked."""
    _check_axes(frame, source.name)
    people = frame.get_column("user_id", default=None)
    if source.device and "log_source" not in frame.columns:
        device = repeated(source.device, frame.height)
        frame = frame.with_columns(log_source=device if people is None else pl.coalesce("user_id", device))
    if source.person is not None or people is None or (people.null_count() == people.len() > 0):
        frame = frame.with_columns(user_id=repeated(str(source.person or source.label), frame.height))
    elif people.null_count():
        frame = _rejecting(frame, pl.col("user_id").is_null(), "no user id")
        frame = frame.with_columns(pl.col("user_id").fill_null(source.label))
    # Phones give a negative accuracy for a position that is invalid. Where all are negative, it is only unknown.
    if "accuracy_m" in frame and (frame["accuracy_m"] < 0).any() and (frame["accuracy_m"] > 0).any():
        frame = _rejecting(frame, pl.col("accuracy_m") < 0, "negative accuracy")
    if frame.columns[:4] == list(FIXES):
        return frame
    return frame[[*FIXES, *(name for name in frame.columns if name not in FIXES)]]


def _check_axes(frame: pl.DataFrame, source: str) -> None:
    step = frame.height // 2000 + 1
    lat, lon = (abs(frame[name].gather_every(step).to_numpy()) for name in ("lat", "lon"))
    placed = int(((lat > 0) & (lon > 0)).sum())
    if ((lat > 90) & (lat <= 180) & (lon <= 90)).sum() * 2 > placed:
        raise InputError(
            f"In {source}, latitude and longitude look swapped: most latitudes are beyond 90°, and all is well when "
            "the two are exchanged. Name them the other way round, as in --columns lat=lon,lon=lat."
        )
    if ((lat > 180) | (lon > 360)).sum() * 2 > placed > 2:
        raise InputError(
            f"In {source}, most positions are not degrees of latitude and longitude. Name the columns that are with "
            "--columns lat=NAME,lon=NAME, or save projected points as a GeoPackage with their coordinate system."
        )
