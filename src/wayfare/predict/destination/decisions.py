"""From probabilities over candidates to answers: the likeliest circles, and the point of least expected distance."""

import math

import numpy as np

from wayfare.core.kernels import formula, kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.destination.candidates import points_ahead
from wayfare.predict.destination.features import Evidence
from wayfare.predict.destination.motion import NOW, ORIGIN, apart

# A belief is a row for each blurred point where the trip may end: a position, a probability, and the blur in metres.
# Points blurred by a radius or more are too vague to count towards any circle.
SHARE, BLUR = 3, 4
_FARTHER = np.array([0.1, 0.3, 0.6, 1.2, 2.5])  # where a trip that ends at no candidate may end, in lengths so far
_OWN_BONUS = 0.15  # among circles that hold about the same, prefer the one centred on the likeliest end
_STAY = 0.04  # the gain that moves a circle off a place of the person's own that is certain
_STEPS = np.array([0.3, 0.2, 0.1])  # in radii


def belief(state: Floats, evidence: Evidence, shares: Floats, prior: Floats, radius_m: float) -> Floats:
    """The candidates, then the prior's cells, which share out their candidates' probabilities and what is left."""
    count, left = len(shares), max(1 - shares.sum(), 0.0)
    others = len(prior) or len(_FARTHER)
    rows = np.empty((count + others, 5))
    rows[:count, :3], rows[:count, SHARE], rows[:count, BLUR] = evidence.candidates[:, :3], shares, evidence.spread_m
    if len(prior):
        sums = np.bincount(evidence.nearest + 1, prior[:, 3], count + 1)
        # A candidate far likelier than the prior has it is a place of the person's own, and keeps its probability.
        scale = np.concatenate([[left / (sums[0] + 1e-9)], shares / (sums[1:] + 0.1 * shares + 1e-12)])
        rows[:count, SHARE] -= np.minimum(scale[1:] * sums[1:], shares)
        rows[count:, :4], rows[count:, BLUR] = prior, radius_m / 4
        rows[count:, SHARE] *= scale[evidence.nearest + 1]
    else:
        metres = _FARTHER * (apart(state, NOW, state, ORIGIN) + 2 * radius_m)
        rows[count:, :4], rows[count:, SHARE] = points_ahead(state, metres), left / others
        rows[count:, BLUR] = radius_m + 0.6 * metres
    return rows


@formula
def _inside(metres: float, blur_m: float, radius_m: float) -> float:
    """How much of a blurred point lies within a circle whose centre is so far away."""
    outside = (metres - radius_m) / (0.42 * blur_m)
    return 0.0 if outside > 6 else 1 / (1 + math.exp(outside))


@kernel
def _held(rows: Floats, left: Floats, centre: Floats, radius_m: float, uphill: Floats) -> float:
    """The unclaimed probability within a circle, and the direction in which moving it would gain most."""
    held = uphill[0] = uphill[1] = uphill[2] = 0.0
    for other in range(len(left)):
        x, y, z = rows[other, 0] - centre[0], rows[other, 1] - centre[1], rows[other, 2] - centre[2]
        if x * x + y * y + z * z < 4 * radius_m * radius_m and rows[other, BLUR] < radius_m:
            metres = math.sqrt(x * x + y * y + z * z)
            inside = _inside(metres, rows[other, BLUR], radius_m)
            pull = left[other] * inside * (1 - inside) / ((metres + 1) * rows[other, BLUR])
            held += left[other] * inside
            uphill[0], uphill[1], uphill[2] = uphill[0] + pull * x, uphill[1] + pull * y, uphill[2] + pull * z
    return held


@kernel
def best_circles(rows: Floats, count: int, own: Array, radius_m: float, picked: Ints, circles: Floats) -> int:
    """Pick among the first `count` rows in turn; give each a centre and the probability that no earlier circle claimed.

    A circle slides to to where it holds most. One on a likely place of the person's `own` moves only for a clear gain.
    """
    left, merits, uphill, trial = np.empty(len(rows)), np.empty(count), np.empty(3), np.empty(3)
    for other in range(len(rows)):
        left[other] = rows[other, SHARE]
    for centre in range(count):
        merits[centre] = _held(rows, left, rows[centre], radius_m, uphill) + _OWN_BONUS * left[centre]
    for rank in range(len(picked)):
        best = 0
        for centre in range(count):
            best = centre if merits[centre] > merits[best] else best
        if merits[best] < 0:
            return rank
        circle = circles[rank]
        circle[0], circle[1], circle[2] = rows[best, 0], rows[best, 1], rows[best, 2]
        held = _held(rows, left, circle, radius_m, uphill)
        worth = 0.002 * held + (_STAY * left[best] ** 2 if own[best] else 0.0)
        for step in _STEPS:
            _held(rows, left, circle, radius_m, uphill)
            length = math.sqrt(uphill[0] ** 2 + uphill[1] ** 2 + uphill[2] ** 2) + 1e-30
            for axis in range(3):
                trial[axis] = circle[axis] + step * radius_m * uphill[axis] / length
            more = _held(rows, left, trial, radius_m, uphill)
            if more > held + worth:
                held = more
                circle[0], circle[1], circle[2] = trial[0], trial[1], trial[2]
        picked[rank], circle[SHARE] = best, min(held, circles[rank - 1, SHARE] if rank else 1.0)
        for other in range(len(rows)):
            if rows[other, BLUR] < radius_m:
                left[other] *= 1 - _inside(apart(rows[other], 0, circle, 0), rows[other, BLUR], radius_m)
        for centre in range(count):
            metres = apart(rows[centre], 0, circle, 0)
            if metres < radius_m:
                merits[centre] = -1.0
            elif metres < 3 * radius_m and merits[centre] >= 0 and rank + 1 < len(picked):
                merits[centre] = _held(rows, left, rows[centre], radius_m, uphill) + _OWN_BONUS * left[centre]
    return len(picked)


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-6) / (1 + 1e-6 - min(probability, 1.0)))


def recalibrated(probabilities: Floats, slope: float, shift: float) -> Floats:
    """Move the first probability along a line in log odds. The others keep their shares of the rest."""
    before = float(probabilities[0])
    after = 1 / (1 + math.exp(-slope * log_odds(before) - shift))
    scaled = np.minimum(probabilities * ((1 - after) / (1 + 1e-6 - before)), after)
    scaled[0] = after
    return scaled


@kernel
def geometric_median(rows: Floats) -> tuple[float, float, float]:
    """The position of least expected distance from the end, by Weiszfeld's iteration."""
    x, y, z = rows[0, 0], rows[0, 1], rows[0, 2]
    for _ in range(200):
        total = move_x = move_y = move_z = 0.0
        for row in range(len(rows)):
            dx, dy, dz = rows[row, 0] - x, rows[row, 1] - y, rows[row, 2] - z
            pull = rows[row, SHARE] / math.sqrt(dx * dx + dy * dy + dz * dz + 0.5 * rows[row, BLUR] ** 2)
            total, move_x, move_y, move_z = total + pull, move_x + pull * dx, move_y + pull * dy, move_z + pull * dz
        x, y, z = x + move_x / total, y + move_y / total, z + move_z / total
        if move_x**2 + move_y**2 + move_z**2 < total**2:
            break
    return x, y, z
