"""The exact best cuts of sorted values, by absolute or by squared deviations.

Plot the sum of the first r values against r: a convex curve, on which a cut is a point. Up to a constant, a class
costs -rise²/run (squared deviations), or the heights of its ends less twice the height halfway (absolute ones).
Both costs are Monge, so dynamic programming by halving finds the optimum. On long input most of that work is
ruled out first: a coarse polygon under the curve gives a lower bound on the cost of any solution with a given cut
in a given block, and only blocks whose bound is below a known solution's cost are searched.
"""

from typing import NamedTuple

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.types import Floats, Ints

_BLOCKS_PER_CLASS = 150
_ROUNDING = 1e-12  # of the costs' size: a block this near to the bound is searched too


class _Points(NamedTuple):
    """Places where a cut may fall. `curve` is the height at every whole rank; it is empty for squared deviations."""

    rank: Floats
    height: Floats
    curve: Floats


def best_cuts(ordered: Floats, starts: Ints, k: int, *, squared: bool) -> Ints:
    """Which runs of equal values begin classes 1 to k - 1. `starts` is where each run starts, then the length."""
    runs = len(starts) - 1
    gaps = _tamed_gaps(ordered, k)
    values = np.zeros(len(ordered))
    np.cumsum(gaps, out=values[1:])
    values -= values[len(values) // 2]
    curve = np.zeros(len(values) + 1)
    np.cumsum(values, out=curve[1:])
    heights = curve if runs == len(values) else curve[starts]
    points = _Points(starts.astype(float), heights, np.empty(0) if squared else curve)
    windows = _all_windows(runs, k)
    if runs > 4 * _BLOCKS_PER_CLASS * k:
        knots = block_knots(gaps, starts, _BLOCKS_PER_CLASS * k)
        if len(knots) > k:
            windows = _narrow(points, knots, values[starts[knots[:-1]]], values[starts[knots[1:]] - 1], windows)
    return _solve(points, windows)[1]


def block_knots(gaps: Floats, starts: Ints, blocks: int) -> Ints:
    """Runs that bound at most this many blocks, each of about the same count times width, so long tails stay sharp."""
    along = np.cumsum(np.sqrt(gaps))
    ranks = np.searchsorted(along, np.linspace(0, along[-1], blocks + 1)[1:-1]) + 1
    return np.unique(np.r_[0, np.searchsorted(starts, ranks), len(starts) - 1])


def _tamed_gaps(ordered: Floats, k: int) -> Floats:
    """Gaps between neighbours, rescaled. One so wide that it must be a cut is narrowed to a width at which it still
    must be, so that a far outlier does not swamp the digits of every sum."""
    gaps = np.diff(ordered)
    rest = np.partition(gaps, -(k - 1))[: -(k - 1)].sum()  # no class is wider, if the widest gaps are the cuts
    np.minimum(gaps, float(rest) * len(ordered), out=gaps)
    gaps /= rest
    return gaps


def _all_windows(runs: int, k: int) -> Ints:
    """For each cut, the first point at which it may fall and the last + 1. The last cut is the end."""
    cut = np.arange(1, k + 1)
    return np.column_stack([np.where(cut == k, runs, cut), runs - k + cut + 1])


def _solve(points: _Points, windows: Ints) -> tuple[float, Ints]:
    costs, first, choices = np.zeros(1), 0, []
    for start, stop in windows.tolist():
        costs, chosen = _add_class(costs, first, start, stop, 1, *points)
        choices.append((start, chosen))
        first = start
    cuts = [first]
    for start, chosen in reversed(choices[1:]):
        cuts.append(int(chosen[cuts[-1] - start]))
    return float(costs[0]), np.array(cuts[:0:-1], np.int64)


def _narrow(points: _Points, knots: Ints, lowest: Floats, highest: Floats, windows: Ints) -> Ints:
    """The windows, less the blocks that cannot hold an optimal cut."""
    k = len(windows)
    coarse = _Points(points.rank[knots], points.height[knots], points.curve)
    known_cost = _solve(coarse, _all_windows(len(knots) - 1, k))[0]

    # The tangents at a block's ends meet under the curve. Cost is concave along them, so is least at a corner.
    run, rise, width = np.diff(coarse.rank), np.diff(coarse.height), highest - lowest
    reach = np.clip(np.divide(highest * run - rise, width, out=run / 2, where=width > 0), 1e-3, run - 1e-3)
    under = np.minimum(coarse.height[:-1] + reach * lowest, coarse.height[1:] - (run - reach) * highest)
    between = np.arange(1, len(knots))
    rank, height = np.insert(coarse.rank, between, coarse.rank[:-1] + reach), np.insert(coarse.height, between, under)

    before = _lower_bounds(_Points(rank, height, points.curve), k)
    after = _lower_bounds(_Points(rank[-1] - rank[::-1], height[::-1].copy(), points.curve[::-1].copy()), k)
    limit = known_cost + _ROUNDING * k * (abs(known_cost) + np.abs(height).max())
    narrowed = windows.copy()
    for cut in range(k - 1):
        corners = np.flatnonzero(before[cut] + after[k - 2 - cut][::-1] <= limit)
        if len(corners):
            first, last = max((corners[0] - 1) // 2, 0), min(corners[-1] // 2 + 1, len(knots) - 1)
            narrowed[cut] = max(knots[first], windows[cut, 0]), min(knots[last] + 1, windows[cut, 1])
    return narrowed


def _lower_bounds(points: _Points, k: int) -> list[Floats]:
    """The least cost up to each point in 1 to k - 1 classes, which may be empty."""
    costs = [np.zeros(1)]
    for _ in range(k - 1):
        costs.append(_add_class(costs[-1], 0, 0, len(points.rank), 0, *points)[0])
    return costs[1:]


@kernel
def _add_class(
    earlier: Floats, first: int, start: int, stop: int, least_step: int, rank: Floats, height: Floats, curve: Floats
) -> tuple[Floats, Ints]:
    """The least cost of ending one more class at each point from `start` to `stop`, and where that class begins.

    `earlier` holds the costs so far, from point `first`. The best beginning never moves back as the end moves on,
    so ends are taken at ever finer strides, each searched only between its neighbours' answers.
    """
    size = stop - start
    costs, chosen = np.empty(size), np.empty(size, np.int64)
    stride = 1
    while 2 * stride <= size:
        stride *= 2
    while stride:
        for row in range(stride - 1, size, 2 * stride):
            end = start + row
            low = chosen[row - stride] if row >= stride else first
            high = chosen[row + stride] if row + stride < size else first + len(earlier) - 1
            best, best_at = np.inf, low
            for begin in range(low, min(high, end - least_step) + 1):
                cost = earlier[begin - first]
                if len(curve):
                    middle = (rank[begin] + rank[end]) / 2
                    whole = min(int(middle), len(curve) - 2)
                    halfway = curve[whole] + (middle - whole) * (curve[whole + 1] - curve[whole])
                    cost += height[begin] + height[end] - 2 * halfway
                elif begin < end:
                    cost -= (height[end] - height[begin]) ** 2 / (rank[end] - rank[begin])
                if cost < best:
                    best, best_at = cost, begin
            costs[row], chosen[row] = best, best_at
        stride //= 2
    return costs, chosen
