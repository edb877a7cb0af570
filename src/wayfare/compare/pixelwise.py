"""A test at every pixel."""

import numpy as np

from wayfare.compare.design import Design
from wayfare.compare.outline import patches
from wayfare.compare.permutation import TIE, Relabellings, Shares, adjusted_p
from wayfare.compare.result import Found
from wayfare.compare.stack import Stack
from wayfare.compare.statistics import bonferroni, false_discovery, prepared, run_test, welch_squares
from wayfare.core.progress import progress
from wayfare.core.types import Floats

CORRECTIONS = ("max-t", "bonferroni", "fdr", "none")
_WELCH_PIXELS = 128


def each_pixel(
    stack: Stack, design: Design, *, test: str, correction: str, alpha: float, permutations: int, seed: int
) -> Found:
    """Regions are patches of significant pixels in which the same group is highest; each has its least p-value."""
    statistic, p_map, strength = np.full((3, *stack.mask.shape), np.nan)
    highest = np.zeros(stack.mask.shape, np.int64)
    relabellings = None
    if correction == "max-t":
        relabellings = Relabellings(design, permutations=permutations, seed=seed, alpha=alpha)
    largest = np.zeros(permutations + 1)
    slabs = [slab for slab in stack.slabs() if stack.mask[slab].any()]
    with progress("Testing pixels", len(slabs)) as advance:
        for slab in slabs:
            inside, values = stack.mask[slab], prepared(stack.read(slab), test)
            statistic[slab][inside], p_map[slab][inside], highest[slab][inside] = run_test(values, design, test)
            if relabellings:
                shares = _permuted(values, relabellings, test)
                strength[slab][inside] = shares.observed
                np.maximum(largest, shares.largest, out=largest)
            advance(1)

    made = ~np.isnan(p_map)
    if relabellings:
        p_map[made] = adjusted_p(strength[made] * (1 - TIE), largest)
    elif correction != "none":
        p_map[made] = (bonferroni if correction == "bonferroni" else false_discovery)(p_map[made])

    labels, p_values = patches(np.where(p_map <= alpha, highest + 1, 0), p_map)
    return Found(labels, p_values, int(made.sum()), statistic=statistic, p_map=p_map)


def _permuted(values: Floats, relabellings: Relabellings, test: str) -> Shares:
    """t, F and the rank statistics all rise with R², so only Welch's t needs its own permutations."""
    if test == "welch":
        observed, largest = [], np.zeros(len(relabellings.labellings))
        for start in range(0, values.shape[1], _WELCH_PIXELS):
            squares = welch_squares(values[:, start : start + _WELCH_PIXELS], relabellings.labellings)[0]
            observed.append(squares[0])
            largest = np.fmax(largest, np.fmax.reduce(squares, axis=1))
        return Shares(np.concatenate(observed), largest)
    missing = np.isnan(values)
    if missing.any():
        return relabellings.shares(relabellings.design.residuals(values, missing), ~missing)
    return relabellings.shares(relabellings.design.residuals(values))
