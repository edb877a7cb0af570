"""What was each stop for?"""

from collections.abc import Iterable
from typing import Any

import polars as pl

from wayfare.core.types import Array
from wayfare.diary.model import Diary
from wayfare.predict.evaluation import Evaluation
from wayfare.predict.purpose.model import StopModel, start_and_duration
from wayfare.predict.purpose.scoring import evaluate_model

QUICK_METHODS = ("auto", "tree", "commonest")


class ActivityModel(StopModel):
    """Learns activities from one diary's given labels, and names them in any diary.

    "auto" uses the rest of the day, and places, positions and points of interest where both diaries have them. A few
    labels at a place carry to its other visits. "rbf" and "mlp" are the thesis's networks on start time and duration,
    "tree" is the 18-leaf tree of Reumers et al. on the same two, and "commonest" always gives one answer.
    """

    TASK, LABEL, TABLE = "activity", "activity", "stops"
    METHODS = ("auto", "rbf", "mlp", "tree", "commonest")
    PER_PLACE, VISITS_TAUGHT = False, 40

    @classmethod
    def thesis_inputs(cls, visits: pl.DataFrame, activities: list[str]) -> Array:
        return start_and_duration(visits)


def evaluate(
    diary: Diary, *, methods: Iterable[str] | None = None, split: str | None = None, pois: Any = None, seed: int = 0
) -> Evaluation:
    """Each method on labelled stops that it never saw. `split` is "person", "time" or "thesis"; by default it is by
    person where there are five households or more."""
    return evaluate_model(ActivityModel, diary, methods, split, pois, seed)
