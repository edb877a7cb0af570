"""A series as departures from its usual value, which is what every fitted method forecasts."""

from dataclasses import dataclass, replace

import numpy as np

from wayfare.core.types import Floats, Ints
from wayfare.forecast.autoregression import fit_recursion, fit_wandering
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
    One that `may_wander` and has no seasons does not return to its profile unless its past shows that it does.
    Without `seasonal_lags`, the autoregression sees only the latest values.
    """

    def __init__(
        self,
        course: Course,
        seasons: tuple[float, ...],
        *,
        power: float = 1.0,
        may_wander: bool = False,
        seasonal_lags: bool = True,
    ) -> None:
        self.seasons, self.power = seasons, power
        self._unit = float(np.nanstd(course.values)) or 1.0
        self._shift = 0.0 if power == 1 else 0.05
        course = self._transformed(course)
        self._profile = Profile(course, seasons)
        rest = course.values - self._profile(course)
        self.scatter = 1.48 * float(np.nanmedian(np.abs(rest)))
        self.recursion, reversion = fit_recursion(rest, slotted(seasons), seasonal_lags=seasonal_lags)
        self.wanders = may_wander and not seasons and reversion < (3.1 if self._profile.has_trend else 2.5)
        if self.wanders:
            self._profile = Profile(course, seasons, may_trend=_drifts(course.values))
            self.recursion = fit_wandering(course.values - self._profile(course))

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


def _drifts(values: Floats) -> bool:
    """Whether the changes over each twelfth of the series lean one way."""
    values = values[~np.isnan(values)]
    changes = np.diff(values[:: -max(len(values) // 12, 1)])
    return bool(abs(changes.mean()) * np.sqrt(len(changes)) > 2.5 * changes.std(ddof=1))
