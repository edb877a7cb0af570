"""The town's map as OpenStreetMap data."""

from collections.abc import Iterable
from itertools import groupby, pairwise, product
from pathlib import Path
from random import Random

import osmium
from osmium.osm import mutable

from wayfare.core.errors import InputError
from wayfare.core.storage import atomic_file
from wayfare.core.types import PathLike
from wayfare.simulate.buildings import Tags, buildings, land_use, parks
from wayfare.simulate.lines import ROUTES, STATIONS, Route
from wayfare.simulate.names import street_name
from wayfare.simulate.services import Services, pole
from wayfare.simulate.streets import (
    MAIN_ROAD_EVERY,
    REACH,
    RIVER_ROW,
    Junction,
    Point,
    Streets,
    has_lights,
    is_main,
    one_way,
)
from wayfare.simulate.truth import LocalFrame

_HALF_WIDTH_M, _HALF_DEPTH_M = 11.0, 9.0  # of a building
_CORNERS = ((-1, -1), (1, -1), (1, 1), (-1, 1))

Steps = dict[frozenset[Junction], int]  # the way that joins two neighbouring junctions, or stations


class _Map:
    """Ids count from 1, in the order of drawing."""

    def __init__(self) -> None:
        self.nodes: list[tuple[Point, Tags]] = []
        self.ways: list[tuple[list[int], Tags]] = []
        self.relations: list[tuple[list[tuple[str, int, str]], Tags]] = []

    def node(self, point: Point, tags: Tags | None = None) -> int:
        self.nodes.append((point, tags or {}))
        return len(self.nodes)

    def way(self, nodes: Iterable[int], tags: Tags) -> int:
        self.ways.append((list(nodes), tags))
        return len(self.ways)

    def area(self, outline: Iterable[Point], tags: Tags) -> None:
        nodes = [self.node(point) for point in outline]
        self.way([*nodes, nodes[0]], tags)


def write_osm(path: PathLike, services: Services, frame: LocalFrame) -> None:
    if Path(path).suffix not in (".pbf", ".osm"):
        raise InputError(f"A map is written as .osm.pbf or .osm; got {path}.")
    drawn, streets = _Map(), services.streets
    _draw_lines(drawn, services, _draw_streets(drawn, streets))
    _draw_land(drawn, streets, services.seed)
    _draw_buildings(drawn, streets, services.seed)
    with atomic_file(path, shared=True) as scratch, osmium.SimpleWriter(scratch) as writer:
        points, node_tags = zip(*drawn.nodes, strict=True)
        for number, (position, tags) in enumerate(zip(frame.positions(points), node_tags, strict=True), 1):
            writer.add_node(mutable.Node(id=number, version=1, location=position[::-1], tags=tags))
        for number, (nodes, tags) in enumerate(drawn.ways, 1):
            writer.add_way(mutable.Way(id=number, version=1, nodes=nodes, tags=tags))
        for number, (members, tags) in enumerate(drawn.relations, 1):
            writer.add_relation(mutable.Relation(id=number, version=1, members=members, tags=tags))


