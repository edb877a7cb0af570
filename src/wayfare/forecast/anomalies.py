"""A series as departures from its usual value, which is what every fitted method forecasts."""

from dataclasses import dataclass, replace

import numpy as np

from wayfare.core.types import Floats, Ints
from wayfare.forecast.autoregression import fit_recursion
from wayfare.forecast.profile import Profile, slotted
from wayfare.forecast.series import Course


@dataclass(frozen=True)
class Anomalies:
    """By row: the `usual` value, the `observed` departure from it, the same with gaps `filled`, and one-step errors."""

    usual: Floats
    observed: Floats
    filled: Floats
    errors: Floats
    clock: Floats
    covariates: Floats


class Decomposition:
    """A profile, and an autoregression of the rest, both fitted on `course` alone.

    With a `power` under 1 they work on that power of the values, which suits counts, whose seasons multiply.
    """

    def __init__(self, course: Course, seasons: tuple[float, ...], *, power: float = 1.0) -> None:
        self.seasons, self.power = seasons, power
        self._unit = float(np.nanstd(course.values)) or 1.0
        self._shift = 0.0 if power == 1 else 0.05
        course = self._transformed(course)
        self._profile = Profile(course, seasons)
        self.recursion = fit_recursion(course.values - self._profile(course), slotted(seasons))

    def anomalies(self, course: Course) -> Anomalies:
        """Each row depends on no later value."""
        usual = self._profile(course)
        observed = self._transformed(course).values - usual
        covariates = self._profile.scaled_covariates(course)
        return Anomalies(usual, observed, *self.recursion.filled(observed), course.clock, covariates)

    def paths(self, anomalies: Anomalies, origins: Ints, horizon: int) -> Floats:
        """The autoregression's forecast of the anomalies, as origins by steps."""
        return self.recursion.paths(anomalies.filled, anomalies.errors, origins, horizon)

    def restored(self, anomalies: Anomalies, origins: Ints, paths: Floats) -> Floats:
        """Paths of anomalies as values."""
        return self.untransformed(paths + anomalies.usual[origins[:, None] + np.arange(paths.shape[1])])

    def untransformed(self, values: Floats) -> Floats:
        if self.power != 1:
            values = np.maximum(values * self.power, 0) ** (1 / self.power) - self._shift
        return values * self._unit

    def _transformed(self, course: Course) -> Course:
        values = course.values / self._unit
        if self.power != 1:
            values = (np.maximum(values, 0) + self._shift) ** self.power / self.power
        return replace(course, values=values)
