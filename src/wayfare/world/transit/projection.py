"""Placing points on a line in order, so that a line which loops or doubles back is followed the right way."""

import numpy as np

from wayfare.core.kernels import kernel, lowest_at
from wayfare.core.types import Floats
from wayfare.world.transit.networks import slack_m

FAR_M = 500.0  # a point further off than this pulls no harder


@kernel
def _foot(line: Floats, along: Floats, segment: int, points: Floats, point: int, hops: bool) -> tuple[float, float]:
    """The point's distance from the segment, and how far along the line its nearest point there is."""
    dot = squared = span = 0.0
    for axis in range(3):
        offset, step = points[point, axis] - line[segment, axis], line[segment + 1, axis] - line[segment, axis]
        dot, squared, span = dot + offset * step, squared + offset * offset, span + step * step
    share = min(max(dot / span, 0.0), 1.0) if span > 0 else 0.0
    distance = np.sqrt(max(squared - 2 * share * dot + share * share * span, 0.0))
    length = along[segment + 1] - along[segment]
    if hops:  # of the slack, a little is kept, so that the nearer of two hops still wins
        distance = max(distance - slack_m(share * length, length), 0.05 * distance)
    return distance, along[segment] + share * length


@kernel
def place_in_order(line: Floats, along: Floats, points: Floats, hops: bool) -> tuple[Floats, Floats]:
    """Each point's distance from the line and its place along it, with the least total distance that keeps their order.

    `line` and `points` are rows of x, y, z. With `hops`, the line only joins stops, and distances allow for that.
    """
    count, segments = len(points), len(line) - 1
    cost, reached, choice = np.zeros(segments), np.zeros(segments), np.empty((count, segments), np.int32)
    for point in range(count):
        lowest, best = np.inf, 0
        for segment in range(segments):
            distance, place = _foot(line, along, segment, points, point, hops)
            staying = cost[segment] + max(reached[segment] - place, 0.0)  # to go back along a segment costs too
            choice[point, segment] = segment if staying < lowest else best
            total = min(staying, lowest) + min(distance, FAR_M + 1e-3 * distance)
            if cost[segment] < lowest:
                lowest, best = cost[segment], segment
            cost[segment], reached[segment] = total, place
    distances, places = np.empty(count), np.empty(count)
    segment = lowest_at(cost, 0, segments)
    for point in range(count - 1, -1, -1):
        distances[point], places[point] = _foot(line, along, segment, points, point, hops)
        segment = choice[point, segment]
    for point in range(1, count):
        places[point] = max(places[point], places[point - 1])
    return distances, places
