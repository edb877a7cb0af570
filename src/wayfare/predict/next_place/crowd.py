"""Where people share place ids, as check-ins do: what everyone else's earlier stops say of a place."""

import numpy as np
import polars as pl

from wayfare.core.types import Array, Ints
from wayfare.predict.arrays import look_up

CROWD_FACTS = 4


class _Counts:
    """How often each key has occurred before a moment. Moments are numbered from 0 to `last`."""

    def __init__(self, keys: Ints, moments: Ints, last: int) -> None:
        self._keys, numbers = np.unique(keys, return_inverse=True)
        self._events = np.sort((numbers + 1) * (last + 1) + moments)
        zeros = np.arange(1, len(self._keys) + 1) * (last + 1)
        self._runs = np.column_stack([zeros, np.searchsorted(self._events, zeros)])

    def __call__(self, keys: Ints, moments: Ints) -> Ints:
        zero, first = look_up(self._keys, self._runs, keys).T  # an unknown key falls before every event
        return np.asarray(np.searchsorted(self._events, zero + moments) - first)


class Crowd:
    """Counts over a model's history, of other people's stops that had begun when the stop in question did."""

    def __init__(self, history: pl.DataFrame) -> None:
        self._names = {name: history[name].unique().sort() for name in ("user_id", "place")}
        self.is_shared = history.n_unique(["user_id", "place"]) > len(self._names["place"])
        self._base = len(self._names["place"]) + 1
        if not self.is_shared:
            return
        self._starts, moment = np.unique(history["start"].to_numpy(), return_inverse=True)
        (person, place), last = self._codes(history), len(self._starts)
        own, moved = person * self._base + place, np.flatnonzero(person[1:] == person[:-1])
        self._visits, self._own_visits = (_Counts(keys, moment, last) for keys in (place, own))
        self._moves, self._own_moves = (
            _Counts(keys[moved] * self._base + place[moved + 1], moment[moved + 1], last) for keys in (place, own)
        )
        first_visits = np.unique(own, return_index=True)[1]
        self._visitors = _Counts(place[first_visits], moment[first_visits], last)

    def _codes(self, visits: pl.DataFrame) -> list[Ints]:
        """Each visit's person and place as numbers; one past the last for any that the history lacks."""
        found = []
        for name, known in self._names.items():
            at = known.search_sorted(visits[name]).clip(0, len(known) - 1)
            found.append(np.where((known.gather(at) == visits[name]).to_numpy(), at.to_numpy(), len(known)))
        return [codes.astype(np.int64) for codes in found]

    def facts(self, visits: pl.DataFrame, here: Ints, there: Ints) -> Array:
        """For pairs of rows: others' visits there, moves from here to there, their share, and the visitors there."""
        if not self.is_shared:
            return np.zeros((len(here), CROWD_FACTS), np.float32)
        rows, at = np.unique(np.append(here, there), return_inverse=True)
        visits, (here, there) = visits.select(*self._names, "start")[rows], np.split(at, 2)
        person, place = self._codes(visits)
        own, moment = person * self._base + place, np.searchsorted(self._starts, visits["start"].to_numpy(), "right")
        others_here, now = self._visits(place, moment) - self._own_visits(own, moment), moment[here]
        own_visits = self._own_visits(own[there], now)
        others = self._visits(place[there], now) - own_visits
        visitors = self._visitors(place[there], now) - (own_visits > 0)
        moves = self._moves(place[here] * self._base + place[there], now)
        moves -= self._own_moves(own[here] * self._base + place[there], now)
        return np.column_stack([others, moves, moves / (others_here[here] + 3), visitors]).astype(np.float32)
