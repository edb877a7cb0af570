"""A batch's clean fixes on one joint clock.

People are laid end to end in time, with a margin between them. The batch is then a single timeline, and one binary
search finds the fix, or the episode, at any instant of any person.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from wayfare.core.kernels import frozen, kernel
from wayfare.core.localtime import DAY
from wayfare.core.schemas import TIME
from wayfare.core.types import Array, Floats, Ints
from wayfare.diary.flags import SILENCE

_MARGIN = 10 * DAY


@dataclass(frozen=True)
class Track:
    clock: Ints
    lat: Floats
    lon: Floats
    offsets: Ints
    shifts: Ints  # per person: the joint clock less the real time
    origins: Ints  # per person: where their stretch of the joint clock begins

    @classmethod
    def of(cls, time: Ints, lat: Floats, lon: Floats, offsets: Ints) -> Self:
        counts = np.diff(offsets)
        first, last = np.zeros((2, len(counts)), np.int64)
        first[counts > 0] = time[offsets[:-1][counts > 0]]
        last[counts > 0] = time[offsets[1:][counts > 0] - 1]
        lengths = last - first + _MARGIN
        origins = np.cumsum(lengths) - lengths
        clock = np.empty(len(time), np.int64)
        for start, end, shift in zip(offsets, offsets[1:], origins - first, strict=False):
            np.add(time[start:end], shift, out=clock[start:end])
        return cls(frozen(clock, np.int64), lat, lon, offsets, origins - first, origins)

    def person_at(self, clock: Array) -> Ints:
        return np.searchsorted(self.origins, clock, side="right") - 1

    def covers(self, person: Array, clock: Array) -> Array:
        """Whether each instant lies within the fixes of a person who has some."""
        return np.asarray(
            (self.clock[self.offsets[person]] <= clock) & (clock <= self.clock[self.offsets[person + 1] - 1])
        )

    def row_at(self, clock: Array) -> Ints:
        """The last fix at or before each instant."""
        rows = np.empty(np.size(clock), np.int64)
        _rows_at(self.clock, frozen(np.ravel(clock), np.int64), rows)
        return rows.reshape(np.shape(clock))

    @cached_property
    def silences(self) -> Ints:
        return self.long_steps(SILENCE)

    def is_silent(self, start: Array, end: Array) -> Array:
        """Whether more than SILENCE of each span passes between two fixes."""
        rows = self.silences
        since, until = np.append(self.clock[rows], np.iinfo(np.int64).max), self.clock[rows + 1]
        first = np.searchsorted(until, start + SILENCE, side="right")
        return np.asarray(np.maximum(since[first], start) < end - SILENCE)

    def dated(self, table: pl.DataFrame, user_ids: pl.Series) -> pl.DataFrame:
        """The table with the person, user_id, started_at and finished_at that its `start` and `end` stand for."""
        person = self.person_at(table["start"].to_numpy())
        shift = pl.Series(self.shifts[person])
        return table.with_columns(
            person=person,
            user_id=user_ids.gather(person),
            started_at=(pl.col("start") - shift).cast(TIME),
            finished_at=(pl.col("end") - shift).cast(TIME),
        )

    def timed(self, table: pl.DataFrame, user_ids: pl.Series) -> pl.DataFrame:
        """The inverse of `dated`, for the rows of these people."""
        people = user_ids.to_frame("user_id").with_columns(shift=self.shifts).with_row_index("person")
        return (
            table.join(people, on="user_id", maintain_order="left")
            .with_columns(
                start=pl.col("started_at").to_physical() + pl.col("shift"),
                end=pl.col("finished_at").to_physical() + pl.col("shift"),
            )
            .drop("shift")
        )

    def long_steps(self, at_least: int) -> Ints:
        """The fixes after which so long passes before the next, of any person."""
        rows = np.empty(len(self.clock), np.int64)
        return rows[: _long_steps(self.clock, at_least, rows)].copy()

    def ends(self) -> tuple[Ints, Ints]:
        """The first and last instant of each person who has a fix."""
        present = np.diff(self.offsets) > 0
        return self.clock[self.offsets[:-1][present]], self.clock[self.offsets[1:][present] - 1]


@kernel
def _long_steps(clock: Ints, at_least: int, rows: Ints) -> int:
    count = 0
    for row in range(len(clock) - 1):
        if clock[row + 1] - clock[row] >= at_least:
            rows[count] = row
            count += 1
    return count


@kernel
def _rows_at(clock: Ints, instants: Ints, rows: Ints) -> None:
    """Each search gallops on from the last: instants mostly come in order, and a whole search would miss the cache."""
    low = -1
    for at, instant in enumerate(instants):
        if low >= 0 and clock[low] > instant:
            low = -1
        stride = 16
        while low + stride < len(clock) and clock[low + stride] <= instant:
            low, stride = low + stride, stride * 4
        high = min(low + stride, len(clock))
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if clock[middle] <= instant else (low, middle)
        rows[at] = low
