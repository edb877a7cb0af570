"""The five layers of ANFIS, and their derivatives.

Premises are three rows (width, slope, centre) with a column for each bell set. Consequents have a row for each rule:
a coefficient for each input, then a constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from wayfare.core.types import Floats, Ints
from wayfare.learn.samples import block_slices

_LARGEST_LOG = 600.0  # keeps the exponential finite


@dataclass(frozen=True)
class Layout:
    """`input_of` gives each set's input, and `sets_of` each rule's set on every input."""

    input_of: Ints
    sets_of: Ints

    @classmethod
    def grid(cls, counts: list[int]) -> Self:
        """A rule for every combination of one set from each input."""
        firsts = np.cumsum([0, *counts[:-1]])
        return cls(np.repeat(np.arange(len(counts)), counts), np.array(list(product(*map(range, counts)))) + firsts)

    @classmethod
    def scattered(cls, rules: int, inputs: int) -> Self:
        """Every rule has sets of its own."""
        return cls(np.repeat(np.arange(inputs), rules), np.arange(inputs * rules).reshape(inputs, rules).T)

    @cached_property
    def uses(self) -> Floats:
        """Rules by sets: 1 where the rule names the set."""
        uses = np.zeros((len(self.sets_of), len(self.input_of)))
        np.put_along_axis(uses, self.sets_of, 1.0, axis=1)
        return uses

    def passes(self, premises: Floats, inputs: Floats) -> Iterator[tuple[slice, "Pass"]]:
        """Forward passes over blocks of rows, so that memory stays bounded."""
        for rows in block_slices(len(inputs), self.sets_of.size + len(self.sets_of)):
            yield rows, Pass(self, premises, inputs[rows])

    def outputs(self, premises: Floats, consequents: Floats, inputs: Floats) -> Floats:
        return np.concatenate([forward.outputs(consequents) for _, forward in self.passes(premises, inputs)])


class Pass:
    """Layers one to three for some rows, which run along the last axis. Products are sums of logarithms, so the
    rules' shares stay defined however far an input lies from every set."""

    def __init__(self, layout: Layout, premises: Floats, inputs: Floats) -> None:
        self._layout, self._premises = layout, premises[:, :, None]
        self._extended = np.vstack([inputs.T, np.ones(len(inputs))])
        width, slope, centre = self._premises
        self._offsets = self._extended[layout.input_of] - centre
        self._offsets[self._offsets == 0] = 1e-100
        self._log_distances = np.log(np.abs(self._offsets / width))
        self._odds = np.exp(np.minimum(2 * slope * self._log_distances, _LARGEST_LOG))  # a degree is 1 / (1 + odds)
        log_strengths = layout.uses @ -np.log(1 + self._odds)
        strengths = np.exp(log_strengths - log_strengths.max(axis=0))
        self.shares: Floats = strengths / strengths.sum(axis=0)

    def design(self) -> Floats:
        """Rows by consequent parameters: the output is linear in these."""
        return np.asarray(self.shares[:, None] * self._extended).reshape(-1, self.shares.shape[1]).T

    def outputs(self, consequents: Floats) -> Floats:
        return np.asarray((self.shares * (consequents @ self._extended)).sum(axis=0))

    def jacobian(self, consequents: Floats) -> Floats:
        """Rows by premise parameters, in the order of `premises.ravel()`."""
        weighted = self.shares * (consequents @ self._extended)
        by_log_degree = self._layout.uses.T @ (weighted - self.shares * weighted.sum(axis=0))
        pull = 2 * by_log_degree * (self._odds / (1 + self._odds))
        width, slope, _ = self._premises
        return np.vstack([pull * (slope / width), -pull * self._log_distances, pull * slope / self._offsets]).T
