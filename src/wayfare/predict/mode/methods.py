"""The ways of telling a leg's mode."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wayfare.core.kernels import map_threads
from wayfare.core.storage import Saved
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.learn.boosting import Rows, Trees, boost
from wayfare.predict.mode.atlas import NO_MARKS, Atlas, marks_of, routes_among
from wayfare.predict.mode.habits import with_habits
from wayfare.predict.mode.legs import in_context, with_motion
from wayfare.predict.mode.motion import describe_motion
from wayfare.predict.mode.steps import NO_POINTS, Steps
from wayfare.predict.thesis import ThesisNetwork

_FEWEST_WITNESSES = 5
_NETWORK_INPUTS = ("speed_50", "speed_95", "speeding_up_80", "slowdowns_per_km", "track_m")
_TREES = {"num_leaves": 24, "max_bin": 63, "feature_fraction": 0.15, "lambda_l2": 5.0, "extra_trees": True}


class Legs(NamedTuple):
    """Legs in order of person and time, their points in batches, and their modes as codes (-1 if not known)."""

    table: pl.DataFrame
    points: Iterable[pl.DataFrame]
    codes: Ints
    classes: int

    def features(self) -> pl.DataFrame:
        return _features(self.table, [describe_motion(Steps.between(points)) for points in self.points])


def _features(legs: pl.DataFrame, motions: list[pl.DataFrame]) -> pl.DataFrame:
    return with_motion(legs, pl.concat(motions or [describe_motion(Steps.between(NO_POINTS))]))


def _described(points: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    steps = Steps.between(points)
    return describe_motion(steps), marks_of(steps)


class Auto:
    """Boosted trees on a leg's motion, its neighbours' and the atlas; then the person's habits."""

    def fit(self, legs: Legs, validation: Bools | None, seed: int) -> None:
        taught, described = legs.codes >= 0, map_threads(_described, legs.points)
        marks = pl.concat([NO_MARKS, *(marks for _, marks in described)])
        person = pl.col("user_id").rle_id()
        is_crowd = legs.table["user_id"].n_unique() >= _FEWEST_WITNESSES
        witness = person if is_crowd else pl.struct(person, pl.col("clock").dt.date()).rle_id()
        witnesses = legs.table.select(witness.cast(pl.Int64)).to_series().to_numpy()
        self._atlas, mapped = Atlas.learn(
            marks.filter(taught[marks["leg"].to_numpy()]), legs.codes, witnesses, legs.classes
        )
        features = np.hstack([in_context(legs.table, _features(legs.table, [part for part, _ in described])), mapped])
        # One person's daily commute must not outweigh everyone else's legs.
        repeats = legs.table.select(pl.len().over("user_id", "mode")).to_series().to_numpy()[taught]
        weights, codes = (repeats + 20.0) ** -0.5, legs.codes[taught]
        self._usual = np.bincount(codes, weights, legs.classes) / weights.sum()
        sizes = {"num_class": legs.classes, "min_data_in_leaf": int(np.clip(len(codes) // 40, 1, 20))}
        if len(codes) < 500:  # too few for random cuts to find the telling ones
            sizes |= {"extra_trees": False, "min_data_in_bin": 1}
        rows = Rows(features[taught], codes, weights / weights.mean())
        self._trees = boost(rows, objective="multiclass", rounds=160, seed=seed, settings=_TREES | sizes)

    def probabilities(self, legs: Legs) -> Floats:
        motions, routes = [], [NO_MARKS]
        mapped = self._atlas.features(NO_MARKS, legs.table.height)
        for motion, marks in map(_described, legs.points):
            rows, position = np.unique(marks["leg"].to_numpy(), return_inverse=True)
            mapped[rows] = self._atlas.features(marks.with_columns(leg=position), len(rows))
            motions.append(motion)
            routes.append(routes_among(marks))
        own = self._trees.predict(np.hstack([in_context(legs.table, _features(legs.table, motions)), mapped]))
        return with_habits(own, legs.codes, legs.table["user_id"], pl.concat(routes), self._usual)

    def parts(self) -> dict[str, Any]:
        atlas = pl.DataFrame({"key": self._atlas.keys, "seen": self._atlas.seen})
        return {"trees": self._trees.to_text(), "usual": self._usual, "atlas": atlas}

    def restore(self, saved: Saved) -> None:
        self._trees, self._usual = Trees.from_text(saved.text("trees")), saved.array("usual")
        atlas = saved.table("atlas")
        self._atlas = Atlas(atlas["key"].to_numpy(), atlas["seen"].to_numpy().reshape(-1, len(self._usual)))


class Thesis:
    """The thesis's networks, on five measures of a leg's motion."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def fit(self, legs: Legs, validation: Bools | None, seed: int) -> None:
        taught = legs.codes >= 0
        options: dict[str, Any] = {"validation": None if validation is None else validation[taught], "seed": seed}
        self._network = ThesisNetwork.fit(
            self._kind, self._inputs(legs)[taught], legs.codes[taught], classes=legs.classes, **options
        )

    def probabilities(self, legs: Legs) -> Floats:
        return self._network.probabilities(self._inputs(legs))

    @staticmethod
    def _inputs(legs: Legs) -> Array:
        return legs.features().select(pl.col(_NETWORK_INPUTS).cast(pl.Float64).log1p()).to_numpy()

    def parts(self) -> dict[str, Any]:
        return self._network.parts("network")

    def restore(self, saved: Saved) -> None:
        self._network = ThesisNetwork.restore(saved, "network")


class BySpeed:
    """The modes' shares among legs of about the same speed. With one band, that is the commonest mode."""

    def __init__(self, bands: int) -> None:
        self._bands = bands

    def fit(self, legs: Legs, validation: Bools | None, seed: int) -> None:
        speeds, codes = self._speeds(legs)[legs.codes >= 0], legs.codes[legs.codes >= 0]
        self._edges = np.unique(np.quantile(speeds, np.linspace(0, 1, min(self._bands, len(codes) // 3) + 1)[1:-1]))
        counts = np.tile(np.bincount(codes) / len(codes), (len(self._edges) + 1, 1))
        np.add.at(counts, (np.digitize(speeds, self._edges), codes), 1)
        self._shares = counts / counts.sum(axis=1, keepdims=True)

    def probabilities(self, legs: Legs) -> Floats:
        return np.asarray(self._shares[np.digitize(self._speeds(legs), self._edges)])

    def _speeds(self, legs: Legs) -> Floats:
        return legs.features()["speed_85"].fill_null(-1).to_numpy() if self._bands > 1 else np.zeros(len(legs.codes))

    def parts(self) -> dict[str, Any]:
        return {"edges": self._edges, "shares": self._shares}

    def restore(self, saved: Saved) -> None:
        self._edges, self._shares = saved.array("edges"), saved.array("shares")
