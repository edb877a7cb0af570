"""What a comparison found, and the table that describes its regions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import ndimage

from wayfare.compare.design import Design
from wayfare.compare.stack import Box, Stack
from wayfare.core.types import Bools, Floats, Ints


class Found(NamedTuple):
    """A method's answer: an image of region numbers from 1, in any order, and each region's adjusted p-value."""

    labels: Ints
    p_values: Floats
    n_tests: int
    summaries: Floats | None = None  # images × regions, if a region was not tested by its mean
    tests: pl.DataFrame | None = None
    statistic: Floats | None = None
    p_map: Floats | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Where the groups differ.

    `regions` has a row for each region, surest first, and `labels` is an image of their numbers, 0 elsewhere.
    `tests` lists every test that `method="drp"` made; `statistic` and `p_values` are the images of `"pixelwise"`.
    """

    regions: pl.DataFrame
    labels: Ints
    n_tests: int
    method: str
    alpha: float
    groups: dict[str, int]
    mean: Floats
    mask: Bools
    tests: pl.DataFrame | None = None
    statistic: Floats | None = None
    p_values: Floats | None = None

    @property
    def significant(self) -> Bools:
        return self.labels > 0

    def __repr__(self) -> str:
        return f"{type(self).__name__}(groups={self.groups}, regions={self.regions.height}, n_tests={self.n_tests})"


def bounds_table(boxes: list[Box], axes: int) -> pl.DataFrame:
    """start_0, stop_0, start_1, ...: a box is `image[start_0:stop_0, start_1:stop_1]`."""
    return pl.DataFrame(
        pl.Series(f"{end}_{axis}", [getattr(box[axis], end) for box in boxes], pl.Int64)
        for axis in range(axes)
        for end in ("start", "stop")
    )


def describe(found: Found, stack: Stack, design: Design, *, method: str, alpha: float) -> Comparison:
    count = len(found.p_values)
    boxes = ndimage.find_objects(found.labels) if count else []
    summaries = found.summaries
    if summaries is None:
        means = [stack.means(box, found.labels[box] == number) for number, box in enumerate(boxes, 1)]
        summaries = np.reshape(means, (count, len(stack))).T
    table = pl.DataFrame(
        {
            **bounds_table(boxes, stack.mask.ndim).to_dict(),
            "pixels": np.bincount(found.labels.ravel(), minlength=count + 1)[1:],
            **effects(summaries, design),
            "p_value": found.p_values,
            **{f"mean_{name}": _mean(summaries[design.labels == at]) for at, name in enumerate(design.names)},
        }
    )
    table, order = ranked(table)
    numbers = np.concatenate([[0], np.argsort(order) + 1])
    return Comparison(
        regions=table,
        labels=numbers[found.labels],
        n_tests=found.n_tests,
        method=method,
        alpha=alpha,
        groups=design.sizes,
        mean=stack.mean_image(),
        mask=stack.mask,
        tests=found.tests,
        statistic=found.statistic,
        p_values=found.p_map,
    )


def ranked(table: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """The regions numbered from 1, surest first; and the row that each came from."""
    order = np.lexsort([-table["effect_size"].to_numpy(), table["p_value"].to_numpy()])
    return table[order].fill_nan(None).insert_column(0, pl.Series("region", np.arange(1, len(order) + 1))), order


def effects(summaries: Floats, design: Design) -> dict[str, pl.Series | Floats]:
    """The highest group against the lowest: Cohen's d or, in pairs, the difference over its own deviation."""
    offsets, _, within, freedom = design.fit(summaries)
    names = pl.Series(design.names)
    higher, lower = names.gather(offsets.argmax(axis=0)), names.gather(offsets.argmin(axis=0))
    difference = np.ptp(offsets, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        size = difference / np.sqrt(within / freedom * (1 if design.pairs is None else 2))
    return {"direction": higher + " > " + lower, "higher": higher, "difference": difference, "effect_size": size}


def _mean(values: Floats) -> Floats:
    known = (~np.isnan(values)).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(known, known, np.nan))
