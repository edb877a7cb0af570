"""The Diary, and how it is saved and opened."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from wayfare.core import schemas
from wayfare.core.errors import StorageError
from wayfare.core.storage import Saved, drafting, open_saved, saved_kind
from wayfare.core.tables import conform
from wayfare.core.threads import map_threads
from wayfare.core.types import PathLike
from wayfare.diary.erasure import digest, erased_among
from wayfare.diary.fix_store import FixStore
from wayfare.diary.migrate import from_format_1
from wayfare.diary.summary import describe, describe_html
from wayfare.diary.table_parts import parts_of, read_table, write_table
from wayfare.diary.tables import STORES, TABLES, DiaryTables

if TYPE_CHECKING:
    from wayfare.world.osm import OsmLike

KIND = "diary"
WAIT_S = 20  # for someone else's correction to be saved
_OF_CORRECTIONS = ("overruled", "cuts", "displaced")  # saved only if they have rows


class Diary(DiaryTables):
    """Stops, trips and the rest, each a Polars frame in order of person and time.

    `tables` are given by name: fixes, stops, trips, legs, gaps, places, tours, days, ledger, people and edits. Each is
    then an attribute. `info` says how it was made: `kind` ("logged" or "reported"), `settings`, and `skipped` files.
    """

    def save(self, path: PathLike, *, replace: bool = False) -> None:
        """Save atomically as a folder of Parquet files. Corrections saved there are lost only with `replace`."""
        with drafting(path, KIND) as draft:
            check_erased_stay_erased(path, self)
            if not replace:
                check_edits_kept(path, self)
            draft.meta.update(self.write_tables(draft.data))
        if self.stores["fixes"].is_stale or self.stores["set_aside"].is_stale:
            self.stores = {name: FixStore.open(open_saved(path, KIND), name) for name in STORES}

    def write_tables(
        self, data: Path, earlier: "tuple[Saved, Diary] | None" = None, *, fixes: bool = True
    ) -> dict[str, Any]:
        """Fill a draft's folder, linking what is as it was saved `earlier`. Gives what its manifest should say.

        Without `fixes`, the caller writes those.
        """
        stores = [name for name in self.stores if fixes or name != "fixes"]
        tables = {
            name: table for name, table in self.small_tables().items() if table.height or name not in _OF_CORRECTIONS
        }

        def write(name: str) -> list[int]:
            if name in self.stores:
                self.stores[name].write(data, name)
                return []
            if earlier is None:
                return write_table(tables[name], data, name)
            before = getattr(earlier[1], name)
            parts = parts_of(earlier[0], name, before)
            return write_table(tables[name], data, name, parts, unchanged=tables[name] is before)

        written = map_threads(write, [*stores, *tables])
        return {"info": self.info, "parts": dict(zip(tables, written[len(stores) :], strict=True))}

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved diary. Its fixes are read when first used."""
        return cls.of_saved(open_saved(path, KIND))

    @classmethod
    def of_saved(cls, saved: Saved) -> Self:
        names = list(TABLES if saved.version > 1 else schemas.DIARY)
        names = [name for name in names if name not in _OF_CORRECTIONS or (saved.data / name).exists()]
        tables = {name: read_table(saved, name) for name in names if name not in STORES}
        stores = {name: FixStore.open(saved, name) for name in names if name in STORES}
        info = dict(saved.meta["info"])
        if saved.version == 1:
            from_format_1(info, tables, stores["fixes"])
        return cls(info=info, **tables, **stores)

    def export(self, path: PathLike, *, table: str | None = None, osm: "OsmLike | None" = None) -> None:
        """Write CSV, Excel, GeoJSON, GeoPackage, GeoParquet or GPX, by the ending. With `osm`, lines follow streets.

        `table` picks one table. By default a workbook or a GeoPackage gets several, GPX the fixes, and the rest the
        trips.
        """
        from wayfare.diary.export.write import export_diary

        export_diary(self, path, table=table, osm=osm)

    def __repr__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        return describe_html(self)


def update_saved(path: PathLike, change: Callable[[Diary], Diary]) -> Diary:
    """Load, change and save a diary under its lock, so that nothing saved meanwhile is lost."""
    open_saved(path, KIND)
    with drafting(path, KIND, wait_s=WAIT_S) as draft:
        saved = open_saved(path, KIND)
        before = Diary.of_saved(saved)
        draft.meta.update(change(before).write_tables(draft.data, (saved, before)))
    return Diary.load(path)


def check_edits_kept(path: PathLike, diary: Diary) -> None:
    """Refuse to put `diary` over a saved one whose corrections it would lose, but for those of people it erased."""
    if saved_kind(path) != KIND:
        return
    lost = conform(read_table(open_saved(path, KIND), "edits"), schemas.DIARY["edits"])
    lost = lost.join(diary.edits, on=list(schemas.DIARY["edits"]), how="anti", nulls_equal=True)
    lost = lost.join(diary.edits.filter(field="undo"), left_on="correction_id", right_on="id", how="anti")
    erased = erased_among(diary.info, lost["user_id"].drop_nulls().unique())
    lost = lost.filter(~pl.col("user_id").is_in(pl.Series(erased, dtype=pl.String).implode()).fill_null(False))
    if not lost.is_empty():
        raise StorageError(
            f"{path} holds {lost.height} of your corrections, which this would lose. "
            "Add new logs with --append, choose another folder, or give --replace to discard them."
        )


def check_erased_stay_erased(path: PathLike, diary: Diary) -> None:
    """A diary that was loaded before someone was erased must not bring them back."""
    if saved_kind(path) != KIND:
        return
    info = open_saved(path, KIND).meta["info"]
    restored = diary.info.get("restored", ())
    if back := [one for one in erased_among(info, diary.people["user_id"]) if digest(info, one) not in restored]:
        raise StorageError(
            f"{back[0]} was erased from {path}, and this would bring them back. Load the diary again, "
            f"or undo the erasure on purpose with the correction person,{back[0]},restore."
        )
