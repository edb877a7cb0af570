"""The default method: a boosted ranker over candidate ends, on the evidence of the person's trips and everyone's."""

import math
from typing import Any

import numpy as np

from wayfare.core.geodesy import from_xyz, to_xyz
from wayfare.core.progress import progress
from wayfare.core.storage import Saved
from wayfare.core.types import Floats, Ints
from wayfare.predict.destination import features
from wayfare.predict.destination.arrival import Arrival
from wayfare.predict.destination.candidates import MOST_CANDIDATES, OWN, SOURCE, propose
from wayfare.predict.destination.decisions import belief, best_circles, geometric_median, log_odds, recalibrated
from wayfare.predict.destination.features import LOG_ODDS, Evidence, describe
from wayfare.predict.destination.history import HOUR, WEEKDAY, History
from wayfare.predict.destination.lessons import Lesson, lessons
from wayfare.predict.destination.method import Method, Outlook
from wayfare.predict.destination.motion import Prefix
from wayfare.predict.destination.prior import Prior
from wayfare.predict.destination.trips import Trips
from wayfare.predict.destination.votes import KINDS, Votes, gather_votes
from wayfare.predict.ranker import Groups, Ranker, calibrate
from wayfare.predict.splits import later_rows

TRIPS_FOR_PRIOR, _TRIPS_FOR_RANKER, _MOST_LESSONS = 20_000, 20_000, 60_000
_FEWEST_CHECKS, _MOST_CHECKS = 200, 5000
_POINTS_FOR_CIRCLES = 200  # the prior's remaining cells are too unlikely to matter
_TREES = {"max_depth": 7, "min_sum_hessian_in_leaf": 5.0, "feature_fraction": 0.35, "lambda_l2": 30.0}
_NO_PRIOR = np.empty((0, 4))


