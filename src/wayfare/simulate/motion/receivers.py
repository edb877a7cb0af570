"""What phones and loggers make of a true path: any rate, wandering error, late starts, and lost signal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.types import Floats
from wayfare.simulate.motion.kinematics import OPEN, SHIELDED, TUNNEL
from wayfare.simulate.motion.vehicles import Random, between

TIME, EAST, NORTH, SKY = range(4)
_RATES_S = {3: 0.23, 5: 0.12, 10: 0.08, 15: 0.07, 30: 0.14, 60: 0.14, np.inf: 0.22}
_SPARSE_S = 80, 1300  # of the last of those


@dataclass(frozen=True)
class Receiver:
    moving_s: float  # between fixes
    still_s: float  # infinite if it sleeps, or is switched off, between trips
    wakes_s: float  # how long it usually takes to notice a departure
    filter_m: float  # it reports only after moving this far
    error_m: float
    networked: bool  # it falls back on Wi-Fi and masts, so its position sticks and jumps
    dropouts: float  # an hour
    forgets: float  # the chance that it misses the way to the first vehicle, or from the last

    @classmethod
    def draw(cls, rng: Random) -> Self:
        moving_s = float(rng.choice(list(_RATES_S), p=list(_RATES_S.values())))
        moving_s = min(moving_s, between(rng, *_SPARSE_S))
        networked, sleeps = rng.random() < 0.3, moving_s <= 60 and rng.random() < 0.6
        return cls(
            moving_s=moving_s,
            still_s=np.inf if sleeps else max(moving_s, between(rng, 60, 600)),
            wakes_s=between(rng, 20, 300) * (sleeps or (moving_s <= 60 and rng.random() < 0.4)),
            filter_m=between(rng, 3, 60) * (sleeps and rng.random() < 0.3),
            error_m=between(rng, 10, 45) if networked else between(rng, 1.5, 9),
            networked=networked,
            dropouts=between(rng, 0.03, 1.5),
            forgets=rng.uniform(0.1, 0.7) * sleeps,
        )

    def record(self, path: Floats, trips: Floats, rng: Random) -> Floats:
        """Rows of second, east and north. `path` has TIME, EAST, NORTH and SKY, and `trips` when each
        starts, ends, first boards and last alights.
        """
        seconds = self._schedule(path[-1, TIME], trips, rng)
        sky = path[np.searchsorted(path[:, TIME], seconds, "right") - 1, SKY]
        # A networked position is often a few seconds old.
        ages = rng.exponential(between(rng, 0.2, 3) if self.networked else 0.1, len(seconds))
        east, north = (np.interp(seconds - ages, path[:, TIME], path[:, axis]) for axis in (EAST, NORTH))
        return _observe(seconds, east, north, sky, self.error_m, self.networked, self.dropouts, self.filter_m, rng)

    def _schedule(self, end: float, trips: Floats, rng: Random) -> Floats:
        missed = rng.random((len(trips), 2)) < self.forgets
        wakes = np.where(missed[:, 0], trips[:, 2] - 60, trips[:, 0]).clip(trips[:, 0])
        wakes = np.minimum(wakes + self.wakes_s * rng.lognormal(0, 0.9, len(trips)), trips[:, 1])
        sleeps = trips[:, 1] + between(rng, 40, 600) * rng.lognormal(0, 0.6, len(trips))
        sleeps = np.maximum(np.where(missed[:, 1], np.minimum(trips[:, 3] + 30, sleeps), sleeps), wakes)
        sleeps = np.minimum(sleeps, np.append(trips[1:, 0], end))
        # One that was still awake goes straight on.
        wakes[1:] = np.where(sleeps[:-1] >= trips[1:, 0], trips[1:, 0], wakes[1:])
        changes = np.concatenate([[0], np.column_stack([wakes, sleeps]).ravel(), [end]])
        periods = np.resize([self.still_s, self.moving_s], len(changes) - 1)
        due = np.append(0, np.cumsum(np.diff(changes) / periods + 1e-9))
        ticks = np.arange(0.5, due[-1])
        return np.unique(np.interp(ticks + rng.uniform(-0.1, 0.1, len(ticks)), due, changes).round())


@kernel
def _observe(
    seconds: Floats,
    east: Floats,
    north: Floats,
    sky: Floats,
    error_m: float,
    networked: bool,
    dropouts: float,
    filter_m: float,
    rng: np.random.Generator,
) -> Floats:
    fixes, count = np.empty((len(seconds), 3)), 0
    drift_x = drift_y = quality = x = y = 0.0
    lost_until = stuck_until = last_sky = -1.0
    drift_s, jitter = 20 * 10 ** rng.random(), 0.08 * 8 ** rng.random()
    in_tunnels = 0.25 * rng.random() ** 2 if networked or rng.random() < 0.15 else 0.0
    leaps = (0.25 if networked else 0.01) * rng.random() ** 2  # the share of fixes from a mast, or a router that moved
    coasts = not networked and rng.random() < 0.4  # it makes positions up for a while after the signal has gone
    shielding = 8 * rng.random() ** 3
    for row in range(len(seconds)):
        now, step = seconds[row], seconds[row] - seconds[max(row - 1, 0)]
        memory, lasting = np.exp(-step / drift_s), np.exp(-step / 400)
        drift_x = memory * drift_x + np.sqrt(1 - memory**2) * rng.normal()
        drift_y = memory * drift_y + np.sqrt(1 - memory**2) * rng.normal()
        quality = lasting * quality + np.sqrt(1 - lasting**2) * rng.normal()  # open sky, or tall buildings
        spread = error_m * np.exp(0.5 * quality) * (1.0 if sky[row] == OPEN else 1.8)
        if rng.random() < (dropouts + shielding * (sky[row] == SHIELDED)) * min(step, 60) / 3600:
            lost_until = now + (200 if networked else 100) * np.exp(1.1 * rng.normal())
        if sky[row] != TUNNEL:
            last_sky = now
        elif coasts and now - last_sky < 100 and count:
            drift_x, drift_y = drift_x + 0.3 * step * rng.normal(), drift_y + 0.3 * step * rng.normal()
            x, y = x + (drift_x + 1) * step * 0.3, y + drift_y * step * 0.3
            stuck_until = now
        elif rng.random() >= in_tunnels:
            lost_until = max(lost_until, now + (0 if networked else 50 * rng.random()))
        if now <= lost_until and not (networked and sky[row] == TUNNEL and rng.random() < in_tunnels):
            continue
        if now > stuck_until:
            spread = max(spread, 60.0) if sky[row] == TUNNEL else spread
            if rng.random() < leaps * (2 if sky[row] == SHIELDED else 0.4):
                spread = 50 * np.exp(0.8 * rng.normal())
            x = east[row] + spread * (drift_x + jitter * rng.standard_t(3))
            y = north[row] + spread * (drift_y + jitter * rng.standard_t(3))
            if sky[row] == TUNNEL and rng.random() < 0.5:
                stuck_until = now + rng.exponential(120)
            elif networked and rng.random() < min(step, 30) / 300:
                stuck_until = now + rng.exponential(20)
        if count == 0 or np.hypot(x - fixes[count - 1, 1], y - fixes[count - 1, 2]) >= filter_m:
            fixes[count, 0], fixes[count, 1], fixes[count, 2] = now, x, y
            count += 1
    return fixes[:count]
