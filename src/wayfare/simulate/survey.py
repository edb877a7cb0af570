"""A forgetful travel survey of the simulated people, with the truth about each fault."""

from dataclasses import dataclass
from datetime import timedelta
from random import Random
from typing import Any

import polars as pl

from wayfare.core.errors import InputError
from wayfare.core.localtime import local_clock
from wayfare.diary.model import Diary

_ROUND_TO = timedelta(minutes=5)
_RECALL_MINUTES = 1.5  # the spread of the error in a remembered time, before it is rounded
_FORGETTABLE_STOP, _FORGETTABLE_OUTING = timedelta(minutes=25), timedelta(minutes=90)
_ROOM = timedelta(minutes=15)

Trip = dict[str, Any]


@dataclass(frozen=True)
class Survey:
    """`trips` is what people wrote down, in local clock time: report_id, user_id, started_at, finished_at, mode,
    distance_m, origin_activity and activity (at the end).

    `truth` has a row for each true trip: trip_id, user_id, started_at, finished_at, the report_id that covers it, and
    its `fault`: "omitted" (no report_id), "merged" (with a neighbour), "shifted" (by an hour or more), or null.
    """

    trips: pl.DataFrame
    truth: pl.DataFrame


def forgetful_survey(diary: Diary, *, omit: float, merge: float, shift: float, seed: int) -> Survey:
    for name, chance in (("omit", omit), ("merge", merge), ("shift", shift)):
        if not 0 <= chance <= 1:
            raise InputError(f"{name} is a chance, from 0 to 1; got {chance}.")
    random = Random(seed)
    trips = diary.trips
    for end in ("origin", "destination"):
        stops = diary.stops.select(pl.col("stop_id", "place_id", "activity").name.prefix(f"{end}_"))
        trips = trips.join(stops, on=f"{end}_stop_id", maintain_order="left")
    faults: dict[int, str] = {}
    reports: list[Trip] = []
    for theirs in trips.partition_by("user_id"):
        remembered = _merge(_omit(theirs.to_dicts(), omit, random, faults), merge, random, faults)
        _shift(remembered, shift, random, faults)
        _blur(remembered, random)
        reports += remembered

    report_of = {trip_id: number for number, report in enumerate(reports) for trip_id in report["covers"]}
    truth = trips.select("trip_id", "user_id", "started_at", "finished_at").with_columns(
        report_id=pl.col("trip_id").replace_strict(report_of, default=None, return_dtype=pl.Int64),
        fault=pl.col("trip_id").replace_strict(faults, default=None, return_dtype=pl.String),
    )
    written = pl.DataFrame(reports, schema=trips.schema)
    table = written.select(
        pl.int_range(pl.len()).alias("report_id"),
        "user_id",
        *(local_clock(written, column).dt.round(_ROUND_TO) for column in ("started_at", "finished_at")),
        "mode",
        pl.col("distance_m").round_sig_figs(2),
        "origin_activity",
        activity="destination_activity",
    )
    return Survey(table, truth)


def _omit(trips: list[Trip], chance: float, random: Random, faults: dict[int, str]) -> list[Trip]:
    """A short outing, there and back, is forgotten whole."""
    kept: list[Trip] = []
    for trip in trips:
        out = kept[-1] if kept else None
        returns = out and out["origin_place_id"] == trip["destination_place_id"]
        if (
            out
            and returns
            and trip["started_at"] - out["finished_at"] < _FORGETTABLE_OUTING
            and random.random() < chance
        ):
            faults[kept.pop()["trip_id"]] = faults[trip["trip_id"]] = "omitted"
        else:
            kept.append(trip | {"covers": [trip["trip_id"]]})
    return kept


def _merge(trips: list[Trip], chance: float, random: Random, faults: dict[int, str]) -> list[Trip]:
    """A short stop on the way somewhere is forgotten, so that two trips are told as one."""
    kept = trips[:1]
    for trip in trips[1:]:
        before = kept[-1]
        onward = before["origin_place_id"] != trip["destination_place_id"]
        if onward and trip["started_at"] - before["finished_at"] < _FORGETTABLE_STOP and random.random() < chance:
            covers = before["covers"] + trip["covers"]
            kept[-1] = trip | {name: before[name] for name in ("started_at", "origin_place_id", "origin_activity")}
            kept[-1] |= {
                "covers": covers,
                "mode": max(before, trip, key=lambda part: part["distance_m"])["mode"],
                "distance_m": before["distance_m"] + trip["distance_m"],
            }
            faults.update(dict.fromkeys(covers, "merged"))
        else:
            kept.append(trip)
    return kept


def _shift(trips: list[Trip], chance: float, random: Random, faults: dict[int, str]) -> None:
    """A trip is put an hour or so early or late, if the trips around it leave room."""
    for before, trip, after in zip(trips, trips[1:], trips[2:], strict=False):
        if trip["trip_id"] in faults or random.random() >= chance:
            continue
        error = timedelta(minutes=random.choice((-1, 1)) * random.choice((65, 75, 90)))
        start, finish = trip["started_at"] + error, trip["finished_at"] + error
        if before["finished_at"] + _ROOM < start and finish < after["started_at"] - _ROOM:
            trip.update(started_at=start, finished_at=finish)
            faults[trip["trip_id"]] = "shifted"


def _blur(trips: list[Trip], random: Random) -> None:
    """Times are a little off, but stay in order, and nobody writes down a trip of no time at all."""
    earliest = None
    for trip in trips:
        start, finish = (
            trip[name] + timedelta(minutes=random.gauss(0, _RECALL_MINUTES)) for name in ("started_at", "finished_at")
        )
        trip["started_at"] = max(start, earliest or start)
        earliest = trip["finished_at"] = max(finish, trip["started_at"] + _ROUND_TO)
