"""The forecasting methods. Each is fitted on a past, and gives one or more candidate paths from any later origin."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from wayfare.core.types import Floats, Ints
from wayfare.forecast.anomalies import Decomposition
from wayfare.forecast.arma import fit_arma
from wayfare.forecast.autoregression import Recursion, lagged
from wayfare.forecast.direct import Direct
from wayfare.forecast.profile import slotted
from wayfare.forecast.series import Course

Seasons: TypeAlias = tuple[float, ...]
Fitted: TypeAlias = Callable[[Course, Ints, int], list[Floats]]  # (course, origins, horizon) -> origins by steps

_COUNT_POWER = 0.3
_MOST_ARMA_ROWS = 3_000
_ANFIS_INPUTS = 4


def last(past: Course, seasons: Seasons, seed: int) -> Fitted:
    def paths(course: Course, origins: Ints, horizon: int) -> list[Floats]:
        latest = np.maximum.accumulate(np.where(np.isnan(course.values), 0, np.arange(len(course.values))))
        return [np.repeat(course.values[latest[origins - 1], None], horizon, axis=1)]

    return paths


def seasonal_last(past: Course, seasons: Seasons, seed: int, *, cycles: int = 1) -> Fitted:
    """The latest value at the same point of the longest whole season, by the local clock; or the median of several."""
    period = max(slotted(seasons), default=round(min(seasons, default=1)))

    def paths(course: Course, origins: Ints, horizon: int) -> list[Floats]:
        result = last(past, seasons, seed)(course, origins, horizon)[0]
        slots, length = np.rint(course.clock).astype(np.int64) % period, len(course.values)
        known = np.flatnonzero(~np.isnan(course.values))
        keys = np.sort(slots[known] * length + known)
        wanted = slots[origins[:, None] + np.arange(horizon)]
        following, earlier = np.searchsorted(keys, wanted * length + origins[:, None]), []
        for back in range(1, cycles + 1):
            key = keys[np.maximum(following - back, 0)]
            result = np.where((following >= back) & (key // length == wanted), course.values[key % length], result)
            earlier.append(result)
        return [np.sort(earlier, axis=0)[cycles // 2]]

    return paths


def ar(past: Course, seasons: Seasons, seed: int) -> Fitted:
    parts = Decomposition(past, seasons)
    return _recursive(parts, parts.recursion)


def arma(past: Course, seasons: Seasons, seed: int) -> Fitted:
    parts = Decomposition(past, seasons)
    anomalies = parts.anomalies(past)
    filled, observed = anomalies.filled[-_MOST_ARMA_ROWS:], anomalies.observed[-_MOST_ARMA_ROWS:]
    return _recursive(parts, fit_arma(filled, observed) or parts.recursion)


def anfis(past: Course, seasons: Seasons, seed: int) -> Fitted:
    """ANFIS on the most telling lags, one step at a time, with its own answers as the next inputs."""
    from wayfare.learn.anfis import ANFISRegressor

    parts = Decomposition(past, seasons)
    history = parts.anomalies(past)
    rows = np.flatnonzero(~np.isnan(history.observed))
    lags = np.sort(parts.recursion.lags[: int(np.clip(np.log2(len(rows) / 12), 1, _ANFIS_INPUTS))])
    lags = lags if len(lags) else np.ones(1, np.int64)
    rows = rows[min(lags.max(), len(rows) // 2) :]
    model = ANFISRegressor(partition="grid", epochs=50, random_state=seed % 2**32)
    model.fit(lagged(history.filled, rows, lags), history.observed[rows])
    limits = 1.5 * history.filled.min(), 1.5 * history.filled.max()  # feedback must not run away

    def paths(course: Course, origins: Ints, horizon: int) -> list[Floats]:
        anomalies, memory = parts.anomalies(course), int(lags.max())
        known = lagged(anomalies.filled, origins, np.arange(memory, 0, -1))
        values = np.hstack([known, np.empty((len(origins), horizon))])
        for place in range(memory, memory + horizon):
            values[:, place] = np.clip(model.predict(values[:, place - lags]), *limits)
        return [parts.restored(anomalies, origins, values[:, memory:])]

    return paths


def auto(past: Course, seasons: Seasons, seed: int) -> Fitted:
    """The candidates that `calibration` blends, in the order of `PRIOR_WEIGHTS`."""
    whole = Decomposition(past, seasons, may_wander=True)
    plain = Decomposition(past, seasons, may_wander=True, seasonal_lags=False) if slotted(seasons) else whole
    bent = plain
    if np.nanmin(past.values) >= 0:
        bent = Decomposition(past, seasons, power=_COUNT_POWER, may_wander=True, seasonal_lags=False)
    members: list[Fitted] = [
        _recursive(whole, whole.recursion),
        Direct(past, plain, with_trees=False, seed=seed),
        Direct(past, bent, with_trees=True, seed=seed),
        last(past, seasons, seed),
        seasonal_last(past, seasons, seed, cycles=3),
    ]
    return lambda *question: [path for member in members for path in member(*question)]


def _recursive(parts: Decomposition, recursion: Recursion) -> Fitted:
    def paths(course: Course, origins: Ints, horizon: int) -> list[Floats]:
        anomalies = parts.anomalies(course)
        return [
            parts.restored(anomalies, origins, recursion.paths(*recursion.filled(anomalies.observed), origins, horizon))
        ]

    return paths


METHODS = {"auto": auto, "anfis": anfis, "ar": ar, "arma": arma, "last": last, "seasonal-last": seasonal_last}
PRIOR_WEIGHTS = {"auto": (0.05, 0.3, 0.25, 0.35, 0.0, 0.05)}
