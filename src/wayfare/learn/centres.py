"""Where an RBF network's units stand: fuzzy means (Sarimveis et al., 2002), and a swarm to search its partitions."""

from collections.abc import Callable

import numpy as np

from wayfare.core.kernels import frozen, kernel
from wayfare.core.types import Array, Floats, Ints

_INERTIA, _PULL = 0.73, 1.5


def fuzzy_means(inputs: Floats, sets: int | Array, *, limit: int) -> Floats | None:
    """Centres for inputs in [0, 1], with this many triangular sets on every input or on each. None if over `limit`.

    One pass: a sample with no centre within √N grid steps adds the grid point nearest to it.
    """
    steps = np.broadcast_to(np.asarray(sets, np.float64) - 1, inputs.shape[1])
    points = np.empty((min(limit, len(inputs)), inputs.shape[1]))
    count = _cover(frozen(inputs), frozen(steps), points)
    return None if count < 0 else points[:count] / steps


@kernel
def _cover(inputs: Floats, steps: Floats, points: Floats) -> int:
    """Fill `points`, in grid steps, and give their count, or -1 if they do not fit."""
    width, count = inputs.shape[1], 0
    # Samples in one cell of the grid are mostly covered by one centre, so that one is tried first.
    last_cover = np.zeros(1 << 14, np.int32)
    for row in range(len(inputs)):
        cell = 0
        for column in range(width):
            cell = (cell * 131 + int(inputs[row, column] * steps[column] + 0.5)) & (len(last_cover) - 1)
        cover = -1
        for attempt in range(count + 1 if count else 0):
            centre = attempt - 1 if attempt else last_cover[cell]
            squared = 0.0
            for column in range(width):
                squared += (inputs[row, column] * steps[column] - points[centre, column]) ** 2
            if squared <= width:
                cover = centre
                break
        if cover < 0:
            if count == len(points):
                return -1
            for column in range(width):
                points[count, column] = np.rint(inputs[row, column] * steps[column])
            cover, count = count, count + 1
        last_cover[cell] = cover
    return count


def swarm_search(
    cost: Callable[[Ints], float],
    start: Ints,
    bounds: tuple[int, int],
    *,
    particles: int,
    rounds: int,
    random: np.random.RandomState,
) -> Ints:
    """The cheapest vector of whole numbers within `bounds` that a particle swarm finds. None is dearer than `start`."""
    low, high = bounds
    shape = (particles, len(start))
    positions = np.exp(random.uniform(np.log(low), np.log(high), shape))
    positions[0] = start
    velocities, bests, best_costs = np.zeros(shape), positions.copy(), np.full(particles, np.inf)
    for _ in range(rounds):
        costs = np.array([cost(np.rint(position).astype(np.int64)) for position in positions])
        better = costs < best_costs
        bests[better], best_costs[better] = positions[better], costs[better]
        own, shared = _PULL * random.uniform(size=(2, *shape))
        velocities = (
            _INERTIA * velocities + own * (bests - positions) + shared * (bests[best_costs.argmin()] - positions)
        )
        positions = np.clip(positions + velocities, low, high)
    return np.asarray(np.rint(bests[best_costs.argmin()]), np.int64)
