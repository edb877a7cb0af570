"""The routes that say where people are, and the pages that show it."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import AwareDatetime

from wayfare.core.jsonable import jsonable
from wayfare.core.localtime import SECOND
from wayfare.server.access import caller_of, open_to_participants
from wayfare.server.messages import MAX_BATCH, FixIn, Prediction
from wayfare.server.pages import watching_page
from wayfare.server.person import Person, instant
from wayfare.server.replies import as_json
from wayfare.server.service import Service


def add_questions(app: FastAPI, service: Service) -> None:
    def live(user_id: str) -> Person:
        if user_id not in service.people:
            raise HTTPException(404, "user_id: no fixes have come from this person lately.")
        return service.people[user_id]

    def visible(request: Request, user_id: str | None = None) -> list[Person]:
        caller = caller_of(request)
        theirs = service.people if caller.user_id is None else sorted({caller.user_id, *caller.devices})
        return [service.people[each] for each in (theirs if user_id is None else [user_id]) if each in service.people]

    async def answers(people: list[Person], request: Request) -> list[dict[str, Any]]:
        return [service.places.shown(answer, caller_of(request)) for answer in await service.answers(people)]

    @app.get("/", include_in_schema=False)
    @open_to_participants
    async def home() -> HTMLResponse:
        return watching_page("live")

    @app.get("/fleet", include_in_schema=False)
    async def fleet() -> HTMLResponse:
        return watching_page("fleet")

    @app.get("/predictions", response_model=list[Prediction])
    @open_to_participants
    async def predictions(request: Request, user_id: str | None = None, brief: bool = False) -> Response:
        """Everyone's latest answer, or one person's. `brief` keeps the likeliest destination, and no next places."""
        found = await answers(visible(request, user_id), request)
        if brief:
            found = [{**answer, "destinations": answer["destinations"][:1], "next_places": []} for answer in found]
        return _dated(found)

    @app.get("/users")
    @open_to_participants
    async def users(request: Request) -> dict[str, list[str]]:
        """Who is live, and whose history the destination model holds."""
        model = service.models.destination
        recorded = list(filter(caller_of(request).may_see, model.people)) if model else []
        return {"live": sorted(person.user_id for person in visible(request)), "recorded": recorded}

    @app.get("/users/{user_id:path}/trips")
    @open_to_participants
    async def trips(user_id: str) -> Response:
        """A person's latest finished trips, as settled by the diary's rules."""
        person = live(user_id)
        await service.settle()
        return as_json(list(person.trips))

    @app.get("/users/{user_id:path}/fixes")
    @open_to_participants
    async def fixes(
        user_id: str, after: AwareDatetime | None = None, limit: Annotated[int, Query(ge=1, le=MAX_BATCH)] = MAX_BATCH
    ) -> Response:
        """A person's acknowledged fixes in order of time. It needs --state."""
        if service.journal is None:
            raise HTTPException(404, "Fixes are kept only with --state.")
        rows = await service.journal.fixes_of(user_id, round(after.timestamp() * SECOND) if after else -1, limit)
        return as_json([dict(zip(FixIn.model_fields, (instant(row[0]), *row[1:]), strict=True)) for row in rows])

    @app.get("/users/{user_id:path}/replay")
    async def replay(user_id: str) -> Response:
        """A recorded trip with the answers after each fix, from a model that knows only the person's earlier trips."""
        if (model := service.models.destination) is None:
            raise HTTPException(404, "No destination model is loaded.")
        return as_json(jsonable(vars(await asyncio.to_thread(model.replay, user_id))))

    @app.get("/users/{user_id:path}", response_model=Prediction)
    @open_to_participants
    async def prediction(user_id: str, request: Request) -> Response:
        """One person's latest answer."""
        return _dated((await answers([live(user_id)], request))[0])


def _dated(content: object) -> Response:
    """A page tells a fix's age by the service's clock, since its reader's may be wrong."""
    response = as_json(content)
    response.headers["Wayfare-Time"] = f"{time.time():.3f}"
    return response
