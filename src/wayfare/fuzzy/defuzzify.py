"""From the strengths of a Mamdani system's conclusions to one number per row."""

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.types import Floats
from wayfare.fuzzy.norms import join, meet

ON_A_GRID = ("centroid", "centroid_integral", "bisector", "som", "mom", "lom")
WEIGHTED = ("wtaver", "wtsum")
_TIE = 1 - 1e-12  # heights that differ by rounding alone are equal


@kernel
def defuzzify_rows(
    strengths: Floats, curves: Floats, grid: Floats, implication: int, aggregation: int, method: int
) -> Floats:
    """`strengths` is conclusions by rows, and `curves` conclusions by grid points. An empty result gives NaN."""
    crisp = np.empty(strengths.shape[1])
    heights = np.empty(len(grid))
    for row in range(len(crisp)):
        for point in range(len(grid)):
            heights[point] = 0.0
        for conclusion in range(len(curves)):
            strength, curve = strengths[conclusion, row], curves[conclusion]
            if not strength > 0:
                continue
            if implication == 0 and aggregation == 0:  # the usual pairs get loops that vectorise
                for point in range(len(grid)):
                    heights[point] = max(heights[point], min(strength, curve[point]))
            elif implication == 1 and aggregation == 0:
                for point in range(len(grid)):
                    heights[point] = max(heights[point], strength * curve[point])
            else:
                for point in range(len(grid)):
                    heights[point] = join(aggregation, heights[point], meet(implication, strength, curve[point]))
        crisp[row] = _by_area(heights, grid, method) if method < 3 else _by_maxima(heights, grid, method)
    return crisp


@kernel
def _by_area(heights: Floats, grid: Floats, method: int) -> float:
    if method == 1:  # the trapezoid rule
        heights[0] /= 2
        heights[-1] /= 2
    area = moment = 0.0
    for point in range(len(grid)):
        area += heights[point]
        moment += heights[point] * grid[point]
    if area == 0:
        return np.nan
    if method < 2:
        return moment / area
    point, so_far = 0, heights[0]
    while so_far < area / 2 * _TIE:
        point += 1
        so_far += heights[point]
    return float(grid[point])


@kernel
def _by_maxima(heights: Floats, grid: Floats, method: int) -> float:
    top = 0.0
    for height in heights:
        top = max(top, height)
    if top == 0:
        return np.nan
    smallest, largest, total, count = np.inf, -np.inf, 0.0, 0
    for point in range(len(grid)):
        if heights[point] >= top * _TIE:
            smallest, largest = min(smallest, grid[point]), grid[point]
            total += grid[point]
            count += 1
    return smallest if method == 3 else total / count if method == 4 else largest
