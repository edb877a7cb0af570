"""The hidden Markov model of a track on a network, and its likeliest route.

A state is a candidate: a point on an arc near a fix, or "off the map". Costs are negative log-probabilities, scaled to
metres of the best road. The emission grows with a candidate's distance from its fix. The transition is the cost of the
route between two candidates: its length times the streets' reluctance, plus its turns. As that adds up along the route,
one A* search from all of a fix's candidates at once does a whole Viterbi step.

These kernels use no comprehensions or closures: with one, Numba drops writes to a named tuple's arrays as dead code.
"""

import heapq
from typing import NamedTuple

import numpy as np

from wayfare.core.geodesy import distance_m, to_xyz
from wayfare.core.kernels import kernel, lowest_at
from wayfare.core.types import Floats, Ints
from wayfare.world.network import Graph
from wayfare.world.spatial import Found, Grid, find, room_for

OFF_MAP = -1
MOST_EDGES = 16  # near one fix
MOST_STATES = 64
SPARSE_STEP_S = 25.0


class Model(NamedTuple):
    top_speed_mps: float
    u_turn_m: float
    spacing_m: float = 25.0  # fixes closer than this to the last are passed over
    radius_m: float = 80.0  # how far a candidate may be from its fix
    end_radius_m: float = 200.0  # or, failing that, from a sparse track's end: a door, not a street
    noise_m: float = 7.0
    emission_m: float = 170.0
    independent_m: float = 100.0  # fixes closer together than this share their errors, and so count for less
    off_map_m: float = 40.0  # being off the map costs as much as a candidate this far from its fix
    off_map_reluctance: float = 3.0
    leaving_m: float = 600.0  # to leave the map, and again to rejoin it
    off_map_end_m: float = 150.0  # to start or end off it, as in a yard or a car park
    beam_m: float = 800.0  # candidates that cost this much more than the best are dropped
    longest_step_m: float = 50_000.0


class States(NamedTuple):
    """The candidates of one fix. The first is off the map."""

    arc: Ints
    distance_m: Floats  # from the fix
    nearest_m: Floats  # along the arc, of its nearest point to the fix
    along_m: Floats  # where the traveller is: further on, if the fix fell behind the one before
    cost: Floats  # of the best route that ends here
    source: Ints  # that route's state at the fix before
    last_arc: Ints  # the arc from which it turned onto this one, or one of the following


_STARTS, _SAME_EDGE, _JUMPS = -1, -2, -3  # from the source's own arc; without a junction; across no street


class Search(NamedTuple):
    """What the search knows of each arc. An entry holds only where `step` is the present one, never 0."""

    step: Ints
    cost: Floats  # at the arc's end
    length_m: Floats
    source: Ints
    last_arc: Ints
    state: Ints  # the arc's candidate, if it has one


