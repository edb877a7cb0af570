"""The square cells on which people's time is counted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import shapely

from wayfare.core.errors import InputError, NotEnoughDataError
from wayfare.core.geodesy import METRES_PER_DEGREE, east_scale, offset_m, wrap_degrees
from wayfare.core.types import Array, Bools, Floats, Ints
from wayfare.diary.model import Diary

Bounds = tuple[float, float, float, float]  # west, south, east, north
_CELLS_M = np.outer(10 ** np.arange(2, 7), (2, 5, 10)).ravel()
_REACH_M = 100_000
_STRAY = 0.005  # of the time, on each side


@dataclass(frozen=True)
class Grid:
    """Cells about `cell_m` wide around a centre. Row 0 is the northernmost, and column 0 the westernmost."""

    lat: float
    lon: float
    cell_m: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, bounds: Bounds, *, cell_m: float | None, most_cells: int) -> Self:
        """With no `cell_m`, the least round size from 200 m that needs no more than `most_cells`."""
        west, south, east, north = bounds
        if not (-90 <= south < north <= 90 and abs(west) <= 180 and abs(east) <= 180 and west != east):
            raise InputError(f"bounds must be west, south, east, north, in degrees; got {bounds}.")
        if cell_m is not None and not 1 <= cell_m <= 1e7:
            raise InputError(f"cell_m must be a width in metres, 1 or more; got {cell_m}.")
        lat, width = (south + north) / 2, (east - west) % 360 or 360
        extent_m = np.array([(north - south) * METRES_PER_DEGREE, width * east_scale(lat)])
        size = cell_m or next(size for size in _CELLS_M if np.ceil(extent_m / size).prod() <= most_cells)
        rows, columns = np.ceil(extent_m / size).astype(int).tolist()
        return cls(lat, float(wrap_degrees(west + width / 2)), float(size), (rows, columns))

    def cells_at(self, lat: Floats, lon: Floats) -> Ints:
        """Each position's cell, counted row by row; -1 outside the grid."""
        east, north = offset_m(self.lat, self.lon, east_scale(self.lat), lat, lon)
        rows, columns = self.shape
        row, column = np.floor(rows / 2 - north / self.cell_m), np.floor(columns / 2 + east / self.cell_m)
        inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        return np.where(inside, row * columns + column, -1).astype(np.int64)

    def edges(self) -> tuple[Floats, Floats]:
        """The latitudes between rows and the longitudes between columns, which may pass ±180."""
        rows, columns = ((np.arange(length + 1) - length / 2) * self.cell_m for length in self.shape)
        return (self.lat - rows / METRES_PER_DEGREE).clip(-90, 90), self.lon + columns / east_scale(self.lat)

    def squares(self, cells: Bools) -> Array:
        """A shapely box for each of these cells, or for each that is true at any hour."""
        lat, lon = self.edges()
        row, column = np.nonzero(np.atleast_3d(cells).any(axis=2))
        return np.asarray(shapely.box(lon[column], lat[row + 1], lon[column + 1], lat[row]))

    def outline(self, cells: Bools) -> shapely.Geometry:
        """These cells as one shape in longitude and latitude, cut at the date line."""
        shape = shapely.union_all(self.squares(cells)).simplify(0)
        if max(-shape.bounds[0], shape.bounds[2]) > 180:
            copies = [shapely.transform(shape, lambda xy, turn=turn: np.add(xy, (turn, 0))) for turn in (-360, 0, 360)]
            shape = shapely.union_all(shapely.clip_by_rect(copies, -180, -90, 180, 90))
        return shapely.orient_polygons(shape)


def lived_in(diary: Diary, user_ids: pl.Series) -> Bounds:
    """Where nearly all of these people's time is spent: the busiest city, if it has most of it. Each counts alike."""
    span = (pl.col("finished_at") - pl.col("started_at")).dt.total_seconds().clip(1)
    parts = [diary.stops.select("user_id", "lat", "lon", span=span)] + [
        diary.trips.select("user_id", lat=f"{end}_lat", lon=f"{end}_lon", span=span // 2 + 1)
        for end in ("origin", "destination")
    ]
    points = pl.concat(parts).drop_nulls().filter(pl.col("user_id").is_in(user_ids.implode()))
    if points.is_empty():
        raise NotEnoughDataError("The diary has no positions for these people, so there is no map to compare.")
    points = points.select("lat", "lon", weight=pl.col("span") / pl.col("span").sum().over("user_id"))
    squares = points.group_by(pl.col("lat", "lon").mul(4).round().truediv(4)).agg(pl.col("weight").sum().round(9))
    middle_lat, middle_lon, _ = squares.sort("weight", "lat", "lon").row(-1)
    lat, lon, weights = points.to_numpy().T
    near = np.hypot(*offset_m(middle_lat, middle_lon, east_scale(middle_lat), lat, lon)) < _REACH_M
    if weights[near].sum() > 0.75 * weights.sum():
        lat, lon, weights = lat[near], lon[near], weights[near]

    def reach(degrees: Floats) -> Floats:
        low, high = np.quantile(degrees, [_STRAY, 1 - _STRAY], weights=weights, method="inverted_cdf")
        margin = 0.1 * (high - low) + 0.01
        return np.round([low - margin, high + margin], 2)  # rounded, so that no edge is someone's home

    south, north = reach(lat).clip(-90, 90).tolist()
    sides = reach(wrap_degrees(lon - middle_lon))
    west, east = wrap_degrees(sides + middle_lon).tolist() if np.ptp(sides) < 360 else (-180.0, 180.0)
    return west, south, east, north
