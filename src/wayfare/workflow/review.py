"""A saved diary that is kept open, to be read and corrected by several people at once."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from wayfare.core.errors import InputError, StorageError, WayfareError
from wayfare.core.storage import FORMAT_VERSION, Saved, drafting, open_saved
from wayfare.core.types import PathLike, TableLike
from wayfare.diary.fix_store import FixStore
from wayfare.diary.model import KIND, WAIT_S, Diary
from wayfare.diary.tables import STORES
from wayfare.formats.fixes import as_fixes
from wayfare.labels.confirming import checked_days
from wayfare.labels.edits import CUTTING, ERASING, read_edits
from wayfare.labels.questions import next_questions
from wayfare.workflow.building import build_on, settings_of
from wayfare.workflow.correcting import OwnWorld, correct
from wayfare.workflow.run_folder import RunFolder
from wayfare.workflow.study import diary_in

_WriteFixes = Callable[[FixStore], None]

_COLUMNS = ("target", "id", "field", "value")


class Review:
    """The diary at `path`, or that of the run there. Any thread may call it. A change is saved before it returns."""

    def __init__(self, path: PathLike) -> None:
        self.path = diary_in(path) or Path(path)
        self._reading, self._writing = threading.RLock(), threading.Lock()
        self._diary, self._saved = _opened(self.path)
        self._world = OwnWorld(self._diary)

    @property
    def diary(self) -> Diary:
        """As it was last saved, by anyone."""
        with self._reading:
            if open_saved(self.path, KIND).data != self._saved.data:
                self._load()
            return self._diary

    def of_person(self, user_id: str) -> Diary:
        diary = self.diary
        if user_id not in diary.people["user_id"]:
            raise InputError(f"This diary has no person {user_id!r}.")
        return diary.of_people(user_id)

    def fixes(self, user_id: str, start: datetime, end: datetime) -> pl.DataFrame:
        """A person's fixes between two instants. Unlike those of `diary`, they can be read while someone saves."""
        span = pl.DataFrame({"user_id": [user_id], "since": [start], "until": [end]})
        span = span.with_columns(pl.col("since", "until").dt.epoch("us"))
        while True:
            store = self.diary.stores["fixes"]
            try:
                return store.of_people([user_id]).split(span)[0].read()
            except StorageError:
                if not store.is_stale:
                    raise

    def days(self, user_id: str | None = None) -> pl.DataFrame:
        """The `days`, and whether each is `checked`."""
        return checked_days(self.diary if user_id is None else self.of_person(user_id))

    def questions(self, user_id: str, count: int) -> pl.DataFrame:
        return next_questions(self.of_person(user_id), count)

    def correct(
        self,
        user_id: str,
        rows: Iterable[Mapping[str, Any]],
        *,
        check: Callable[[Diary], None] | None = None,
        meanwhile: Callable[[Diary], None] | None = None,
    ) -> list[int]:
        """Apply one person's corrections, all or none, and give their ids.

        `check` sees the very diary that they are then applied to, and may raise to refuse them. `meanwhile` sees the
        person's corrected diary on another thread while it is saved, and must not read its fixes.
        """
        cells = [[None if row.get(name) is None else str(row[name]) for name in _COLUMNS] for row in rows]
        if not cells:
            return []
        table = read_edits(pl.DataFrame(cells, dict.fromkeys(_COLUMNS, pl.String), orient="row"), None)
        if table["field"].is_in(ERASING).any():
            raise InputError("People are deleted and restored with `wayfare edit`.")
        made: list[int] = []
        shown: list[Future[None]] = []

        def change(diary: Diary, write_fixes: _WriteFixes) -> Diary:
            def on_recut(person: Diary) -> None:
                if table.height == 1:  # no other cut can follow
                    write_fixes(FixStore.combine([diary.stores["fixes"].without(user_id), person.stores["fixes"]]))

            before = self.of_person(user_id)
            if table["field"].is_in([*CUTTING, "undo"]).any():  # a cut reads the same files three times
                diary = diary.replace(fixes=diary.stores["fixes"].keeping())
                before = before.replace(fixes=diary.stores["fixes"].of_people([user_id]))
            if check:
                check(before)
            after = correct(before, table, None, self._world.near, on_recut)
            if meanwhile:
                shown.append(beside.submit(meanwhile, after))
            made.extend(sorted(set(after.edits["correction_id"]) - set(before.edits["correction_id"])))
            return diary.with_person(after)

        with ThreadPoolExecutor(1) as beside:
            self._update(change)
        for view in shown:
            view.result()
        return made

    def append(self, fixes: TableLike) -> None:
        """Add logs. Others go on correcting meanwhile, and only the people whom they changed are built twice."""
        fixes, before = as_fixes(fixes), self.diary

        def grown(diary: Diary, some: pl.DataFrame) -> Diary:
            return build_on(diary, some, settings_of(diary), self._world.whole, exact_ids=True)

        def change(diary: Diary, _: _WriteFixes) -> Diary:
            if diary is before:
                return after
            if diary.info != before.info or not diary.people["number"].equals(before.people["number"]):
                return grown(diary, fixes)
            again = pl.col("user_id").is_in(_changed_people(before, diary).implode())
            diary = diary.with_people([after.of_people(fixes.filter(~again)["user_id"].unique())])
            return grown(diary, some) if (some := fixes.filter(again)).height else diary

        after = grown(before, fixes)
        self._update(change)

    def warm_up(self) -> None:
        """Load all that a cut needs, so that the first one is as quick as the rest. Nothing is saved."""
        trips = self.diary.trips
        for user_id, trip_id in (
            trips.filter(pl.col("user_id") == pl.col("user_id").shift(-1)).select("user_id", "trip_id").head(1).rows()
        ):
            rows = read_edits(pl.DataFrame({"target": "trip", "id": str(trip_id), "field": "join"}), None)
            with suppress(WayfareError):
                correct(self.of_person(user_id), rows, None, self._world.near)

    def _load(self) -> None:
        self._diary, self._saved = _opened(self.path)
        if (world := OwnWorld(self._diary)).files != self._world.files:
            self._world = world

    def _update(self, change: Callable[[Diary, _WriteFixes], Diary]) -> None:
        """Readers go on with the old diary until the new one is whole. Only the tables that changed are written.

        `change` may hand over the new diary's fixes as soon as it has them, to be written while it works on.
        """
        run = RunFolder.around(self.path)
        with self._writing, run.locked() if run else nullcontext(), ExitStack() as switching:
            with drafting(self.path, KIND, wait_s=WAIT_S) as draft, ThreadPoolExecutor(1) as beside:
                before, begun = self.diary, list[Future[None]]()
                after = change(before, lambda fixes: begun.append(beside.submit(fixes.write, draft.data, "fixes")))
                draft.meta.update(after.write_tables(draft.data, (self._saved, before), fixes=not begun))
                for writing in begun:
                    writing.result()
                switching.enter_context(self._reading)
            # If another process has saved already, the next reader finds that out.
            saved = replace(self._saved, data=draft.data, meta=draft.meta, version=FORMAT_VERSION)
            with suppress(StorageError):
                self._diary = after.replace(
                    info=None, **{name: FixStore.open(saved, name, before.stores[name]) for name in STORES}
                )
                self._saved = saved


def _opened(path: Path) -> tuple[Diary, Saved]:
    while True:
        saved = open_saved(path, KIND)
        try:
            return Diary.of_saved(saved), saved
        except StorageError:
            if open_saved(path, KIND).data == saved.data:
                raise


def _changed_people(one: Diary, other: Diary) -> pl.Series:
    pairs = zip(one.small_tables().values(), other.small_tables().values(), strict=True)
    both = (pl.concat(pair, how="diagonal_relaxed") for pair in pairs if not pair[0].equals(pair[1]))
    return pl.concat([one.people["user_id"].clear(), *(rows.filter(rows.is_unique())["user_id"] for rows in both)])
