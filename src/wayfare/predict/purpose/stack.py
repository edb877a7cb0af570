"""The default learner, in two stages: networks judge each stop, then trees judge it again, knowing what the networks
made of the stops around it. Those trees learn from answers for households that a network had not seen. The answer
is the mean of both stages and of trees that see the features alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wayfare.core.kernels import map_threads
from wayfare.core.storage import Saved
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.learn.boosting import Rows, Trees, boost
from wayfare.predict.purpose.choosing import fit_choice, plain_choice
from wayfare.predict.purpose.perceptron import Perceptron, Ramps

_FOLDS = 4
_FEWEST_FOR_STAGES = 200
_FEW_ROWS = 1_000
_BLOCK = 20_000
_ROUNDS = {"stacked": 100, "plain": 170}
_SETTINGS = {
    "learning_rate": 0.06,
    "num_leaves": 12,
    "lambda_l2": 10.0,
    "feature_fraction": 0.2,
    "max_bin": 63,
    "path_smooth": 20,
}


@dataclass(frozen=True)
class Stack:
    """`usual` stands in for a feature that was never missing in training, and is NaN for the others."""

    usual: Array
    ramps: Ramps
    networks: list[Perceptron]
    trees: dict[str, Trees]
    choice: Floats

    @classmethod
    def fit(
        cls, features: Array, codes: Ints, days: Ints, *, classes: int, taught: Bools, units: Ints, seed: int
    ) -> Self:
        """Rows are stops in order. Only those `taught` are learned from; a code of `classes` is no label."""
        usual, ramps = np.median(features[taught], axis=0), Ramps.fit(features[taught])
        features = np.where(np.isnan(features), usual, features)
        inputs = ramps.inputs(features[taught])
        targets = np.column_stack([beside(codes, days, step, classes) for step in (0, -1, 1)])[taught]
        folds = _folds(units, taught, seed)

        def trees(name: str, seen: Array) -> Trees:
            rows, settings = Rows(seen[taught], codes[taught]), _settings(len(inputs)) | {"num_class": classes}
            return boost(rows, objective="multiclass", rounds=_ROUNDS[name], seed=seed, settings=settings)

        if len(inputs) < _FEWEST_FOR_STAGES or len(np.unique(folds[taught])) < _FOLDS:
            network = Perceptron.fit(inputs, targets, classes, seed=seed)
            return cls(usual, ramps, [network], {"plain": trees("plain", features)}, plain_choice(classes))

        def without(fold: int) -> Perceptron:
            others = folds[taught] != fold
            return Perceptron.fit(inputs[others], targets[others], classes, seed=seed + fold)

        networks, unseen = map_threads(without, range(_FOLDS)), np.empty((len(features), classes), np.float32)
        for fold, network in enumerate(networks):
            unseen[folds == fold] = _judge([network], ramps, features[folds == fold])
        boosted = {name: trees(name, seen) for name, seen in _views(features, unseen, days).items()}
        return cls(usual, ramps, networks, boosted, fit_choice(unseen[taught], codes[taught]))

    def probabilities(self, features: Array, days: Ints) -> Floats:
        features = np.where(np.isnan(features), self.usual, features)
        first = _judge(self.networks, self.ramps, features).astype(np.float64)
        views = _views(features, first, days)
        return np.asarray(np.mean([first, *(trees.predict(views[name]) for name, trees in self.trees.items())], axis=0))

    def parts(self) -> dict[str, Any]:
        layers = zip(*(network.layers for network in self.networks), strict=True)
        return {
            "choice": self.choice,
            "usual": self.usual,
            "ramps": self.ramps.table,
            **{name: self.trees[name].to_text() if name in self.trees else "" for name in _ROUNDS},
            **{f"layer_{depth}": np.stack(weights) for depth, weights in enumerate(layers)},
        }

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        layers = zip(*(saved.array(f"layer_{depth}") for depth in range(3)), strict=True)
        trees = {name: Trees.from_text(text) for name in _ROUNDS if (text := saved.text(name))}
        networks = [Perceptron(list(weights)) for weights in layers]
        return cls(saved.array("usual"), Ramps(saved.array("ramps")), networks, trees, saved.array("choice"))


def beside(values: Array, days: Ints, step: int, otherwise: float) -> Array:
    """Each row's neighbour `step` rows on, if that is on the same day."""
    rows = np.arange(len(days)) + step
    inside = np.clip(rows, 0, len(days) - 1)
    moved = values[inside]
    moved[(rows != inside) | (days[inside] != days)] = otherwise
    return moved


def _settings(rows: int) -> dict[str, Any]:
    """With few rows, each tree sees more features and is held back less, so that one telling feature is not drowned."""
    settings = _SETTINGS | {"min_data_in_leaf": min(30, max(2, rows // 30))}
    if rows < _FEW_ROWS:
        settings |= {"feature_fraction": 0.5}
    if rows < _FEWEST_FOR_STAGES:
        settings |= {"lambda_l2": 1.0, "path_smooth": 0, "learning_rate": 0.03, "num_leaves": 6, "min_data_in_bin": 1}
    return settings


def _folds(units: Ints, taught: Bools, seed: int) -> Ints:
    """Units with something to teach are dealt out evenly."""
    dealt = np.random.default_rng(seed).permutation(np.unique(units[taught]))
    folds = np.zeros(units.max() + 1, np.int64)
    folds[dealt] = np.arange(len(dealt)) % _FOLDS
    return np.asarray(folds[units])


def _judge(networks: list[Perceptron], ramps: Ramps, features: Array) -> Array:
    blocks = (ramps.inputs(features[start : start + _BLOCK]) for start in range(0, len(features), _BLOCK))
    return np.concatenate([np.mean([network.probabilities(block) for network in networks], axis=0) for block in blocks])


def _views(features: Array, shares: Array, days: Ints) -> dict[str, Array]:
    """What each set of trees is shown."""
    context = (beside(shares, days, step, np.nan) for step in (0, -1, 1))
    return {"stacked": np.hstack([features, *context], dtype=np.float32), "plain": features}
