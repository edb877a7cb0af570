"""The pages, and the scripts and style sheets that they load."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse

from wayfare.server.access import open_to_all
from wayfare.server.look import app_style

ASSETS = Path(__file__).with_name("assets")
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def page(name: str, status: int = 200, headers: Mapping[str, str] | None = None) -> HTMLResponse:
    return HTMLResponse(_read(ASSETS / name), status, {**PAGE_HEADERS, **(headers or {})})


def watching_page(name: str) -> HTMLResponse:
    """The pane and map in `name`.html, in the frame that the live pages share, with the script of that name."""
    frame, main = (_read(ASSETS / f"{part}.html").decode() for part in ("watching", name))
    return HTMLResponse(frame.format(name=name, main=main), headers=PAGE_HEADERS)


def add_look(app: FastAPI) -> None:
    add_assets(app, "/assets", ASSETS)

    @app.get("/app.css", include_in_schema=False)
    @open_to_all
    async def style() -> Response:
        return Response(app_style(), media_type="text/css")


def add_assets(app: FastAPI, prefix: str, folder: Path) -> None:
    """Serve a folder's scripts, style sheets and icons to anyone."""
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.suffix in _TYPES}

    @app.get(prefix + "/{name:path}", include_in_schema=False)
    @open_to_all
    async def asset(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(_read(files[name]), media_type=_TYPES[files[name].suffix])


@cache
def _read(file: Path) -> bytes:
    return file.read_bytes()
