"""Autoregression: choosing lags, filling gaps from the past alone, and running a model forward."""

from dataclasses import dataclass, field

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.types import Floats, Ints

_MOST_ROWS = 15_000
_MOST_LAGS = 40


@dataclass(frozen=True)
class ArmaModel:
    """A value is `weights` times the values at `lags`, plus `error_weights` times the latest one-step errors."""

    lags: Ints
    weights: Floats
    error_weights: Floats = field(default_factory=lambda: np.zeros(0))

    def filled(self, values: Floats) -> tuple[Floats, Floats]:
        """The values, with each absent one replaced by its forecast; and the one-step errors."""
        filled, errors = values.copy(), np.zeros(len(values))
        _advance(filled, errors, 0, self.lags, self.weights, self.error_weights)
        return filled, errors

    def paths(self, filled: Floats, errors: Floats, origins: Ints, horizon: int) -> Floats:
        """Origins by steps. An origin is the first row that is not known."""
        memory = max(len(self.error_weights), self.lags.max(initial=0))
        paths, (values, shocks) = np.empty((len(origins), horizon)), np.empty((2, memory + horizon))
        _paths(filled, errors, np.array(origins), self.lags, self.weights, self.error_weights, values, shocks, paths)
        return paths


def fit_autoregression(values: Floats, periods: list[int], *, seasonal_lags: bool = True) -> tuple[ArmaModel, float]:
    """Least squares on lags that are added one at a time, best first, while each earns its place.

    Also gives Dickey and Fuller's statistic: by how many standard errors the weights sum to less than 1.
    """
    lags = _candidates(int(np.isfinite(values).sum()), periods if seasonal_lags else [])
    rows = np.flatnonzero(np.isfinite(values[1:] + values[:-1])) + 1
    rows = rows[rows >= min(lags.max(), len(values) // 4)][-_MOST_ROWS:]
    table = lagged(np.nan_to_num(values), rows, np.append(lags, 0))
    gram = table.T @ table
    chosen = _select(gram, len(rows))
    inverse = np.linalg.pinv(gram[np.ix_(chosen, chosen)], rcond=1e-13, hermitian=True)
    weights = inverse @ gram[chosen, -1]
    noise = (gram[-1, -1] - weights @ gram[chosen, -1]) / max(len(rows) - len(chosen), 1)
    reversion = float((1 - weights.sum()) / np.sqrt(max(noise * inverse.sum(), 1e-300)))
    model = ArmaModel(lags[chosen], weights)
    while not _is_stable(model):
        model = ArmaModel(model.lags, model.weights * (1 - 0.02 / model.lags.max() ** 0.5) ** model.lags)
    return model, reversion


def fit_differenced(values: Floats) -> ArmaModel:
    """An autoregression of the changes, written as one of the values."""
    changes = fit_autoregression(np.diff(values, prepend=np.nan), [])[0]
    return ArmaModel(
        np.concatenate([[1], changes.lags, changes.lags + 1]),
        np.concatenate([[1.0], changes.weights, -changes.weights]),
    )


def lagged(values: Floats, rows: Ints, lags: Ints) -> Floats:
    """Rows by lags, with 0 before the start."""
    margin = int(lags.max(initial=0))
    return np.asarray(np.concatenate([np.zeros(margin), values])[rows[:, None] + (margin - lags)])


def _candidates(known: int, periods: list[int]) -> Ints:
    recent = max(min(known // 6, max(32, min(2 * min(periods, default=0) + 2, 50))), 1)
    seasonal = {
        cycle * period + shift
        for period in periods
        for cycle in range(1, 8 if period == periods[0] else 5)
        for shift in (-1, 0, 1, 2)
        if cycle * period < known / 3
    }
    return np.array(sorted(seasonal | set(range(1, recent + 1))))


def _select(gram: Floats, rows: int) -> list[int]:
    """Forward selection. The last row and column of `gram` are the target's."""
    rest, floor, chosen = gram.copy(), 1e-9 * np.diag(gram) + 1e-300, list[int]()
    penalty = max(np.log(len(gram)) + 2, 4)
    while len(chosen) < min(_MOST_LAGS, rows // 4) and rest[-1, -1] > floor[-1]:
        free = np.diag(rest)[:-1]
        gains = np.where(free > floor[:-1], rest[:-1, -1] ** 2 / np.maximum(free, floor[:-1]), 0.0)
        best = int(gains.argmax())
        if gains[best] * (rows - len(chosen)) <= penalty * rest[-1, -1]:
            break
        chosen.append(best)
        rest = rest - np.outer(rest[best], rest[best] / rest[best, best])
    return chosen


def _is_stable(model: ArmaModel) -> bool:
    """Whether the response to one shock stops growing."""
    span = 20 * int(model.lags.max(initial=0)) + 500
    response = np.abs(model.paths(np.ones(1), np.zeros(1), np.ones(1, np.int64), 2 * span)[0])
    return bool(np.isfinite(response).all() and response[span:].max() <= 1.2 * response[:span].max())


@kernel
def _advance(values: Floats, errors: Floats, first: int, lags: Ints, weights: Floats, error_weights: Floats) -> None:
    for row in range(first, len(values)):
        expected = 0.0
        for term in range(len(lags)):
            if row >= lags[term]:
                expected += weights[term] * values[row - lags[term]]
        for term in range(min(len(error_weights), row)):
            expected += error_weights[term] * errors[row - term - 1]
        if np.isnan(values[row]):
            values[row] = expected
        errors[row] = values[row] - expected


@kernel
def _paths(
    filled: Floats,
    errors: Floats,
    origins: Ints,
    lags: Ints,
    weights: Floats,
    error_weights: Floats,
    values: Floats,
    shocks: Floats,
    paths: Floats,
) -> None:
    """Fill `paths`. `values` and `shocks` are room for the rows that the model remembers, and then one path."""
    horizon = paths.shape[1]
    memory = len(values) - horizon
    for index in range(len(origins)):
        for place in range(memory):
            row = origins[index] - memory + place
            values[place] = filled[row] if row >= 0 else 0.0
            shocks[place] = errors[row] if row >= 0 else 0.0
        for step in range(horizon):
            values[memory + step] = np.nan
        _advance(values, shocks, memory, lags, weights, error_weights)
        for step in range(horizon):
            paths[index, step] = values[memory + step]
