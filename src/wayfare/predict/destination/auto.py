"""The default method: a boosted ranker over candidate ends, on the evidence of the person's trips and everyone's."""

from typing import Any

import numpy as np

from wayfare.core.geodesy import from_xyz, to_xyz
from wayfare.core.progress import progress
from wayfare.core.storage import Saved
from wayfare.core.types import Floats
from wayfare.predict.destination import features
from wayfare.predict.destination.arrival import Arrival
from wayfare.predict.destination.candidates import points_ahead, propose
from wayfare.predict.destination.decisions import best_circles, geometric_median
from wayfare.predict.destination.features import LOG_ODDS, Evidence, describe
from wayfare.predict.destination.history import History
from wayfare.predict.destination.lessons import Lesson, lessons
from wayfare.predict.destination.method import Method, Outlook
from wayfare.predict.destination.motion import NOW, ORIGIN, Prefix, apart
from wayfare.predict.destination.trips import Trips
from wayfare.predict.destination.votes import KINDS, Votes, gather_votes
from wayfare.predict.ranker import Groups, Ranker

_NO_PRIOR = np.empty((0, 4))
_FARTHER = np.array([0.1, 0.3, 0.6, 1.2, 2.5])  # where a trip that ends at no candidate may end, in lengths so far


class Auto(Method):
    def learn(self, trips: Trips) -> None:
        self._history = History(trips)
        random = np.random.default_rng(self.settings.seed)
        count = int(min(np.clip(len(trips) ** 2 / 1500, 4000, 60_000), 12 * len(trips)))
        self._learn_from(list(lessons(trips, np.arange(len(trips)), count, random)), len(trips))

    def add(self, trips: Trips) -> None:
        self._history.add(trips)

    def reset(self, trips: Trips, fitted: int) -> None:
        self._history = History(trips)

    def outlook(self, prefix: Prefix, k: int) -> Outlook:
        history, radius_m = self._history, self.settings.radius_m
        prior = self._prior_of(prefix)
        evidence = self._weigh(history, prefix, gather_votes(history, prefix), prior)
        rows = evidence.features
        shares = self._ranker.probabilities(Groups(rows, np.array([0, len(rows)]), rows[:, LOG_ODDS]))
        picked, probabilities = np.empty(min(k, len(rows)), np.int64), np.empty(min(k, len(rows)))
        count = best_circles(evidence.candidates, shares, evidence.spread_m, radius_m, picked, probabilities)
        picked = picked[:count]
        return Outlook(
            *from_xyz(*evidence.candidates[picked, :3].T),
            evidence.place_ids[picked],
            probabilities[:count],
            1 - float(shares[evidence.place_ids >= 0].sum()),
            lambda: self._arrival.seconds(rows[picked]),
            lambda: self._point(prefix.state, evidence, shares, prior),
        )

    def seconds_to(self, prefix: Prefix, lat: float, lon: float) -> Floats:
        history = self._history
        row = self._timing(history, prefix, gather_votes(history, prefix), np.array(to_xyz(lat, lon)))
        return np.asarray(self._arrival.seconds(row)[0])

    def parts(self) -> dict[str, Any]:
        version = np.array([features.VERSION])
        return {"features_version": version, **self._ranker.parts("ranker"), **self._arrival.parts()}

    def restore(self, saved: Saved, trips: Trips, fitted: int) -> None:
        if saved.array("features_version")[0] == features.VERSION:
            self._ranker, self._arrival = Ranker.restore(saved, "ranker"), Arrival.restore(saved)
        else:
            self.learn(trips.take(trips.table["finished_at"].arg_sort().to_numpy()))
        self.reset(trips, fitted)

    def _prior_of(self, prefix: Prefix) -> Floats:
        return _NO_PRIOR

    def _weigh(self, history: History, prefix: Prefix, votes: Votes, prior: Floats) -> Evidence:
        radius_m, shared = self.settings.radius_m, self.settings.first_shared_place
        candidates, totals = propose(prefix.state, votes, prior, radius_m)
        return describe(prefix.state, candidates, votes, totals, prior, history, radius_m, shared)

    def _timing(self, history: History, prefix: Prefix, votes: Votes, end: Floats) -> Floats:
        alone = np.append(end, 0.0)[None]
        return describe(
            prefix.state, alone, votes, np.ones(KINDS), _NO_PRIOR, history, self.settings.radius_m, 0
        ).features

    def _point(self, state: Floats, evidence: Evidence, shares: Floats, prior: Floats) -> tuple[float, float]:
        if evidence.prior_left.sum() > 1e-9:
            others, weights = prior, evidence.prior_left / evidence.prior_left.sum()
            blur = np.full(len(prior), self.settings.radius_m / 4)
        else:
            metres = _FARTHER * (apart(state, NOW, state, ORIGIN) + 2 * self.settings.radius_m)
            others, weights, blur = points_ahead(state, metres), np.full(len(metres), 1 / len(metres)), 0.6 * metres
        median = geometric_median(
            np.concatenate([evidence.candidates, others])[:, :3],
            np.concatenate([shares, weights * max(1 - shares.sum(), 0.0)]),
            np.concatenate([0.7 * evidence.spread_m, blur]),
        )
        lat, lon = from_xyz(*median)
        return float(lat), float(lon)

    def _learn_from(self, taught: list[Lesson], trips: int) -> None:
        blocks, chosen, timings = [], [], []
        with progress("Studying past trips", len(taught)) as advance:
            for lesson in taught:
                prefix = lesson.prefix
                votes = gather_votes(self._history, prefix, own_until=lesson.own_until)
                evidence = self._weigh(self._history, prefix, votes, self._prior_of(prefix))
                squares = ((evidence.candidates[:, :3] - lesson.end) ** 2).sum(axis=1)
                right = np.zeros(len(squares), np.float32)
                right[squares.argmin()] = squares.min() <= self.settings.radius_m**2
                blocks.append(evidence.features)
                chosen.append(right)
                timings.append(self._timing(self._history, prefix, votes, lesson.end))
                advance(1)
        offsets = np.cumsum([0, *map(len, blocks)])
        rows, held_out = np.concatenate(blocks), np.array([lesson.held_out for lesson in taught])
        del blocks
        rounds = int(np.clip(len(taught) / 200, 30, 250))
        with progress("Learning to rank destinations"):
            self._ranker = Ranker.fit(
                Groups(rows, offsets, rows[:, LOG_ODDS]),
                np.concatenate(chosen),
                held_out=held_out,
                rounds=rounds,
                seed=self.settings.seed,
                settings={"learning_rate": float(np.clip(8 / rounds, 0.08, 0.2)), "min_sum_hessian_in_leaf": 3.0},
            )
            seconds = np.array([lesson.seconds_left for lesson in taught])
            self._arrival = Arrival.fit(
                np.concatenate(timings), seconds, held_out, trips=trips, seed=self.settings.seed
            )
