"""The review app's routes. Each that names a person takes `user_id` in its query, which the guard checks."""

import itertools
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.background import BackgroundTask

from wayfare.core.errors import InputError
from wayfare.diary.model import Diary
from wayfare.diary.summary import is_dated
from wayfare.labels.recut import can_be_cut
from wayfare.server.access import caller_of, open_to_participants
from wayfare.server.pages import PAGE_HEADERS, add_assets
from wayfare.server.replies import as_json
from wayfare.server.review.day import day_view, places_view
from wayfare.server.review.history import history_view
from wayfare.server.review.progress import NO_DAYS, calendar_view, day_to_open, people_view, progress_view
from wayfare.server.review.spread import spread_view
from wayfare.server.review.stamps import StaleError, check_seen, check_standing
from wayfare.server.review.timeline import Row, Timeline, instant
from wayfare.server.review.track import clock_view, track_view
from wayfare.workflow.review import Review

MOST_ROWS = 200
LONGEST_TRACK = timedelta(days=31)

_ASSETS = Path(__file__).with_name("assets")
Day = Annotated[date | None, Query(alias="date")]
Count = Annotated[int, Query(ge=1, le=5000)]
Instant = Annotated[int, Query(ge=-(2**42), le=2**43, description="Milliseconds since 1970.")]


class Correction(BaseModel):
    """A row of `wayfare edit`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    target: str
    id: str
    field: str
    value: str | None = None


class Corrections(BaseModel):
    """With `seen`, some of the `stamps` of the day at `date`, they are refused with 409 if those have changed."""

    model_config = ConfigDict(extra="forbid")

    rows: list[Correction] = Field(min_length=1, max_length=MOST_ROWS)
    day: date | None = Field(None, alias="date")
    seen: dict[str, str] = Field({}, max_length=MOST_ROWS)


def add_review_routes(app: FastAPI, review: Review) -> None:
    _add_page(app, review)
    _add_views(app, review)
    _add_corrections(app, review)


def _add_page(app: FastAPI, review: Review) -> None:
    add_assets(app, "/review/assets", _ASSETS)
    page, visits = (_ASSETS / "review.html").read_bytes(), itertools.count()

    @app.get("/review", include_in_schema=False)
    @open_to_participants
    async def home() -> Response:
        # While the first day is read, and not before: a service whose diary nobody opens has no use for it.
        first = BackgroundTask(review.warm_up) if next(visits) == 0 else None
        return HTMLResponse(page, headers=PAGE_HEADERS, background=first)

    @app.get("/review/", include_in_schema=False)
    @open_to_participants
    async def slashed(request: Request) -> Response:
        return RedirectResponse(f"../review?{request.url.query}".rstrip("?"))  # relative, for a proxy's sake


def _add_views(app: FastAPI, review: Review) -> None:
    @app.get("/review/people")
    @open_to_participants
    def people(request: Request) -> Response:
        """Everyone whom the caller may see, with how much of their days is covered and checked."""
        caller, diary = caller_of(request), review.diary
        if caller.user_id is None:
            listed = people_view(diary, review.days())
        else:
            own = filter(caller.may_see, diary.people["user_id"])
            listed = [row for one in own for row in people_view(review.of_person(one), review.days(one))]
        about = {
            "dated": is_dated(diary),
            "cuts": can_be_cut(diary),
        }
        return as_json({"people": listed, "coordinator": caller.user_id is None, **about})

    @app.get("/review/days")
    @open_to_participants
    def days(user_id: str) -> Response:
        """Each of a person's days, and whether it is checked."""
        return as_json({"days": calendar_view(_timeline(review, user_id).days)})

    @app.get("/review/day")
    @open_to_participants
    def day(user_id: str, asked: Day = None, lines: bool = True) -> Response:
        """The person's day nearest to `date`; or, with none, the first that is unchecked."""
        timeline = _timeline(review, user_id)
        return as_json(_day(review, timeline, day_to_open(timeline.days, asked), lines=lines))

    @app.get("/review/places")
    @open_to_participants
    def places(user_id: str) -> Response:
        """A person's places, the most visited first."""
        return as_json({"places": places_view(_timeline(review, user_id).places)})

    @app.get("/review/track")
    @open_to_participants
    def track(user_id: str, start: Instant, end: Instant, timezone: str = "UTC") -> Response:
        """A person's fixes between two instants, thinned; their longest halts; and the zone's clock around then."""
        since, until, day = instant(start), instant(end), timedelta(days=1)
        if not timedelta(0) <= until - since <= LONGEST_TRACK:
            raise InputError(f"end: it must follow start by at most {LONGEST_TRACK.days} days.")
        _check_known(review, user_id)
        clocks = clock_view(timezone, since - 2 * day, until + 2 * day)
        return as_json(track_view(review.fixes(user_id, since, until + timedelta(milliseconds=1))) | {"clocks": clocks})

    @app.get("/review/questions")
    @open_to_participants
    def questions(user_id: str, count: Count = 5) -> Response:
        """What it would help most to be told, best first."""
        timeline = _timeline(review, user_id)
        asked = review.questions(user_id, count).rename({"target": "kind"})
        return as_json({"questions": timeline.dated(asked)})

    @app.get("/review/history")
    @open_to_participants
    def history(user_id: str, count: Count = 100) -> Response:
        """A person's latest corrections, each of which can be undone."""
        return as_json(history_view(_timeline(review, user_id), count))


def _add_corrections(app: FastAPI, review: Review) -> None:
    @app.post("/review/corrections")
    @open_to_participants
    def correct(user_id: str, corrections: Corrections) -> Response:
        """Apply one person's corrections, all or none. They are on disk when it answers."""
        _check_known(review, user_id)
        day, rows, before = corrections.day, [row.model_dump() for row in corrections.rows], []
        if corrections.seen and day is None:
            raise InputError("date: give the day on which these were seen.")

        def check(diary: Diary) -> None:
            before.append(diary)
            check_standing(diary, [row["id"] for row in rows if row["field"] == "undo"])
            if day and corrections.seen:
                check_seen(Timeline(diary), day, corrections.seen)

        def show(diary: Diary) -> None:
            timeline = Timeline(diary)
            views["day"] = day and _day(review, timeline, day_to_open(timeline.days, day), lines=False)
            views["spread"] = spread_view(before[-1], timeline)

        views: Row = {}
        try:
            ids = review.correct(user_id, rows, check=check, meanwhile=show)
        except StaleError as error:
            raise HTTPException(409, str(error)) from None
        return as_json({"ids": ids, **views})


def _check_known(review: Review, user_id: str) -> None:
    if user_id not in review.diary.people["user_id"]:
        raise HTTPException(404, NO_DAYS)


def _timeline(review: Review, user_id: str) -> Timeline:
    _check_known(review, user_id)
    return Timeline(review.of_person(user_id))


def _day(review: Review, timeline: Timeline, day: date, *, lines: bool) -> Row:
    return day_view(review, timeline, day, lines=lines) | {"progress": progress_view(timeline.days, day)}
