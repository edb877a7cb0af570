"""A small dense network with rectified units, and AdamW to train it. Its weights are plain arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.types import Array, Floats, Ints

_BLOCK = 2048
_QUANTILES = (0.01, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 0.99)


@dataclass(frozen=True)
class Perceptron:
    """A matrix for each of the `layers`, whose last row is the bias. A `shortcut` adds a linear term of the inputs."""

    layers: list[Array]
    shortcut: Array | None = None

    @classmethod
    def untrained(cls, widths: Sequence[int], random: "np.random.Generator", *, shortcut: bool = False) -> Self:
        """`widths` runs from inputs to outputs. The outputs start at zero."""
        layers = [random.normal(0, inputs**-0.5, (inputs + 1, outputs)) for inputs, outputs in pairwise(widths)]
        layers[-1][:] = 0
        linear = np.zeros((widths[0], widths[-1]), np.float32) if shortcut else None
        return cls([layer.astype(np.float32) for layer in layers], linear)

    @classmethod
    def fit(
        cls,
        inputs: Array,
        targets: Array,
        *,
        weights: Array | None = None,
        hidden: Sequence[int] = (64,),
        dropout: Sequence[float] = (),
        epochs: int = 20,
        rate: float = 3e-3,
        decay: float = 0.1,
        seed: int = 0,
    ) -> Self:
        """A classifier of least weighted log loss. `inputs` are of one scale and never missing, as `Ramps` gives.

        `targets` has each row's class, counted from 0, or its shares of the classes. With a middle axis it holds
        several questions, each weighing as much as its shares add up to. `dropout` is for each layer's inputs.

        `weights` are the rows', and `hidden` the layers' sizes. AdamW makes `epochs` passes, with this learning `rate`
        and weight `decay`.
        """
        inputs = np.asarray(inputs, np.float32)
        shares = np.eye(targets.max() + 1)[targets] if targets.ndim == 1 else targets
        shares = shares.reshape(len(inputs), -1, shares.shape[-1]).astype(np.float32)
        if weights is not None:
            shares *= (weights / np.mean(weights))[:, None, None]
        random = np.random.default_rng(seed)
        network = cls.untrained([inputs.shape[1], *hidden, shares[0].size], random)
        batches = list(shuffled_batches(len(inputs), min(256, len(inputs) // 8 + 1), epochs, random))
        optimiser = AdamW(network, len(batches), rate=rate, decay=decay)
        for rows in batches:
            values, wanted = network.forward(inputs[rows], dropout, random), shares[rows]
            slopes = softmax(values[-1].reshape(wanted.shape)) * wanted.sum(axis=2, keepdims=True) - wanted
            optimiser.step(network.gradients(values, slopes.reshape(len(rows), -1), dropout))
        return network

    def probabilities(self, inputs: Array, classes: int | None = None) -> Floats:
        """For each row of `inputs`, its shares of the classes, or of the first `classes` outputs."""
        return softmax(self.outputs(inputs)[:, :classes])

    def outputs(self, inputs: Array) -> Floats:
        """In double precision, so that a row's outputs do not depend on the rows beside it."""
        blocks = np.array_split(inputs, 1 + len(inputs) // _BLOCK)
        return np.concatenate([self.forward(block.astype(np.float64))[-1] for block in blocks])

    def forward(
        self,
        inputs: Array,
        dropout: Sequence[float] = (),
        random: "np.random.Generator | None" = None,
        *,
        added: Array | None = None,
    ) -> list[Array]:
        """What enters each layer, then the outputs. A row of `added` joins the first sums of each equal run of rows.

        The first entry is `inputs`. With a `random` generator, `dropout` is the share of each layer's inputs that is
        zeroed.
        """
        values = [inputs]
        for depth, layer in enumerate(self.layers):
            if dropout and random:
                draws = np.frombuffer(random.bytes(values[-1].size), np.uint8).reshape(values[-1].shape)
                values[-1] = values[-1] * (draws >= round(256 * dropout[depth])) * np.float32(1 / (1 - dropout[depth]))
            value = values[-1] @ layer[:-1]
            if added is None or depth:
                value += layer[-1]
            else:
                value.reshape(len(added), -1, value.shape[1])[:] += (added + layer[-1])[:, None]
            values.append(value if layer is self.layers[-1] else np.maximum(value, 0, out=value))
        if self.shortcut is not None:
            values[-1] += values[0] @ self.shortcut
        return values

    def gradients(self, values: list[Array], slopes: Array, dropout: Sequence[float] = ()) -> list[Array]:
        """The loss's gradient for each of `weights`, from `slopes`, its gradient at the outputs.

        `values` are what `forward` gave, under the same `dropout`.
        """
        return self.backward(values, slopes, dropout)[0]

    def backward(self, values: list[Array], slopes: Array, dropout: Sequence[float] = ()) -> tuple[list[Array], Array]:
        """`gradients`, and the gradient at the first layer's sums."""
        gradients = [] if self.shortcut is None else [values[0].T @ slopes]
        for depth, layer in reversed(list(enumerate(self.layers))):
            gradients.insert(0, np.empty_like(layer))
            np.matmul(values[depth].T, slopes, out=gradients[0][:-1])
            slopes.sum(axis=0, out=gradients[0][-1])
            if depth:
                slopes = np.dot(slopes, layer[:-1].T)
                slopes *= values[depth] > 0
                if dropout:
                    slopes /= 1 - dropout[depth]
        return gradients, slopes

    @property
    def weights(self) -> list[Array]:
        """Every matrix that is learned: the layers, then any shortcut."""
        return self.layers if self.shortcut is None else [*self.layers, self.shortcut]


class AdamW:
    """Moves a network's weights in place. The rate rises over a thirtieth of the `steps`, and then falls to zero.

    `rate` is its peak, and `decay` the weight decay.
    """

    def __init__(self, network: Perceptron, steps: int, *, rate: float, decay: float) -> None:
        self._weights = [weights.ravel() for weights in network.weights]
        self._moments = [np.zeros((2, weights.size), np.float32) for weights in self._weights]
        self._steps, self._rate, self._decay, self._taken = steps, rate, decay, 0

    def step(self, gradients: list[Array]) -> None:
        """Move the weights once, by what the network's `gradients` gave."""
        rate = self._rate * min(30 * (self._taken + 1) / self._steps, 1 - self._taken / self._steps)
        self._taken += 1
        unbiased = np.float32(rate * (1 - 0.99**self._taken) ** 0.5 / (1 - 0.9**self._taken))
        for weights, gradient, (mean, square) in zip(self._weights, gradients, self._moments, strict=True):
            _adam(weights, gradient.ravel(), mean, square, unbiased, np.float32(1 - rate * self._decay))


@kernel
def _adam(weights: Array, gradient: Array, mean: Array, square: Array, rate: np.float32, kept: np.float32) -> None:
    tiny = np.float32(1e-12)  # keeps the moments of idle weights from sinking into slow subnormal numbers
    for at in range(len(weights)):
        mean[at] += np.float32(0.1) * (gradient[at] + tiny - mean[at])
        square[at] += np.float32(0.01) * (gradient[at] * gradient[at] + tiny - square[at])
        weights[at] = kept * weights[at] - rate * mean[at] / np.sqrt(square[at])


def shuffled_batches(count: int, size: int, epochs: int, random: "np.random.Generator") -> Iterator[Ints]:
    """Row numbers in batches of about `size`, each row once in each epoch."""
    for _ in range(epochs):
        yield from np.array_split(random.permutation(count), -(-count // size))


def softmax(scores: Array) -> Array:
    """Shares along the last axis."""
    return normalised(np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -30)))


def normalised(odds: Array) -> Array:
    """Scaled to add up to one along the last axis."""
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Ramps:
    """Each feature as ramps between its quantiles, and a flag for missing: inputs of one scale, whatever the feature.

    `table` has a row for each input: its feature, the ramp's foot and top (NaN for a flag), and its mean.
    """

    table: Array

    @classmethod
    def fit(cls, features: Array) -> Self:
        """Ramps between the quantiles of each column of `features`, and a flag for each that has missing values."""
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
        """Rows of `features` as centred inputs, with none missing."""
        columns, feet, tops, means = self.table.T
        values, is_flag = features[:, columns.astype(np.int64)], np.isnan(feet)
        ramps = np.clip((values - feet) / np.maximum(tops - feet, np.float32(1e-12)), 0, 1)
        ramps[:, is_flag] = np.isnan(values[:, is_flag])
        return np.ascontiguousarray(np.nan_to_num(ramps - means, copy=False))
