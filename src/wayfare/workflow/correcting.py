"""Applying corrections to a diary. They are kept in `diary.edits`, and each can be undone."""

from collections.abc import Callable, Collection
from functools import cached_property, partial

import polars as pl

from wayfare.core import schemas
from wayfare.core.errors import InputError
from wayfare.core.schemas import GIVEN
from wayfare.core.tables import conform
from wayfare.core.types import PathLike, TableLike
from wayfare.diary.displaced import with_displaced
from wayfare.diary.erasure import erased_among, with_erased, with_restored
from wayfare.diary.ids import next_number, with_ids
from wayfare.diary.merges import merge_places, merged_rows, unmerged
from wayfare.diary.model import Diary
from wayfare.formats.tables import source_name
from wayfare.formats.values.times import parse_times
from wayfare.labels.confirming import checked_days, confirmation
from wayfare.labels.corrections import uncorrected
from wayfare.labels.cuts import cuts_of, mode_of_new_trip
from wayfare.labels.edits import CUTTING, ERASING, RowError, located, read_edits, refuse, without_repeats
from wayfare.labels.recut import WorldNear, can_be_cut, with_cuts, without_cuts
from wayfare.labels.resolve import resolve
from wayfare.workflow.surroundings import choose_world, ground_of
from wayfare.world.world import World

OnRecut = Callable[[Diary], None]

_EDITS = schemas.DIARY["edits"]


def edit_diary(diary: Diary, edits: PathLike | TableLike) -> Diary:
    """The diary with a table of corrections (target, id, field, value) applied in order: all of them, or none.

    `edits` is that table, or its file. Labels become "given". Of two rows about one thing the later counts, and
    applying a table again changes nothing.
    """
    source = source_name(edits, "the corrections")
    return correct(diary, read_edits(edits, source), source, OwnWorld(diary).near)


class OwnWorld:
    """A diary's own map and timetables, read when they are first needed."""

    def __init__(self, diary: Diary) -> None:
        self.files = {name: paths for name, paths in diary.info.items() if name in ("osm", "gtfs")}

    @cached_property
    def whole(self) -> World | None:
        return choose_world(Diary(info=self.files), None, None)[0]

    def near(self, fixes: pl.DataFrame) -> World | None:
        return self.whole and self.whole.near(*ground_of(fixes))


def correct(
    diary: Diary, rows: pl.DataFrame, source: str | None, world_near: WorldNear, on_recut: OnRecut = lambda _: None
) -> Diary:
    """`edit_diary` for rows that `read_edits` has checked.

    `on_recut` sees the person's diary after each cut that is made or undone, before its labels are resolved.
    """
    is_erasing = pl.col("field").is_in(ERASING)
    people = rows.filter(is_erasing).unique("id", keep="last", maintain_order=True)
    known = [*diary.people["user_id"], *erased_among(diary.info, people["id"])]
    refuse(people.filter(~pl.col("id").is_in(known), field="delete"), source, "there is no person {id}")

    # Labels in a row are one correction of each person, and so are confirmations. A cut or an undoing stands alone.
    alone = pl.col("field").is_in([*CUTTING, "undo"])
    step = pl.when(alone).then("row").when(field="confirm").then(-1).otherwise(-2).rle_id().alias("step")
    for _, some in without_repeats(rows.filter(~is_erasing), diary.edits).group_by(step, maintain_order=True):
        some = located(some, diary, source)
        if some["field"][0] == "confirm":
            diary = _confirmed(diary, some, source)
        elif some.select(alone).item(0, 0):
            try:
                change = _undone if some["field"][0] == "undo" else _cut
                diary = _of_person(diary, some, partial(change, world_near=world_near, on_recut=on_recut))
            except InputError as error:
                raise RowError(str(error), some["row"][0], source) from None
        else:
            diary = _labelled(diary, _numbered(some, diary))

    if leaving := people.filter(field="delete")["id"].to_list():
        diary = delete_people(diary, leaving)
    return diary.replace(info=with_restored(diary.info, people.filter(field="restore")["id"].to_list()))


def delete_people(diary: Diary, user_ids: Collection[str]) -> Diary:
    """The diary with nothing left of these people, their corrections included, but a salted hash of each id."""
    kept = diary.of_people(diary.people.filter(~pl.col("user_id").is_in(list(user_ids)))["user_id"])
    note = conform(pl.DataFrame({"target": ["person"], "field": ["delete"]}), _EDITS)
    info = with_erased(diary.info, user_ids) | {"next_number": next_number(diary)}
    return kept.replace(edits=pl.concat([kept.edits, note]), info=info)


def _numbered(rows: pl.DataFrame, diary: Diary) -> pl.DataFrame:
    """The rows with their person's next `correction_id`."""
    ids = with_ids(
        rows.select("user_id").unique(), "correction_id", diary.people, diary.edits["correction_id"].drop_nulls()
    )
    return rows.join(ids, on="user_id", maintain_order="left")


def _logged(diary: Diary, rows: pl.DataFrame) -> Diary:
    return diary.replace(edits=pl.concat([diary.edits, conform(rows, _EDITS).select(*_EDITS)]))


def _labelled(diary: Diary, rows: pl.DataFrame) -> Diary:
    if (merges := rows.filter(field="merge_into")).is_empty():
        return resolve(_logged(diary, rows))
    diary = uncorrected(diary)
    diary = diary.replace(displaced=with_displaced(diary, merged_rows(diary, merges)))
    return resolve(merge_places(_logged(diary, rows)))


