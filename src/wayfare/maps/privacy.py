"""The privacy rule for a diary, and where its homes are."""

import polars as pl

from wayfare.core.localtime import DAY, HOUR
from wayfare.core.privacy import PrivacyRule
from wayfare.diary.model import Diary
from wayfare.maps.households import find_households

HOME_BERTH_M = 200  # nobody's fixes count this near their home, so that no track ends at a door

# A day's work for a taxi or a van, and more than any household's members average
_FLEET_TRIPS_A_DAY, _FLEET_TRAVEL_A_DAY = 15, 6 * HOUR


def privacy_rule(diary: Diary) -> PrivacyRule:
    """For outputs about this diary or any part of it. A diary of one id is that person's own."""
    if diary.people.height <= 1:
        return own_rule(diary.people)
    if diary.info["kind"] == "reported":  # a survey knows its people
        homes = homes_of(diary) if diary.people["household"].has_nulls() else None
        return PrivacyRule(find_households(diary.people, homes=homes))
    episodes = _episodes(diary)
    homes = homes_of(diary).join(_depot_sharers(episodes), on="user_id", how="anti", maintain_order="left")
    return PrivacyRule(find_households(diary.people, homes=homes, episodes=episodes))


def own_rule(rows: pl.DataFrame) -> PrivacyRule:
    """For rows that are all one person's, and for their eyes."""
    return PrivacyRule(rows.select("user_id").head(1).with_columns(household=0), applies=False)


def is_home(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().str.contains(r"\b(home|residence|residential)\b").fill_null(False)


def at_home(diary: Diary) -> pl.Expr:
    """Of a stop: whether its place is a home, whatever it is called, or its activity says so."""
    homes = diary.places.filter(is_home("role") | is_home("category"))["place_id"].implode()
    return is_home("activity") | pl.col("place_id").is_in(homes).fill_null(False)


def homes_of(diary: Diary) -> pl.DataFrame:
    """user_id, lat, lon and visits of each place with stops at home."""
    stops = diary.stops.filter(at_home(diary), pl.col("lat").is_finite(), pl.col("lon").is_finite())
    places = stops.group_by("user_id", "place_id", maintain_order=True)
    return places.agg(pl.col("lat", "lon").quantile(0.5, "nearest"), visits=pl.len()).drop("place_id")


def _episodes(diary: Diary) -> pl.DataFrame:
    """Stops and trips, with the `first` and `last` instant of each and its positions at those."""
    times = {"first": pl.col("started_at").to_physical(), "last": pl.col("finished_at").to_physical()}

    def ends(origin: str, destination: str) -> dict[str, pl.Expr]:
        prefixes = {"first": origin, "last": destination}
        return {f"{end}_{axis}": pl.col(prefix + axis) for end, prefix in prefixes.items() for axis in ("lat", "lon")}

    stops = diary.stops.select("user_id", **times, **ends("", ""), is_trip=False)
    trips = diary.trips.select("user_id", **times, **ends("origin_", "destination_"), is_trip=True)
    episodes = pl.concat([stops, trips]).fill_nan(None).drop_nulls(["user_id", "first", "last"])
    recorded = diary.people.filter(pl.col("fixes") > 0)["user_id"].implode()
    return episodes.with_columns(is_recorded=pl.col("user_id").is_in(recorded))


def _depot_sharers(episodes: pl.DataFrame) -> pl.DataFrame:
    """Ids so busy that what passes for their home may be a depot, and sharing it makes no household.

    This is wider than `is_vehicle` on purpose. That takes a home away, and with it the berth that hides its door.
    """
    days = ((pl.col("last").max() - pl.col("first").min()) / DAY).clip(1)
    travel = (pl.col("last") - pl.col("first")).filter("is_trip")
    busy = (travel.len() >= _FLEET_TRIPS_A_DAY * days) | (travel.sum() >= _FLEET_TRAVEL_A_DAY * days)
    return episodes.group_by("user_id").agg(busy=busy & (days >= 2)).filter("busy")
