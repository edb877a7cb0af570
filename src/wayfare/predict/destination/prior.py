"""A smooth prior over where everyone's trips end, learned by a small network. It needs a fleet's worth of trips.

The network scores cells in ways that add up: by which cell it is (an airport draws fares from everywhere); by where
the cell lies ahead or aside of the trip (which holds in any street); and, given the streets, by how far the cell is and
how great a detour the route so far would be on the way to it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from wayfare.core.geodesy import EARTH_RADIUS_M
from wayfare.core.kernels import formula, kernel
from wayfare.core.progress import progress
from wayfare.core.types import Array, Floats, Ints
from wayfare.learn.perceptron import AdamW, Perceptron
from wayfare.predict.destination import motion as now
from wayfare.predict.destination.decisions import SHARE
from wayfare.predict.destination.encoding import SCALARS, SPOTS, TABLE_ROWS, encode, random_waves
from wayfare.predict.destination.ends import centres, grid_cells
from wayfare.predict.destination.examples import moments
from wayfare.predict.destination.motion import NOW, ORIGIN, STATE_SIZE, TIME, advance
from wayfare.predict.destination.streets import SNAPPED, UNIT_M, Streets
from wayfare.predict.destination.trips import Trips

FEWEST_TRIPS, _USUAL_SHARE, _ENOUGH_UNUSUAL = 20_000, 0.025, 40_000
_CELLS, _HIDDEN, _BATCH = 800, [128, 64], 256
_SPOT_RATE, _SPOT_DAMPING, _DECAY = 25.0, 0.03, 0.12  # the first is times the network's rate
_AHEAD, _ASIDE, _DETOURS, _LEFT = 18, 13, 12, 12  # how many bands there are of each
_BANDS, _STREET_BANDS = _AHEAD * _ASIDE, _DETOURS * _LEFT
_NEGLIGIBLE = np.float32(2e-5)  # most cells are less likely than this
_USUAL_DETOURS_M = 500.0, 300.0
_SINCE = len(SNAPPED) - 1  # a detour is reckoned from each of the earlier positions


def needs_prior(trips: Trips) -> bool:
    """Whether most trips, or very many, end away from their person's few usual spots."""
    if len(trips) < FEWEST_TRIPS:
        return False
    ends = trips.table.select("user_id").with_columns(cell=grid_cells(trips.xyz(), 500.0)[0])
    usual = pl.len().over("user_id", "cell") > pl.max_horizontal(_USUAL_SHARE * pl.len().over("user_id"), 2)
    return ends.filter(~usual).height >= min(0.7 * len(trips), _ENOUGH_UNUSUAL)


class _Pass(NamedTuple):
    values: list[Array]
    spots: Ints
    bands: Array  # for each way of banding, the output that adds to each cell's score
    shares: Array


