"""One spatial index for points and for lines, right anywhere on Earth.

Lines are cut into short pieces. The pieces lie in bands of latitude, sorted by longitude within each, so a query is one
binary search for each band that it reaches. Distances are taken in metres from the Earth's centre.
"""

from typing import Any, NamedTuple

import numpy as np

from wayfare.core.geodesy import METRES_PER_DEGREE, distance_m, from_xyz, to_xyz
from wayfare.core.kernels import count_below, formula, frozen, kernel, spanned
from wayfare.core.types import Array, Bools, Floats, Ints

PIECE_M = 60.0
BAND_M = 80.0


class Grid(NamedTuple):
    """The index as kernels take it. Every array but `bands` has a row for each piece."""

    first_band: int
    bands: Ints  # where each band's pieces start
    lon: Floats  # of the piece's middle
    shape: Floats  # x, y, z of its start; the step to its end; metres along its line; its length
    item: Ints


class Hits(NamedTuple):
    """What a query found. Where `nearest` finds nothing, `item` is -1 and `distance_m` is infinite."""

    position: Ints  # which of the positions asked about
    item: Ints  # which point or line
    distance_m: Floats
    along_m: Floats  # from the line's start to its nearest point


def metres_along(lat: Floats, lon: Floats, offsets: Ints) -> Floats:
    """Each vertex's distance from the start of its line. Line i is vertices offsets[i] to offsets[i + 1]."""
    along = np.zeros(len(lat))
    along[1:] = np.cumsum(distance_m(lat[:-1], lon[:-1], lat[1:], lon[1:]))
    return np.asarray(along - along[np.repeat(offsets[:-1], np.diff(offsets))])


def densified(lat: Floats, lon: Floats, offsets: Ints, step_m: float) -> tuple[Floats, Floats, Ints]:
    """The same lines, with vertices added along great circles so that none is much over `step_m` from the next."""
    following = np.arange(1, len(lat) + 1)
    lasts = offsets[1:][np.diff(offsets) > 0] - 1
    following[lasts] = lasts
    parts = np.maximum(np.ceil(distance_m(lat, lon, lat[following], lon[following]) / step_m), 1).astype(np.int64)
    source = np.repeat(np.arange(len(lat)), parts)
    share = spanned(np.zeros(len(lat), np.int64), parts) / parts[source]
    between = [axis[source] + share * (axis[following] - axis)[source] for axis in to_xyz(lat, lon)]
    return *from_xyz(*between), np.append(0, np.cumsum(parts))[offsets]


class SpatialIndex:
    """Points, or with `offsets` lines: line i is vertices offsets[i] to offsets[i + 1]. Safe to share among threads."""

    def __init__(self, lat: Any, lon: Any, offsets: Ints | None = None) -> None:
        lat, lon = frozen(lat), frozen(lon)
        offsets = np.arange(len(lat) + 1) if offsets is None else np.asarray(offsets)
        self.size = len(offsets) - 1
        lat, lon, offsets = densified(lat, lon, offsets, PIECE_M)
        sizes = np.diff(offsets)
        pieces = np.where(sizes > 1, sizes - 1, sizes)  # a lone point is a piece of no length
        item = np.repeat(np.arange(self.size), pieces)
        start = spanned(offsets[:-1], pieces)
        end = start + (sizes[item] > 1)

        xyz, along = np.column_stack(to_xyz(lat, lon)), metres_along(lat, lon, offsets)
        middle_lat, middle_lon = from_xyz(*(xyz[start] + xyz[end]).T)
        band = np.floor(middle_lat * METRES_PER_DEGREE / BAND_M).astype(np.int64)
        order = np.lexsort((middle_lon, band))
        band, start, end = band[order], start[order], end[order]
        lowest, highest = (int(band[0]), int(band[-1])) if len(band) else (0, -1)
        self.grid = Grid(
            lowest,
            np.searchsorted(band, np.arange(lowest, highest + 2)),
            middle_lon[order],
            np.column_stack([xyz[start], xyz[end] - xyz[start], along[start], along[end] - along[start]]),
            item[order],
        )

    def nearest(self, lat: Any, lon: Any, radius_m: float, *, among: Bools | None = None) -> Hits:
        """For each position, the nearest item within the radius. `among` marks the items that count."""
        lat, lon = frozen(lat), frozen(lon)
        hits = Hits(np.arange(len(lat)), *(np.full(len(lat), missing) for missing in (-1, np.inf, np.nan)))
        _nearest(self.grid, lat, lon, float(radius_m), self._mask(among), *hits[1:])
        return hits

    def within(self, lat: Any, lon: Any, radius_m: float, *, among: Bools | None = None) -> Hits:
        """Every pair of a position and an item within the radius of it, once, in the order of the positions."""
        return Hits(*_within(self.grid, frozen(lat), frozen(lon), float(radius_m), self._mask(among)))

    def _mask(self, among: Bools | None) -> Array:
        if among is not None and len(among) != self.size:
            raise ValueError(f"among has {len(among)} values for {self.size} items.")
        return frozen(np.ones(self.size, bool) if among is None else among, np.bool_)


