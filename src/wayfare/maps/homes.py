"""Which stops are at home. A map of several people leaves those out."""

import polars as pl

from wayfare.diary.model import Diary


def is_home(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().str.contains(r"\b(home|residence|residential)\b").fill_null(False)


def at_home(diary: Diary) -> pl.Expr:
    """Of a stop: whether its activity or its place says so."""
    homes = diary.places.filter(is_home("category"))["place_id"].implode()
    return is_home("activity") | pl.col("place_id").is_in(homes).fill_null(False)
