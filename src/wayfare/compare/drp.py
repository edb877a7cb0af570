"""Dynamic recursive partitioning, after Kontos and Megalooikonomou, as in Zacharia's thesis.

A region whose groups differ is reported. One whose groups do not is halved along every axis, and its parts tested.
"""

import warnings
from itertools import product

import numpy as np
import polars as pl

from wayfare.compare.design import Design
from wayfare.compare.result import Found, bounds_table
from wayfare.compare.stack import Box, Stack
from wayfare.compare.statistics import bonferroni, false_discovery, prepared, run_test
from wayfare.core.types import Floats

SUMMARIES = ("median", "mean", "sum")
CORRECTIONS = ("by-level", "none")
DEPTH = 5
_LAST_BONFERRONI_LEVEL = 3


def partition(
    stack: Stack, design: Design, *, summary: str, test: str, depth: int, correction: str, alpha: float
) -> Found:
    labels = np.zeros(stack.mask.shape, np.int64)
    boxes: list[Box] = [tuple(slice(0, length) for length in stack.mask.shape)]
    tables, summaries, p_values = [], [], []
    for level in range(depth + 1):
        values = np.column_stack([_summarise(stack, box, summary) for box in boxes])
        tested = run_test(prepared(values, test), design, test)
        made = ~np.isnan(tested.p_values)
        adjusted = tested.p_values.copy()
        if correction == "by-level":
            adjusted[made] = (bonferroni if level <= _LAST_BONFERRONI_LEVEL else false_discovery)(adjusted[made])
        differs = adjusted <= alpha
        for at in np.flatnonzero(differs):
            p_values.append(adjusted[at])
            summaries.append(values[:, at])
            labels[boxes[at]][stack.mask[boxes[at]]] = len(p_values)
        table = bounds_table(boxes, labels.ndim).with_columns(
            level=level, statistic=tested.statistic, p_raw=tested.p_values, p_value=adjusted, significant=differs
        )
        tables.append(table.filter(made))
        alike = [box for box, done in zip(boxes, differs, strict=True) if not done]
        if level == depth or not (boxes := [part for box in alike for part in halves(box) if stack.mask[part].any()]):
            break
    tests = pl.concat(tables)
    return Found(labels, np.array(p_values), tests.height, np.reshape(summaries, (-1, len(stack))).T, tests)


def halves(box: Box) -> list[Box]:
    """The parts of a box halved along every axis that is over a pixel long; none for a single pixel."""
    cuts = [(side.start, (side.start + side.stop) // 2, side.stop) for side in box]
    sides = [[slice(a, b), slice(b, c)] if b > a else [slice(a, c)] for a, b, c in cuts]
    parts = list(product(*sides))
    return parts if len(parts) > 1 else []


def _summarise(stack: Stack, box: Box, summary: str) -> Floats:
    """One number per image. A sum counts a missing pixel at the mean of the rest."""
    numbers = []
    for part in stack.parts(stack.mask[box].size):
        values = part.read(box)
        if not np.isnan(values).any():
            numbers.append(getattr(np, summary)(values, axis=1) if values.size else np.full(len(part), np.nan))
            continue
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an image with nothing known here
            middle = (np.nanmedian if summary == "median" else np.nanmean)(values, axis=1)
        numbers.append(middle * (values.shape[1] if summary == "sum" else 1))
    return np.concatenate(numbers)
