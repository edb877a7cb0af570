"""The arithmetic of a perceptron with tanh hidden layers and linear outputs, whose weights are one flat vector."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise

import numpy as np

from wayfare.core.types import Floats
from wayfare.learn.linear import normal_equations
from wayfare.learn.samples import Samples


class Layers:
    """`sizes` runs from inputs to outputs. Signals are held as units by rows, so that long loops run along rows."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = [int(size) for size in sizes]
        self.shapes = [(units, inputs + 1) for inputs, units in pairwise(self.sizes)]  # the last column is the bias
        ends = np.cumsum([0, *(units * inputs for units, inputs in self.shapes)]).tolist()
        self.spans = [slice(*span) for span in pairwise(ends)]
        self.weight_count: int = ends[-1]

    def start(self, random: np.random.RandomState) -> Floats:
        """Random weights that spread the units' steep parts over the inputs' range, after Nguyen and Widrow."""
        weights = random.uniform(-1, 1, self.weight_count)
        *hidden, last = self._matrices(weights)
        for matrix in hidden:
            length = 0.7 * len(matrix) ** (1 / max(matrix.shape[1] - 1, 2))
            matrix[:, :-1] *= length / np.linalg.norm(matrix[:, :-1], axis=1, keepdims=True)
            matrix[:, -1] *= length
        last *= 0.1
        return weights

    def answer(self, weights: Floats, inputs: Floats) -> Floats:
        return self._forward(self._matrices(weights), inputs)[1].T

    def error(self, weights: Floats, samples: Samples) -> float:
        return samples.squared_error(lambda inputs: self.answer(weights, inputs), sum(self.sizes))

    def linearise(self, weights: Floats, samples: Samples) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀe."""
        matrices = self._matrices(weights)
        if samples.outputs == 1:
            return normal_equations(self._jacobian(matrices, *block) for block in samples.blocks(self.weight_count))
        gram, gradient = np.zeros((self.weight_count, self.weight_count)), np.zeros(self.weight_count)
        for block in samples.blocks(max(self.sizes[:-1]) ** 2 // 4 + 1):
            self._add_products(matrices, *block, gram, gradient)
        self._finish_products(matrices[-1][:, :-1], gram)
        for first, second in combinations_with_replacement(self.spans, 2):
            gram[second, first] = gram[first, second].T
        return gram, gradient

    def _matrices(self, weights: Floats) -> list[Floats]:
        return [weights[span].reshape(shape) for span, shape in zip(self.spans, self.shapes, strict=True)]

    def _forward(self, matrices: list[Floats], inputs: Floats) -> tuple[list[Floats], Floats]:
        """What enters each layer, with a row of ones for the bias, and the outputs."""
        signals = [np.empty((size + 1, len(inputs))) for size in self.sizes[:-1]]
        for signal in signals:
            signal[-1] = 1
        np.subtract(2 * inputs.T, 1, out=signals[0][:-1])  # tanh works best around zero
        for matrix, entering, leaving in zip(matrices, signals, signals[1:], strict=False):
            np.tanh(matrix @ entering, out=leaving[:-1])
        return signals, matrices[-1] @ signals[-1]

    def _slopes(self, matrices: list[Floats], signals: list[Floats]) -> list[Floats]:
        """For each hidden layer, how each output moves with each unit's sum: outputs by units by rows."""
        slopes: list[Floats] = []
        for matrix, signal in zip(matrices[:0:-1], signals[:0:-1], strict=True):
            passed_back = matrix[:, :-1].T @ slopes[0] if slopes else matrix[:, :-1, None]
            slopes.insert(0, passed_back * (1 - signal[:-1] ** 2))
        return slopes

    def _jacobian(self, matrices: list[Floats], inputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
        signals, outputs = self._forward(matrices, inputs)
        jacobian = np.empty((self.weight_count, len(inputs)))
        for slope, signal, span, shape in zip(
            self._slopes(matrices, signals), signals, self.spans, self.shapes, strict=False
        ):
            np.multiply(slope[0, :, None], signal, out=jacobian[span].reshape(*shape, -1))
        jacobian[self.spans[-1]] = signals[-1]
        return jacobian.T, targets[:, 0] - outputs[0]

    def _add_products(
        self, matrices: list[Floats], inputs: Floats, targets: Floats, gram: Floats, gradient: Floats
    ) -> None:
        """Add to the upper blocks of JᵀJ without forming J, which has a row for every sample and output.

        An entry of J is a slope times a signal, and only the slope depends on the output. Summing the products of
        slopes over the outputs first makes the main cost independent of their number. The hidden layers can move the
        outputs only along the columns of `basis`, so slopes are taken along those.
        """
        signals, outputs = self._forward(matrices, inputs)
        misses, last, rows = targets.T - outputs, self.spans[-1], len(inputs)
        basis, reduced = np.linalg.qr(matrices[-1])
        slopes = [np.ascontiguousarray(slope.T) for slope in self._slopes([*matrices[:-1], reduced], signals)]
        for first, (slope, signal, span) in enumerate(zip(slopes, signals, self.spans, strict=False)):
            gradient[span] += (np.einsum("ruo,or->ur", slope, basis.T @ misses) @ signal.T).ravel()
            for second in range(first, len(signals)) if first < len(slopes) - 1 else ():
                paired = slope @ slopes[second].transpose(0, 2, 1) if second < len(slopes) else slope
                sums = (signal[:, None] * signals[second]).reshape(-1, rows) @ paired.reshape(rows, -1)
                sums = sums.reshape(len(signal), -1, *paired.shape[1:])
                if second == len(slopes):
                    sums = np.tensordot(sums, basis.T, 1)
                block = gram[span, self.spans[second]]
                block += sums.transpose(2, 0, 3, 1).reshape(block.shape)
        gradient[last] += (misses @ signals[-1].T).ravel()
        one_output = slice(last.start, last.start + len(signals[-1]))
        gram[one_output, one_output] += signals[-1] @ signals[-1].T
        if slopes:
            units = ((1 - signals[-1][:-1, None] ** 2) * signals[-2]).reshape(-1, rows)
            gram[self.spans[-2], self.spans[-2]] += units @ units.T
            gram[self.spans[-2], one_output] += units @ signals[-1].T

    def _finish_products(self, to_outputs: Floats, gram: Floats) -> None:
        """The last two layers' blocks were summed as if for one output with weights of 1. Put the real ones in."""
        last, outputs = self.spans[-1], len(to_outputs)
        one_output = slice(last.start, last.start + self.shapes[-1][1])
        gram[last, last] = np.kron(np.eye(outputs), gram[one_output, one_output])
        if len(self.spans) > 1:
            hidden, by_weight = self.spans[-2], np.repeat(to_outputs.T, self.shapes[-2][1], axis=0)
            gram[hidden, hidden] *= by_weight @ by_weight.T
            gram[hidden, last] = (by_weight[:, :, None] * gram[hidden, one_output][:, None]).reshape(len(by_weight), -1)
