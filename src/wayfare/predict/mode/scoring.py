"""Every mode method on one split."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from wayfare.diary.model import Diary
from wayfare.predict.classification import chosen_methods, score_classifiers, split_cases
from wayfare.predict.evaluation import Evaluation
from wayfare.predict.mode.legs import legs_of
from wayfare.predict.mode.model import BASELINES, ModeModel, require_labels
from wayfare.predict.splits import resampling_units

QUICK_METHODS = ("auto", *BASELINES)


def evaluate(
    diary: Diary, *, methods: Iterable[str] | None = None, seed: int = 0, split: str | None = None
) -> Evaluation:
    """Accuracy, macro-F1, accuracy per mode and a confusion matrix, on legs whose labels are hidden from the models.

    `split` is "person", "time" or "thesis"; by default by person if five households or more have labels.
    """
    names, legs = chosen_methods(methods, ModeModel.METHODS), legs_of(diary)
    require_labels(legs)
    labelled = legs["mode"].is_not_null().to_numpy()
    cut = split_cases(legs.filter(labelled), diary.people, split, noun="legs", seed=seed)
    test, validation = np.zeros((2, legs.height), bool)
    test[labelled] = cut.test
    validation[labelled] = False if cut.validation is None else cut.validation
    hidden = legs.with_columns(mode=pl.when(pl.Series(~test)).then("mode"))
    tested = legs["user_id"].filter(test)
    asked = legs["user_id"].is_in(tested.unique().implode()).to_numpy()
    answers = {}
    for name in names:
        model = ModeModel(name, seed=seed).learn(diary, hidden, None if cut.validation is None else validation)
        answers[name] = model.answer(diary, hidden.filter(asked))["mode"].filter(test[asked])
    units = resampling_units(tested, diary.people)
    actual = legs["mode"].filter(test)
    return score_classifiers("mode", cut.words, actual, answers, units, baselines=BASELINES, seed=seed)
