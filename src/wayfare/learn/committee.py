"""A few small networks over named features, saved as one file of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from wayfare.core.types import Array, Floats
from wayfare.learn.parts import from_parts, to_parts
from wayfare.learn.perceptron import Perceptron, softmax

Features = Mapping[str, Array]
_ROWS, _STACKED = 32, 32
_FURTHEST = 5.0  # in standard deviations: nothing was learned beyond


@dataclass(frozen=True)
class Committee:
    """Members disagree where the examples were silent, so their mean is less sure there."""

    names: Array
    means: Array
    scales: Array
    members: list[Perceptron]

    @classmethod
    def fit(cls, features: Features, targets: Array, *, members: int = 3, **options: Any) -> Self:
        """`targets` and `options` are those of `Perceptron.fit`."""
        names = list(features)
        table = _table(features, names)
        scaler = cls(np.array(names), table.mean(axis=0), table.std(axis=0) + np.float32(1e-3), [])
        inputs = scaler._inputs(features)
        fitted = [Perceptron.fit(inputs, targets, seed=seed, **options) for seed in range(members)]
        return cls(scaler.names, scaler.means, scaler.scales, fitted)

    def probabilities(self, features: Features) -> Floats:
        inputs = self._inputs(features)
        # BLAS does a stack of small products on the calling thread. Its own threads would spin beside ours.
        stack = np.zeros((-(-len(inputs) // _ROWS), _ROWS, inputs.shape[1]), np.float32)
        stack.reshape(-1, inputs.shape[1])[: len(inputs)] = inputs
        blocks = np.array_split(stack, 1 + len(stack) // _STACKED)
        outputs = np.concatenate([[member.forward(block)[-1] for member in self.members] for block in blocks], axis=1)
        # NumPy is slow to sum a short axis that lies together in memory.
        by_class = outputs.reshape(len(outputs), -1, outputs.shape[-1]).transpose(0, 2, 1).copy()
        shares = softmax(by_class.transpose(0, 2, 1)).mean(axis=0, dtype=np.float64)
        return np.ascontiguousarray(shares[: len(inputs)])

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **to_parts("committee", self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as parts:
            committee: Self = from_parts("committee", cls, dict(parts))
        return committee

    def _inputs(self, features: Features) -> Array:
        table = _table(features, self.names.tolist())
        table -= self.means
        table /= self.scales
        return np.clip(table, -_FURTHEST, _FURTHEST, out=table)


def _table(features: Features, names: Sequence[str]) -> Array:
    return np.array([features[name] for name in names], np.float32).T
