"""Corrections that outlast the rows they were made on: merges, names, and an activity given to a whole place."""

import polars as pl

from wayfare.core.geodesy import distance_expr
from wayfare.core.schemas import GIVEN
from wayfare.diary.labels import Tables, follow_labels, relabel
from wayfare.diary.model import Diary
from wayfare.diary.places import PLACE_RADIUS_M


def merge_places(tables: Tables, edits: pl.DataFrame) -> tuple[Tables, dict[int, int]]:
    """The tables with every merge in `edits` done, and the place that each merged one has become."""
    survivors = _survivors(edits)
    return _merged(tables, survivors), survivors


def name_episodes(tables: Tables, edits: pl.DataFrame) -> Tables:
    """Stops and trips have a `name` column once any of them is named."""
    tables = dict(tables)
    for target in ("stop", "trip"):
        key, names = f"{target}_id", edits.filter(target=target, field="name").unique("id", keep="last")
        if names.height:
            names = names.select(pl.col("id").alias(key), name="value")
            tables[f"{target}s"] = (
                tables[f"{target}s"].drop("name", strict=False).join(names, on=key, how="left", maintain_order="left")
            )
    return tables


def keep_corrections(tables: Tables, earlier: Diary) -> Tables:
    """A batch of an appended diary, with the corrections of the whole `earlier` one carried to what is new."""
    if earlier.edits.is_empty():
        return tables
    here = tables["people"]["user_id"]
    edits = earlier.edits.filter(pl.col("user_id").is_in(here.implode()))
    # The notes that someone was deleted are nobody's, and go with the first person's batch.
    notes = earlier.edits.filter(
        pl.col("user_id").is_null(), earlier.people["user_id"].head(1).is_in(here.implode()).any()
    )
    tables = {**tables, "edits": pl.concat([edits, notes])}
    survivors = _survivors(edits)
    # A new stop at a spot that was merged away founds a place there again, maybe under the same id.
    merged = earlier.stops.filter(pl.col("place_id").is_in(list(survivors.values())))
    founded = tables["places"].join(earlier.places, on="place_id", how="anti")
    near = founded.join(merged.select("user_id", into="place_id", y="lat", x="lon"), on="user_id")
    near = near.with_columns(apart=distance_expr("lat", "lon", "y", "x")).filter(pl.col("apart") <= PLACE_RADIUS_M)
    tables = _merged(tables, dict(near.sort("apart", descending=True).select("place_id", "into").iter_rows()))
    tables = _without_reused_ids(tables, survivors)

    told = edits.filter(target="place", field="activity").select(
        place_id=pl.col("id").replace(survivors), activity="value"
    )
    new = tables["stops"].filter(pl.col("activity_source").ne_missing(GIVEN)).select("stop_id", "place_id")
    visits = told.join(new, on="place_id", maintain_order="left").drop("place_id")
    tables["stops"] = relabel(tables["stops"], visits.select("stop_id", "activity"))
    return name_episodes(follow_labels(tables) if visits.height or near.height else tables, edits)


def _survivors(edits: pl.DataFrame) -> dict[int, int]:
    survivors: dict[int, int] = {}
    for place, value in edits.filter(field="merge_into").select("id", "value").iter_rows():
        gone, kept = survivors.get(place, place), survivors.get(int(value), int(value))
        if gone != kept:
            survivors = {old: kept if now == gone else now for old, now in survivors.items()} | {gone: kept}
    return survivors


def _merged(tables: Tables, survivors: dict[int, int]) -> Tables:
    """The place that stays keeps its centre, name and given category, and takes those that it lacks."""
    if not survivors:
        return dict(tables)
    kept = pl.col("place_id").replace(survivors)
    stops = tables["stops"].with_columns(kept)
    places = tables["places"].with_columns(into=kept)
    rank = (pl.col("category_source").fill_null("~"), pl.col("into") != pl.col("place_id"), pl.col("place_id"))
    places = places.with_columns(
        pl.col("category", "category_source").sort_by(rank).first().over("into"),
        pl.col("name").sort_by(rank[1:]).drop_nulls().first().over("into"),
        pl.col("visits").sum().over("into"),
    )
    places = places.filter(pl.col("into") == pl.col("place_id")).drop("into")
    grown = places.filter(pl.col("place_id").is_in(list(survivors.values())))
    reach = stops.join(grown.select("place_id", "radius_m", y="lat", x="lon"), on="place_id")
    reach = reach.with_columns(radius_m=pl.max_horizontal("radius_m", distance_expr("lat", "lon", "y", "x").round(1)))
    places = places.update(
        reach.group_by("place_id").agg(pl.col("radius_m").max()), on="place_id", maintain_order="left"
    )
    return {**tables, "stops": stops, "places": places}


def _without_reused_ids(tables: Tables, retired: dict[int, int]) -> Tables:
    """The id of a merged place stays in the corrections, so a new place must not have it."""
    places = tables["places"]
    fresh: dict[int, int] = {}
    for place, user_id in (
        places.filter(pl.col("place_id").is_in(list(retired))).select("place_id", "user_id").iter_rows()
    ):
        fresh[place] = max(places.filter(user_id=user_id)["place_id"]) + 1
        while fresh[place] in retired or list(fresh.values()).count(fresh[place]) > 1:
            fresh[place] += 1
    renumbered = pl.col("place_id").replace(fresh)
    return {
        **tables,
        "stops": tables["stops"].with_columns(renumbered),
        "places": places.with_columns(renumbered).sort("user_id", "place_id"),
    }
