"""One test of a whole family of boxes, each against the largest statistic of any under relabelling.

The test is exact because nothing that makes a box's summary, or picks the boxes, looks at the labels.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wayfare.compare.permutation import TIE, Relabellings, adjusted_p
from wayfare.compare.stack import Box
from wayfare.compare.windows import Level
from wayfare.core.progress import progress
from wayfare.core.types import Array, Floats, Ints

_HANDICAP = 0.3  # of the chance maximum, √(2 ln boxes), so that the many small boxes do not drown the large


class Summaries(NamedTuple):
    """The boxes of one level that are tested, and their values as `Relabellings.shares` takes them."""

    level: Level
    used: Ints
    residuals: Array
    known: Array | None = None


class Significant(NamedTuple):
    """The significant boxes, finest and then strongest first, with the R² that each has and that it needed."""

    n_tests: int
    starts: Ints
    stops: Ints
    p_values: Floats
    observed: Floats
    critical: Floats

    def boxes(self) -> Iterable[Box]:
        corners = zip(self.starts.tolist(), self.stops.tolist(), strict=True)
        return (tuple(map(slice, start, stop)) for start, stop in corners)


def significant_boxes(
    family: Iterable[Summaries], relabellings: Relabellings, *, shape: tuple[int, ...], alpha: float
) -> Significant:
    freedom = relabellings.design.freedom
    largest = np.full(len(relabellings.labellings), -np.inf)
    tested = []
    with progress("Permuting") as advance:
        for level, used, residuals, known in family:
            if len(used):
                shares = relabellings.shares(residuals, known)
                handicap = _HANDICAP * np.sqrt(2 * np.log(len(used)))
                np.maximum(largest, _score(shares.largest, freedom) - handicap, out=largest)
                starts = np.column_stack(np.unravel_index(used, level.sums.shape[1:])) * level.stride
                tested.append((starts, level.size, shares.observed, handicap))
            advance(1)

    bar = np.sort(largest)[-1 - int(alpha * len(largest))]
    found: list[tuple[Array, ...]] = [(*np.zeros((2, 0, len(shape)), np.int64), *np.zeros((3, 0)))]
    for starts, size, observed, handicap in sorted(tested, key=lambda level: level[1].prod()):
        p_values = adjusted_p(_score(observed * (1 - TIE), freedom) - handicap, largest)
        kept = np.flatnonzero(p_values <= alpha)
        kept = kept[np.argsort(-observed[kept], kind="stable")]
        critical = np.full(len(kept), -np.expm1(-(max(bar + handicap, 0) ** 2) / freedom))
        found.append((starts[kept], np.minimum(starts[kept] + size, shape), p_values[kept], observed[kept], critical))
    n_tests = sum(len(starts) for starts, *_ in tested)
    return Significant(n_tests, *(np.concatenate(column) for column in zip(*found, strict=True)))


def odds(share: Floats) -> Floats:
    """R² as the F statistic, but for its degrees of freedom."""
    return share / np.maximum(1 - share, 1e-9)


def _score(share: Floats, freedom: int) -> Floats:
    """R² on about the scale of a normal deviate."""
    return np.asarray(np.sqrt(freedom * np.log1p(odds(share))))
