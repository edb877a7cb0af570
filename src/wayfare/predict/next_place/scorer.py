"""A small network that scores candidates. It learns the smooth part quickly, and leaves the trees less to do."""

from typing import NamedTuple, Self

import numpy as np

from wayfare.core.types import Array, Floats
from wayfare.predict.ranker import Groups, softmax

_UNITS = 96
_EPOCHS, _BATCH = 4, 128
_RATE, _DECAY, _WARM_UP = 4e-3, 0.1, 20


class Scorer(NamedTuple):
    """One layer of rectified units beside a linear term, on standardised features."""

    mean: Array
    scale: Array
    hidden: Array
    bias: Array
    output: Array
    linear: Array

    @classmethod
    def fit(cls, groups: Groups, chosen: Array, start: Floats, *, seed: int) -> Self:
        """Learn what to add to `start`, by AdamW on the ranker's own log loss."""
        random, width, sizes = np.random.default_rng(seed), groups.features.shape[1], np.diff(groups.offsets)
        sample = groups.features[:: 1 + len(groups.features) // 100_000].astype(np.float64)
        spread = sample.std(axis=0)
        scale = np.where(spread > 1e-6, 1 / (spread + 0.02), 0)
        first = random.normal(0, width**-0.5, (width, _UNITS)), np.zeros(_UNITS), random.normal(0, 0.01, _UNITS)
        scorer = cls(*(part.astype(np.float32) for part in (sample.mean(axis=0), scale, *first, np.zeros(width))))
        weights = scorer[2:]
        moments = [np.zeros((2, *weight.shape), np.float32) for weight in weights]
        order = np.concatenate([random.permutation(len(sizes)) for _ in range(_EPOCHS)])
        batches = np.array_split(order, -(-len(order) // _BATCH))
        for step, batch in enumerate(batches, 1):
            offsets = np.append(0, np.cumsum(sizes[batch]))
            rows = np.repeat(groups.offsets[batch] - offsets[:-1], sizes[batch]) + np.arange(offsets[-1])
            inputs, units, scores = scorer._forward(groups.features[rows])
            excess = ((softmax(scores + start[rows], offsets) - chosen[rows]) / len(batch)).astype(np.float32)
            passed_back = (units > 0) * scorer.output * excess[:, None]
            slopes = inputs.T @ passed_back, passed_back.sum(axis=0), excess @ units, excess @ inputs
            rate = _RATE * min(step / _WARM_UP, 1) * (1 - step / (len(batches) + 1))
            for weight, (mean, square), slope in zip(weights, moments, slopes, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope * slope - square)
                weight -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-7) + _DECAY * weight)
        return scorer

    def scores(self, features: Array) -> Floats:
        """In double precision, so that a row's score does not depend on the rows beside it."""
        blocks = np.array_split(features, 1 + len(features) // 2048)
        return np.concatenate([self._forward(block.astype(np.float64))[2] for block in blocks])

    def _forward(self, features: Array) -> tuple[Array, Array, Array]:
        inputs = (features - self.mean) * self.scale
        units = inputs @ self.hidden
        units += self.bias
        np.maximum(units, 0, out=units)
        return inputs, units, units @ self.output + inputs @ self.linear
