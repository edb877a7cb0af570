"""A small dense network in NumPy, trained by AdamW on gradients that the caller supplies."""

from itertools import pairwise

import numpy as np

from wayfare.core.kernels import kernel
from wayfare.core.types import Array

_DECAY = 0.12


def new_layers(widths: list[int], random: np.random.Generator) -> list[Array]:
    """One matrix for each layer, whose last row is the bias. The output starts at zero."""
    layers = [random.normal(0, inputs**-0.5, (inputs + 1, outputs)) for inputs, outputs in pairwise(widths)]
    layers[-1][:] = 0
    return [layer.astype(np.float32) for layer in layers]


def forward(layers: list[Array], inputs: Array) -> list[Array]:
    """The inputs, each rectified hidden layer, and the outputs."""
    values = [inputs]
    for layer in layers:
        value = values[-1] @ layer[:-1]
        value += layer[-1]
        values.append(value if layer is layers[-1] else np.maximum(value, 0, out=value))
    return values


class Optimiser:
    def __init__(self, layers: list[Array]) -> None:
        self._layers, self._steps = layers, 0
        self._moments = [np.zeros((3, *layer.shape), np.float32) for layer in layers]  # gradient, mean, mean square

    def step(self, values: list[Array], slopes: Array, rate: float) -> None:
        """Move the layers, given what `forward` gave and the gradient of the loss at the outputs."""
        self._steps += 1
        unbiased = rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for depth in reversed(range(len(self._layers))):
            layer, moments = self._layers[depth], self._moments[depth]
            np.matmul(values[depth].T, slopes, out=moments[0, :-1])
            slopes.sum(axis=0, out=moments[0, -1])
            if depth:
                slopes = slopes @ layer[:-1].T
                slopes *= values[depth] > 0
            gradient, mean, square = moments.reshape(3, -1)
            _adam(layer.ravel(), gradient, mean, square, np.float32(unbiased), np.float32(1 - rate * _DECAY))


@kernel
def _adam(weights: Array, gradient: Array, mean: Array, square: Array, rate: np.float32, kept: np.float32) -> None:
    tiny = np.float32(1e-12)  # keeps the moments of idle weights from sinking into slow subnormal numbers
    for at in range(len(weights)):
        mean[at] += np.float32(0.1) * (gradient[at] + tiny - mean[at])
        square[at] += np.float32(0.01) * (gradient[at] * gradient[at] + tiny - square[at])
        weights[at] = kept * weights[at] - rate * mean[at] / np.sqrt(square[at])