class Found(NamedTuple):
    """Room for what `find` finds around one position."""

    slot: Ints  # for each item, its row in the others if it has one
    item: Ints
    distance_m: Floats
    along_m: Floats


@formula
def room_for(items: int) -> Found:
    return Found(np.zeros(items, np.int64), np.empty(items, np.int64), np.empty(items), np.empty(items))


@kernel
def find(grid: Grid, lat: float, lon: float, radius_m: float, found: Found) -> int:
    """Put each item within the radius of one position into `found`, and count them."""
    if not (np.isfinite(lat) and np.isfinite(lon)):
        return 0
    bands, middles, shape, items = grid.bands, grid.lon, grid.shape, grid.item
    slot, found_item, found_distance, found_along = found
    x, y, z = to_xyz(lat, lon)
    reach_m = radius_m + 0.6 * PIECE_M
    reach = reach_m / METRES_PER_DEGREE
    widest = abs(lat) + reach
    width = 180.0 if widest >= 90 else min(reach / np.cos(np.radians(widest)), 180.0)
    low = max(int(np.floor((lat * METRES_PER_DEGREE - reach_m) / BAND_M)) - grid.first_band, 0)
    high = min(int(np.floor((lat * METRES_PER_DEGREE + reach_m) / BAND_M)) - grid.first_band + 1, len(bands) - 1)
    count = 0
    for turn in (0.0, -360.0, 360.0):  # the search may reach over the antimeridian
        west, east = lon + turn - width, lon + turn + width
        if west > 180 or east < -180:
            continue
        for band in range(low, high):
            first, last = bands[band], bands[band + 1]
            for piece in range(first + count_below(middles[first:last], west, False), last):
                if middles[piece] > east:
                    break
                dx, dy, dz = x - shape[piece, 0], y - shape[piece, 1], z - shape[piece, 2]
                sx, sy, sz, length = shape[piece, 3], shape[piece, 4], shape[piece, 5], shape[piece, 7]
                share = min(max((dx * sx + dy * sy + dz * sz) / length**2, 0.0), 1.0) if length > 0 else 0.0
                squared = (dx - share * sx) ** 2 + (dy - share * sy) ** 2 + (dz - share * sz) ** 2
                if squared > radius_m * radius_m:
                    continue
                item, distance = items[piece], np.sqrt(squared)
                row = slot[item]
                if row >= count or found_item[row] != item:
                    row = slot[item] = count
                    count += 1
                elif found_distance[row] <= distance:
                    continue
                found_item[row], found_distance[row] = item, distance
                found_along[row] = shape[piece, 6] + share * length
    return count


@kernel
def _nearest(
    grid: Grid, lat: Floats, lon: Floats, radius_m: float, among: Bools, item: Ints, distance: Floats, along: Floats
) -> None:
    found = room_for(len(among))
    for i in range(len(lat)):
        reach = min(radius_m, PIECE_M / 2)  # most positions have something close by, so look there first
        while True:
            for row in range(find(grid, lat[i], lon[i], reach, found)):
                if among[found.item[row]] and found.distance_m[row] < distance[i]:
                    item[i], distance[i], along[i] = found.item[row], found.distance_m[row], found.along_m[row]
            if item[i] >= 0 or not reach < radius_m:
                break
            reach = min(4 * reach, radius_m)


@kernel
def _within(grid: Grid, lat: Floats, lon: Floats, radius_m: float, among: Bools) -> tuple[Ints, Ints, Floats, Floats]:
    position = []
    item = []
    distance = []
    along = []
    found = room_for(len(among))
    for i in range(len(lat)):
        for row in range(find(grid, lat[i], lon[i], radius_m, found)):
            if among[found.item[row]]:
                position.append(i)
                item.append(found.item[row])
                distance.append(found.distance_m[row])
                along.append(found.along_m[row])
    return np.array(position), np.array(item), np.array(distance), np.array(along)
