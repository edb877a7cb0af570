"""Scoring the methods that label stops, on labels that they never saw."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from wayfare.core.progress import progress
from wayfare.diary.model import Diary
from wayfare.predict.classification import chosen_methods, score_classifiers, split_cases
from wayfare.predict.evaluation import Evaluation
from wayfare.predict.purpose.day import in_days
from wayfare.predict.purpose.evidence import commonest_values
from wayfare.predict.purpose.model import StopModel
from wayfare.predict.purpose.surroundings import read_pois
from wayfare.predict.purpose.visits import travel_groups, visits_of
from wayfare.predict.splits import resampling_units
from wayfare.predict.thesis import NETWORKS


def evaluate_model(
    model: type[StopModel], diary: Diary, methods: Iterable[str] | None, split: str | None, pois: Any, seed: int
) -> Evaluation:
    """A case is a labelled stop or, for a label that belongs to the place, a labelled place."""
    names = chosen_methods(methods, model.METHODS)
    model.require_labels(diary)
    points = None if pois is None else read_pois(pois)
    visits = visits_of(diary).with_row_index("order")
    visits = visits.with_columns(case=pl.col("site" if model.PER_PLACE else "order").cast(pl.Int64))
    is_case = visits.select(pl.col(model.LABEL).is_not_null() & pl.col("case").is_first_distinct()).to_series()
    cases = visits.filter(is_case).with_columns(started_at="order")  # a survey's first stop has no time
    inputs = model.thesis_inputs(in_days(visits), commonest_values(visits["activity"]))[is_case.to_numpy()]
    people = travel_groups(visits)
    parts = split_cases(cases, people, split, noun=model.TABLE, inputs=inputs, seed=seed)
    tested = cases.filter(parts.test)

    hidden = pl.col("case").is_in(tested["case"].implode())
    # A place's category may be what made it an anchor.
    visits = visits.with_columns(pl.when(~hidden).then(pl.col(model.LABEL, "anchor")), hidden=hidden)
    training, validation = visits, None
    if parts.validation is None:
        training = visits.filter(~pl.col("hidden").cum_max().over("user_id"))
    else:
        validation = visits["case"].is_in(cases.filter(parts.validation)["case"].implode()).to_numpy()
    asked = visits.filter(pl.col("hidden").any().over("user_id"))
    rows = np.searchsorted(asked["order"].to_numpy(), tested["order"].to_numpy())

    answers = {}
    with progress(f"Scoring {model.TASK} methods", len(names)) as advance:
        for name in names:
            fitted = model(name, seed=seed).learn(training, pois=points, validation=validation)
            answers[name] = fitted.answer(asked)[model.LABEL].gather(rows)
            advance(1)
    units = resampling_units(tested["user_id"], people)
    baselines = set(names) - {"auto", *NETWORKS}
    return score_classifiers(
        model.TASK, parts.words, tested[model.LABEL], answers, units, baselines=baselines, seed=seed
    )
