"""Following one trip as its fixes arrive."""

from array import array
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from wayfare.core import schemas
from wayfare.core.errors import InputError
from wayfare.core.kernels import frozen
from wayfare.core.localtime import SECOND
from wayfare.core.types import Floats, Ints
from wayfare.predict.destination.method import DestinationMethod
from wayfare.predict.destination.motion import SLOT, Prefix, advance, start_state
from wayfare.predict.task import check_k

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_LATEST_SECONDS = 1e10  # the year 2286; a larger number is in milliseconds
_MOST_FIXES = 4096


class Answer(NamedTuple):
    """One possible end. `probability` is that of ending within the model's radius of it, and of no higher answer."""

    rank: int
    lat: float
    lon: float
    place_id: int | None
    probability: float
    arrives_at: datetime
    arrives_earliest: datetime
    arrives_latest: datetime
    somewhere_new: float


ARRIVAL: schemas.Schema = dict.fromkeys(("arrives_at", "arrives_earliest", "arrives_latest"), schemas.TIME)
ANSWER: schemas.Schema = {
    name: ARRIVAL.get(name, pl.Int64() if name in ("rank", "place_id") else pl.Float64()) for name in Answer._fields
}


def answers_for(method: DestinationMethod, prefix: Prefix, k: int) -> list[tuple[Any, ...]]:
    """Rows of `ANSWER`. Their times are in microseconds, which a table takes in far faster than datetimes."""
    ranking = method.predict(prefix, k)
    columns = ranking.lat, ranking.lon, ranking.place_ids, ranking.probabilities, instants(prefix, ranking.seconds())
    return [
        (rank, lat, lon, None if place < 0 else place, share, *times, ranking.somewhere_new)
        for rank, (lat, lon, place, share, times) in enumerate(zip(*(c.tolist() for c in columns), strict=True), 1)
    ]


def instants(prefix: Prefix, seconds: Floats) -> Ints:
    """The whole seconds at which these times left run out, in microseconds since 1970."""
    return np.asarray(np.ceil(prefix.time + seconds).astype(np.int64) * SECOND)


def _datetimes(microseconds: Iterable[int]) -> tuple[datetime, datetime, datetime]:
    likeliest, earliest, latest = (_EPOCH + _MICROSECOND * one for one in microseconds)
    return likeliest, earliest, latest


def check_position(lat: float, lon: float) -> tuple[float, float]:
    try:
        if abs(float(lat)) <= 90 and abs(float(lon)) <= 180:
            return float(lat), float(lon)
    except (TypeError, ValueError):
        pass
    raise InputError(f"Latitude must lie within ±90 and longitude within ±180; got {lat!r} and {lon!r}.")


class _Model(Protocol):
    """What a tracker needs of its model, whose method is replaced when someone is forgotten."""

    _method: DestinationMethod

    def _remember(self, user_id: str | None, times: Ints, lat: Floats, lon: Floats) -> None: ...


class Tracker:
    """One person's trip under way. Different trackers may be used from different threads.

    The `model`'s `track` makes one.
    """

    def __init__(self, model: _Model, user_id: str | None) -> None:
        self.user_id = user_id
        self._model = model
        self.reset()

    def reset(self) -> None:
        """Drop the trip so far, without adding it to the history."""
        self._state: Floats | None = None
        self._times, self._lat, self._lon = array("q"), array("d"), array("d")

    def feed(self, time: datetime | float, lat: float, lon: float) -> None:
        """Take a fix without working out an answer. `time` has a zone, or is in seconds since 1970.

        `lat` and `lon` are in degrees. A fix that is no later than the last one is ignored, as is a receiver's (0, 0).
        """
        instant, (lat, lon), times = _microseconds(time), check_position(lat, lon), self._times
        if (times and instant <= times[-1]) or lat == lon == 0:
            return
        if self._state is None:
            self._state = start_state(instant, lat, lon)
        advance(self._state, frozen(np.array([instant]), np.int64), frozen(np.array([lat])), frozen(np.array([lon])))
        superseded = len(times) > 1 and times[-1] // SLOT == times[-2] // SLOT
        for kept in times, self._lat, self._lon:
            if superseded:
                kept.pop()
            if len(kept) >= _MOST_FIXES:
                del kept[1::2]
        times.append(instant)
        self._lat.append(lat)
        self._lon.append(lon)

    def answer(self, k: int = 5) -> list[Answer]:
        """Up to `k` ends, the likeliest first; none before the first fix."""
        rows = [] if self._state is None else answers_for(self._model._method, self._prefix(), check_k(k))
        return [Answer._make((*row[:5], *_datetimes(row[5:8]), row[8])) for row in rows]

    def update(self, time: datetime | float, lat: float, lon: float, k: int = 5) -> pl.DataFrame:
        """`feed(time, lat, lon)`, then `answer(k)` as a table with the columns of `predict`."""
        self.feed(time, lat, lon)
        return pl.DataFrame([answer._asdict() for answer in self.answer(k)], ANSWER)  # quicker than from tuples

    def point(self) -> tuple[float, float]:
        """The latitude and longitude of least expected distance from the end."""
        lat, lon = self._model._method.predict(self._prefix(), 1).point()
        return float(lat), float(lon)

    def arrival(self, lat: float, lon: float) -> tuple[datetime, datetime, datetime]:
        """When the trip will reach a known end: the likeliest time, then the earliest and latest of a 90% interval.

        The end is at `lat` and `lon`.
        """
        prefix = self._prefix()
        return _datetimes(instants(prefix, self._model._method.seconds_to(prefix, *check_position(lat, lon))).tolist())

    def finish(self) -> bool:
        """End the trip at its last fix and start afresh. Says whether it joined the history: it needs two fixes."""
        joins = len(self._times) >= 2
        if joins:
            self._model._remember(self.user_id, np.array(self._times), np.array(self._lat), np.array(self._lon))
        self.reset()
        return joins

    def _prefix(self) -> Prefix:
        if self._state is None:
            raise InputError("This trip has no fix yet.")
        return Prefix(self.user_id, self._state, np.array(self._lat), np.array(self._lon))


def _microseconds(time: object) -> int:
    if isinstance(time, datetime) and time.tzinfo is not None:
        return (time - _EPOCH) // _MICROSECOND
    if isinstance(time, Real) and abs(float(time)) < _LATEST_SECONDS:
        return round(float(time) * SECOND)
    if isinstance(time, np.datetime64) and not np.isnat(time):
        return int(time.astype("datetime64[us]").astype(np.int64))
    raise InputError(f"A fix's time must be a datetime with a time zone, or seconds since 1970; got {time!r}.")
