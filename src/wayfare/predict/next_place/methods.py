"""The ways of ranking what follows a stop."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wayfare.core.threads import map_threads
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.predict.next_place.candidates import LISTED, Candidates, describe, list_candidates, mixture
from wayfare.predict.next_place.crowd import Crowd
from wayfare.predict.next_place.evidence import COUNT, STOP
from wayfare.predict.next_place.leaving import Leaving, hours_from, usual_stays
from wayfare.predict.next_place.scorer import Scorer
from wayfare.predict.next_place.visits import Sequences
from wayfare.predict.ranker import Groups, Ranker, softmax
from wayfare.predict.task import Method
from wayfare.predict.thesis import ThesisNetwork

BATCH = 2_000  # stops described at a time
_ALL_COUNTS = mixture(dict.fromkeys(range(len(COUNT)), 1.0) | {COUNT.like_context: 4.0})
_BY_VISITS = mixture({COUNT.ever: 1.0})
_RULES = {"markov": mixture({COUNT.from_here_of_late: 1.0, COUNT.last_tens: 0.2}), "commonest": _BY_VISITS}

_FEWEST_EXAMPLES, _MOST_EXAMPLES = 150, 80_000
_FEWEST_THINNED, _WORTH_KEEPING = 5_000, 0.1
_UNFINISHED_SHARE = 0.12  # examples whose end is hidden, as the present stop's is in live use
_TREES = {"learning_rate": 0.08, "min_data_in_leaf": 100, "feature_fraction": 0.3}


@dataclass(frozen=True)
class History:
    """Everyone's stops, an empty table with the caller's types of id and time, and any zones' centres.

    Only the thesis's split says which rows' next stops are `examples`, and which of those are for `validation`.
    """

    rows: pl.DataFrame
    types: pl.DataFrame
    zones: pl.DataFrame | None = None
    examples: Ints | None = None
    validation: Bools | None = None


class Moves(NamedTuple):
    """The stops in `rows`, whose next place is in question."""

    sequences: Sequences
    rows: Ints


class Ranking(NamedTuple):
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


def _ranking(sequences: Sequences, found: Candidates, by_position: Floats) -> Ranking:
    new = np.maximum(1 - by_position.sum(axis=1), 0)
    return Ranking(sequences.visits["place"], found.latest, by_position[:, :LISTED], new)


class NextPlaceMethod(Method[History]):
    """Every method also says when the person will leave."""

    leaving_: Leaving

    def fit(self) -> None:
        sequences, rows = Sequences(self.history.rows), self.history.examples
        moves = Moves(sequences, sequences.followed() if rows is None else rows)
        self.fit_moves(moves)
        self.leaving_ = Leaving.fit(*moves, boosted=self.name == "auto", seed=self.seed)

    def fit_moves(self, moves: Moves) -> None:
        """A rule has nothing to learn."""

    @abstractmethod
    def predict(self, moves: Moves, /) -> Ranking: ...


def _by_mixture(moves: Moves, mix: Floats) -> Ranking:
    """Places by their shares of some counts, and a new place as often as of late."""
    sequences, rows = moves
    found = _candidates(sequences, rows, sequences.timeline.hours[rows], mix)
    scores = (found.shares() * mix).sum(axis=2)
    known = 1 - np.minimum(found.stop_facts[:, [STOP.new_share]].astype(np.float64), 0.9)
    return _ranking(sequences, found, known * scores / scores.sum(axis=1, keepdims=True))


def _thinned(groups: Groups, chosen: Bools, training: Bools, random: np.random.Generator) -> tuple[Groups, Bools]:
    """Unlikely candidates teach the trees little, so only a sample of them stays, at odds raised to make up for it."""
    assert groups.start is not None
    chance = np.clip(softmax(groups.start, groups.offsets) / _WORTH_KEEPING, 0.02, 1)
    chance[~np.repeat(training & (len(training) >= _FEWEST_THINNED), np.diff(groups.offsets))] = 1
    kept = chosen | (random.random(len(chance)) < chance)
    offsets = np.append(0, np.cumsum(kept))[groups.offsets]
    return Groups(groups.features[kept], offsets, (groups.start - np.log(chance))[kept]), chosen[kept]


class Rule(NextPlaceMethod):
    BASELINE = True

    def predict(self, moves: Moves) -> Ranking:
        return _by_mixture(moves, _RULES[self.name])


class Auto(NextPlaceMethod):
    """A mixture of all the counts, corrected by a small network and then by the ranker's trees."""

    scorer_: Scorer | None = None
    ranker_: Ranker = Ranker()

    @cached_property
    def _crowd(self) -> Crowd:
        return Crowd(self.history.rows)

    def fit_moves(self, moves: Moves) -> None:
        if len(moves.rows) < _FEWEST_EXAMPLES:
            return
        sequences, crowd, random = moves.sequences, self._crowd, np.random.default_rng(self.seed)
        rows = random.permutation(moves.rows)[:_MOST_EXAMPLES]
        held_out = np.arange(len(rows)) < np.clip(len(rows) // 10, 50, 3_000)
        rows = rows[np.lexsort([rows, ~held_out])]  # neighbours read the same memory
        hours = sequences.timeline.hours[rows]
        if (hours > 0).any():
            hours[random.random(len(rows)) < _UNFINISHED_SHARE] = np.nan

        def examples(first: int) -> tuple[Array, Ints, Array | None, Bools]:
            batch = slice(first, first + BATCH)
            found = _candidates(sequences, rows[batch], hours[batch], _ALL_COUNTS)
            groups = describe(found, sequences, hours[batch], _ALL_COUNTS, crowd)
            chosen = found.outcomes(sequences)[:, None] == np.arange(LISTED + 1)
            return groups.features, np.diff(groups.offsets), groups.start, chosen[found.present]

        columns = zip(*map_threads(examples, range(0, len(rows), BATCH)), strict=True)
        features, sizes, start, chosen = map(np.concatenate, columns)
        groups = Groups(features, np.append(0, np.cumsum(sizes)), start)
        training, training_rows = groups.take(~held_out)
        self.scorer_ = Scorer.fit(training, chosen[training_rows], start[training_rows], seed=self.seed)
        groups, chosen = _thinned(self._scored(groups), chosen, ~held_out, random)
        self.ranker_ = Ranker.fit(groups, chosen, held_out=held_out, rounds=100, seed=self.seed, settings=_TREES)

    def predict(self, moves: Moves) -> Ranking:
        sequences, rows = moves
        if self.scorer_ is None:
            return _by_mixture(moves, _ALL_COUNTS)
        hours = sequences.timeline.hours[rows]
        found = _candidates(sequences, rows, hours, _ALL_COUNTS)
        groups, by_position = describe(found, sequences, hours, _ALL_COUNTS, self._crowd), np.zeros(found.present.shape)
        by_position[found.present] = self.ranker_.probabilities(self._scored(groups))
        return _ranking(sequences, found, by_position)

    def _scored(self, groups: Groups) -> Groups:
        assert self.scorer_ is not None and groups.start is not None
        return replace(groups, start=groups.start + self.scorer_.scores(groups.features))


class Thesis(NextPlaceMethod):
    """A network on the class of the present place, the start time and the duration.

    The classes are the zones. With none, a class is a place's rank among those the person has visited most so far.
    """

    network_: ThesisNetwork

    @property
    def _zones(self) -> int:
        return 0 if self.history.zones is None else self.history.zones.height

    def _inputs(self, sequences: Sequences, rows: Ints) -> Floats:
        if self._zones:
            present = sequences.visits["place"].gather(rows).cast(pl.Int64).to_numpy()
        else:
            is_here = np.concatenate([found.latest for found in by_visits(sequences, rows)]) == rows[:, None]
            present = np.where(is_here.any(axis=1), is_here.argmax(axis=1), LISTED)
        return np.column_stack([present, sequences.start_and_duration(rows)])

    def fit_moves(self, moves: Moves) -> None:
        sequences, rows = moves
        if self._zones:
            codes = sequences.visits["place"].gather(rows + 1).cast(pl.Int64).to_numpy()
        else:
            codes = np.concatenate([found.outcomes(sequences) for found in by_visits(sequences, rows)])
        options: dict[str, Any] = {"validation": self.history.validation, "layers": self.layers, "seed": self.seed}
        self.network_ = ThesisNetwork.fit(
            self.name, self._inputs(sequences, rows), codes, classes=self._zones or LISTED + 2, **options
        )

    def predict(self, moves: Moves) -> Ranking:
        sequences, rows = moves
        shares = self.network_.probabilities(self._inputs(sequences, rows))
        if self._zones:
            zones = np.arange(self._zones)
            return Ranking(
                pl.Series(zones).cast(pl.String), np.tile(zones, (len(rows), 1)), shares, np.zeros(len(rows))
            )
        found = list_candidates(sequences, rows, np.zeros(len(rows)), _BY_VISITS)
        shares[:, :-1] *= found.present
        return _ranking(sequences, found, shares[:, :-1] / shares.sum(axis=1, keepdims=True).clip(1e-300))
