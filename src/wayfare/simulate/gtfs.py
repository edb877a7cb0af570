"""The town's timetable as a GTFS feed."""

import csv
import io
import zipfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from wayfare.core.errors import InputError
from wayfare.core.storage import atomic_file
from wayfare.core.types import PathLike
from wayfare.simulate.lines import ROUTES, STATIONS, Route
from wayfare.simulate.services import Services, departures_s, pole
from wayfare.simulate.truth import LocalFrame

_HEADERS = {
    "agency": "agency_id agency_name agency_url agency_timezone",
    "calendar": "service_id monday tuesday wednesday thursday friday saturday sunday start_date end_date",
    "routes": "route_id agency_id route_short_name route_long_name route_type",
    "stops": "stop_id stop_name stop_lat stop_lon location_type parent_station",
    "shapes": "shape_id shape_pt_lat shape_pt_lon shape_pt_sequence",
    "trips": "route_id service_id trip_id trip_headsign direction_id shape_id",
    "stop_times": "trip_id arrival_time departure_time stop_id stop_sequence",
}
_ROUTE_TYPES = {"train": 2, "bus": 3}
_SERVICES = {"weekday": (1, 1, 1, 1, 1, 0, 0), "weekend": (0, 0, 0, 0, 0, 1, 1)}

Tables = dict[str, list[tuple[Any, ...]]]


def write_gtfs(path: PathLike, services: Services, frame: LocalFrame) -> None:
    if Path(path).suffix.lower() != ".zip":
        raise InputError(f"A GTFS feed is written as a .zip file; got {path}.")
    span = [f"{day:%Y%m%d}" for day in (services.dates[0], services.dates[-1])]
    tables: Tables = {name: [] for name in _HEADERS}
    tables["agency"].append(("town", "Town Transport", "https://example.org", frame.timezone))
    tables["calendar"] += [(service, *days, *span) for service, days in _SERVICES.items()]
    for junction, name in STATIONS.items():
        tables["stops"].append((name, name, *frame.position(services.streets.point(junction)), 1, None))
    stop_ids: dict[tuple[Any, ...], int] = {}
    for route in ROUTES:
        stops = [stop_ids.setdefault(stop, len(stop_ids)) for stop in _stops(route, services, frame)]
        _add_route(tables, route, stops, services, frame)
    tables["stops"] += [(number, *stop) for stop, number in stop_ids.items()]

    with atomic_file(path, shared=True) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, rows in tables.items():
            text = io.StringIO()
            csv.writer(text).writerows([_HEADERS[name].split(), *rows])
            member = zipfile.ZipInfo(f"{name}.txt")  # with no date, so that one town gives one file
            member.external_attr = 0o644 << 16
            archive.writestr(member, text.getvalue(), zipfile.ZIP_DEFLATED, compresslevel=2)


def _stops(route: Route, services: Services, frame: LocalFrame) -> Iterable[tuple[Any, ...]]:
    for stop, junction in enumerate(route.stops):
        name = route.stop_name(stop)
        if route.mode == "train":
            yield f"Platform {route.number + 1}", *frame.position(services.streets.point(junction)), 0, name
        else:
            yield name, *frame.position(pole(services.streets, route, stop)), 0, None


def _add_route(tables: Tables, route: Route, stop_ids: list[int], services: Services, frame: LocalFrame) -> None:
    course, terminus = services.course(route), route.stop_name(-1)
    if not route.direction:
        ends = f"{route.stop_name(0)} - {terminus}"
        tables["routes"].append((route.line, "town", route.line, ends, _ROUTE_TYPES[route.mode]))
    shape = [services.streets.point(route.stops[0]), *(point for hop in course.hops for point in hop.points)]
    tables["shapes"] += [(route.number, *position, order) for order, position in enumerate(frame.positions(shape))]
    for service in _SERVICES:
        for start in departures_s(route.number, service == "weekend"):
            trip = len(tables["trips"])
            tables["trips"].append((route.line, service, trip, terminus, route.direction, route.number))
            tables["stop_times"] += [
                (trip, _clock(start + course.arrive_s[order]), _clock(start + course.depart_s[order]), stop, order)
                for order, stop in enumerate(stop_ids)
            ]


@cache
def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
