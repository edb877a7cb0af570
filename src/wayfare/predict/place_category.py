"""What kind of place is it?"""

from collections.abc import Iterable
from typing import Any

import polars as pl

from wayfare.core.types import Array
from wayfare.diary.model import Diary
from wayfare.predict.evaluation import Evaluation
from wayfare.predict.purpose.model import StopModel
from wayfare.predict.purpose.scoring import evaluate_model

QUICK_METHODS = ("auto", "tree", "by-activity", "commonest")


class PlaceCategoryModel(StopModel):
    """Learns the categories of places from one diary's given labels. All visits to a place get one answer.

    "auto" uses when and how a place is visited, the activities given there, what other people called places nearby,
    and points of interest. "rbf" and "mlp" are the thesis's networks on the episode's number and the activity. The
    baselines are "tree" (18 leaves on start time and duration), "by-activity" and "commonest".
    """

    TASK, LABEL, TABLE = "place-category", "category", "places"
    METHODS = ("auto", "rbf", "mlp", "tree", "by-activity", "commonest")
    PER_PLACE, VISITS_TAUGHT = True, 2

    def predict_places(self, diary: Diary, *, pois: Any = None, poi_column: str | None = None) -> pl.DataFrame:
        """place_id, category and probability: one row for each place that has a stop."""
        stops = self.predict(diary, pois=pois, poi_column=poi_column).drop_nulls("place_id")
        return stops.unique("place_id", keep="first").sort("place_id").select("place_id", "category", "probability")

    @classmethod
    def thesis_inputs(cls, visits: pl.DataFrame, activities: list[str]) -> Array:
        """Moves and stops take turns, so a day's first stop after the night is its third episode."""
        number = pl.when("opens").then(1).otherwise(2 * pl.int_range(pl.len()).over("day") + 3)
        code = pl.col("activity").replace_strict(
            activities, range(len(activities)), default=None, return_dtype=pl.Int64
        )
        return visits.select(number.alias("number"), code).cast(pl.Float64).to_numpy()


def evaluate(
    diary: Diary, *, methods: Iterable[str] | None = None, split: str | None = None, pois: Any = None, seed: int = 0
) -> Evaluation:
    """Each method on labelled places that it never saw. `split` is as for `activity.evaluate`."""
    return evaluate_model(PlaceCategoryModel, diary, methods, split, pois, seed)