@dataclass(frozen=True)
class Prior:
    cells: Floats  # a position, and how widely the ends in it scatter
    waves: Floats
    spots: Array  # what each spot, as `encode` numbers them, adds to the network's first layer
    network: Perceptron
    costs: Array | None = None  # from each junction to each cell

    @classmethod
    def untrained(cls, ends: Floats, grain_m: float, streets: Streets | None, random: np.random.Generator) -> Self:
        cells, waves = _cells(ends, 0.45 * grain_m), random_waves(random)
        outputs = len(cells) + _BANDS + (_SINCE * _STREET_BANDS if streets else 0)
        network = Perceptron.untrained([SCALARS + len(waves), *_HIDDEN, outputs], random)
        spots = np.zeros((TABLE_ROWS, _HIDDEN[0]), np.float32)
        return cls(cells, waves, spots, network, streets.costs_to(cells[:, :3]) if streets else None)

    def belief(self, state: Floats, streets: Streets | None) -> Floats:
        """Each cell's position, probability and blur, the likeliest first."""
        shares = self._run(state[None], streets).shares[0]
        order = (-shares).argsort()
        rows = self._rows.take(order, axis=0)
        rows[:, SHARE] = shares[order]
        return np.asarray(rows)

    def train(
        self,
        trips: Trips,
        rows: Ints,
        clocks: Floats,
        streets: Streets | None,
        random: np.random.Generator,
        *,
        prefixes: int,
        rate: float,
    ) -> None:
        """Learn from so many fresh prefixes of the trips in `rows`. `clocks` has each trip's hour and weekday."""
        from scipy.spatial import KDTree

        cells = KDTree(self.cells[:, :3]).query(trips.xyz())[1]
        steps = max(prefixes // _BATCH, 1)
        optimiser, squares = AdamW(self.network, steps, rate=rate, decay=_DECAY), np.full(TABLE_ROWS, _SPOT_DAMPING)
        drawn, seen = moments(trips, rows, steps * _BATCH, random)
        with progress("Learning where everyone goes", steps) as done:
            for step in range(steps):
                batch = slice(step * _BATCH, (step + 1) * _BATCH)
                states = np.zeros((_BATCH, STATE_SIZE))
                states[:, now.HOUR : now.WEEKDAY + 1], states[:, ORIGIN + TIME] = clocks[drawn[batch]], math.nan
                _advance_all(states, trips.offsets[drawn[batch]], seen[batch], trips.times, trips.lat, trips.lon)
                values, spots, bands, shares = self._run(states, streets)
                shares[np.arange(_BATCH), cells[drawn[batch]]] -= 1
                _slopes(shares, bands, values[-1])
                gradients, slopes = self.network.backward(values, values[-1])
                optimiser.step(gradients)
                lengths = np.einsum("ij,ij->i", slopes, slopes) / slopes.shape[1]
                _adagrad(self.spots, squares, spots, slopes, lengths, _SPOT_RATE * rate * (1 - step / steps))
                done(1)

    @cached_property
    def _rows(self) -> Floats:
        return np.insert(self.cells, SHARE, 0.0, axis=1)

    @cached_property
    def _across(self) -> Array:
        """The cells' offsets from the first, with a row for each axis."""
        return np.array((self.cells[:, :3] - self.cells[0, :3]).T, np.float32, order="C")

    @cached_property
    def _gates(self) -> Ints:
        """The junction that stands in for each cell, where a trip is off the streets."""
        return np.asarray(np.asarray(self.costs).argmin(axis=0))

    def _run(self, states: Floats, streets: Streets | None) -> _Pass:
        count, cells = len(states), len(self.cells)
        inputs, axes = np.zeros((count, SCALARS + len(self.waves)), np.float32), np.empty((count, 2, 3))
        spots, added = np.empty((count, SPOTS), np.int64), np.zeros((count, self.spots.shape[1]), np.float32)
        bands = np.empty((count, 1 + _SINCE * bool(streets), cells), np.uint16)
        junctions = streets.next_junctions(states) if streets else np.full((count, len(SNAPPED)), -1)
        encode(states, junctions, self.waves, inputs, spots, axes)
        np.sin(inputs[:, SCALARS:], out=inputs[:, SCALARS:])
        _band_ahead(states, axes, self.cells[0], self._across, bands)
        if self.costs is not None:
            _band_by_streets(
                states, junctions, self.cells, self._gates, self.costs, np.empty((2, cells), np.int16), bands
            )
        _add_spots(self.spots, spots, added)
        values, shares = self.network.forward(inputs, added=added), np.empty((count, cells), np.float32)
        _add_bands(values[-1], bands, shares)
        shares -= shares.max(axis=1, keepdims=True)
        np.exp(np.maximum(shares, -30, out=shares), out=shares)
        shares *= 1 / (shares @ np.ones((cells, 1), np.float32))
        return _Pass(values, spots, bands, shares)


def _cells(ends: Floats, finest_m: float) -> Floats:
    """At most `_CELLS` centres: small cells where many trips end, and ever larger ones for the rest."""
    from scipy.spatial import KDTree

    least = 2.0
    while True:
        labels, found, size_m = np.full(len(ends), -1), 0, finest_m
        while (left := np.flatnonzero(labels < 0)).size and found <= _CELLS:
            cells, _, counts = grid_cells(ends[left], size_m)
            full = counts >= (least * (finest_m / size_m) ** 0.7)
            labels[left] = np.where(full[cells], found + np.cumsum(full)[cells] - 1, -1)
            found, size_m = found + int(full.sum()), 2 * size_m
        if found <= _CELLS:
            break
        least *= max(found / _CELLS, 1.15)
    points = centres(ends, labels)
    for _ in range(3):  # Lloyd's steps even out the slivers that a grid cuts from the globe
        metres, nearest = KDTree(points).query(ends)
        labels = np.unique(nearest, return_inverse=True)[1]
        points = centres(ends, labels)
    scatter = np.bincount(labels, metres) / np.bincount(labels)
    points *= EARTH_RADIUS_M / np.linalg.norm(points, axis=1, keepdims=True)
    return np.column_stack([points, 0.7 * scatter + 0.1 * finest_m])


@kernel
def _advance_all(states: Floats, firsts: Ints, seen: Ints, times: Ints, lat: Floats, lon: Floats) -> None:
    for row in range(len(states)):
        first, last = firsts[row], firsts[row] + seen[row]
        advance(states[row], times[first:last], lat[first:last], lon[first:last])


@formula
def _band(value: np.float32, half: float, count: float, zero: float) -> np.int32:
    """Bands that widen away from band number `zero`. There are `count` on either side, half of them within `half`."""
    return np.int32(np.float32(zero) + np.float32(0.999 * count) * value / (abs(value) + np.float32(half)))


@kernel
def _band_ahead(states: Floats, axes: Floats, first_cell: Floats, across: Array, bands: Array) -> None:
    xs, ys, zs, cells = across[0], across[1], across[2], np.int32(across.shape[1])
    for row in range(len(states)):
        out, axis = bands[row, 0], axes[row]
        x, y = np.float32(states[row, NOW] - first_cell[0]), np.float32(states[row, NOW + 1] - first_cell[1])
        z = np.float32(states[row, NOW + 2] - first_cell[2])
        ahead_x, ahead_y, ahead_z = np.float32(axis[0, 0]), np.float32(axis[0, 1]), np.float32(axis[0, 2])
        aside_x, aside_y, aside_z = np.float32(axis[1, 0]), np.float32(axis[1, 1]), np.float32(axis[1, 2])
        for cell in range(len(out)):
            dx, dy, dz = xs[cell] - x, ys[cell] - y, zs[cell] - z
            ahead = _band(dx * ahead_x + dy * ahead_y + dz * ahead_z - np.float32(200), 1200.0, _AHEAD / 2, _AHEAD / 2)
            aside = _band(dx * aside_x + dy * aside_y + dz * aside_z, 800.0, _ASIDE / 2, _ASIDE / 2)
            out[cell] = cells + ahead * np.int32(_ASIDE) + aside


@kernel
def _band_by_streets(
    states: Floats, junctions: Ints, cells: Floats, gates: Ints, costs: Array, work: Array, bands: Array
) -> None:
    """On the best way to a cell, its cost falls as fast as any cell's can. What it falls short by is the detour."""
    for row in range(len(states)):
        for number, at in enumerate(SNAPPED):
            if junctions[row, number] < 0:
                x, y, z, least = states[row, at], states[row, at + 1], states[row, at + 2], math.inf
                for cell in range(len(cells)):
                    square = (cells[cell, 0] - x) ** 2 + (cells[cell, 1] - y) ** 2 + (cells[cell, 2] - z) ** 2
                    if square < least:
                        least, junctions[row, number] = square, gates[cell]
        here, gains, left = costs[junctions[row, 0]], work[0], work[1]
        for cell in range(len(here)):
            left[cell] = _band(np.float32(here[cell]), 1300 / UNIT_M, _LEFT, 0)
        for since in range(_SINCE):
            then, out, most = costs[junctions[row, since + 1]], bands[row, since + 1], np.int16(-(2**15))
            first, half = np.int16(len(cells) + _BANDS + since * _STREET_BANDS), _USUAL_DETOURS_M[since] / UNIT_M
            for cell in range(len(out)):
                gains[cell] = then[cell] - here[cell]
            for cell in range(len(out)):
                most = max(most, gains[cell])
            for cell in range(len(out)):
                detour = _band(np.float32(most) - np.float32(gains[cell]), half, _DETOURS, 0)
                out[cell] = first + detour * _LEFT + left[cell]


@kernel
def _add_spots(table: Array, spots: Ints, added: Array) -> None:
    for row in range(len(spots)):
        for spot in spots[row]:
            sums, part = added[row], table[spot]
            for unit in range(len(sums)):
                sums[unit] += part[unit]


@kernel
def _adagrad(table: Array, squares: Floats, spots: Ints, slopes: Array, lengths: Array, rate: float) -> None:
    """Move only the rows that were used, each by less the more it has been moved."""
    for row in range(len(spots)):
        for spot in spots[row]:
            squares[spot] += lengths[row]
            step, part, slope = np.float32(rate / math.sqrt(squares[spot])), table[spot], slopes[row]
            for unit in range(len(part)):
                part[unit] -= step * slope[unit]


@kernel
def _add_bands(outputs: Array, bands: Array, scores: Array) -> None:
    """Each cell's own score plus its bands'."""
    for row in range(len(bands)):
        output, score = outputs[row], scores[row]
        for cell in range(len(score)):
            score[cell] = output[cell]
        for way in range(bands.shape[1]):
            band = bands[row, way]
            for cell in range(len(score)):
                score[cell] += output[band[cell]]


@kernel
def _slopes(excess: Array, bands: Array, slopes: Array) -> None:
    """The gradient at the network's outputs, from that at the cells' scores."""
    for row in range(len(bands)):
        slope, of_cells = slopes[row], excess[row]
        for output in range(len(slope)):
            slope[output] = 0
        for cell in range(len(of_cells)):
            slope[cell] = of_cells[cell]
        for cell in range(len(of_cells)):
            if abs(of_cells[cell]) > _NEGLIGIBLE:
                for way in range(bands.shape[1]):
                    slope[bands[row, way, cell]] += of_cells[cell]
