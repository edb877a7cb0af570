"""The baselines: a small decision tree, kept as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wayfare.core.storage import Saved
from wayfare.core.types import Array, Floats, Ints


@dataclass(frozen=True)
class SmallTree:
    """`nodes` has each node's input, threshold and two children (-1 at a leaf). One leaf is the commonest class."""

    nodes: Floats
    shares: Floats

    @classmethod
    def fit(cls, inputs: Array, codes: Ints, *, classes: int, leaves: int) -> Self:
        if leaves < 2:
            return cls(np.full((1, 4), -1.0), np.bincount(codes, minlength=classes)[None] / len(codes))
        from sklearn.tree import DecisionTreeClassifier

        fitted = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(_filled(inputs), codes)
        tree = fitted.tree_
        shares = np.zeros((tree.node_count, classes))
        shares[:, fitted.classes_] = tree.value[:, 0]
        return cls(np.column_stack([tree.feature, tree.threshold, tree.children_left, tree.children_right]), shares)

    def probabilities(self, inputs: Array) -> Floats:
        inputs, at = _filled(inputs), np.zeros(len(inputs), np.int64)
        while len(rows := np.flatnonzero(self.nodes[at, 2] >= 0)):
            column, threshold, left, right = self.nodes[at[rows]].T
            at[rows] = np.where(inputs[rows, column.astype(np.int64)] <= threshold, left, right)
        return self.shares[at]

    def parts(self) -> dict[str, Any]:
        return {"nodes": self.nodes, "shares": self.shares}

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        return cls(saved.array("nodes"), saved.array("shares"))


def _filled(inputs: Array) -> Array:
    return np.nan_to_num(inputs.astype(np.float32), nan=-1.0)
