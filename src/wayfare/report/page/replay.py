"""One trip replayed, with the destination model's guesses changing as it goes. assets/replay.js plays it."""

from typing import Any, Protocol

import numpy as np
import polars as pl

from wayfare.core.localtime import local_clock
from wayfare.report.page.blocks import Card, Map, Part, Player
from wayfare.report.page.canvas import Atlas, Layer
from wayfare.report.page.palette import ACCENT, INK, WARM
from wayfare.report.page.projection import Projection, box_around, stretch
from wayfare.report.page.provenance import day_text
from wayfare.report.page.scope import Scope

_MOST_STEPS = 150
_SAME_PLACE_M = 300


class Replay(Protocol):
    """What `predict.destination.replay` gives."""

    @property
    def trip_id(self) -> Any: ...
    @property
    def fixes(self) -> pl.DataFrame: ...
    @property
    def answers(self) -> pl.DataFrame: ...


def player(scope: Scope, replay: Replay, atlas: Atlas) -> tuple[Part, dict[str, Any]] | None:
    """Nothing, unless this is the page of the person who made the trip, and it falls on the page's days."""
    trip = scope.diary.trips.filter(pl.col("trip_id") == replay.trip_id)
    if not scope.person or trip.is_empty() or replay.answers.is_empty():
        return None
    fixes = replay.fixes.with_columns(timezone=pl.lit(trip["timezone"][0], pl.String))
    fixes = fixes.with_columns(clock=local_clock(fixes, "time").dt.strftime("%H:%M")).with_row_index("point")
    project = Projection.around(fixes["lon"])
    x, y = project(fixes["lat"], fixes["lon"])
    answered = fixes.join(replay.answers, on="step", how="semi", maintain_order="left")
    answered = answered[np.unique(np.linspace(0, answered.height - 1, _MOST_STEPS).round().astype(int))]
    guesses = _named(scope, replay.answers.join(answered, on="step", how="semi").sort("step", "rank"), project)
    by_step = guesses.partition_by("step", as_dict=True)
    steps = [
        {"point": point, "clock": clock, "guesses": by_step[(step,)].drop("step").to_dicts()}
        for step, point, clock in answered.select("step", "point", "clock").iter_rows()
    ]
    likely = guesses.filter(pl.col("probability") >= 0.1).drop_nulls("x")
    view = box_around(np.r_[x, likely["x"].to_numpy()], np.r_[y, likely["y"].to_numpy()], 400)
    atlas.add("replay", project, {"The trip": view}, _layers(x.round().tolist(), y.round().tolist()))
    text = (
        f"A trip of {day_text(trip['begins'][0])}, as a model that had seen only earlier trips followed it. "
        "Circles grow with the chance that the trip ends there; the cross is where it did end."
    )
    return Part(text, [Card("", Player(Map("replay")), wide=True)], "One trip, replayed"), {"steps": steps}


def _named(scope: Scope, answers: pl.DataFrame, project: Projection) -> pl.DataFrame:
    """Each guess as one of this person's places. Any other might be somebody else's home, so it gets no position."""
    from scipy.spatial import KDTree

    places = scope.diary.places.drop_nulls(["lat", "lon"])
    places = places.sort("visits", "place_id", descending=[True, False], nulls_last=True)
    own = np.column_stack(project(places["lat"], places["lon"]))
    tree = KDTree(own)
    rows = []
    for step, lat, lon, probability, correct in answers.select("step", "lat", "lon", "probability", "correct").rows():
        name, x, y = "somewhere else", None, None
        if lat is not None:
            guess = np.array(project(lat, lon))
            away, at = tree.query(guess)
            if away <= _SAME_PLACE_M * stretch(guess[1]):
                name = places["name"][int(at)] or places["category"][int(at)] or f"Place {at + 1}"
                x, y = own[at].round().tolist()
            elif scope.whole.people.height == 1:
                x, y = guess.round().tolist()
        rows.append((step, name, x, y, round(probability, 3), bool(correct)))
    schema = {"step": pl.Int64, "name": pl.String, "x": pl.Float64, "y": pl.Float64, "probability": pl.Float64}
    return pl.DataFrame(rows, schema=schema | {"correct": pl.Boolean}, orient="row")


def _layers(x: list[float], y: list[float]) -> list[Layer]:
    at = {"x": "x", "y": "y"}
    circle = at | {"size": "size", "fill_color": WARM, "fill_alpha": 0.4, "line_color": WARM}
    cross = at | {"marker": "x", "size": 12, "line_color": INK, "line_width": 2.5}
    return [
        Layer("route", "Line", at | {"line_color": "#b4c0c6", "line_width": 2}, {"x": x, "y": y}),
        Layer("guesses", "Scatter", circle, {"x": [], "y": [], "size": [], "tip": []}),
        Layer("seen", "Line", at | {"line_color": ACCENT, "line_width": 4, "line_join": "round"}, {"x": [], "y": []}),
        Layer("end", "Scatter", cross, {"x": x[-1:], "y": y[-1:]}),
        Layer("here", "Scatter", at | {"size": 13, "fill_color": ACCENT, "line_color": "white"}, {"x": [], "y": []}),
    ]