class Auto(Method):
    _prior: Prior | None

    def learn(self, trips: Trips) -> None:
        self._history, self._prior = History(trips), None
        random = np.random.default_rng(self.settings.seed)
        if len(trips) < TRIPS_FOR_PRIOR:
            self._learn_to_rank(trips, np.arange(len(trips)), random)
            return
        # The ranker must learn how far to trust the prior on trips that the prior has not met. It meets them after.
        unmet = later_rows(trips.table, train_share=max(0.6, 1 - _TRIPS_FOR_RANKER / len(trips)))
        if unmet.mean() < 0.05:  # nearly everyone made a single trip
            unmet = np.arange(len(trips)) % 3 == 0
        self._prior = Prior.untrained(trips.xyz(), self.settings.radius_m, random)
        clocks, prefixes = self._history.facts[: len(trips), HOUR : WEEKDAY + 1], min(15 * len(trips), 2_400_000)
        self._prior.train(trips, np.flatnonzero(~unmet), clocks, random, prefixes=prefixes * 7 // 10, rate=3e-3)
        self._learn_to_rank(trips, np.flatnonzero(unmet), random)
        rows = np.concatenate([np.arange(len(trips)), np.flatnonzero(unmet)])
        self._prior.train(trips, rows, clocks, random, prefixes=prefixes * 3 // 10, rate=1e-3)

    def add(self, trips: Trips) -> None:
        self._history.add(trips)

    def reset(self, trips: Trips, fitted: int) -> None:
        self._history = History(trips)

    def outlook(self, prefix: Prefix, k: int, *, own_until: float = math.inf) -> Outlook:
        history, radius_m = self._history, self.settings.radius_m
        prior = self._prior_of(prefix)
        evidence = self._weigh(history, prefix, gather_votes(history, prefix, own_until=own_until), prior)
        rows = evidence.features
        shares = self._ranker.probabilities(Groups(rows, np.array([0, len(rows)]), rows[:, LOG_ODDS]))
        believed, own = belief(prefix.state, evidence, shares, prior, radius_m), evidence.candidates[:, SOURCE] == OWN
        picked, circles = np.empty(min(k, len(rows)), np.int64), np.empty((min(k, len(rows)), 4))
        count = best_circles(believed[:_POINTS_FOR_CIRCLES], len(rows), own, radius_m, picked, circles)
        picked, (x, y, z, probabilities) = picked[:count], circles[:count].T
        return Outlook(
            *from_xyz(x, y, z),
            evidence.place_ids[picked],
            recalibrated(probabilities, *self._line),
            max(1 - float(shares[evidence.place_ids >= 0].sum()), 0.0),
            lambda: self._arrival.seconds(rows[picked]),
            lambda: from_xyz(*geometric_median(believed)),
        )

    def seconds_to(self, prefix: Prefix, lat: float, lon: float) -> Floats:
        history = self._history
        row = self._timing(history, prefix, gather_votes(history, prefix), np.array(to_xyz(lat, lon)))
        return np.asarray(self._arrival.seconds(row)[0])

    def parts(self) -> dict[str, Any]:
        prior = self._prior.parts() if self._prior else {}
        layout = np.array([features.VERSION, bool(prior)])
        return {
            "layout": layout,
            "answer_scale": np.array(self._line),
            **self._ranker.parts("ranker"),
            **self._arrival.parts(),
            **prior,
        }

    def restore(self, saved: Saved, trips: Trips, fitted: int) -> None:
        version, has_prior = saved.array("layout")
        if version == features.VERSION:
            self._line = saved.array("answer_scale").tolist()
            self._prior = Prior.restore(saved) if has_prior else None
            self._ranker, self._arrival = Ranker.restore(saved, "ranker"), Arrival.restore(saved)
        else:
            self.learn(trips.take(trips.table["finished_at"].arg_sort().to_numpy()))
        self.reset(trips, fitted)

    def _prior_of(self, prefix: Prefix) -> Floats:
        return self._prior.likely_cells(prefix.state) if self._prior else _NO_PRIOR

    def _weigh(self, history: History, prefix: Prefix, votes: Votes, prior: Floats) -> Evidence:
        radius_m, shared = self.settings.radius_m, self.settings.first_shared_place
        candidates, totals = propose(prefix.state, votes, prior, radius_m)
        return describe(prefix.state, candidates, votes, totals, prior, history, radius_m, shared)

    def _timing(self, history: History, prefix: Prefix, votes: Votes, end: Floats) -> Floats:
        alone = np.append(end, 0.0)[None]
        return describe(
            prefix.state, alone, votes, np.ones(KINDS), _NO_PRIOR, history, self.settings.radius_m, 0
        ).features

    def _learn_to_rank(self, trips: Trips, rows: Ints, random: np.random.Generator) -> None:
        count = int(min(np.clip(len(rows) ** 2 / 2500, 2100, _MOST_LESSONS), 12 * len(rows)))
        table = np.empty((count * MOST_CANDIDATES, features.WIDTH), np.float32)
        chosen, offsets = np.zeros(len(table), np.float32), np.zeros(count + 1, np.int64)
        timings, seconds = np.empty((count, features.WIDTH), np.float32), np.empty(count)
        held_out, checks = np.empty(count, np.bool_), []
        with progress("Studying past trips", count) as advance:
            for number, lesson in enumerate(lessons(trips, rows, count, random)):
                prefix, first = lesson.prefix, offsets[number]
                votes = gather_votes(self._history, prefix, own_until=lesson.own_until)
                evidence = self._weigh(self._history, prefix, votes, self._prior_of(prefix))
                squares = ((evidence.candidates[:, :3] - lesson.end) ** 2).sum(axis=1)
                nearest, offsets[number + 1] = squares.argmin(), first + len(squares)
                table[first : first + len(squares)] = evidence.features
                chosen[first + nearest] = squares[nearest] <= self.settings.radius_m**2
                timings[number] = self._timing(self._history, prefix, votes, lesson.end)
                seconds[number], held_out[number] = lesson.seconds_left, lesson.held_out
                if lesson.held_out:
                    checks.append(lesson)
                advance(1)
        table, rounds, seed = table[: offsets[-1]], int(np.clip(count / 200, 20, 250)), self.settings.seed
        settings = {**_TREES, "learning_rate": float(np.clip(8 / rounds, 0.1, 0.3))}
        with progress("Learning to rank destinations"):
            groups, chosen = Groups(table, offsets, table[:, LOG_ODDS]), chosen[: len(table)]
            self._ranker = Ranker.fit(groups, chosen, held_out=held_out, rounds=rounds, seed=seed, settings=settings)
            self._arrival = Arrival.fit(timings, seconds, held_out, trips=len(rows), seed=seed)
            self._calibrate_answers(checks[:: len(checks) // _MOST_CHECKS + 1])

    def _calibrate_answers(self, checks: list[Lesson]) -> None:
        """A circle's probability is an estimate from blurred points; set it right on held-out trips."""
        self._line = [1.0, 0.0]
        if len(checks) >= _FEWEST_CHECKS:
            stated, hits = np.empty(len(checks)), np.empty(len(checks))
            for number, lesson in enumerate(checks):
                best = self.outlook(lesson.prefix, 1, own_until=lesson.own_until)
                metres = math.dist(to_xyz(best.lat[0], best.lon[0]), lesson.end)
                stated[number], hits[number] = log_odds(best.probabilities[0]), metres <= self.settings.radius_m
            self._line = calibrate(stated, np.arange(len(checks) + 1), hits)