def _confirmed(diary: Diary, rows: pl.DataFrame, source: str | None) -> Diary:
    try:
        dates = parse_times(rows["value"], zoneless=True, source=source or "the confirmation").dt.date()
    except InputError as error:
        raise RowError(str(error), rows["row"][0], source) from None
    rows = rows.with_columns(date=dates).join(checked_days(diary), ["user_id", "date"], "left", maintain_order="left")
    refuse(rows.filter(pl.col("checked").is_null()), source, "{user_id} has no day {value}")
    edits, cuts = confirmation(diary, rows.select("user_id", "date"))
    rows = rows.filter(~pl.col("checked") | pl.col("user_id").is_in(edits["user_id"].implode()))
    if rows.is_empty():
        return diary
    rows = _numbered(rows.select("user_id", "target", "id", "field", value=pl.col("date").cast(pl.String)), diary)
    ids = rows.select("user_id", "correction_id").unique()
    edits, cuts = (table.join(ids, on="user_id", maintain_order="left") for table in (edits, cuts))
    cuts = pl.concat([diary.cuts, cuts], how="diagonal").sort("user_id", maintain_order=True)
    return resolve(_logged(diary.replace(cuts=cuts), pl.concat([rows, edits])))


def _of_person(diary: Diary, row: pl.DataFrame, change: Callable[[Diary, pl.DataFrame], Diary]) -> Diary:
    row = _numbered(row, diary)
    if diary.people.height == 1:
        return change(diary, row)
    return diary.with_person(change(diary.of_people(row["user_id"][0]), row))


def _cut(diary: Diary, row: pl.DataFrame, world_near: WorldNear, on_recut: OnRecut) -> Diary:
    if not can_be_cut(diary):
        raise InputError("only a diary with logs can be cut anew. Correct a survey's times in its own table")
    correction_id, field, value = row.select("correction_id", "field", "value").row(0)
    cuts = cuts_of(diary, *row.select("target", "id", "field", "value").row(0))
    after = _logged(with_cuts(diary, cuts, correction_id, world_near), row)
    on_recut(after)
    labels = [_modes_carried(diary, after)]
    if field == "add_trip" and (mode := mode_of_new_trip(value)):
        added = after.trips.filter(pl.col("started_at").to_physical() == cuts[0].start)
        labels.append(added.select("user_id", target=pl.lit("trip"), id="trip_id", value=pl.lit(mode)))
    return resolve(_logged(after, pl.concat(labels).with_columns(field=pl.lit("mode"), correction_id=correction_id)))


def _modes_carried(before: Diary, after: Diary) -> pl.DataFrame:
    """A given mode holds for all of its time, whatever legs and trips that is cut into."""
    span = ["started_at", "finished_at"]
    recut = after.trips.join(before.trips, on=span, how="anti")["trip_id"].implode()
    is_new = ~pl.struct(span).is_in(before.legs.select(span).to_struct().implode())
    middle = pl.col("started_at") + (pl.col("finished_at") - pl.col("started_at")) / 2
    legs = after.legs.filter(pl.col("trip_id").is_in(recut) | is_new).select("user_id", middle, id="leg_id")
    were = legs.join_asof(before.legs.drop("user_id"), on="started_at", check_sortedness=False)
    were = were.filter(pl.col("started_at") < pl.col("finished_at"), mode_source=GIVEN)
    # What was said of one trip is withdrawn once that is only part of another.
    ends = before.trips["finished_at"]
    parts = ends.search_sorted(after.trips["finished_at"], "right") - ends.search_sorted(
        after.trips["started_at"], "right"
    )
    joined = after.trips.filter(
        parts > 1, pl.col("trip_id").is_in(before.edits.filter(target="trip", field="mode")["id"].implode())
    )
    return pl.concat(
        [
            were.select("user_id", target=pl.lit("leg"), id="id", value="mode"),
            joined.select("user_id", target=pl.lit("trip"), id="trip_id", value=pl.lit(None, pl.String)),
        ]
    )


def _undone(diary: Diary, row: pl.DataFrame, world_near: WorldNear, on_recut: OnRecut) -> Diary:
    undone = row["id"][0]
    is_other = pl.col("correction_id").ne_missing(undone)
    fields = diary.edits.filter(~is_other)["field"]
    if "undo" in fields:
        raise InputError("an undoing cannot be undone. Make the correction again")
    is_cut, is_merge = fields.is_in(CUTTING).any(), "merge_into" in fields
    if (is_cut or is_merge) and undone not in diary.displaced["correction_id"]:
        raise InputError("a cut or a merge can only be undone in the whole diary, not in a part of it")
    edits = diary.edits.filter(is_other)
    if is_cut:
        diary = without_cuts(diary.replace(edits=edits), undone, world_near)
        on_recut(diary)
    elif is_merge:
        diary = unmerged(uncorrected(diary), undone)
    diary = diary.replace(edits=edits, cuts=diary.cuts.filter(is_other), displaced=diary.displaced.filter(is_other))
    # A stated home or workplace ended the guess at it.
    guess_again = diary.info["kind"] == "logged" and fields.is_in(["role", "category", "merge_into"]).any()
    return resolve(_logged(diary, row), guess_again=guess_again)
