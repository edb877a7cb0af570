"""Where a trip will end, as a mixture of blurred candidates whose shares and blurs a small network sets.

A blurred point has Student's density with two degrees of freedom, 1 / (π s² (1 + d²/s²)²). Its long tails forgive a
wrong guess, and its mass within any circle has a closed form. The network starts from a rule of thumb, and learns by
the likelihood of true ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wayfare.core.progress import progress
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.learn.perceptron import AdamW, Perceptron, shuffled_batches, softmax
from wayfare.predict.destination.candidates import MOST_BESIDE_PRIOR, MOST_CANDIDATES
from wayfare.predict.destination.features import END, LOG_BLUR, LOG_ODDS, TRIP, Evidence

_HIDDEN, _EPOCHS, _FEWEST_STEPS = (64, 32), 2, 300
_FEWEST_CASES = 30  # on each side of the cut; with fewer, the rule stands
_SHARPEST = 0.1  # the least blur, in grains
_STEP = np.float32(1 / 24)  # inputs are whole numbers of these standard deviations, so that a table of them is small


@dataclass(frozen=True)
class Scaling:
    """Features as inputs of one scale: linear near zero, logarithmic beyond, and standardised.

    They are held within the range that training saw, as a network's answers beyond it are arbitrary.
    """

    table: Array  # a row each of scales, means, steps, and the least and greatest inputs

    @classmethod
    def fit(cls, features: Array) -> Self:
        sizes = np.abs(features)
        small = [np.quantile(column[column > 0], 0.25) if column.any() else 1.0 for column in sizes.T]
        scales = np.maximum(small, 1e-3 * np.quantile(sizes, 0.99, axis=0))
        logs = np.copysign(np.log1p(sizes / scales), features)
        means, steps = logs.mean(axis=0), _STEP * (logs.std(axis=0) + 0.05)
        bounds = np.clip((np.array([logs.min(axis=0), logs.max(axis=0)]) - means) / steps, -127, 127)
        return cls(np.array([scales, means, steps, *bounds], np.float32))

    def inputs(self, features: Array) -> Array:
        scales, means, steps, least, greatest = self.table
        logs = np.copysign(np.log(1 + np.abs(features) / scales), features)
        return np.asarray(np.rint(np.minimum(np.maximum((logs - means) / steps, least), greatest)), np.int8)


class Cases(NamedTuple):
    """Examples to learn from, each padded to the same number of candidates."""

    trips: Array  # inputs
    ends: Array
    guesses: Array  # the rule's log odds and log blur
    squares: Array  # of each candidate's distance from the true end
    prior: Array  # the prior's density at the true end, times π; it stands in for the last candidate if it is positive

    @staticmethod
    def joined(parts: Sequence["Cases"]) -> "Cases":
        return Cases(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints) -> "Cases":
        return Cases(*(part[rows] for part in self))


@dataclass(frozen=True)
class Scorer:
    """`ends` corrects each candidate's log odds and log blur. What `trips` makes of the trip joins its first layer."""

    trip_scaling: Scaling
    end_scaling: Scaling
    trips: Perceptron
    ends: Perceptron

    @classmethod
    def untrained(cls, sample: Sequence[Evidence], random: np.random.Generator) -> Self:
        """It follows the rule."""
        trips, ends = np.array([one.trip for one in sample]), np.vstack([one.ends for one in sample[::4]])
        networks = [len(TRIP), _HIDDEN[0], _HIDDEN[0]], [len(END), *_HIDDEN, 2]
        return cls(Scaling.fit(trips), Scaling.fit(ends), *(Perceptron.untrained(sizes, random) for sizes in networks))

    def cases(self, evidence: Sequence[Evidence], true_ends: Sequence[Floats], prior: Sequence[float]) -> Cases:
        trips, ends, guesses = (
            np.vstack([getattr(one, part) for one in evidence]) for part in ("trip", "ends", "guesses")
        )
        sizes = np.array([len(one.ends) for one in evidence])
        squares = ((guesses[:, :3] - np.repeat(true_ends, sizes, axis=0)) ** 2).sum(axis=1)
        width = MOST_BESIDE_PRIOR + 1 if any(prior) else MOST_CANDIDATES
        used = np.arange(width) >= width - sizes[:, None]
        cases = Cases(
            self.trip_scaling.inputs(trips),
            np.zeros((*used.shape, len(END)), np.int8),
            np.full((*used.shape, 2), -100, np.float32),
            np.full(used.shape, 1e14, np.float32),
            np.array(prior, np.float32),
        )
        cases.ends[used], cases.guesses[used] = self.end_scaling.inputs(ends), guesses[:, LOG_ODDS : LOG_BLUR + 1]
        cases.squares[used] = squares
        return cases

    def shares_and_blurs(self, evidence: Evidence, grain_m: float) -> tuple[Floats, Floats]:
        trip, ends = self.trip_scaling.inputs(evidence.trip[None]), self.end_scaling.inputs(evidence.ends[None])
        outputs = self._run(trip, ends)[1][-1] + evidence.guesses[:, LOG_ODDS : LOG_BLUR + 1]
        return softmax(outputs[:, 0]), np.sqrt(_squared_blurs(outputs[:, 1], grain_m)[0])

    def train(self, cases: Cases, held_out: Bools, grain_m: float, random: np.random.Generator) -> None:
        """Learn in place. If that does not help with the cases that are `held_out`, the rule stands."""
        rows, checks = np.flatnonzero(~held_out), cases.take(random.permutation(np.flatnonzero(held_out))[:1000])
        if min(len(rows), len(checks.trips)) < _FEWEST_CASES:
            return
        size = int(np.clip(_EPOCHS * len(rows) // _FEWEST_STEPS, 16, 128))
        batches, before = list(shuffled_batches(len(rows), size, _EPOCHS, random)), self.loss(checks, grain_m)[0]
        both = Perceptron([*self.trips.layers, *self.ends.layers])
        optimiser = AdamW(both, len(batches), rate=7e-4 * size**0.5, decay=0.1)
        with progress("Learning to weigh destinations", len(batches)) as advance:
            for batch in batches:
                optimiser.step(self.loss(cases.take(rows[batch]), grain_m)[1])
                advance(1)
        if not self.loss(checks, grain_m)[0] < before:
            for layer in both.layers:
                layer[:] = 0

    def loss(self, cases: Cases, grain_m: float) -> tuple[float, list[Array]]:
        """Minus the log likelihood of the true ends, and its gradient for each layer of `trips` and then of `ends`."""
        of_trips, of_ends = self._run(cases.trips, cases.ends)
        outputs = of_ends[-1].reshape(cases.guesses.shape) + cases.guesses
        shares, (blurs, free) = softmax(outputs[..., 0]), _squared_blurs(outputs[..., 1], grain_m)
        near = blurs / (blurs + cases.squares)
        densities, widening = near * near / blurs, (2 * near - 1) * 2 * free / blurs
        has_prior = cases.prior > 0
        densities[has_prior, -1], widening[has_prior, -1] = cases.prior[has_prior], 0
        parts = shares * densities + np.float32(1e-24) * shares
        likelihoods = parts.sum(axis=1, keepdims=True)
        parts /= likelihoods
        slopes = np.stack([shares - parts, parts * widening], axis=-1).reshape(-1, 2)
        gradients, slopes = self.ends.backward(of_ends, slopes)
        slopes = np.ones(shares.shape[1], np.float32) @ slopes.reshape(*shares.shape, -1)
        return -float(np.log(likelihoods).sum()), self.trips.gradients(of_trips, slopes) + gradients

    def _run(self, trips: Array, ends: Array) -> tuple[list[Array], list[Array]]:
        of_trips = self.trips.forward(trips * _STEP)
        return of_trips, self.ends.forward(ends.reshape(-1, len(END)) * _STEP, added=of_trips[-1])


def _squared_blurs(logs: Array, grain_m: float) -> tuple[Array, Array]:
    """Each whole, and its part above the least."""
    free = np.exp(2 * np.minimum(np.maximum(logs, 0), 13))
    return free + (_SHARPEST * grain_m) ** 2, free
