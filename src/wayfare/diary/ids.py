"""Ids: the person's number, then a count within the person."""

import polars as pl

from wayfare.core.schemas import IDS_PER_PERSON


def with_ids(table: pl.DataFrame, name: str, people: pl.DataFrame) -> pl.DataFrame:
    """Give each row that lacks one the next id of its person, in row order. `people` has user_id and number."""
    if name not in table.columns:
        table = table.with_columns(pl.lit(None, pl.Int64).alias(name))
    number = table.select("user_id").join(people, on="user_id", how="left", maintain_order="left")["number"]
    taken = pl.max_horizontal(pl.lit(number.cast(pl.Int64)) * IDS_PER_PERSON - 1, pl.col(name).max().over("user_id"))
    return table.with_columns(pl.coalesce(name, taken + pl.col(name).is_null().cum_sum().over("user_id")).alias(name))
