"""The DestinationModel."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from wayfare.core import schemas
from wayfare.core.errors import InputError, NotEnoughDataError
from wayfare.core.progress import progress
from wayfare.core.tables import as_frame, require_columns
from wayfare.core.threads import serial_blas
from wayfare.core.types import Floats, Ints, TableLike
from wayfare.diary.model import Diary
from wayfare.predict.destination.auto import Auto
from wayfare.predict.destination.baselines import Commonest, Here
from wayfare.predict.destination.comparators import BayesianNetwork, KernelRegression, Markov, Perceptron
from wayfare.predict.destination.ends import KnownEnds, first_free_place, with_places
from wayfare.predict.destination.method import DestinationMethod, History
from wayfare.predict.destination.motion import Prefix
from wayfare.predict.destination.prior import needs_prior
from wayfare.predict.destination.replay import Replay, replay_among
from wayfare.predict.destination.scoring import Questions, holdout, outcomes_of
from wayfare.predict.destination.streets import Streets
from wayfare.predict.destination.tracker import (
    ANSWER,
    ARRIVAL,
    Tracker,
    answers_for,
    check_position,
    instants,
)
from wayfare.predict.destination.trips import COLUMNS, RADIUS_M, Trips, prefixes_of, whole_trips
from wayfare.predict.destination.udtm import Udtm
from wayfare.predict.evaluation import Evaluation, Holdout
from wayfare.predict.task import TaskModel, check_k
from wayfare.world.osm import Osm, OsmLike, read_osm


class DestinationModel(TaskModel[History, DestinationMethod]):
    """Where a trip in progress will end, and when.

    An answer's probability is that of ending within `radius_m` of it: by default 500 m, which `evaluate` reduces for
    short trips. `nodes` is for the published methods alone. With `osm`, a fleet's model learns from the streets too,
    and keeps what it needs of them.

    `method` is "auto", the published "udtm" or one of its comparators ("markov", "bayes", "kernel", "mlp"), or a
    baseline: "here" or "commonest".
    """

    TASK, HISTORY, OPTIONS = "destination", History, ("radius_m", "nodes")
    METHODS: ClassVar = {
        "auto": Auto,
        "udtm": Udtm,
        "markov": Markov,
        "bayes": BayesianNetwork,
        "kernel": KernelRegression,
        "mlp": Perceptron,
        "here": Here,
        "commonest": Commonest,
    }
    FEATURE_VERSION = 3
    SPLITS, HEADLINE = ("time",), "hit_pct"

    _ends: KnownEnds
    _finished: list[Trips]  # tracked live, and not yet joined to the history

    def __init__(
        self,
        method: str = "auto",
        *,
        seed: int = 0,
        radius_m: float | None = None,
        nodes: int = 100,
        osm: OsmLike | None = None,
    ) -> None:
        super().__init__(method, seed=seed)
        if radius_m is not None and not 20 <= radius_m <= 100_000:
            raise InputError(f"radius_m must be between 20 and 100,000; got {radius_m}.")
        if not 2 <= nodes <= 2000:
            raise InputError(f"nodes must be between 2 and 2,000; got {nodes}.")
        self.radius_m, self.nodes = float(radius_m or RADIUS_M), int(nodes)
        self._given_radius_m = radius_m
        self._osm = read_osm(osm) if osm else None
        self._lock = threading.Lock()

    def fit(self, trips: Diary | TableLike) -> Self:
        """Learn from a diary, or from whole trips in a table of trip_id, user_id, time, lat and lon."""
        history = self._history_of(whole_trips(trips), first_free_place(trips))
        return self._use(self._with_streets(history, self._osm if self.method == "auto" else None))

    def fit_and_evaluate(self, trips: Diary | TableLike, *, methods: Iterable[str] | None = None) -> Evaluation:
        """`evaluate` and `fit`, for less than both: on a long history, the method that was scored learns on.

        `methods`, by default the baselines, are scored beside this model's own.

        `trips` are as in `fit`.
        """
        whole, names = whole_trips(trips), self.quick_methods() if methods is None else methods
        scored = type(self)(self.method, seed=self.seed)
        others = [type(self)(name, seed=self.seed) for name in dict.fromkeys(names) if name != self.method]
        evaluation = self._compare([scored, *others], self._holdout(trips, None, osm=self._osm, whole=whole))
        history = self._history_of(whole, first_free_place(trips))
        if not isinstance(earlier := scored._method, Auto):
            self._use(history)
            return evaluation
        history = replace(history, streets=earlier.history.streets)
        with serial_blas():
            method = earlier.fitted_on(history if earlier.prior_ else self._with_streets(history, self._osm))
        self._history, self._method, self._fitted = method.history, method, True
        self._know_ends()
        return evaluation

    def predict(self, prefixes: Diary | TableLike, k: int = 5) -> pl.DataFrame:
        """Up to `k` ends for each trip so far, the likeliest first. A null place_id means somewhere new.

        `prefixes` has the fixes so far: time, lat and lon, with any trip_id and user_id.
        """
        k, asked = check_k(k), prefixes_of(prefixes)
        frames = [pl.DataFrame(schema=ANSWER)]
        answers, counts = [], []
        for prefix in self._each(asked):
            found = answers_for(self._method, prefix, k)
            answers += found
            counts.append(len(found))
            if len(answers) > 50_000:
                frames.append(pl.DataFrame(answers, ANSWER, orient="row"))
                answers = []
        table = pl.concat([*frames, pl.DataFrame(answers, ANSWER, orient="row")], rechunk=True)
        return _ids(asked)[np.repeat(np.arange(len(asked)), counts)].hstack(table)

    def predict_point(self, prefixes: Diary | TableLike) -> pl.DataFrame:
        """For each of `prefixes`, the position of least expected distance from its end, near ends counting more."""
        asked = prefixes_of(prefixes)
        points = [self._method.predict(prefix, 1).point() for prefix in self._each(asked)]
        return _ids(asked).hstack(pl.DataFrame(points, {"lat": pl.Float64, "lon": pl.Float64}, orient="row"))

    def predict_arrival(self, prefixes: Diary | TableLike, destinations: TableLike) -> pl.DataFrame:
        """When each trip will reach its known end, given in a table of trip_id, lat and lon, with a 90% interval.

        `destinations` is that table, and `prefixes` are as in `predict`.
        """
        asked, ends = prefixes_of(prefixes), as_frame(destinations, "the destinations")
        keys = _ids(asked).columns
        require_columns(ends, [*keys, "lat", "lon"], "the destinations")
        as_text = pl.col(keys).cast(pl.String)
        ends = ends.select(as_text, "lat", "lon").unique()
        ends = _ids(asked).select(as_text).join(ends, on=keys, how="left", maintain_order="left")
        wrong = ends.filter(pl.struct(keys).is_duplicated() | pl.col("lat").is_null() | pl.col("lon").is_null())
        if not wrong.is_empty():
            raise InputError(f"The destinations must give one position for trip {wrong['trip_id'][0]}.")
        times = [
            instants(prefix, self._method.seconds_to(prefix, *check_position(*end))).tolist()
            for prefix, end in zip(self._each(asked), ends.select("lat", "lon").iter_rows(), strict=True)
        ]
        return _ids(asked).hstack(pl.DataFrame(times, ARRIVAL, orient="row"))

    def track(self, user_id: object = None) -> Tracker:
        """Follow one person's trip, fix by fix. The model need not know them."""
        self._require_fitted()
        return Tracker(self, self._person(None if user_id is None else str(user_id)))

    @property
    def people(self) -> list[str]:
        """Everyone who has a trip in the history."""
        self._require_fitted()
        return sorted(user_id for user_id in tuple(self._ends.people) if user_id is not None)

    def replay(self, user_id: object, *, k: int = 5) -> Replay:
        """One of a person's latest trips, played to a fresh model that knows only their earlier ones.

        It gives `k` answers at each step.
        """
        self._require_fitted()
        with self._lock:
            trips = self._all_trips()
        theirs = trips.table.with_row_index("row").filter(pl.col("user_id") == str(user_id)).sort("finished_at", "row")
        return replay_among(replace(self._history, trips=trips.take(theirs["row"].to_numpy())), k=k, seed=self.seed)

    def forget(self, user_id: object) -> int:
        """Drop a person's trips from the history and from later saves, and say how many there were.

        What the networks and the trees have learned from everyone stays until the model is fitted again.
        """
        self._require_fitted()
        with self._lock:
            trips = self._all_trips()
            kept = trips.table["user_id"].ne_missing(str(user_id)).to_numpy()
            if not kept.all():
                history = replace(self._history, trips=trips.take(kept), fitted=int(kept[: self._history.fitted].sum()))
                self._use(history, self._method.learned())  # other threads answer from the old method meanwhile
        return int((~kept).sum())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _each(self, asked: Trips) -> Iterator[Prefix]:
        self._require_fitted()
        with progress("Predicting destinations", len(asked)) as advance:
            for row in range(len(asked)):
                prefix = asked.prefix(row)
                yield replace(prefix, user_id=self._person(None)) if prefix.user_id is None else prefix
                advance(1)

    def _person(self, user_id: str | None) -> str | None:
        """A model of one person takes a trip that names nobody to be theirs."""
        return self._ends.only_person() if user_id is None else user_id

    def _remember(self, user_id: str | None, times: Ints, lat: Floats, lon: Floats) -> None:
        with self._lock:
            places = [self._ends.place_at(user_id, lat[at], lon[at]) for at in (0, -1)]
            row = user_id, int(times[0]), int(times[-1]), len(times), lat[0], lon[0], lat[-1], lon[-1], *places
            fixes = pl.DataFrame({"time": pl.Series(times).cast(schemas.TIME), "lat": lat, "lon": lon})
            trip = Trips(pl.DataFrame([row], COLUMNS, orient="row"), fixes)
            self._method.add(trip)
            self._finished.append(trip)
            if len(self._finished) > 64:  # a table for each trip would take far more memory than the trip
                self._finished = [Trips.joined(self._finished)]

    def _all_trips(self) -> Trips:
        return Trips.joined([self._history.trips, *self._finished])

    def _history_of(self, whole: Trips, first_shared_place: int) -> History:
        if not len(whole):
            raise NotEnoughDataError("There is no trip with two timed positions to learn destinations from.")
        whole = with_places(replace(whole, table=whole.table.select(*COLUMNS)), first_shared_place)
        return History(whole, len(whole), self.radius_m, self.nodes, first_shared_place)

    @staticmethod
    def _with_streets(history: History, osm: Osm | None) -> History:
        """Only the prior uses the streets, so the map is not read for a history that has none."""
        if osm is None or not needs_prior(history.trips):
            return history
        return replace(history, streets=Streets.under(history.trips, osm))

    def _use(self, history: History, learned: dict[str, Any] | None = None) -> Self:
        super()._use(history, learned)
        self._know_ends()
        return self

    def _know_ends(self) -> None:
        self._finished = []
        self._ends = KnownEnds(self._history.trips, self._history.first_shared_place)

    def _parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        with self._lock:
            self._history, self._finished = replace(self._history, trips=self._all_trips()), []
            return super()._parts()

    def _holdout(
        self,
        diary: Diary | TableLike,
        split: str | None,
        *,
        test_trips: int | None = None,
        osm: OsmLike | None = None,
        whole: Trips | None = None,
    ) -> Holdout:
        city, whole = read_osm(osm) if osm else None, whole_trips(diary) if whole is None else whole
        found = holdout(
            whole, diary, radius_m=self._given_radius_m, nodes=self.nodes, test_trips=test_trips, seed=self.seed
        )
        return found._replace(training=self._with_streets(found.training, city))

    def _answer(self, questions: Questions) -> pl.DataFrame:
        return outcomes_of(self._method, questions)


def _ids(asked: Trips) -> pl.DataFrame:
    """Each trip's id, and its person too where people number their trips separately."""
    return asked.table.select("trip_id", *(["user_id"] if asked.table["trip_id"].is_duplicated().any() else []))
