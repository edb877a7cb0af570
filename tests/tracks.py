"""Tiny builders that make a test's track readable. Positions are metres east and north of an origin."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from wayfare.core.geodesy import shifted

WALK, BIKE, CAR = 1.3, 4.5, 13.0


class Log:
    def __init__(self, user="007", origin=(37.98, 23.72), start=datetime(2024, 6, 3, 5, tzinfo=UTC), step_s=30):
        self.user, self.origin, self.start, self.step_s = user, origin, start, step_s
        self.rows = [(0.0, 0.0, 0.0)]

    def stay(self, minutes):
        return self._reach(*self.rows[-1][1:], minutes * 60)

    def go(self, east, north, speed=CAR):
        _, x, y = self.rows[-1]
        return self._reach(east, north, max(np.hypot(east - x, north - y) / speed, 1))

    def silence(self, minutes, to=None):
        second, *here = self.rows[-1]
        self.rows.append((second + minutes * 60, *(to or here)))
        return self

    def until(self, hours):
        """Stay until so many hours after the start."""
        return self.stay(hours * 60 - self.rows[-1][0] / 60)

    def _reach(self, east, north, seconds):
        steps = max(1, round(seconds / self.step_s))
        last = np.array(self.rows[-1])
        self.rows += [tuple(row) for row in np.linspace(last, (last[0] + seconds, east, north), steps + 1)[1:]]
        return self

    def fixes(self, noise_m=3):
        second, east, north = np.array(self.rows).T
        noise = np.random.default_rng(0).normal(0, noise_m, (len(second), 2))
        lat, lon = shifted(*self.origin, east + noise[:, 0], north + noise[:, 1])
        times = [self.start + timedelta(seconds=round(value)) for value in second]
        return pl.DataFrame({"user_id": self.user, "time": times, "lat": lat, "lon": lon})


def commuter(days=1, **where):
    """Home at the origin and work 6 km east, from 08:00 in Athens."""
    log = Log(step_s=60, **where)
    for day in range(days):
        log.until(24 * day + 0.5).go(6000, 0).until(24 * day + 9).go(0, 0).until(24 * day + 23.9)
    return log
