"""Least squares through normal equations that are summed block by block, so that no whole design matrix is held."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.lapack import dposv

from wayfare.core.types import Floats


def normal_equations(blocks: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """AᵀA and Aᵀb, from one or more blocks of rows of (A, b)."""
    products = ((design.T @ design, design.T @ targets) for design, targets in blocks)
    gram, right = next(products)
    for more_gram, more_right in products:
        gram += more_gram
        right += more_right
    return gram, right


def solve_damped(gram: Floats, right: Floats, damping: float) -> Floats | None:
    """The x of (gram + damping·I) x = right, or None if that matrix is singular to rounding error."""
    damped = gram.copy()
    damped.ravel()[:: len(gram) + 1] += damping
    _, solution, failed = dposv(damped.T, right, lower=True, overwrite_a=True)
    return None if failed else np.asarray(solution)
