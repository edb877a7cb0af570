"""Which known place a position belongs to."""

import numpy as np
import polars as pl

from wayfare.core.geodesy import xyz_of
from wayfare.core.kernels import frozen, kernel
from wayfare.core.types import Floats, Ints

PLACE_RADIUS_M = 100.0  # a stop lies this near its place's centre, so no chain of stops can stretch a place
_PERSON_M = 2e7  # people are set this far apart along one axis, which is more than the Earth is wide


def nearest_places(points: pl.DataFrame, places: pl.DataFrame, *, radius_m: float = PLACE_RADIUS_M) -> pl.Series:
    """For each point, the row of the nearest of `places` within `radius_m`, or null. Both have lat and lon.

    Where both have user_id, a point takes only its own person's places.
    """
    wanted, known = xyz_of(points), xyz_of(places)
    if "user_id" in points.columns and "user_id" in places.columns:
        people = pl.concat([points["user_id"], places["user_id"]]).rank("dense").fill_null(0).to_numpy()
        wanted[:, 0] += _PERSON_M * people[: points.height]
        known[:, 0] += _PERSON_M * people[points.height :]
    return pl.Series("row", nearest_rows(wanted, known, radius_m)).replace(-1, None)


def nearest_rows(wanted: Floats, known: Floats, radius_m: float) -> Ints:
    """`nearest_places` for positions from `to_xyz`, with -1 for none."""
    order = np.argsort(known[:, 0], kind="stable")
    firsts, lasts = (np.searchsorted(known[order, 0], wanted[:, 0] + reach) for reach in (-radius_m, radius_m))
    found = np.full(len(wanted), -1)
    _nearest(frozen(wanted), frozen(known[order]), firsts, lasts, float(radius_m), found)
    return np.asarray(np.append(order, -1)[found])


@kernel
def _nearest(wanted: Floats, known: Floats, firsts: Ints, lasts: Ints, radius_m: float, found: Ints) -> None:
    for point in range(len(wanted)):
        least = radius_m**2
        for place in range(firsts[point], lasts[point]):
            square = 0.0
            for axis in range(3):
                square += (wanted[point, axis] - known[place, axis]) ** 2
            if square < least:
                found[point], least = place, square
