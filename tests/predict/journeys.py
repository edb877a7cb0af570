"""Made-up trips between points given in metres east and north of a centre."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from wayfare.core.geodesy import distance_m, shifted

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)
LONDON = (51.5, -0.1)
HOME, FORK, WORK, GYM = (0, 0), (2000, 0), (4000, 2000), (4000, -2000)


def journey(trip_id, user_id, hours, corners, *, centre=LONDON, speed=8.0, every_s=30):
    """Fixes along a line through `corners`, leaving `hours` after a Monday's midnight."""
    corners = np.array(corners, float)
    passed = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()) / speed
    seconds = np.append(np.arange(0, passed[-1], every_s), passed[-1])
    noise = np.random.default_rng(int(hours * 100)).normal(0, 8, (2, len(seconds)))
    lat, lon = shifted(*centre, *(noise + np.array([np.interp(seconds, passed, axis) for axis in corners.T])))
    times = [MONDAY + timedelta(hours=hours, seconds=second) for second in seconds]
    return pl.DataFrame({"trip_id": trip_id, "user_id": user_id, "time": times, "lat": lat, "lon": lon})


def commuting(days, user_id="ann", **options):
    """To work on weekdays and to the gym at weekends, by the same first street, and home again."""
    trips = []
    for day in range(days):
        way = [HOME, FORK, WORK if day % 7 < 5 else GYM]
        trips.append(journey(2 * day, user_id, 24 * day + 8, way, **options))
        trips.append(journey(2 * day + 1, user_id, 24 * day + 17, way[::-1], **options))
    return pl.concat(trips)


def metres_from(answers, point, centre=LONDON):
    """How far the first row is from a point."""
    return distance_m(answers["lat"][0], answers["lon"][0], *shifted(*centre, *point))