def _draw_streets(drawn: _Map, streets: Streets) -> Steps:
    lines = range(-REACH, REACH + 1)
    nodes = {
        junction: drawn.node(streets.point(junction), {"highway": "traffic_signals"} if has_lights(junction) else {})
        for junction in product(lines, lines)
    }
    steps: Steps = {}
    for axis, line in product((0, 1), lines):
        stretches = groupby(lines[:-1], lambda at: (at // MAIN_ROAD_EVERY, _street_tags(axis, line, at)))  # noqa: B023
        for (_, tags), stretch in stretches:
            places = list(stretch)
            junctions = [(at, line) if axis else (line, at) for at in (*places, places[-1] + 1)]
            if tags:
                southbound = not axis and one_way(*junctions[0]) < 0
                way = drawn.way([nodes[junction] for junction in junctions[:: -1 if southbound else 1]], tags)
                steps |= dict.fromkeys(map(frozenset, pairwise(junctions)), way)
    return steps


def _street_tags(axis: int, line: int, at: int) -> Tags | None:
    """For one block of a column (axis 0) or a row; None where the river cuts it."""
    kind = "primary" if line % (3 * MAIN_ROAD_EVERY) == 0 else "secondary" if is_main(line) else "residential"
    tags = {"highway": kind, "name": street_name(axis, line), "maxspeed": "50" if is_main(line) else "40"}
    if not axis and at == RIVER_ROW:
        return tags | {"bridge": "yes", "layer": "1"} if is_main(line) else None
    return tags | {"oneway": "yes"} if not axis and one_way(line, at) else tags


def _draw_lines(drawn: _Map, services: Services, streets: Steps) -> None:
    station = {"railway": "station", "public_transport": "station", "train": "yes"}
    stations = {at: drawn.node(services.streets.point(at), station | {"name": name}) for at, name in STATIONS.items()}
    tracks: Steps = {}
    poles: dict[Point, int] = {}
    for route in ROUTES:
        if route.mode == "train":
            for start, end in pairwise(route.stops) if not route.direction else ():
                between = [drawn.node(point) for point in services.track(start, end)[1:-1]]
                tags = {"railway": "rail", "usage": "main", "bridge": "viaduct", "layer": "2"}
                tracks[frozenset((start, end))] = drawn.way([stations[start], *between, stations[end]], tags)
            _draw_route(drawn, route, [("n", stations[at], "stop") for at in route.stops], tracks)
            continue
        signs = [pole(services.streets, route, stop) for stop in range(len(route.stops))]
        for stop, point in enumerate(signs):
            if point not in poles:
                tags = {"highway": "bus_stop", "public_transport": "platform", "bus": "yes"}
                poles[point] = drawn.node(point, tags | {"name": route.stop_name(stop)})
        _draw_route(drawn, route, [("n", poles[point], "platform") for point in signs], streets)


def _draw_route(drawn: _Map, route: Route, stops: list[tuple[str, int, str]], steps: Steps) -> None:
    ways = [("w", way, "") for way, _ in groupby(steps[frozenset(step)] for step in pairwise(route.path))]
    first, last = route.stop_name(0), route.stop_name(-1)
    tags = {"type": "route", "route": route.mode, "ref": route.line, "from": first, "to": last}
    name = f"{route.mode.title()} {route.line}: {first} => {last}"
    drawn.relations.append((stops + ways, tags | {"name": name, "public_transport:version": "2"}))


def _draw_land(drawn: _Map, streets: Streets, seed: int) -> None:
    banks = [
        (streets.point((at, RIVER_ROW)), streets.point((at, RIVER_ROW + 1))) for at in range(-REACH - 2, REACH + 3)
    ]
    river = [drawn.node(((x + far_x) / 2, (y + far_y) / 2)) for (x, y), (far_x, far_y) in banks]
    drawn.way(river, {"waterway": "river", "name": "Long Water"})
    random, size = Random(f"{seed} land"), 2
    for column, row in product(range(-REACH, REACH, size), repeat=2):
        use = land_use(column + size / 2, row + size / 2) or random.choices(("farmland", "forest", None), (3, 1, 4))[0]
        if use:
            drawn.area(_outline(streets, (column, row), size), {"landuse": use})
    for block, name in parks(streets, seed).items():
        drawn.area(_outline(streets, block, 1), {"leisure": "park", "name": name})


def _outline(streets: Streets, block: Junction, size: int) -> list[Point]:
    """Around `size` by `size` blocks, clear of the streets at their edge."""
    return [
        streets.beside((block[0] + size * (east > 0), block[1] + size * (north > 0)), -6 * east, -6 * north)
        for east, north in _CORNERS
    ]


def _draw_buildings(drawn: _Map, streets: Streets, seed: int) -> None:
    random = Random(f"{seed} signs")
    for junction, (x, y), tags, inside in buildings(streets, seed):
        corners = [(x + east * _HALF_WIDTH_M, y + north * _HALF_DEPTH_M) for east, north in _CORNERS]
        drawn.area((streets.beside(junction, *corner) for corner in corners), tags)
        for business in inside:
            drawn.node(streets.beside(junction, x + random.uniform(-9, 9), y + random.uniform(-7, 7)), business)
