"""Ids: the person's number, then a count within the person. They outlast appending."""

import polars as pl

from wayfare.core.geodesy import distance_expr
from wayfare.core.schemas import IDS_PER_PERSON
from wayfare.diary.tables import DiaryTables

_SAME_STOP_M = 250


def with_ids(table: pl.DataFrame, name: str, people: pl.DataFrame, used: pl.Series | None = None) -> pl.DataFrame:
    """Give each row that lacks one the next id of its person, in row order, and above any that were `used` before.

    `people` has user_id and number.
    """
    if name not in table.columns:
        table = table.with_columns(pl.lit(None, pl.Int64).alias(name))
    if not table[name].null_count() and table.schema[name] == pl.Int64:
        return table
    number = pl.col("number").cast(pl.Int64)
    last = people.select("user_id", number, last=number * IDS_PER_PERSON - 1)
    if used is not None and len(used):
        highest = used.to_frame("last").group_by(number=pl.col("last") // IDS_PER_PERSON).agg(pl.col("last").max())
        last = last.update(highest, on="number")
    floor = table.select("user_id").join(last, on="user_id", how="left", maintain_order="left")["last"]
    taken = pl.max_horizontal(pl.lit(floor), pl.col(name).max().over("user_id"))
    return table.with_columns(pl.coalesce(name, taken + pl.col(name).is_null().cum_sum().over("user_id")).alias(name))


def next_number(diary: DiaryTables) -> int:
    """The first number that no person has had, not even one who was erased."""
    return int(max(max(diary.people["number"], default=-1) + 1, diary.info.get("next_number", 0)))


def predecessors(new: pl.DataFrame, old: pl.DataFrame, precious: pl.Expr | None = None) -> pl.Series:
    """For each new stop, trip or leg, the row of the old one that it continues, or null.

    An old one lives on in the new one with which it shares most time (and, if they have one, its position). Where
    several became one, a `precious` one lives on before the others.
    """
    position = [axis for axis in ("lat", "lon") if axis in old.columns]
    kept = pl.lit(False) if precious is None else precious.fill_null(False)
    sides = {
        "new": new.select("user_id", "started_at", "finished_at", *position).with_row_index("row"),
        "old": old.select("user_id", "started_at", "finished_at", *position, precious=kept).with_row_index("row"),
    }
    sides = {
        side: table.drop_nulls("started_at").select("user_id", pl.exclude("user_id").name.prefix(f"{side}_"))
        for side, table in sides.items()
    }
    # Of two spans that overlap, one starts within the other.
    pairs = pl.concat(
        (
            sides[inner].join_asof(
                sides[outer],
                left_on=f"{inner}_started_at",
                right_on=f"{outer}_started_at",
                by="user_id",
                coalesce=False,
                check_sortedness=False,
            )
            for inner, outer in (("new", "old"), ("old", "new"))
        ),
        how="diagonal",
    )
    shared = pl.min_horizontal("^.*_finished_at$") - pl.max_horizontal("^.*_started_at$")
    pairs = pairs.drop_nulls(["new_row", "old_row"]).with_columns(shared=shared.to_physical())
    if position:
        pairs = pairs.filter(distance_expr("new_lat", "new_lon", "old_lat", "old_lon") <= _SAME_STOP_M)
    pairs = pairs.filter(pl.col("shared") > 0).sort("old_precious", "shared", "new_row", "old_row", descending=True)
    pairs = pairs.unique("old_row", keep="first", maintain_order=True).unique("new_row", keep="first")
    return pl.Series("row", dtype=pl.UInt32).clear(new.height).scatter(pairs["new_row"], pairs["old_row"])
