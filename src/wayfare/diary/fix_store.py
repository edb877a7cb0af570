"""A diary's fixes: parts that never change, in memory or on disk, and an index of the runs of rows that count.

Appending an hour then costs an hour. The rows that it replaces leave the index, new ones come as a new part, and saving
links the parts that were not touched.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from wayfare.core.kernels import even_batches, run_offsets
from wayfare.core.storage import Saved, link_file, write_parquet
from wayfare.core.types import Ints

Result = TypeVar("Result")

_BATCH_ROWS = 2_000_000
_MOST_HELD = 10_000  # a process may map only so many files
_PART_ROWS = 125_000  # the most that one replaced row makes us write again
# More than so many parts of fewer rows are pooled, or hourly appends would leave thousands.
_SMALL_PARTS, _SMALL_PART_ROWS = 40, 10_000

# A run is `rows` consecutive rows of one person in one `part`, from row `first`. Their runs do not overlap in time.
_RUNS = {"user_id": pl.String(), **dict.fromkeys(("part", "first", "rows", "first_time", "last_time"), pl.Int64())}
_NO_RUNS = pl.DataFrame(schema=_RUNS)


def part_path(data: Path, table: str, number: int) -> Path:
    return data.joinpath(f"{table}/part-{number:05}.parquet")


@dataclass(frozen=True)
class _File:
    saved: Saved
    path: Path
    height: int
    inode: int  # the same in a later save that links it
    held: bytes | memoryview | None  # its bytes, for when a later save has removed it
    like: "_File | None" = None  # one that is known to have the same columns
    keeps: bool = False  # whether its rows stay in memory once read

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self.scan(lambda rows: rows.collect())

    @cached_property
    def schema(self) -> pl.Schema:
        return self.like.schema if self.like else self.scan(pl.LazyFrame.collect_schema)

    def scan(self, collect: Callable[[pl.LazyFrame], Result]) -> Result:
        with self.saved.reading():
            try:
                return collect(pl.scan_parquet(self.path, glob=False))
            except (OSError, pl.exceptions.PolarsError):
                if self.held is None or self.path.exists():
                    raise
                return collect(pl.scan_parquet(bytes(self.held)))


def _mapped(path: Path) -> memoryview:
    import pyarrow as pa  # Python's own mapping would keep each file open

    with pa.memory_map(str(path)) as file:
        return memoryview(file.read_buffer())


_Part = pl.DataFrame | _File


@dataclass(frozen=True)
class FixStore:
    parts: Sequence[_Part]  # at least one, for its columns
    runs: pl.DataFrame  # in order of person and time

    @classmethod
    def of(cls, fixes: pl.DataFrame, offsets: Ints | None = None) -> Self:
        """`offsets` says where each person's rows begin, if that is known."""
        if fixes.is_empty():
            return cls([fixes], _NO_RUNS)
        if offsets is None:
            offsets = run_offsets(fixes["user_id"])
            if fixes["user_id"].gather(offsets[:-1]).is_duplicated().any():
                return cls.of(fixes.sort("user_id", maintain_order=True))
        return cls([fixes], _runs_of(fixes, offsets, 0))

    @classmethod
    def open(cls, saved: Saved, table: str, earlier: Self | None = None) -> Self:
        """The files that an `earlier` store holds already are not mapped again."""
        held = {part.inode: part.held for part in (earlier.parts if earlier else ()) if isinstance(part, _File)}
        with saved.reading() as data:
            folder, index = data / table, data / f"{table}-index.parquet"
            with os.scandir(folder) as entries:
                inodes = {folder / name: inode for name, inode in sorted((each.name, each.inode()) for each in entries)}
            paths = list(inodes)
            if indexed := index.exists():
                runs = pl.read_parquet(index, glob=False)
            else:  # format 1
                times = (pl.read_parquet(path, columns=["user_id", "time"], glob=False) for path in paths)
                runs = pl.concat(_runs_of(t, run_offsets(t["user_id"]), n) for n, t in enumerate(times))
            heights = np.bincount(runs["part"].to_numpy(), runs["rows"].to_numpy(), len(paths))
            holds = os.name == "posix" and len(paths) <= _MOST_HELD  # Windows cannot remove a file that is mapped
            hold = _mapped if heights.sum() > _PART_ROWS else Path.read_bytes
            files: list[_File] = []
            for (path, inode), rows in zip(inodes.items(), heights, strict=True):
                # A file that is still mapped keeps its inode, so no other can have that number.
                kept = held[inode] if isinstance(held.get(inode), memoryview) else hold(path) if holds else None
                like = files[0] if files and indexed else None
                files.append(_File(saved, path, int(rows), inode, kept, like))
            return cls(files, runs)

    @classmethod
    def combine(cls, stores: Iterable[Self]) -> Self:
        """Stores of other people, or of other times, as one."""
        stores = list(stores)
        if len(filled := [store for store in stores if store.runs.height]) < 2 and (filled or stores)[-1].is_one_frame:
            return (filled or stores)[-1]
        parts: list[_Part] = []
        runs = []
        for store in stores:
            runs.append(store.runs.with_columns(pl.col("part") + len(parts)))
            parts += store.parts
        every_run = pl.concat(runs).sort("user_id", "first_time", maintain_order=True)
        used = every_run["part"].unique().sort().to_list() or [len(parts) - 1]
        renumbered = pl.col("part").replace_strict(used, range(len(used)), return_dtype=pl.Int64)
        return cls([parts[number] for number in used], every_run.with_columns(renumbered))

    @cached_property
    def schema(self) -> pl.Schema:
        """Every column of any part. One whose type differs between parts, but for numbers, is text."""
        types: dict[str, pl.DataType] = {}
        schemas = [part.schema for part in self.parts]
        for schema in {id(schema): schema for schema in schemas}.values():  # the files of one save share theirs
            for name, dtype in schema.items():
                known = types.setdefault(name, dtype)
                if known == pl.Null:
                    types[name] = dtype
                elif dtype not in (known, pl.Null):
                    types[name] = pl.Float64() if known.is_numeric() and dtype.is_numeric() else pl.String()
        return pl.Schema(types)

    @property
    def is_one_frame(self) -> bool:
        return len(self.parts) == 1 and not self.on_disk

    @property
    def on_disk(self) -> bool:
        return any(isinstance(part, _File) for part in self.parts)

    @property
    def is_stale(self) -> bool:
        """Whether a save has removed the files that this was opened from."""
        return any(isinstance(part, _File) and not part.saved.data.exists() for part in self.parts)

    def of_people(self, user_ids: Collection[str]) -> Self:
        return type(self)(self.parts, self.runs.filter(pl.col("user_id").is_in(list(user_ids))))

    def keeping(self) -> Self:
        """The same store, but each file is read once and then kept: for one short job on a few parts."""
        parts = [replace(part, keeps=True) if isinstance(part, _File) else part for part in self.parts]
        return type(self)(parts, self.runs)

    def without(self, user_id: str) -> Self:
        return type(self)(self.parts, self.runs.filter(pl.col("user_id") != user_id))

    def around(self, since: int, until: int) -> pl.DataFrame:
        """One person's rows between two instants, with the last before them and the first after."""
        first = max(self.runs["first_time"].search_sorted(since, "right") - 1, 0)
        rows = self._read(self.runs[first : self.runs["last_time"].search_sorted(until) + 1], None)
        times = rows["time"].to_physical()
        return rows[max(times.search_sorted(since, "right") - 1, 0) : times.search_sorted(until) + 1]

    def counts(self) -> pl.DataFrame:
        """user_id and fixes."""
        return self.runs.group_by("user_id").agg(fixes=pl.col("rows").sum())

    def split(self, spans: pl.DataFrame) -> tuple[Self, Self]:
        """The rows within each person's span (user_id, since, until: microseconds, half-open), and the others."""
        if self.runs.is_empty():
            return self, self
        runs = self.runs.join(spans.select("user_id", "since", "until"), "user_id", "left", maintain_order="left")
        touched = ((pl.col("last_time") >= pl.col("since")) & (pl.col("first_time") < pl.col("until"))).fill_null(False)
        whole = ((pl.col("first_time") >= pl.col("since")) & (pl.col("last_time") < pl.col("until"))).fill_null(False)
        inside, outside = [runs.filter(whole).select(*_RUNS)], [runs.filter(~touched).select(*_RUNS)]
        for (number,), cut in runs.filter(touched, ~whole).group_by("part"):
            lowest, rows = self._load(number, cut, ["user_id", "time"])
            times = rows["time"].to_physical().to_numpy()
            first, end = cut["first"].to_numpy() - lowest, (cut["first"] + cut["rows"]).to_numpy() - lowest
            edges = zip(first, end, cut.select("since", "until").to_numpy(), strict=True)
            since, until = np.array([a + np.searchsorted(times[a:b], span) for a, b, span in edges]).T
            for pieces, starts, ends in (outside, first, since), (inside, since, until), (outside, until, end):
                pieces.append(_runs_between(rows, starts, ends, number).with_columns(pl.col("first") + lowest))
        within, others = (pl.concat(pieces).sort("user_id", "first_time") for pieces in (inside, outside))
        return type(self)(self.parts, within), type(self)(self.parts, others)

    def batches(self, where: pl.Expr | None = None, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows that pass `where`, a few whole people at a time. There is always at least one batch."""
        for runs in _in_batches(self.runs):
            yield self._read(runs, where, columns)

    def pieces(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """All rows, in at least one piece. Unlike a batch, a piece may end within a person."""
        for runs in _in_batches(self.runs, whole_people=False):
            yield self._read(runs, None, columns)

    def read(self, where: pl.Expr | None = None) -> pl.DataFrame:
        return pl.concat(self.batches(where))

    def write(self, data: Path, table: str) -> None:
        """Parts that hold only the rows that count, so that other tools can read the folder, and their index."""
        (data / table).mkdir(parents=True, exist_ok=True)
        runs = self.runs.with_row_index("order")
        on_disk = {number: part for number, part in enumerate(self.parts) if isinstance(part, _File)}
        used = np.bincount(runs["part"].to_numpy(), runs["rows"].to_numpy(), len(self.parts))
        fits = {id(file.schema): file.schema for file in on_disk.values()}
        fitting = {key for key, schema in fits.items() if schema == self.schema}
        whole = [n for n, file in on_disk.items() if 0 < used[n] == file.height and id(file.schema) in fitting]
        small = [number for number in whole if used[number] < _SMALL_PART_ROWS]
        linked = [n for n in whole if on_disk[n].path.exists() and (len(small) <= _SMALL_PARTS or n not in small)]
        for parts, number in enumerate(linked):
            link_file(on_disk[number].path, part_path(data, table, parts))
        renumbered = pl.col("part").replace_strict(linked, range(len(linked)), return_dtype=pl.Int64)
        index = [self.runs.filter(pl.col("part").is_in(linked)).with_columns(renumbered)] if linked else []
        parts = len(linked)
        # New rows are the likeliest to be replaced by the next append, so they share no part with settled ones.
        settled = pl.col("part").is_in(list(on_disk))
        for pool in runs.filter(settled, ~pl.col("part").is_in(linked)), runs.filter(~settled):
            for some in _in_batches(pool, whole_people=False) if pool.height else ():
                rows, offsets = self._read(some, None), _joined_offsets(some)
                for first in range(0, rows.height, _PART_ROWS):
                    part = rows.slice(first, _PART_ROWS)
                    write_parquet(part, part_path(data, table, parts))
                    index.append(_runs_of(part, np.clip(offsets - first, 0, part.height), parts))
                    parts += 1
        if not index:
            write_parquet(pl.DataFrame(schema=self.schema), part_path(data, table, 0))
        every_run = pl.concat([_NO_RUNS, *index]).sort("user_id", "first_time", maintain_order=True)
        write_parquet(every_run, data / f"{table}-index.parquet")

    def _read(self, runs: pl.DataFrame, where: pl.Expr | None, columns: list[str] | None = None) -> pl.DataFrame:
        chosen = list(self.schema) if columns is None else columns
        ends = pl.col("first") + pl.col("rows")
        goes_on = (pl.col("part") == pl.col("part").shift()) & (pl.col("first") == ends.shift())
        slices = runs.group_by((~goes_on).fill_null(True).cum_sum().alias("slice"), maintain_order=True).agg(
            pl.col("part", "first").first(), pl.col("rows").sum()
        )
        pieces = {}
        for (number,), own in slices.group_by("part"):
            single = own.height == 1
            lowest, rows = self._load(
                number, own, chosen if single or where is None else None, where if single else None
            )
            for order, first, count in own.select("slice", "first", "rows").iter_rows():
                piece = rows if single else rows.slice(first - lowest, count)
                pieces[order] = piece if single or where is None else piece.filter(where).select(chosen)
        if not pieces:
            return pl.DataFrame(schema=self.schema).select(chosen)
        return pl.concat([pieces[order] for order in sorted(pieces)])

    def _load(
        self, number: int, runs: pl.DataFrame, columns: list[str] | None, where: pl.Expr | None = None
    ) -> tuple[int, pl.DataFrame]:
        """The first row of a part that these runs need, and the rows from there to the last."""
        lowest, end = runs.select(pl.col("first").min(), end=(pl.col("first") + pl.col("rows")).max()).row(0)
        part = self.parts[number]

        def wanted(rows: pl.LazyFrame) -> pl.LazyFrame:
            rows = rows if end - lowest == part.height else rows.slice(lowest, end - lowest)
            if part.schema != self.schema:
                rows = rows.select(
                    (pl.col(name) if name in part.schema else pl.lit(None)).cast(dtype).alias(name)
                    for name, dtype in self.schema.items()
                )
            rows = rows if where is None else rows.filter(where)
            return rows if columns is None else rows.select(columns)

        if isinstance(part, _File) and not part.keeps:
            return lowest, part.scan(lambda rows: wanted(rows).collect())
        return lowest, wanted((part.rows if isinstance(part, _File) else part).lazy()).collect(engine="in-memory")


def _runs_of(fixes: pl.DataFrame, offsets: Ints, part: int) -> pl.DataFrame:
    return _runs_between(fixes, offsets[:-1], offsets[1:], part)


def _runs_between(fixes: pl.DataFrame, starts: Ints, ends: Ints, part: int) -> pl.DataFrame:
    starts, ends = starts[ends > starts], ends[ends > starts]
    times = fixes["time"].to_physical()
    columns: tuple[Any, ...] = (fixes["user_id"].gather(starts), np.full(len(starts), part), starts, ends - starts)
    columns += (times.gather(starts), times.gather(ends - 1))
    return pl.DataFrame([pl.Series(name, values, _RUNS[name]) for name, values in zip(_RUNS, columns, strict=True)])


def _in_batches(runs: pl.DataFrame, *, whole_people: bool = True) -> list[pl.DataFrame]:
    people = run_offsets(runs["user_id"]) if whole_people else np.arange(runs.height + 1)
    rows_before = np.append(0, np.cumsum(runs["rows"].to_numpy()))[people]
    return [runs[people[first] : people[last]] for first, last in even_batches(rows_before, _BATCH_ROWS)] or [runs]


def _joined_offsets(runs: pl.DataFrame) -> Ints:
    """Where runs begin once they are written end to end. A person's runs become one unless another lies between."""
    joins = (pl.col("user_id") == pl.col("user_id").shift()) & (pl.col("order") == pl.col("order").shift() + 1)
    opens = runs.select(~joins.fill_null(False)).to_series().to_numpy()
    offsets = np.append(0, np.cumsum(runs["rows"].to_numpy()))
    return np.asarray(offsets[np.append(opens, True)])
