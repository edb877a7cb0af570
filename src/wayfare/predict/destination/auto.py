"""The default method: a learned mixture of candidate ends, on the evidence of the person's trips and everyone's."""

import math
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from wayfare.core.geodesy import from_xyz, to_xyz
from wayfare.core.progress import progress
from wayfare.core.types import Array, Floats, Ints
from wayfare.predict.destination.arrival import Arrival
from wayfare.predict.destination.calibration import Calibration
from wayfare.predict.destination.decisions import BLUR, SHARE, best_circles, central_point, density_at
from wayfare.predict.destination.examples import Example, checks, examples
from wayfare.predict.destination.features import Evidence, describe, places_of, timing_features
from wayfare.predict.destination.index import HOUR, WEEKDAY, TripIndex
from wayfare.predict.destination.matches import MATCH, MOST_OWN, Matches, find_matches
from wayfare.predict.destination.method import DestinationMethod, History, Ranking
from wayfare.predict.destination.mixture import Cases, Scorer
from wayfare.predict.destination.motion import Prefix
from wayfare.predict.destination.prior import Prior, needs_prior
from wayfare.predict.destination.trips import Trips, suited_radius_m
from wayfare.predict.splits import later_rows

_FEWEST_EXAMPLES, _MOST_EXAMPLES, _EXAMPLES_BESIDE_PRIOR = 2100, 72_000, 16_000
_EXAMPLES_PER_TRIP = (3000, 10_000), (3, 5)  # by the number of trips: few have little more to teach
_PREFIXES_PER_TRIP, _MOST_PREFIXES, _MOST_UNMET = 10, 1_300_000, 12_000
_MOST_TIMINGS, _MOST_CHECKS, _SAMPLE, _CHUNK = 24_000, 5000, 1500, 100
_TRIPS_TO_LEARN_ON = 1500  # with fewer, a fresh fit is quick and learns more
_TOO_MANY_TO_MEMORISE = 8000  # trips; checking only those set aside would add more noise than it takes away bias
_LIKELY_CELLS, _STARTING_CELLS = 100, 12  # the prior's other cells are too unlikely to matter to a circle
_OWN_IN_A_FLEET, _FEWEST_CHECKED_TRIPS = 100, 30
_NO_PRIOR = np.empty((0, 5))


