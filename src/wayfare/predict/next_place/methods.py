"""The ways of ranking what follows a stop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wayfare.core.kernels import map_threads
from wayfare.core.storage import Saved
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.predict.next_place import evidence as ev
from wayfare.predict.next_place.candidates import LISTED, Candidates, describe, list_candidates, mixture
from wayfare.predict.next_place.crowd import Crowd
from wayfare.predict.next_place.leaving import hours_from, usual_stays
from wayfare.predict.next_place.scorer import Scorer
from wayfare.predict.next_place.visits import Sequences
from wayfare.predict.ranker import Groups, Ranker
from wayfare.predict.thesis import ThesisNetwork

BATCH = 2_000  # stops described at a time
_ALL_WAYS = mixture(dict.fromkeys(range(ev.VOTES), 1.0) | {ev.LIKE_CONTEXT: 4.0})
_BY_VISITS = mixture({ev.EVER: 1.0})
RULES = {"markov": mixture({ev.FROM_HERE_OF_LATE: 1.0, ev.LAST_TENS: 0.2}), "commonest": _BY_VISITS}

_FEWEST_LESSONS, _MOST_LESSONS = 150, 80_000
_UNFINISHED_SHARE = 0.12  # lessons whose end is hidden, as the present stop's is in live use
_TREES = {"learning_rate": 0.08, "min_data_in_leaf": 100, "feature_fraction": 0.3}


class Lessons(NamedTuple):
    """The rows whose next stop may be learned from, and which of them to make choices on, if that is laid down."""

    sequences: Sequences
    rows: Ints
    validation: Bools | None
    crowd: Crowd
    seed: int


class Chances(NamedTuple):
    """For each stop: candidates as positions in `names` (-1 for none), their probabilities, and that of a new place."""

    names: pl.Series
    places: Ints
    probabilities: Floats
    new: Floats


def _candidates(sequences: Sequences, rows: Ints, hours: Floats, mix: Floats) -> Candidates:
    """A stop of unknown length is taken to last as long as usual."""
    stays, unknown = hours.copy(), np.isnan(hours)
    if unknown.any():
        stays[unknown] = hours_from(usual_stays(sequences, rows[unknown])[0])
    return list_candidates(sequences, rows, stays, mix)


def by_visits(sequences: Sequences, rows: Ints) -> Iterator[Candidates]:
    """Each row's places so far, the most visited first, in batches."""
    for batch in np.array_split(rows, 1 + len(rows) // BATCH):
        yield list_candidates(sequences, batch, np.zeros(len(batch)), _BY_VISITS)


def _chances(sequences: Sequences, found: Candidates, by_position: Floats) -> Chances:
    new = np.maximum(1 - by_position.sum(axis=1), 0)
    return Chances(sequences.visits["place"], found.latest, by_position[:, :LISTED], new)


class Method:
    def fit(self, lessons: Lessons) -> None:
        """A rule has nothing to learn."""

    def chances(self, sequences: Sequences, rows: Ints, crowd: Crowd) -> Chances:
        raise NotImplementedError

    def parts(self) -> dict[str, Any]:
        return {}

    def restore(self, saved: Saved) -> None:
        """Take back what `parts` gave."""


@dataclass
class Rule(Method):
    """Places by their share of some votes, and a new place as often as of late."""

    mix: Floats

    def chances(self, sequences: Sequences, rows: Ints, crowd: Crowd) -> Chances:
        found = _candidates(sequences, rows, sequences.timeline.hours[rows], self.mix)
        scores = (found.shares() * self.mix).sum(axis=2)
        known = 1 - np.minimum(found.stop_facts[:, [ev.NEW_SHARE]].astype(np.float64), 0.9)
        return _chances(sequences, found, known * scores / scores.sum(axis=1, keepdims=True))


class Auto(Method):
    """A mixture of all the votes, corrected by a small network and then by the ranker's trees."""

    def __init__(self) -> None:
        self._scorer: Scorer | None = None
        self._ranker = Ranker()

    def fit(self, lessons: Lessons) -> None:
        if len(lessons.rows) < _FEWEST_LESSONS:
            return
        sequences, random = lessons.sequences, np.random.default_rng(lessons.seed)
        rows = random.permutation(lessons.rows)[:_MOST_LESSONS]
        hours = sequences.timeline.hours[rows]
        if (hours > 0).any():
            hours[random.random(len(rows)) < _UNFINISHED_SHARE] = np.nan

        def lesson(first: int) -> tuple[Array, Ints, Array | None, Bools]:
            batch = slice(first, first + BATCH)
            found = _candidates(sequences, rows[batch], hours[batch], _ALL_WAYS)
            groups = describe(found, sequences, hours[batch], _ALL_WAYS, lessons.crowd)
            chosen = found.outcomes(sequences)[:, None] == np.arange(LISTED + 1)
            return groups.features, np.diff(groups.offsets), groups.start, chosen[found.present]

        columns = zip(*map_threads(lesson, range(0, len(rows), BATCH)), strict=True)
        features, sizes, start, chosen = map(np.concatenate, columns)
        groups = Groups(features, np.append(0, np.cumsum(sizes)), start)
        held_out = np.arange(len(rows)) < np.clip(len(rows) // 10, 50, 3_000)
        taught, taught_rows = groups.take(~held_out)
        self._scorer = Scorer.fit(taught, chosen[taught_rows], start[taught_rows], seed=lessons.seed)
        self._ranker = Ranker.fit(
            self._scored(groups), chosen, held_out=held_out, rounds=100, seed=lessons.seed, settings=_TREES
        )

    def chances(self, sequences: Sequences, rows: Ints, crowd: Crowd) -> Chances:
        if self._scorer is None:
            return Rule(_ALL_WAYS).chances(sequences, rows, crowd)
        hours = sequences.timeline.hours[rows]
        found = _candidates(sequences, rows, hours, _ALL_WAYS)
        groups, by_position = describe(found, sequences, hours, _ALL_WAYS, crowd), np.zeros(found.present.shape)
        by_position[found.present] = self._ranker.probabilities(self._scored(groups))
        return _chances(sequences, found, by_position)

    def _scored(self, groups: Groups) -> Groups:
        assert self._scorer is not None and groups.start is not None
        return replace(groups, start=groups.start + self._scorer.scores(groups.features))

    def parts(self) -> dict[str, Any]:
        weights = self._scorer._asdict() if self._scorer else dict.fromkeys(Scorer._fields, np.empty(0))
        return {f"scorer_{name}": array for name, array in weights.items()} | self._ranker.parts("ranker")

    def restore(self, saved: Saved) -> None:
        scorer = Scorer(*(saved.array(f"scorer_{name}") for name in Scorer._fields))
        self._scorer, self._ranker = scorer if len(scorer.mean) else None, Ranker.restore(saved, "ranker")


class Thesis(Method):
    """A network on the class of the present place, the start time and the duration.

    The classes are the `zones`. With none, a class is a place's rank among those the person has visited most so far.
    """

    def __init__(self, kind: str, zones: int | None) -> None:
        self._kind, self._zones = kind, zones

    def _inputs(self, sequences: Sequences, rows: Ints) -> Floats:
        if self._zones:
            present = sequences.visits["place"].gather(rows).cast(pl.Int64).to_numpy()
        else:
            is_here = np.concatenate([found.latest for found in by_visits(sequences, rows)]) == rows[:, None]
            present = np.where(is_here.any(axis=1), is_here.argmax(axis=1), LISTED)
        return np.column_stack([present, sequences.start_and_duration(rows)])

    def fit(self, lessons: Lessons) -> None:
        sequences, rows = lessons.sequences, lessons.rows
        if self._zones:
            codes = sequences.visits["place"].gather(rows + 1).cast(pl.Int64).to_numpy()
        else:
            codes = np.concatenate([found.outcomes(sequences) for found in by_visits(sequences, rows)])
        options: dict[str, Any] = {"validation": lessons.validation, "seed": lessons.seed}
        self._network = ThesisNetwork.fit(
            self._kind, self._inputs(sequences, rows), codes, classes=self._zones or LISTED + 2, **options
        )

    def chances(self, sequences: Sequences, rows: Ints, crowd: Crowd) -> Chances:
        shares = self._network.probabilities(self._inputs(sequences, rows))
        if self._zones:
            zones = np.arange(self._zones)
            return Chances(
                pl.Series(zones).cast(pl.String), np.tile(zones, (len(rows), 1)), shares, np.zeros(len(rows))
            )
        found = list_candidates(sequences, rows, np.zeros(len(rows)), _BY_VISITS)
        shares[:, :-1] *= found.present
        return _chances(sequences, found, shares[:, :-1] / shares.sum(axis=1, keepdims=True).clip(1e-300))

    def parts(self) -> dict[str, Any]:
        return self._network.parts("network")

    def restore(self, saved: Saved) -> None:
        self._network = ThesisNetwork.restore(saved, "network")
