"""Putting given labels on a diary, and bringing what follows from them up to date."""

import polars as pl

from wayfare.core.schemas import GIVEN, INFERRED
from wayfare.diary.tours import find_tours

ANCHORS = ["home", "work"]  # the two labels that mean something to Wayfare itself
Tables = dict[str, pl.DataFrame]


def commonest(values: str | pl.Expr) -> pl.Expr:
    return (pl.col(values) if isinstance(values, str) else values).drop_nulls().mode().min()


def with_tours(
    stops: pl.DataFrame, trips: pl.DataFrame, people: pl.DataFrame, earlier: pl.DataFrame | None = None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`find_tours`, however home is capitalised."""
    return find_tours(stops.with_columns(pl.col("activity").str.to_lowercase()), trips, people, earlier)


def relabel(table: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """`labels` has two columns of `table`: an id, and the label now given to it. The last row for an id counts.

    A label that the table already has in another case keeps that spelling, so that "Home" and "home" are one.
    """
    key, label = labels.columns
    spellings = {text.lower(): text for text in [*ANCHORS, *table[label].drop_nulls().unique().sort()]}
    spelled = pl.col(label).str.to_lowercase().replace_strict(spellings, default=pl.col(label), return_dtype=pl.String)
    given = labels.drop_nulls().unique(key, keep="last").with_columns(spelled, pl.lit(GIVEN).alias(f"{label}_source"))
    return table.update(given, on=key, maintain_order="left")


def main_legs(legs: pl.DataFrame, modes: pl.DataFrame) -> pl.DataFrame:
    """leg_id and mode: the legs that a trip's mode (trip_id, mode) speaks of.

    "By bus" says nothing of the walk to the stop. It goes to the longest leg that is no walk, and to others that
    were taken for the same mode. "On foot" goes to every leg.
    """
    legs = legs.join(modes.drop_nulls().unique("trip_id", keep="last").rename({"mode": "told"}), on="trip_id")
    guess = pl.col("mode").fill_null("")
    main = guess.sort_by(guess != "walk", pl.col("distance_m").fill_null(0), "leg_id").last().over("trip_id")
    return legs.filter((guess == main) | (pl.col("told").str.to_lowercase() == "walk")).select("leg_id", mode="told")


def follow_labels(tables: Tables) -> Tables:
    """After labels changed: a given home or workplace ends our guess at it, and stops and tours follow."""
    category, guessed = pl.col("category").str.to_lowercase(), pl.col("category_source") == INFERRED
    overruled = guessed & category.is_in(ANCHORS) & (~guessed).any().over("user_id", category)
    places = tables["places"].with_columns(pl.when(~overruled).then(pl.col("category", "category_source")))

    anchors = places.filter(category.is_in(ANCHORS)).select("place_id", anchor=category)
    stops = tables["stops"].join(anchors, on="place_id", how="left", maintain_order="left")
    activity = pl.col("activity")
    ours = activity.is_null() | ((pl.col("activity_source") == INFERRED) & activity.is_in(ANCHORS))
    source = pl.when(pl.col("anchor").is_not_null()).then(pl.lit(INFERRED))
    stops = stops.with_columns(
        activity=pl.when(ours).then("anchor").otherwise(activity),
        activity_source=pl.when(ours).then(source).otherwise("activity_source"),
    ).drop("anchor")
    trips, tours = with_tours(
        stops, tables["trips"], tables["people"], tables["tours"].unique(["user_id", "started_at"])
    )
    return {**tables, "places": places, "stops": stops, "trips": trips, "tours": tours}