class Auto(DestinationMethod):
    grain_m_: float  # the scale of its candidates and cells
    prior_: Prior | None = None
    scorer_: Scorer
    arrival_: Arrival
    calibration_: Calibration

    def __init__(self, name: str, history: History, seed: int, index: TripIndex | None = None) -> None:
        super().__init__(name, history, seed)
        self._index = index or TripIndex(history.trips)

    def fit(self) -> None:
        trips = self.history.trips
        if not (ends := trips.table["finished_at"]).is_sorted():  # trips that were tracked live joined in any order
            ordered = Auto(self.name, replace(self.history, trips=trips.take(ends.arg_sort().to_numpy())), self.seed)
            ordered.fit()
            vars(self).update(ordered.learned())
            return
        random = np.random.default_rng(self.seed)
        self.grain_m_ = min(self.history.radius_m, suited_radius_m(trips.table))
        if not needs_prior(trips):
            self._learn_to_weigh(np.arange(len(trips)), _MOST_EXAMPLES, random)
            return
        # The scorer must learn how far to trust the prior on trips that the prior has not met. It meets them after.
        unmet = later_rows(trips.table, train_share=max(0.8, 1 - _MOST_UNMET / len(trips)))
        if not 0.02 < unmet.mean() < 0.3:  # nearly everyone made few trips
            unmet = np.arange(len(trips)) % 5 == 0
        self.prior_ = Prior.untrained(trips.xyz(), self.grain_m_, self.history.streets, random)
        self._train_prior(np.flatnonzero(~unmet), 0.8, 4e-3, random)
        self._learn_to_weigh(np.flatnonzero(unmet), _EXAMPLES_BESIDE_PRIOR, random)
        self._train_prior(np.concatenate([np.arange(len(trips)), np.flatnonzero(unmet)]), 0.2, 1e-3, random)

    def fitted_on(self, history: History) -> "Auto":
        """A method for a history that begins with this one's trips, for less than a fit. This one is then spent."""
        met, trips, random = len(self.history.trips), history.trips, np.random.default_rng(self.seed)
        unmet = np.arange(met, len(trips))
        self._index.add(trips.take(unmet))
        self._index.name_places(trips)
        later = Auto(self.name, history, self.seed, self._index)
        if met < _TRIPS_TO_LEARN_ON or bool(self.prior_) != needs_prior(trips):
            later.fit()
            return later
        vars(later).update(self.learned())
        if history.radius_m != self.history.radius_m:
            later._calibrate(unmet, random)
        later._train_prior(np.concatenate([np.arange(len(trips)), unmet]), 0.3, 2e-3, random)
        return later

    def add(self, trips: Trips) -> None:
        self._index.add(trips)

    def predict(self, prefix: Prefix, k: int = 1, *, own_until: float = math.inf) -> Ranking:
        matches, prior = self._matches(prefix, own_until), self._prior_of(prefix)
        evidence, candidates = describe(prefix.state, matches, prior[:_LIKELY_CELLS], self.grain_m_)
        belief, count = evidence.guesses.copy(), len(candidates) - bool(len(prior))
        belief[:, SHARE], belief[:, BLUR] = self.scorer_.shares_and_blurs(evidence, self.grain_m_)
        if len(prior):
            prior[:, SHARE] *= belief[-1, SHARE]
            belief = np.concatenate([belief[:-1], prior])
        likely, own = belief[: count + _LIKELY_CELLS], np.zeros(min(count + _STARTING_CELLS, len(belief)), np.bool_)
        own[:count] = candidates[:count, MATCH.is_own]
        picked, circles = np.empty(min(k, len(own)), np.int64), np.empty((min(k, len(own)), 4))
        found = best_circles(likely, own, self.history.radius_m, np.empty((4, len(likely))), picked, circles)
        picked, (x, y, z, probabilities) = picked[:found], circles[:found].T
        places = places_of(likely, candidates, self._index, self.grain_m_, self.history.first_shared_place)
        return Ranking(
            *from_xyz(x, y, z),
            places[picked],
            self.calibration_.corrected(probabilities, prefix.elapsed, prefix.metres_to(circles[0, :3])),
            float(likely[places < 0, SHARE].sum() / likely[:, SHARE].sum()),
            lambda: self.arrival_.seconds(timing_features(prefix.state, matches, likely[picked, :3], self.grain_m_)),
            lambda: from_xyz(*central_point(belief, prefix.state)),
        )

    def seconds_to(self, prefix: Prefix, lat: float, lon: float) -> Floats:
        matches, end = self._matches(prefix), np.array([to_xyz(lat, lon)])
        return np.asarray(self.arrival_.seconds(timing_features(prefix.state, matches, end, self.grain_m_))[0])

    def _matches(self, prefix: Prefix, own_until: float = math.inf) -> Matches:
        return find_matches(
            self._index, prefix, own_until=own_until, most_own=_OWN_IN_A_FLEET if self.prior_ else MOST_OWN
        )

    def _prior_of(self, prefix: Prefix) -> Floats:
        return self.prior_.belief(prefix.state, self.history.streets) if self.prior_ else _NO_PRIOR

    def _train_prior(self, rows: Ints, effort: float, rate: float, random: np.random.Generator) -> None:
        if self.prior_:
            trips, streets = self.history.trips, self.history.streets
            clocks = self._index.facts[: len(trips), HOUR : WEEKDAY + 1]
            prefixes = int(effort * min(_PREFIXES_PER_TRIP * len(trips), _MOST_PREFIXES))
            self.prior_.train(trips, rows, clocks, streets, random, prefixes=prefixes, rate=rate)

    def _learn_to_weigh(self, rows: Ints, most: int, random: np.random.Generator) -> None:
        wanted = np.interp(len(rows), *_EXAMPLES_PER_TRIP) * len(rows)
        count = int(min(np.clip(wanted, _FEWEST_EXAMPLES, most), 12 * len(rows)))
        trips, parts, timed = self.history.trips, list[Cases](), random.random(count) < min(0.6, _MOST_TIMINGS / count)
        sample = list(examples(trips, rows, min(count, _SAMPLE), random))  # it sets the scales of the features
        rest = examples(trips, rows, count - len(sample), random)
        timings, seconds, studied, set_aside = list[Array](), [], list[int](), random.permutation(rows)[7::8]
        with progress("Studying past trips", count) as advance:
            for chunk in chain([sample], iter(lambda: list(islice(rest, _CHUNK)), [])):
                studies = map(self._study, chunk, timed[len(studied) :])
                evidence, densities, times = zip(*studies, strict=True)
                if not parts:
                    self.scorer_ = Scorer.untrained(evidence, random)
                parts.append(self.scorer_.cases(evidence, [example.end for example in chunk], densities))
                timings += [timing for timing in times if timing is not None]
                seconds += [example.seconds_left for example in chunk]
                studied += [example.row for example in chunk]
                advance(len(chunk))
        held_out = np.isin(studied, set_aside)
        self.scorer_.train(Cases.joined(parts), held_out, self.grain_m_, random)
        self.arrival_ = Arrival.fit(
            np.vstack(timings), np.array(seconds)[timed], held_out[timed], trips=len(rows), seed=self.seed
        )
        self._calibrate(rows if len(rows) >= _TOO_MANY_TO_MEMORISE else set_aside, random)

    def _study(self, example: Example, timed: bool) -> tuple[Evidence, float, Array | None]:
        """The evidence, the prior's density at the true end, and what the arrival model would be told of that end."""
        state, prior = example.prefix.state, self._prior_of(example.prefix)
        matches = self._matches(example.prefix, example.own_until)
        evidence, _ = describe(state, matches, prior[:_LIKELY_CELLS], self.grain_m_)
        timing = timing_features(state, matches, example.end[None], self.grain_m_) if timed else None
        return evidence, density_at(prior, example.end), timing

    def _calibrate(self, rows: Ints, random: np.random.Generator) -> None:
        """A circle's probability is an estimate from blurred points; set it right on these trips."""
        self.calibration_, found = Calibration(), []
        if len(rows) < _FEWEST_CHECKED_TRIPS:
            return
        drawn = list(checks(self.history.trips, rows, min(4 * len(rows), _MOST_CHECKS), random))
        with progress("Checking the probabilities", len(drawn)) as advance:
            for prefix, own_until, end, *_ in drawn:
                best = self.predict(prefix, 1, own_until=own_until)
                centre = to_xyz(best.lat[0], best.lon[0])
                hit = math.dist(centre, end) <= self.history.radius_m
                found.append((best.probabilities[0], prefix.elapsed, prefix.metres_to(centre), hit))
                advance(1)
        self.calibration_ = Calibration.fit(*np.reshape(found, (-1, 4)).T)
