"""Rows to learn from: checked, split, and handed out in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from wayfare.core.errors import InputError
from wayfare.core.types import Array, Floats

_BLOCK_CELLS = 2**18  # 2 MB of numbers, which stay in the processor's cache
_FEWEST_BLOCK_ROWS = 256
_FEWEST_HELD_OUT = 3


def checked(estimator: Any, *data: Any, **options: Any) -> Any:
    """scikit-learn's `validate_data`, giving float64 and raising our own error."""
    try:
        return validate_data(estimator, *data, **{"dtype": np.float64, **options})
    except ValueError as error:
        raise InputError(str(error)) from error


def whole_numbers(name: str, given: Any, *, least: int) -> list[int]:
    """An option that is one whole number or several, as a list."""
    values = list(given) if np.iterable(given) else [given]
    if not values or not all(isinstance(value, Integral) and int(value) >= least for value in values):
        raise InputError(f"{name} takes whole numbers of {least} or more; got {given!r}.")
    return [int(value) for value in values]


def block_slices(rows: int, width: int) -> Iterator[slice]:
    """Blocks of rows, sized for work that takes `width` numbers a row."""
    size = max(_BLOCK_CELLS // width, _FEWEST_BLOCK_ROWS)
    return (slice(first, first + size) for first in range(0, rows, size))


@dataclass(frozen=True)
class Samples:
    """Scaled inputs, with either a column of targets for each output or one class number for each row."""

    inputs: Floats
    targets: Array
    outputs: int

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array) -> Self:
        return replace(self, inputs=self.inputs[rows], targets=self.targets[rows])

    def blocks(self, width: int) -> Iterator[tuple[Floats, Floats]]:
        """Inputs and wanted outputs. Class numbers become a 1 among 0s."""
        for rows in block_slices(len(self), width + self.outputs):
            targets = self.targets[rows]
            if targets.ndim == 1:
                targets = (targets[:, None] == np.arange(self.outputs)).astype(np.float64)
            yield self.inputs[rows], targets

    def squared_error(self, answer: Callable[[Floats], Floats], width: int) -> float:
        misses = (answer(inputs) - targets for inputs, targets in self.blocks(width))
        return sum(float(np.vdot(miss, miss)) for miss in misses)

    def split(self, share: float, random: np.random.RandomState) -> tuple[Self, Self | None]:
        """Rows to train on and rows held out, if there are enough. Each input's extremes are kept for training."""
        free = np.ones(len(self), bool)
        free[self.inputs.argmin(axis=0)] = free[self.inputs.argmax(axis=0)] = False
        drawn = random.permutation(np.flatnonzero(free))[: int(share * len(self))]
        if len(drawn) < _FEWEST_HELD_OUT:
            return self, None
        held_out = np.zeros(len(self), bool)
        held_out[drawn] = True
        return self.take(~held_out), self.take(held_out)
