"""Which kinds of evidence a diary offers, and the features that they give."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from wayfare.core.types import Array
from wayfare.predict.classification import codes_of
from wayfare.predict.purpose.day import along, day_features, survey_features
from wayfare.predict.purpose.surroundings import (
    labelled_sites,
    neighbour_features,
    place_features,
    poi_features,
    within_reach,
)

_MOST_KINDS = 24


def commonest_values(values: pl.Series, most: int = _MOST_KINDS) -> list[str]:
    counts = values.drop_nulls().rename("value").value_counts()
    return counts.sort("count", "value", descending=[True, False])["value"].head(most).to_list()


@dataclass(frozen=True)
class Lessons:
    """What a model learns from: the visits (from `in_days`) of people with a `label`, and any points of interest."""

    visits: pl.DataFrame
    label: str
    pois: pl.DataFrame | None = None

    @cached_property
    def classes(self) -> pl.Series:
        return self.visits[self.label].drop_nulls().unique().sort()

    @cached_property
    def sites(self) -> pl.DataFrame:
        return labelled_sites(self.visits, self.label)

    @cached_property
    def activities(self) -> list[str]:
        return commonest_values(self.visits["activity"])

    def offered_by(self, visits: pl.DataFrame, pois: pl.DataFrame | None) -> frozenset[str]:
        """The kinds of evidence that these visits have."""
        offers = {
            "distance": visits["distance_m"].count(),
            "mode": visits["mode"].count(),
            "weekday": visits["weekdays"].any(),
            "survey": visits["reported"].any(),
            "date": (visits["reported"] & visits["dated"]).any(),
            "place": visits["placed"].any(),
            "activity": self.label != "activity" and visits["activity"].count(),
            "neighbours": self.sites["home"].n_unique() > 1 and within_reach(self.sites, visits),
            "pois": pois is not None and within_reach(pois, visits),
        }
        return frozenset(kind for kind, offered in offers.items() if offered)

    def features(self, visits: pl.DataFrame, kinds: Collection[str], pois: pl.DataFrame | None) -> Array:
        """A row for each visit, from these kinds of evidence alone. What is unknown is NaN."""
        visits = visits.with_columns(
            pl.when("distance" in kinds).then("distance_m"),
            pl.when("mode" in kinds).then("mode"),
            pl.col("weekdays") & ("weekday" in kinds),
            pl.col("dated") & ("date" in kinds),
        )
        parts = [day_features(visits, commonest_values(self.visits["mode"]))]
        if "survey" in kinds:
            parts.append(survey_features(visits))
        if "place" in kinds:
            parts.append(place_features(visits))
        if "activity" in kinds:
            parts.append(self._activity_features(visits))
        if "neighbours" in kinds:
            codes = codes_of(self.sites["label"], self.classes)
            parts.append(neighbour_features(visits, self.sites, codes, len(self.classes)))
        if "pois" in kinds and pois is not None and self.pois is not None:
            parts.append(poi_features(visits, pois, commonest_values(self.pois["kind"])))
        features = np.hstack([part.cast(pl.Float32).to_numpy() for part in parts])
        return np.where(np.isfinite(features), features, np.float32(np.nan))

    def _activity_features(self, visits: pl.DataFrame) -> pl.DataFrame:
        code = pl.col("activity").replace_strict(self.activities, range(len(self.activities)), default=None)
        shares = {
            f"does_{number}": (pl.col("activity") == name).mean().over("site")
            for number, name in enumerate(self.activities)
        }
        return visits.select(**shares, did=along(code, -1), will_do=along(code, 1))
