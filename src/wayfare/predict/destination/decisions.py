"""From probabilities over candidates to answers: the likeliest circles, and the point of least expected distance."""

import math

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.types import Floats, Ints
from wayfare.predict.destination.motion import apart

_OWN_BONUS = 0.15  # among circles that hold about the same, prefer the one centred on the likeliest end


@kernel
def best_circles(
    candidates: Floats, shares: Floats, spread_m: Floats, radius_m: float, picked: Ints, probabilities: Floats
) -> int:
    """Pick centres in turn, each with the probability within `radius_m` that no earlier one has claimed."""
    count = len(candidates)
    cover, left, free = np.zeros((count, count)), np.empty(count), np.empty(count, np.bool_)
    for centre in range(count):
        left[centre], free[centre] = shares[centre], True
        for other in range(count):
            outside = (apart(candidates[centre], 0, candidates[other], 0) - radius_m) / (0.42 * spread_m[other])
            if outside < 8:
                cover[centre, other] = 1.0 if other == centre else 1 / (1 + math.exp(outside))
    for rank in range(len(picked)):
        best, best_merit, best_held = -1, -1.0, 0.0
        for centre in range(count):
            held = 0.0
            for other in range(count):
                held += cover[centre, other] * left[other]
            if free[centre] and held + _OWN_BONUS * left[centre] > best_merit:
                best, best_merit, best_held = centre, held + _OWN_BONUS * left[centre], held
        if best < 0:
            return rank
        picked[rank], probabilities[rank] = best, min(best_held, probabilities[rank - 1] if rank else 1.0)
        for other in range(count):
            left[other] *= 1 - cover[best, other]
            free[other] &= cover[best, other] < 0.5
    return len(picked)


def geometric_median(points: Floats, weights: Floats, spread_m: Floats) -> Floats:
    """The position of least expected distance to blurred points, by Weiszfeld's iteration."""
    centre = points[weights.argmax()]
    offsets = points - centre
    floor, squares = spread_m**2, (offsets**2).sum(axis=1)
    median = weights @ offsets / weights.sum()
    for _ in range(60):
        pull = weights / np.sqrt(np.maximum(squares - offsets @ (2 * median) + median @ median, 0.0) + floor)
        previous, median = median, pull @ offsets / pull.sum()
        if (median - previous) @ (median - previous) < 4.0:
            break
    return np.asarray(centre + median)
