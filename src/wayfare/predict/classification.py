"""What every task with a label for an answer shares: its splits, and its scores."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from wayfare.core.errors import InputError, NotEnoughDataError, require_choice
from wayfare.core.schemas import GIVEN, IMPORTED
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.predict.evaluation import Evaluation
from wayfare.predict.splits import households, interval, later_rows, mean_interval, person_folds

SPLITS = ("person", "time", "thesis")
_EXTREMES_KEPT = 3


@dataclass(frozen=True)
class Split:
    """Which rows to test on. Only the thesis's split sets `validation` rows aside; other models cut their own."""

    test: Bools
    validation: Bools | None
    words: str


def is_taught(label: str) -> pl.Expr:
    """Rows whose label a person or their source gave. A model never learns from Wayfare's own guesses."""
    return pl.col(label).is_not_null() & pl.col(f"{label}_source").is_in([GIVEN, IMPORTED]).fill_null(False)


def chosen_methods(methods: Iterable[str] | None, allowed: Sequence[str]) -> list[str]:
    """The methods to score, each once; all of them for None."""
    names = list(dict.fromkeys(allowed if methods is None else [methods] if isinstance(methods, str) else methods))
    if not names:
        raise InputError(f"Name at least one method of {', '.join(allowed)}.")
    for name in names:
        require_choice("method", name, allowed)
    return names


def split_cases(
    cases: pl.DataFrame,
    people: pl.DataFrame | None,
    split: str | None,
    *,
    noun: str,
    inputs: Array | None = None,
    seed: int = 0,
) -> Split:
    """Split labelled cases (user_id, started_at), which are called `noun` ("stops"). `inputs` are the thesis's.

    With no `split`, it is by person where there are five households or more, and otherwise by time.
    """
    if split is None:
        split = "person" if households(cases["user_id"], people).max(initial=0) >= 4 else "time"
    require_choice("split", split, SPLITS)
    validation = None
    if split == "person":
        folds = person_folds(cases["user_id"], people, folds=10, seed=seed)
        test = folds < max(1, round(0.3 * (folds.max() + 1)))
        tested, everyone = cases["user_id"].filter(test).n_unique(), cases["user_id"].n_unique()
        words = f"trained on the {noun} of {everyone - tested:,} people, tested on {tested:,} from other households"
    elif split == "time":
        test, words = later_rows(cases), f"trained on each person's first 70% of {noun}, tested on the rest"
    else:
        validation, test = thesis_split(np.empty((cases.height, 0)) if inputs is None else inputs, seed=seed)
        words = f"{noun} split 50/25/25 at random, as in the thesis, so the same people are on both sides"
    if test.all() or not test.any():
        raise NotEnoughDataError(f"{cases.height:,} labelled {noun} are too few to set some aside for a test.")
    return Split(test, validation, words)


def thesis_split(inputs: Array, *, shares: tuple[float, float] = (0.25, 0.25), seed: int = 0) -> tuple[Bools, Bools]:
    """Validation and test rows, at random. Each input's three smallest and three largest values stay for training."""
    count = len(inputs)
    order = np.random.default_rng(seed).permutation(count)
    extreme = np.zeros(count, bool)
    for column in np.asarray(inputs, np.float64)[order].T:
        ranked = np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))]
        extreme[ranked[:_EXTREMES_KEPT]] = extreme[ranked[-_EXTREMES_KEPT:]] = True
    free, cuts = order[~extreme], np.cumsum([round(share * count) for share in shares])
    validation, test = np.zeros(count, bool), np.zeros(count, bool)
    validation[free[: cuts[0]]] = test[free[cuts[0] : cuts[1]]] = True
    return validation, test


def score_classifiers(
    task: str,
    split: str,
    actual: pl.Series,
    predicted: Mapping[str, pl.Series],
    units: Ints,
    *,
    baselines: Collection[str] = (),
    seed: int = 0,
) -> Evaluation:
    """Accuracy and macro-F1 with intervals, `details["by_class"]` and `details["confusion"]`, for each method.

    `units` are from `splits.resampling_units`. Macro-F1 is over the classes in `actual`; a null answer is wrong.
    """
    truth = pl.Series(actual).cast(pl.String)
    classes = truth.unique().sort()
    true_codes = codes_of(truth, classes)
    scores, confusions = [], []
    for method, answers in predicted.items():
        guess = pl.Series(answers).cast(pl.String).fill_null("no answer")
        codes = codes_of(guess, classes)
        scores.append(
            {"method": method, "baseline": method in baselines, "cases": len(truth)}
            | mean_interval("accuracy_pct", 100.0 * (codes == true_codes), units, seed=seed)
            | interval("macro_f1_pct", partial(_macro_f1_pct, true_codes, codes, len(classes)), units, seed=seed)
        )
        pairs = pl.DataFrame({"actual": truth, "predicted": guess}).group_by("actual", "predicted").len("cases")
        confusions.append(pairs.sort("actual", "predicted").select(pl.lit(method).alias("method"), pl.all()))
    confusion = pl.concat(confusions).cast({"cases": pl.Int64})
    table = pl.DataFrame(scores).with_columns(pl.exclude("method", "baseline", "cases").cast(pl.Float64))
    return Evaluation(task, split, "accuracy_pct", table, {"by_class": _by_class(confusion), "confusion": confusion})


def codes_of(labels: pl.Series, classes: pl.Series) -> Ints:
    """Each label's place among `classes`; one past the last for any other label, and for null."""
    codes = labels.replace_strict(classes, range(len(classes)), default=len(classes), return_dtype=pl.Int64)
    return codes.to_numpy()


def _macro_f1_pct(actual: Ints, predicted: Ints, classes: int, weights: Floats) -> float:
    true, said = (np.bincount(codes, weights, classes + 1) for codes in (actual, predicted))
    right = np.bincount(actual, weights * (actual == predicted), classes + 1)
    seen = true > 0
    return float(200 * np.mean(right[seen] / (true + said)[seen]))


def _by_class(confusion: pl.DataFrame) -> pl.DataFrame:
    """`accuracy_pct` is the share of a class's cases that were got right: its recall."""
    cases, right, said = pl.col("cases"), pl.col("right"), pl.col("said")
    claims = confusion.group_by("method", actual="predicted").agg(said=cases.sum())
    classes = confusion.group_by("method", "actual", maintain_order=True).agg(
        cases.sum(), right=cases.filter(pl.col("actual") == pl.col("predicted")).sum()
    )
    return classes.join(claims, on=["method", "actual"], how="left", maintain_order="left").select(
        "method",
        pl.col("actual").alias("class"),
        "cases",
        accuracy_pct=100 * right / cases,
        precision_pct=100 * right / said,
        f1_pct=200 * right / (cases + said.fill_null(0)),
    )
