"""What the activity and place-category models share: they label stops."""

from typing import Any

import numpy as np
import polars as pl

from wayfare.core.errors import InputError, NotEnoughDataError
from wayfare.core.schemas import IMPORTED, INFERRED, ROLES
from wayfare.core.types import Floats
from wayfare.diary.model import Diary
from wayfare.predict.labelling import LabelModel, is_labelled
from wayfare.predict.purpose.auto import sampled_visits
from wayfare.predict.purpose.day import OVERNIGHT_MIN
from wayfare.predict.purpose.features import Visits
from wayfare.predict.purpose.surroundings import read_pois, within_reach
from wayfare.predict.purpose.visits import travel_groups, visits_of
from wayfare.predict.thesis import Layers

_MOST_ROWS = 60_000


class StopModel(LabelModel[Visits]):
    """`predict` gives stop_id, trip_id (the trip that led there), the label, its probability, and place_id.

    `fit` takes `pois`, a layer or table of points of interest, and `poi_column`; `predict` takes others in their place.
    With `companions`, people who report the same trip in a survey inform each other's answers.
    """

    HISTORY, OPTIONS = Visits, ("companions",)
    FEATURE_VERSION = 4

    def __init__(self, method: str = "auto", *, seed: int = 0, companions: bool = False, layers: Layers = None) -> None:
        super().__init__(method, seed=seed, layers=layers)
        self.companions = bool(companions)

    def _rows(self, diary: Diary) -> pl.DataFrame:
        return visits_of(diary)

    def _cases(self, diary: Diary, rows: pl.DataFrame, *, pois: Any = None, poi_column: str | None = None) -> Visits:
        return self.HISTORY(rows, self.FIELD, None if pois is None else read_pois(pois, poi_column), self.companions)

    def _sample(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Whole households at random, until there are enough labels: time and memory stay bounded."""
        rows, home = rows.filter(pl.col(self.FIELD).count().over("user_id") > 0), pl.coalesce("household", "user_id")
        sizes = rows.group_by(home=home).agg(labels=pl.col(self.FIELD).count()).sort("home")
        sizes = sizes[np.random.default_rng(self.seed).permutation(sizes.height)]
        kept = sizes.filter(pl.col("labels").cum_sum() - pl.col("labels") < _MOST_ROWS)["home"]
        return rows.filter(home.is_in(kept.implode()))

    def _training(self, diary: Diary, rows: pl.DataFrame, **options: Any) -> Visits:
        visits = super()._training(diary, rows, **options)
        if visits.pois is not None and not within_reach(visits.pois, visits.rows).any():
            raise InputError(
                "No point of interest is within 5 km of a stop. Do the stops have positions, in that area?"
            )
        return visits

    def _table(self, rows: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
        return rows.select("stop_id", "trip_id", *answers, "place_id", pl.selectors.matches("^given_trip_id$"))

    def _adjusted(self, cases: Visits, shares: Floats) -> Floats:
        """A survey seldom labels where its day began. Then that is taken to be like where days end."""
        history, opens = self._history, cases.days["opens"].to_numpy()
        sampled = sampled_visits(history, self.seed)
        nights = history.codes()[sampled & (history.days["stay"].to_numpy() == OVERNIGHT_MIN)]
        if history.days["opens"].filter(sampled).sum() < self.FEWEST_CASES and len(nights):
            shares[opens] = np.bincount(nights, minlength=shares.shape[1]) / len(nights)
        return shares

    def _without_labels(self, rows: pl.DataFrame, hidden: pl.Expr) -> pl.DataFrame:
        """A role that was stated may follow from the very label that is hidden."""
        role = pl.when(~hidden | (pl.col("role_source") == INFERRED)).then("role")
        return super()._without_labels(rows, hidden).with_columns(role)

    def _households(self, diary: Diary, rows: pl.DataFrame) -> pl.DataFrame:
        return travel_groups(rows)

    def _require_labels(self, diary: Diary) -> None:
        super()._require_labels(diary)
        known = getattr(diary, f"{self.TARGET}s").filter(is_labelled(self.FIELD))
        if set(known[self.FIELD]) <= set(ROLES) and set(known[f"{self.FIELD}_source"]) == {IMPORTED}:
            raise NotEnoughDataError(
                f"The log labels only home and work, so a model would take all other {self.TARGET}s for one of those. "
                "Label some others with `wayfare edit`."
            )
