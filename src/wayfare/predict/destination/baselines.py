"""The simple rules that a model must beat."""

import numpy as np

from wayfare.core.types import Floats, Ints
from wayfare.predict.destination.ends import centres, cluster
from wayfare.predict.destination.method import SimpleMethod, right_here
from wayfare.predict.destination.motion import ORIGIN, Prefix
from wayfare.predict.destination.trips import Trips


class Here(SimpleMethod):
    """Where they are now."""

    BASELINE = True

    def _learn(self, trips: Trips) -> None:
        """The rule needs no history."""

    def _rank(self, prefix: Prefix) -> tuple[Floats, Ints, Floats]:
        return right_here(prefix)


class Commonest(SimpleMethod):
    """The commonest end from this origin: the person's own if they have left from here, or else everyone's."""

    BASELINE = True
    _FEWEST_OWN = 3

    def _learn(self, trips: Trips) -> None:
        from scipy.spatial import KDTree

        ends = trips.xyz()
        self._origins, self._ends = KDTree(trips.xyz("origin")), cluster(ends, self.history.radius_m / 2)
        self._centres, self._place_ids = centres(ends, self._ends), trips.table["destination_place_id"].to_numpy()
        self._numbers = {user_id: number for number, user_id in enumerate(trips.table["user_id"].unique())}
        self._people = np.array([self._numbers[user_id] for user_id in trips.table["user_id"]])
        self._ranked: dict[tuple[int, bytes], tuple[Floats, Ints, Floats]] = {}

    def _rank(self, prefix: Prefix) -> tuple[Floats, Ints, Floats]:
        """The answer holds for the whole trip, so the latest is kept."""
        person, origin = self._numbers.get(prefix.user_id, -1), prefix.state[ORIGIN : ORIGIN + 3]
        if not (ranked := self._ranked.get(key := (person, origin.tobytes()))):
            self._ranked = {key: (ranked := self._commonest(person, origin))}
        return ranked

    def _commonest(self, person: int, origin: Floats) -> tuple[Floats, Ints, Floats]:
        near = self._origins.query_ball_point(origin, self.history.radius_m / 2)
        rows = np.array(near) if near else np.arange(len(self._ends))
        own = rows[self._people[rows] == person]
        rows = own if len(own) >= self._FEWEST_OWN or len(own) == len(rows) else rows
        counts, first = np.bincount(self._ends[rows]), np.full(len(self._centres), len(rows))
        np.minimum.at(first, self._ends[rows], np.arange(len(rows)))
        ends = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        named_by = rows[first[ends]]
        place_ids = self._place_ids[named_by]
        theirs = (self._people[named_by] == person) | (place_ids >= self.history.first_shared_place)
        return self._centres[ends], np.where(theirs, place_ids, -1), counts[ends] / len(rows)
