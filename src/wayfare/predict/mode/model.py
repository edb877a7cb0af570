"""Walk, bike, bus, car or train for each leg, learned from labels."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import polars as pl

from wayfare.core.errors import NotEnoughDataError
from wayfare.core.storage import Saved
from wayfare.core.types import Bools
from wayfare.diary.model import Diary
from wayfare.learn.base import Model
from wayfare.predict.classification import codes_of
from wayfare.predict.mode.legs import NEIGHBOURS, legs_of
from wayfare.predict.mode.methods import Auto, BySpeed, Legs, Thesis
from wayfare.predict.mode.steps import NO_POINTS, leg_points
from wayfare.predict.thesis import NETWORKS

BASELINES = {"speed": 20, "commonest": 1}  # bands of speed
_FEWEST_LEGS, _MOST_LEGS, _MOST_MODES = 6, 20_000, 40
_FLIGHT_M, _FLIGHT_M_S = 100_000, 110


def require_labels(legs: pl.DataFrame) -> None:
    labelled, modes = legs["mode"].count(), legs["mode"].drop_nulls().n_unique()
    if not labelled:
        raise NotEnoughDataError("The diary has no given mode labels.")
    if labelled < _FEWEST_LEGS or modes < 2:
        raise NotEnoughDataError(
            f"Learning takes {_FEWEST_LEGS} labelled legs and two different modes; there are {labelled:,} and {modes}."
        )
    if modes > _MOST_MODES:
        raise NotEnoughDataError(f"The diary has {modes:,} different modes, and the limit is {_MOST_MODES}.")


class ModeModel(Model):
    """Learns from the legs whose mode was given or imported, never from Wayfare's own guesses."""

    TASK = "mode"
    METHODS = ("auto", *NETWORKS, *BASELINES)

    def fit(self, diary: Diary) -> Self:
        return self.learn(diary, legs_of(diary))

    def predict(self, diary: Diary, *, keep_given: bool = True) -> pl.DataFrame:
        """For each leg: leg_id, trip_id, mode and its probability.

        A mode that was given or imported comes back as it is, with probability 1, and informs the person's other
        legs. With `keep_given=False` the diary's labels are not read at all.
        """
        self._require_fitted()
        legs = legs_of(diary)
        return self.answer(diary, legs if keep_given else legs.with_columns(mode=pl.lit(None, pl.String)))

    def learn(self, diary: Diary, legs: pl.DataFrame, validation: Bools | None = None) -> Self:
        """`fit`, on the labels that `legs` (from `legs_of`) still has. Networks choose their size on `validation`."""
        require_labels(legs)
        labelled = np.random.default_rng(self.seed).permutation(np.flatnonzero(legs["mode"].is_not_null().to_numpy()))
        legs = legs.with_columns(legs["mode"].clone().scatter(labelled[_MOST_LEGS:], None))
        is_near = (pl.col("mode").shift(step).over("user_id").is_not_null() for step in (0, *NEIGHBOURS))
        needed = legs.select(pl.any_horizontal(is_near)).to_series().to_numpy()
        self._legs, self.modes = legs.filter(needed), legs["mode"].drop_nulls().unique().sort().to_list()
        points = list(leg_points(diary, self._legs))
        self._points, self._method = pl.concat([NO_POINTS, *points]), self._new_method()
        self._method.fit(self._coded(self._legs, points), None if validation is None else validation[needed], self.seed)
        self._fitted = True
        return self

    def answer(self, diary: Diary, legs: pl.DataFrame) -> pl.DataFrame:
        """`predict`, for these rows of `legs_of(diary)`."""
        shares = np.empty((0, len(self.modes)))
        if legs.height:
            shares = self._method.probabilities(self._coded(legs, leg_points(diary, legs)))
        # Few diaries label a flight, and no speed that was learned on the ground says anything of one.
        seconds = (pl.col("finished_at") - pl.col("started_at")).dt.total_seconds()
        flew = (pl.col("distance_m") > _FLIGHT_M) & (pl.col("distance_m") > _FLIGHT_M_S * seconds)
        sure = pl.coalesce("mode", pl.when(flew & pl.lit("plane" not in self.modes)).then(pl.lit("plane")))
        return legs.select(
            "leg_id",
            "trip_id",
            mode=pl.coalesce(sure, pl.Series(self.modes).gather(shares.argmax(axis=1))),
            probability=pl.when(sure.is_null()).then(pl.Series(shares.max(axis=1))).otherwise(1.0),
        )

    def _coded(self, legs: pl.DataFrame, points: Iterable[pl.DataFrame]) -> Legs:
        codes = codes_of(legs["mode"], pl.Series(self.modes))
        return Legs(legs, points, np.where(codes < len(self.modes), codes, -1), len(self.modes))

    def _new_method(self) -> Auto | Thesis | BySpeed:
        if self.method in NETWORKS:
            return Thesis(self.method)
        return Auto() if self.method == "auto" else BySpeed(BASELINES[self.method])

    def _parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return {"modes": self.modes}, {"legs": self._legs, "points": self._points, **self._method.parts()}

    def _restore(self, saved: Saved) -> None:
        self.modes, self._legs, self._points = saved.meta["modes"], saved.table("legs"), saved.table("points")
        self._method = self._new_method()
        self._method.restore(saved)