@kernel
def match_tracks(
    graph: Graph, grid: Grid, model: Model, unseen_s: Floats, lat: Floats, lon: Floats, firsts: Ints, lasts: Ints
) -> Floats:
    """The likeliest routes, from these first fixes to these last, as a row for each piece.

    A row has the fix that the piece follows, its arc, metres along that from and to, and the next fix's distance if the
    piece ends at one. Between two fixes there are either pieces of arcs, or one piece that is OFF_MAP. `unseen_s` is
    the longest silence after each fix, in which a detour could hide.
    """
    arcs = len(graph.edge)
    search = Search(
        np.zeros(arcs, np.int64), np.empty(arcs), np.empty(arcs), np.empty(arcs, np.int64), np.empty(arcs, np.int64),
        np.zeros(arcs, np.int64),
    )  # fmt: skip
    found = room_for(len(graph.edge_offsets) - 1)
    states = (_new_states(), _new_states())  # of the even and the odd fixes
    pieces: list[tuple[float, float, float, float, float]] = []
    for track in range(len(firsts)):
        first, last = firsts[track], lasts[track]
        now = states[first % 2]
        is_door = first < last and unseen_s[first] >= SPARSE_STEP_S
        count = _candidates(graph, grid, model, lat[first], lon[first], is_door, found, now)
        for state in range(count):
            now.cost[state] = _emission(model, now.distance_m[state], 1.0)
        now.cost[0] += model.off_map_end_m
        # Each live state's route is a chain of links back to the track's start: the link before, and a piece.
        links = [(-1, 0, 0, 0.0, 0.0, 0.0)]
        chains = np.zeros(MOST_STATES, np.int64)
        for fix in range(first + 1, last + 1):
            before, now, sources = states[(fix - 1) % 2], states[fix % 2], count
            is_door = fix == last and unseen_s[fix - 1] >= SPARSE_STEP_S
            count = _candidates(graph, grid, model, lat[fix], lon[fix], is_door, found, now)
            step_m = distance_m(lat[fix - 1], lon[fix - 1], lat[fix], lon[fix])
            weight = 1.0 if fix == last else min(step_m / model.independent_m, 1.0)
            _step_off_map(model, before, sources, now, count, step_m, unseen_s[fix - 1], weight)
            if count > 1 and step_m < model.longest_step_m:
                goal = to_xyz(lat[fix], lon[fix])
                reach_m = max(model.top_speed_mps * unseen_s[fix - 1], 2 * step_m) + 1.5 * model.radius_m
                _step_within_edges(graph, model, before, sources, now, count, weight, reach_m)
                _step_by_search(graph, model, search, fix, before, sources, now, count, weight, goal, reach_m)
            chains = _extend_chains(graph, model, search, fix - 1, before, now, count, chains, links)

        now.cost[0] += model.off_map_end_m
        link, start = chains[lowest_at(now.cost, 0, count)], len(pieces)
        while link > 0:
            link, fix, arc, from_m, to_m, distance = links[link]
            pieces.append((float(fix), float(arc), from_m, to_m, distance))
        for i in range((len(pieces) - start) // 2):
            pieces[start + i], pieces[-1 - i] = pieces[-1 - i], pieces[start + i]
    table = np.empty((len(pieces), 5))
    for row, piece in enumerate(pieces):
        for column in range(5):
            table[row, column] = piece[column]
    return table


@kernel
def _new_states() -> States:
    size = MOST_STATES
    return States(
        np.empty(size, np.int64), np.empty(size), np.empty(size), np.empty(size), np.empty(size),
        np.empty(size, np.int64), np.empty(size, np.int64),
    )  # fmt: skip


@kernel
def _emission(model: Model, distance: float, weight: float) -> float:
    """A Student's t, as a receiver's errors have long tails."""
    return float(weight * model.emission_m * np.log1p((distance / model.noise_m) ** 2 / 4))


@kernel
def _candidates(
    graph: Graph, grid: Grid, model: Model, lat: float, lon: float, is_door: bool, found: Found, now: States
) -> int:
    now.arc[0], now.distance_m[0], now.along_m[0] = OFF_MAP, model.off_map_m, 0.0
    count, edges = 1, find(grid, lat, lon, model.radius_m, found)
    if edges == 0 and is_door:
        edges = find(grid, lat, lon, model.end_radius_m, found)
    distances = found.distance_m
    for _ in range(min(edges, MOST_EDGES)):
        row = lowest_at(distances, 0, edges)
        edge = found.item[row]
        for slot in range(graph.edge_offsets[edge], graph.edge_offsets[edge + 1]):
            arc = graph.edge_arcs[slot]
            if count < MOST_STATES:
                along = min(found.along_m[row], graph.length_m[arc])
                along = graph.length_m[arc] - along if graph.backward[arc] else along
                now.arc[count], now.distance_m[count] = arc, distances[row]
                now.nearest_m[count], now.along_m[count] = along, along
                count += 1
        distances[row] = np.inf
    return count


@kernel
def _step_off_map(
    model: Model, before: States, sources: int, now: States, count: int, step_m: float, unseen_s: float, weight: float
) -> None:
    """Every state can be reached across country, so a track is never lost, and the search has a bound."""
    # The more time there was for a way round, the sooner it is believed than a street that the map lacks.
    across = model.off_map_reluctance * step_m + min(model.top_speed_mps / 4 * unseen_s, 5 * step_m + 500)
    source, least = 0, before.cost[0]
    for state in range(1, sources):
        if before.cost[state] + model.leaving_m < least:
            source, least = state, before.cost[state] + model.leaving_m
    for state in range(count):
        now.cost[state] = least + across + _emission(model, now.distance_m[state], weight)
        now.cost[state] += model.leaving_m if state else 0.0
        now.source[state], now.last_arc[state] = source, _JUMPS


@kernel
def _step_within_edges(
    graph: Graph, model: Model, before: States, sources: int, now: States, count: int, weight: float, reach_m: float
) -> None:
    """Moving on along an arc, standing still on it, or turning round in mid-street."""
    for source in range(1, sources):
        old = before.arc[source]
        if before.cost[source] == np.inf:
            continue
        for state in range(1, count):
            arc = now.arc[state]
            if graph.edge[arc] != graph.edge[old]:
                continue
            cost, start = before.cost[source], before.along_m[source]
            if graph.backward[arc] != graph.backward[old]:
                cost, start = cost + model.u_turn_m, graph.length_m[arc] - start
            elif arc != old:  # another copy of the arc, which has another past
                continue
            along = max(now.nearest_m[state], start)
            distance = np.hypot(now.distance_m[state], along - now.nearest_m[state])
            cost += (along - start) * graph.reluctance[arc] + _emission(model, distance, weight)
            if along - now.nearest_m[state] < model.radius_m and along - start <= reach_m and cost < now.cost[state]:
                now.cost[state], now.along_m[state] = cost, along
                now.source[state], now.last_arc[state] = source, _SAME_EDGE


@kernel
def _worth_searching(model: Model, now: States, emissions: Floats) -> float:
    """The cost beyond which no route can better a candidate that will be kept."""
    ceiling, limit = now.cost[lowest_at(now.cost, 1, len(emissions))] + model.beam_m, -np.inf
    for state in range(1, len(emissions)):
        limit = max(limit, min(now.cost[state], ceiling) - emissions[state])
    return limit


@kernel
def _still_to_go(head: Floats, arc: int, goal: tuple[float, float, float], slack_m: float) -> float:
    squared = (head[arc, 0] - goal[0]) ** 2 + (head[arc, 1] - goal[1]) ** 2 + (head[arc, 2] - goal[2]) ** 2
    return float(max(np.sqrt(squared) - slack_m, 0.0))


@kernel
def _step_by_search(
    graph: Graph,
    model: Model,
    search: Search,
    step: int,
    before: States,
    sources: int,
    now: States,
    count: int,
    weight: float,
    goal: tuple[float, float, float],
    reach_m: float,
) -> None:
    """Better the candidates by routes through junctions, none of them longer than `reach_m`."""
    lengths, reluctance, head = graph.length_m, graph.reluctance, graph.head
    turn_offsets, turn_onto, turn_m = graph.turn_offsets, graph.turn_onto, graph.turn_m
    seen, costs, travelled, source_of, last_arc, state_of = search
    emissions, slack, wanted = np.empty(count), now.distance_m[count - 1], now.arc
    for state in range(1, count):
        state_of[wanted[state]], emissions[state] = state, _emission(model, now.distance_m[state], weight)
    limit = _worth_searching(model, now, emissions)

    # An entry is the least that a route through it can cost, and an arc; or a source, as a negative number.
    queue = []
    for source in range(sources - 1, 0, -1):
        if before.cost[source] < np.inf:
            queue.append((-np.inf, -source))
    while len(queue):
        least, arc = heapq.heappop(queue)
        if least >= limit:
            break
        if arc < 0:
            source, came_by, arc = -arc, _STARTS, before.arc[-arc]
            length = lengths[arc] - before.along_m[source]
            cost = before.cost[source] + length * reluctance[arc]
        else:
            source, came_by, length, cost = source_of[arc], arc, travelled[arc], costs[arc]
            if least > cost + _still_to_go(head, arc, goal, slack) + 1e-6:  # it was reached more cheaply since
                continue
        for turn in range(turn_offsets[arc], turn_offsets[arc + 1]):
            onto, entering = turn_onto[turn], cost + turn_m[turn]
            state = state_of[onto]
            if 0 < state < count and wanted[state] == onto and length + now.nearest_m[state] <= reach_m:
                total = entering + now.nearest_m[state] * reluctance[onto] + emissions[state]
                if total < now.cost[state]:
                    now.cost[state], now.along_m[state] = total, now.nearest_m[state]
                    now.source[state], now.last_arc[state] = source, came_by
                    limit = _worth_searching(model, now, emissions)
            leaving = entering + lengths[onto] * reluctance[onto]
            if seen[onto] == step and costs[onto] <= leaving:
                continue
            to_go = _still_to_go(head, onto, goal, slack)
            if leaving + to_go < limit and length + lengths[onto] + to_go <= reach_m:
                seen[onto], costs[onto], travelled[onto] = step, leaving, length + lengths[onto]
                source_of[onto], last_arc[onto] = source, came_by
                heapq.heappush(queue, (leaving + to_go, onto))


@kernel
def _extend_chains(
    graph: Graph,
    model: Model,
    search: Search,
    fix: int,
    before: States,
    now: States,
    count: int,
    chains: Ints,
    links: list[tuple[int, int, int, float, float, float]],
) -> Ints:
    """Drop the hopeless states, and add the step just taken to the routes of the others."""
    extended = np.zeros(MOST_STATES, np.int64)
    ceiling = now.cost[lowest_at(now.cost, 1, count)] + model.beam_m if count > 1 else np.inf
    lengths = graph.length_m
    for state in range(count):
        if state and now.cost[state] > ceiling:
            now.cost[state] = np.inf
            continue
        source, arc, came_by = now.source[state], now.arc[state], now.last_arc[state]
        old, start = before.arc[source], before.along_m[source]
        end, distance = now.along_m[state], now.distance_m[state]
        extended[state] = len(links)
        if came_by == _JUMPS:
            links.append((chains[source], fix, OFF_MAP, 0.0, 0.0, np.nan))
        elif came_by == _SAME_EDGE:
            links.append((chains[source], fix, arc, start if arc == old else lengths[arc] - start, end, distance))
        else:
            links.append((len(links) + 1, fix, arc, 0.0, end, distance))
            while came_by != _STARTS:
                links.append((len(links) + 1, fix, came_by, 0.0, lengths[came_by], np.nan))
                came_by = search.last_arc[came_by]
            links.append((chains[source], fix, old, start, lengths[old], np.nan))
    return extended
