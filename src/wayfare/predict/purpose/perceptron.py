"""A small network with dropout for many noisy inputs. It names each row's class, and its neighbours' too, which
teaches it the shape of a day."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from wayfare.core.types import Array, Ints

_HIDDEN = (192, 96)
_DROPPED = (0.25, 0.3, 0.3)  # of each layer's inputs
_EPOCHS, _BATCH = 22, 256
_RATE, _DECAY, _WARM_UP = 3e-3, 0.3, 50
_NEIGHBOUR_WEIGHT = 0.3
_QUANTILES = (0.01, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 0.99)


@dataclass(frozen=True)
class Ramps:
    """Each feature as ramps between its quantiles, and a flag for missing: inputs of one scale, whatever the feature.

    `table` has a row for each input: its feature, the ramp's foot and top (NaN for a flag), and its mean.
    """

    table: Array

    @classmethod
    def fit(cls, features: Array) -> Self:
        rows = [(0, np.nan, np.nan, 0.0)]
        for number, column in enumerate(features.T):
            known = column[~np.isnan(column)]
            if 0 < len(known) < len(column):
                rows.append((number, np.nan, np.nan, 1 - len(known) / len(column)))
            edges = np.unique(np.quantile(known, _QUANTILES)) if len(known) else known
            for foot, top in pairwise(edges if len(edges) != 1 else np.unique([known.min(), known.max()])):
                rows.append((number, foot, top, float(np.clip((known - foot) / (top - foot), 0, 1).mean())))
        return cls(np.array(rows[1:] or rows, np.float32))

    def inputs(self, features: Array) -> Array:
        columns, feet, tops, means = self.table.T
        values, is_flag = features[:, columns.astype(np.int64)], np.isnan(feet)
        ramps = np.clip((values - feet) / np.maximum(tops - feet, np.float32(1e-12)), 0, 1)
        ramps[:, is_flag] = np.isnan(values[:, is_flag])
        return np.ascontiguousarray(np.nan_to_num(ramps - means, copy=False))


@dataclass(frozen=True)
class Perceptron:
    """Each layer's weights, with its biases as the last row."""

    layers: list[Array]

    @classmethod
    def fit(cls, inputs: Array, targets: Ints, classes: int, *, seed: int) -> Self:
        """`targets` has three columns: the class of the row, the one before and the one after; `classes` for none."""
        random = np.random.default_rng(seed)
        layers = [
            np.vstack([random.standard_normal((fan, size)) * np.sqrt(2 / fan), np.zeros(size)]).astype(np.float32)
            for fan, size in pairwise([inputs.shape[1], *_HIDDEN, 3 * (classes + 1)])
        ]
        network, batch = cls(layers), min(_BATCH, len(inputs) // 8 + 1)
        steps = _EPOCHS * len(inputs) // batch
        order = np.concatenate([random.permutation(len(inputs)) for _ in range(steps * batch // len(inputs) + 1)])
        means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
        for step, rows in enumerate(order[: steps * batch].reshape(steps, batch), 1):
            rate = _RATE * min(step / _WARM_UP, 1) * (1 - step / (steps + 1))
            gradients = network.gradients(inputs[rows], targets[rows], random)
            for layer, gradient, mean, square in zip(layers, gradients, means, squares, strict=True):  # AdamW
                mean += 0.1 * (gradient - mean)
                square += max(0.01, 1 / step) * (gradient**2 + 1e-20 - square)
                layer -= rate * (mean / (np.sqrt(square) + 1e-7) + _DECAY * layer)
        return network

    def probabilities(self, inputs: Array) -> Array:
        shares = self._forward(inputs, None)[1][:, 0, :-1] + 1e-7
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def gradients(self, inputs: Array, targets: Ints, random: np.random.Generator | None) -> list[Array]:
        """Of the mean weighted log loss, with dropout if given something random."""
        seen, error = self._forward(inputs, random)
        error[np.arange(len(inputs))[:, None], np.arange(3), targets] -= 1
        error[:, 1:] *= _NEIGHBOUR_WEIGHT
        error, gradients = error.reshape(len(inputs), -1) / len(inputs), []
        for depth in reversed(range(len(self.layers))):
            gradients.append(np.vstack([seen[depth].T @ error, error.sum(axis=0)]))
            if depth:
                error = (error @ self.layers[depth][:-1].T) * (seen[depth] > 0) / (1 - _DROPPED[depth] * bool(random))
        return gradients[::-1]

    def _forward(self, values: Array, random: np.random.Generator | None) -> tuple[list[Array], Array]:
        """What each layer took in, and the three sets of class shares."""
        seen: list[Array] = []
        for layer, dropped in zip(self.layers, _DROPPED, strict=True):
            values = np.maximum(values, 0) if seen else values
            if random:
                draws = np.frombuffer(random.bytes(values.size), np.uint8).reshape(values.shape)
                values = values * (draws >= round(256 * dropped)) * np.float32(1 / (1 - dropped))
            seen.append(values)
            values = values @ layer[:-1] + layer[-1]
        scores = values.reshape(len(values), 3, self.layers[-1].shape[1] // 3)
        odds = np.exp(np.maximum(scores - scores.max(axis=2, keepdims=True), -30))
        return seen, odds / odds.sum(axis=2, keepdims=True)
