"""Which place follows a stop, and when the person will leave."""

from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from wayfare.core.errors import InputError, NotEnoughDataError, warn
from wayfare.core.geodesy import distance_m
from wayfare.core.kernels import map_threads, run_offsets
from wayfare.core.localtime import SECOND
from wayfare.core.storage import Saved
from wayfare.core.types import Bools, Ints, TableLike
from wayfare.diary.model import Diary
from wayfare.diary.places import PLACE_RADIUS_M
from wayfare.learn.base import Model
from wayfare.predict.next_place.crowd import Crowd
from wayfare.predict.next_place.leaving import Leaving
from wayfare.predict.next_place.methods import BATCH, RULES, Auto, Lessons, Method, Rule, Thesis
from wayfare.predict.next_place.visits import (
    KEPT,
    Sequences,
    as_visits,
    on_top_of,
    renumbered_people,
    stop_table,
    time_type,
)
from wayfare.predict.next_place.zones import find_zones, in_zones
from wayfare.predict.thesis import NETWORKS

_FEWEST_MOVES = 3
_MOST_ZONES = 500
_LEAVES = ("leaves_at", "leaves_earliest", "leaves_latest")


class NextPlaceModel(Model):
    """Ranks the places that may follow each stop, from that person's stops so far.

    With `zones`, the places are that many k-means zones over all stops, whose centres `zone_centres` then holds.
    """

    TASK = "next-place"
    METHODS = ("auto", *NETWORKS, *RULES)

    def __init__(self, method: str = "auto", *, seed: int = 0, zones: int | None = None) -> None:
        super().__init__(method, seed=seed)
        if zones is not None and not (isinstance(zones, Integral) and 2 <= zones <= _MOST_ZONES):
            raise InputError(f"zones must be a whole number from 2 to {_MOST_ZONES}; got {zones!r}.")
        self.zones = None if zones is None else int(zones)
        self.zone_centres: pl.DataFrame | None = None

    def fit(self, stops: Diary | TableLike) -> Self:
        """Learn from a Diary, or a table of stop_id, user_id, place_id, started_at and finished_at."""
        table = self._table(stops)
        centres = find_zones(table, self.zones, seed=self.seed) if self.zones else None
        table = table if centres is None else in_zones(table, centres)
        sequences = Sequences(as_visits(table).unique(KEPT, keep="first", maintain_order=True))
        self.fit_sequences(sequences, sequences.followed())
        self.zone_centres, self._types = centres, table.select("place_id", "started_at").clear()
        return self

    def fit_sequences(self, sequences: Sequences, rows: Ints, validation: Bools | None = None) -> Self:
        """Learn only from what followed `rows`. `evaluate` fits this way."""
        if len(rows) < _FEWEST_MOVES:
            raise NotEnoughDataError(
                f"Learning the next place needs {_FEWEST_MOVES} or more moves from one known place to another; "
                f"there are {len(rows)}."
            )
        self._keep(sequences.visits.select(KEPT))
        self._method = self._new_method()
        self._method.fit(Lessons(sequences, rows, validation, self._crowd, self.seed))
        self._leaving = Leaving.fit(sequences, rows, boosted=self.method == "auto", seed=self.seed)
        self._fitted = True
        return self

    def predict(self, stops: Diary | TableLike, k: int = 10) -> pl.DataFrame:
        """The `k` likeliest answers after each stop, from these stops and the fitted ones, up to and including it.

        Gives stop_id, rank, place_id (null: somewhere new) and probability. Each row of a stop also has
        `somewhere_new`, and `leaves_at` with its 90% interval, which are judged without the stop's own end.
        """
        self._require_fitted()
        table = self._zoned(self._table(stops))
        visits = as_visits(table, self._history)
        history = self._history.join(visits.select("user_id").unique(), on="user_id", how="semi", maintain_order="left")
        if not self.zones and len(others := renumbered_people(history, visits, whole=isinstance(stops, Diary))):
            warn(
                f"The place ids of {len(others):,} of these people are not those that the model was fitted on, so "
                "their fitted history is not used. `wayfare diary --append` keeps ids."
            )
            history = history.filter(~pl.col("user_id").is_in(others.implode()))
        merged = on_top_of(history, visits)
        answers = self.answer(Sequences(merged), np.flatnonzero(merged["asked"].to_numpy()), k)
        answers = answers.with_columns(stop_id=merged["stop_id"].gather(answers["row"]))
        return self._typed(answers.select("stop_id", pl.exclude("stop_id", "row")), table)

    def predict_next(self, user_id: Any, recent: TableLike | None = None, k: int = 10) -> pl.DataFrame:
        """`predict` for one person's latest stop alone, less stop_id. Its cost does not grow with other people's stops.

        `recent` has their stops since the fitted history (place_id, started_at, finished_at), and is not kept. The
        present stop's finished_at may be null. With no stop at all there are no rows.
        """
        self._require_fitted()
        visits, table = self._history_of(user_id), None
        if recent is not None:
            table = self._zoned(self._table(recent))
            visits = on_top_of(visits, as_visits(table.with_columns(user_id=pl.lit(str(user_id))), visits))
        return self._typed(self.answer(Sequences(visits), np.arange(visits.height)[-1:], k).drop("row"), table)

    def place_at(self, user_id: Any, lat: float, lon: float) -> Any:
        """The id of the place, among this person's fitted ones, that a stop here belongs to; None for a new one."""
        self._require_fitted()
        if self.zone_centres is not None:
            return in_zones(pl.DataFrame({"lat": [float(lat)], "lon": [float(lon)]}), self.zone_centres)["place_id"][0]
        visits = self._history_of(user_id)
        apart = distance_m(lat, lon, visits["lat"].to_numpy(), visits["lon"].to_numpy())
        near = visits.with_columns(apart=apart).filter(pl.col("apart") <= 3 * PLACE_RADIUS_M)
        places = near.group_by("place").agg(pl.col("apart").median()).sort("apart", "place")
        found = places.filter(pl.col("apart") <= PLACE_RADIUS_M)["place"].cast(self._types.schema["place_id"])
        return found.first()

    @property
    def people(self) -> list[str]:
        """Everyone with stops in the history."""
        self._require_fitted()
        return sorted(self._spans)

    def forget(self, user_id: Any) -> None:
        """Drop this person's stops. What was learned from everyone together stays, and holds no place or id."""
        self._require_fitted()
        self._keep(self._history.filter(pl.col("user_id") != str(user_id)))

    def answer(self, sequences: Sequences, rows: Ints, k: int) -> pl.DataFrame:
        """`predict` for these rows: `row` stands for stop_id, place ids are text and times microseconds."""
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number, 1 or more; got {k!r}.")
        crowd, starts = self._crowd, sequences.visits["start"].to_numpy()

        def batch(rows: Ints) -> pl.DataFrame:
            names, places, probabilities, new = self._method.chances(sequences, rows, crowd)
            # Cut to nine decimals, so that rounding error cannot reorder equal candidates.
            shares = np.floor(np.column_stack([probabilities, new]) * 1e9 + 1e-3) / 1e9
            order = np.argsort(-shares, axis=1, kind="stable")[:, :k]
            stop, rank = np.nonzero(np.take_along_axis(shares, order, axis=1) > 0)
            picked = np.column_stack([places, np.full(len(rows), -1)])[stop, order[stop, rank]]
            leaves = starts[rows, None] + np.rint(self._leaving.hours(sequences, rows) * 3600) * SECOND
            return pl.DataFrame(
                {
                    "row": rows[stop],
                    "rank": rank + 1,
                    "place_id": names.gather(pl.Series(picked).replace(-1, None)),
                    "probability": shares[stop, order[stop, rank]],
                    "somewhere_new": shares[stop, -1],
                    **{name: pl.Series(leaves[stop, at], nan_to_null=True) for at, name in enumerate(_LEAVES)},
                }
            )

        if not len(rows):
            kinds = dict.fromkeys(("probability", "somewhere_new", *_LEAVES), pl.Float64)
            return pl.DataFrame(schema={"row": pl.Int64, "rank": pl.Int64, "place_id": pl.String, **kinds})
        return pl.concat(map_threads(batch, np.array_split(rows, 1 + len(rows) // BATCH)))

    def _typed(self, answers: pl.DataFrame, asked: pl.DataFrame | None) -> pl.DataFrame:
        """Ids and times as the caller gave them."""
        places = answers["place_id"]
        given = self._types if asked is None else asked
        typed = places.cast(given.schema["place_id"], strict=False)
        places = typed if typed.count() == places.count() else places
        return answers.with_columns(places, pl.col(_LEAVES).cast(pl.Int64).cast(time_type(given)))

    def _table(self, stops: Diary | TableLike) -> pl.DataFrame:
        return stop_table(stops, needs="positions" if self.zones else "place_id")

    def _zoned(self, table: pl.DataFrame) -> pl.DataFrame:
        return table if self.zone_centres is None else in_zones(table, self.zone_centres)

    def _new_method(self) -> Method:
        if self.method in NETWORKS:
            return Thesis(self.method, self.zones)
        return Auto() if self.method == "auto" else Rule(RULES[self.method])

    def _keep(self, history: pl.DataFrame) -> None:
        self._history = history
        for derived in ("_crowd", "_spans"):
            vars(self).pop(derived, None)

    @cached_property
    def _crowd(self) -> Crowd:
        return Crowd(self._history if self.method == "auto" else self._history.clear())

    @cached_property
    def _spans(self) -> dict[str, tuple[int, int]]:
        history, offsets = self._history, run_offsets(self._history["user_id"])
        spans = zip(history["user_id"].gather(offsets[:-1]), offsets[:-1], np.diff(offsets), strict=True)
        return {user_id: (int(first), int(count)) for user_id, first, count in spans}

    def _history_of(self, user_id: Any) -> pl.DataFrame:
        return self._history.slice(*self._spans.get(str(user_id), (0, 0)))

    def _parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        tables = {"history": self._history, "types": self._types}
        zones = {} if self.zone_centres is None else {"zones": self.zone_centres}
        return {"zones": self.zones}, tables | zones | self._method.parts() | self._leaving.parts()

    def _restore(self, saved: Saved) -> None:
        self.zones, self._types = saved.meta["zones"], saved.table("types")
        self.zone_centres = saved.table("zones") if self.zones else None
        self._keep(saved.table("history"))
        self._method, self._leaving = self._new_method(), Leaving.restore(saved)
        self._method.restore(saved)
