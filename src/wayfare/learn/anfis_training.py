"""Training ANFIS: Jang's hybrid rule, and Levenberg-Marquardt with the consequents solved inside."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wayfare.core.types import Floats
from wayfare.learn.anfis_layers import Layout, Pass
from wayfare.learn.linear import normal_equations, solve_damped
from wayfare.learn.marquardt import minimise
from wayfare.learn.samples import Samples

LEAST_RIDGE = 1e-7
_RIDGES = np.geomspace(LEAST_RIDGE, 1e4, 34)
_STEPS_PER_ROUND = 25  # between choices of the ridge
PATIENCE = 8
_PREMISE_PRIOR = 4.0  # moving a premise by one unit costs this many squared errors of the usual size


class Solved(NamedTuple):
    """The best consequents for some premises."""

    consequents: Floats
    gram: Floats
    passes: list[tuple[slice, Pass]]
    misses: Floats


class Trained(NamedTuple):
    """The premises that were kept, the training cost at each epoch, and their squared error on any held-out rows."""

    premises: Floats
    errors: list[float]
    held_out_error: float


@dataclass
class Problem:
    """Rules to fit to `samples`. A ridge draws each rule's consequent towards `plane`, the one linear fit to all rows,
    so that a rule with few rows, or none, still says something sensible."""

    layout: Layout
    samples: Samples
    ridge: float = LEAST_RIDGE

    def __post_init__(self) -> None:
        extended = np.column_stack([self.samples.inputs, np.ones(len(self.samples))])
        targets = self.samples.targets[:, 0]
        self.plane = np.linalg.lstsq(extended, targets, rcond=1e-6)[0]
        self._rest = targets - extended @ self.plane

    def solve(self, premises: Floats) -> Solved:
        passes = list(self.layout.passes(premises, self.samples.inputs))
        gram, right = normal_equations((forward.design(), self._rest[rows]) for rows, forward in passes)
        consequents = self.plane + self._divided(gram, right).reshape(len(self.layout.sets_of), -1)
        outputs = np.concatenate([forward.outputs(consequents) for _, forward in passes])
        return Solved(consequents, gram, passes, self.samples.targets[:, 0] - outputs)

    def cost(self, solved: Solved) -> float:
        return float(solved.misses @ solved.misses + self.ridge * ((solved.consequents - self.plane) ** 2).sum())

    def descent(self, solved: Solved) -> Floats:
        """Minus half the gradient of the cost with respect to the premises."""
        parts = [solved.misses[rows] @ forward.jacobian(solved.consequents) for rows, forward in solved.passes]
        return np.asarray(np.sum(parts, axis=0))

    def linearise(self, solved: Solved) -> tuple[Floats, Floats]:
        """The premises' normal equations, less what re-solving the consequents absorbs (Kaufman's approximation)."""
        size = 3 * len(self.layout.input_of)
        own, shared, descent = np.zeros((size, size)), np.zeros((len(solved.gram), size)), np.zeros(size)
        for rows, forward in solved.passes:
            jacobian = forward.jacobian(solved.consequents)
            own += jacobian.T @ jacobian
            shared += forward.design().T @ jacobian
            descent += solved.misses[rows] @ jacobian
        return own - shared.T @ self._divided(solved.gram, shared), descent

    def tune_ridge(self, premises: Floats) -> None:
        """Take the ridge under which the targets are likeliest."""
        passes = self.layout.passes(premises, self.samples.inputs)
        gram, right = normal_equations((forward.design(), self._rest[rows]) for rows, forward in passes)
        spectrum, axes = np.linalg.eigh(gram)
        damped = np.maximum(spectrum, 0) + _RIDGES[:, None]
        costs = np.maximum(self._rest @ self._rest - ((right @ axes) ** 2 / damped).sum(axis=1), 1e-12)
        surprise = len(self.samples) * np.log(costs) + np.log(damped / _RIDGES[:, None]).sum(axis=1)
        self.ridge = float(_RIDGES[surprise.argmin()])

    def error_on(self, other: Samples, premises: Floats, solved: Solved) -> float:
        misses = self.layout.outputs(premises, solved.consequents, other.inputs) - other.targets[:, 0]
        return float(misses @ misses)

    def _divided(self, gram: Floats, right: Floats) -> Floats:
        solution = solve_damped(gram, right, self.ridge)
        return np.asarray(np.linalg.lstsq(gram, right)[0], np.float64) if solution is None else solution


def train_hybrid(
    problem: Problem, premises: Floats, held_out: Samples | None, *, epochs: int, step: float, tune: bool
) -> Trained:
    """Jang (1993): least squares for the consequents, then one step of length `step` down the premises' gradient.

    The step grows by 10% after four falls in the error, and shrinks by 10% after it rises and falls twice.
    """
    errors: list[float] = []
    best, least, turns = premises, np.inf, ""
    for epoch in range(epochs + 1):
        if tune and epoch % (4 * _STEPS_PER_ROUND) == 0:
            problem.tune_ridge(premises)
        solved = problem.solve(premises)
        errors.append(float(solved.misses @ solved.misses))
        if (judged := problem.error_on(held_out, premises, solved) if held_out else errors[-1]) < least:
            best, least = premises, judged
        turns += "" if epoch == 0 else "v" if errors[-1] < errors[-2] else "^"
        if turns.endswith(("vvvv", "^v^v")):
            step, turns = step * (1.1 if turns.endswith("vvvv") else 0.9), ""
        descent = problem.descent(solved)
        if not (length := float(np.linalg.norm(descent))) > 0:
            break
        premises = premises + step / length * descent.reshape(premises.shape)
        premises[:2] = np.maximum(premises[:2], 1e-3)
    return Trained(best, errors, least)


def train_marquardt(
    problem: Problem, premises: Floats, held_out: Samples | None, *, epochs: int, tune: bool
) -> Trained:
    """Levenberg-Marquardt in rounds, each with the ridge and the noise level that the round before left."""
    surface = _Surface(problem, premises)
    moves = best = np.zeros(premises.size)
    least, errors = np.inf, list[float]()
    judge = (lambda at: problem.error_on(held_out, surface.premises(at), surface.solved(at))) if held_out else None
    while len(errors) <= epochs:
        surface.start_round(moves, tune=tune)
        steps = min(_STEPS_PER_ROUND, epochs + 1 - max(len(errors), 1))
        descent = minimise(moves, surface.cost, surface.linearise, steps=steps, held_out_error=judge, patience=PATIENCE)
        moves, errors = descent.weights, errors + descent.errors[bool(errors) :]
        if (judged := min(descent.held_out_errors, default=-len(errors))) >= least:
            break
        best, least = moves, judged
        if len(descent.errors) <= min(steps, PATIENCE + 1):
            break
    return Trained(surface.premises(best), errors, least)


class _Surface:
    """The cost as a function of moves from the first premises: of the logarithms of widths and slopes, which keeps
    them positive, and of centres in first widths."""

    def __init__(self, problem: Problem, first: Floats) -> None:
        self._problem, self._first, self._prior = problem, first, 0.0
        self._latest: tuple[Floats, Solved] | None = None

    def start_round(self, moves: Floats, *, tune: bool) -> None:
        if tune:
            self._problem.tune_ridge(self.premises(moves))
        self._latest = None
        self._prior = _PREMISE_PRIOR * float(np.mean(self.solved(moves).misses ** 2))

    def premises(self, moves: Floats) -> Floats:
        shaped = np.clip(moves.reshape(3, -1), -8, 8)
        return np.vstack([self._first[:2] * np.exp(shaped[:2]), self._first[2] + shaped[2] * self._first[0]])

    def solved(self, moves: Floats) -> Solved:
        if self._latest is None or self._latest[0] is not moves:
            self._latest = moves, self._problem.solve(self.premises(moves))
        return self._latest[1]

    def cost(self, moves: Floats) -> float:
        return self._problem.cost(self.solved(moves)) + self._prior * float(moves @ moves)

    def linearise(self, moves: Floats) -> tuple[Floats, Floats]:
        gram, descent = self._problem.linearise(self.solved(moves))
        rates = np.concatenate([self.premises(moves)[:2].ravel(), self._first[0]])
        return gram * np.outer(rates, rates) + self._prior * np.eye(len(moves)), descent * rates - self._prior * moves
