"""LightGBM's saved trees as plain arrays. Walking many rows down a tree together is several times faster."""

from typing import NamedTuple

import numpy as np

from wayfare.core.kernels import frozen, kernel
from wayfare.core.types import Array, Floats

_BLOCK = 64


class FlatTrees(NamedTuple):
    """A node's children are `left` and `left + 1`. A leaf is its own left child, with an infinite threshold."""

    roots: Array
    depths: Array
    columns: Array
    thresholds: Array
    left: Array
    values: Floats
    width: int

    def accepts(self, features: Array) -> bool:
        return features.dtype == np.float32 and features.shape[1:] == (self.width,) and not np.isnan(features).any()

    def raw_scores(self, features: Array) -> Floats:
        scores = np.zeros(len(features))
        _walk(*self[:-1], frozen(features, np.float32), scores)
        return scores


def flatten(text: str) -> FlatTrees | None:
    """None if the trees have several outputs, split on categories, or take zero for missing."""
    header, *trees = (
        dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        for block in text.partition("end of trees")[0].split("\nTree=")
    )
    plain = all(set(tree["decision_type"].split()) <= {"0", "2", "8", "10"} for tree in trees)
    if header["num_tree_per_iteration"] != "1" or not plain or not trees:
        return None
    width, roots, depths = int(header["max_feature_idx"]) + 1, [], []
    nodes: list[tuple[int, float, int, float]] = []
    for tree in trees:
        columns, lefts, rights = (
            list(map(int, tree[name].split())) for name in ("split_feature", "left_child", "right_child")
        )
        thresholds, values = (list(map(float, tree[name].split())) for name in ("threshold", "leaf_value"))
        root, queue = len(nodes), [(0 if columns else -1, 0)]
        for node, depth in queue:
            if node < 0:
                nodes.append((0, np.inf, len(nodes), values[~node]))
            elif 0 <= columns[node] < width and len(queue) < 2 * len(values):
                nodes.append((columns[node], thresholds[node], root + len(queue), 0.0))
                queue += [(lefts[node], depth + 1), (rights[node], depth + 1)]
            else:
                raise ValueError("a tree is malformed")
        roots.append(root)
        depths.append(queue[-1][1])
    table = np.array(nodes).T.copy()
    firsts, steps, split_on, left = (np.array(part, np.uint32) for part in (roots, depths, table[0], table[2]))
    return FlatTrees(firsts, steps, split_on, table[1], left, table[3], width)


@kernel
def _walk(
    roots: Array,
    depths: Array,
    columns: Array,
    thresholds: Array,
    left: Array,
    values: Floats,
    features: Array,
    scores: Floats,
) -> None:
    at = np.empty(_BLOCK, np.uint32)
    for first in range(0, len(features), _BLOCK):
        block, sums = features[first : first + _BLOCK], scores[first : first + _BLOCK]
        for tree in range(len(roots)):
            for row in range(len(block)):
                at[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = at[row]
                    at[row] = left[node] + np.uint32(block[row, columns[node]] > thresholds[node])
            for row in range(len(block)):
                sums[row] += values[at[row]]
