"""Equal-area projections chosen to suit the data, and true areas."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike

from wayfare.core.geodesy import distance_m, from_xyz, to_xyz, wrap_degrees
from wayfare.core.types import Array, Floats

_LONGEST_EDGE_DEG = 0.25  # edges are straight in degrees, so longer ones must bend when projected
_WIDEST_REGION_M = 7_000_000  # from the centre; anything wider is a map of the world


@dataclass(frozen=True)
class EqualArea:
    """A projection of WGS 84 to metres."""

    name: str
    proj: pyproj.Proj
    lat: float = 0.0
    lon: float = 0.0

    @classmethod
    def around(cls, lat: ArrayLike, lon: ArrayLike) -> Self:
        """Lambert's azimuthal for a town or country, Albers's for a wide band of middle latitudes, or Equal Earth."""
        lat, lon = np.asarray(lat, float), np.asarray(lon, float)
        mean_lat, mean_lon = from_xyz(*np.mean(to_xyz(lat, lon), axis=1))
        east = wrap_degrees(lon - mean_lon)
        south, north, span = lat.min(), lat.max(), np.ptp(east)
        middle_lat = float(mean_lat if span > 180 else (south + north) / 2)
        middle_lon = float(wrap_degrees(mean_lon + (east.min() + east.max()) / 2))
        if distance_m(middle_lat, middle_lon, lat, lon).max() > _WIDEST_REGION_M:
            return cls("Equal Earth", pyproj.Proj(proj="eqearth", ellps="WGS84"))
        middle: dict[str, Any] = {"lat_0": middle_lat, "lon_0": middle_lon, "ellps": "WGS84"}
        if 20 < span < 120 and 20 < abs(middle_lat) < 65 and span > 1.5 * (north - south):
            inset = (north - south) / 6
            conic = pyproj.Proj(proj="aea", lat_1=south + inset, lat_2=north - inset, **middle)
            return cls("Albers equal-area conic", conic, middle_lat, middle_lon)
        return cls("Lambert azimuthal equal-area", pyproj.Proj(proj="laea", **middle), middle_lat, middle_lon)

    @property
    def is_world(self) -> bool:
        return self.name == "Equal Earth"

    def __call__(self, lat: ArrayLike, lon: ArrayLike) -> tuple[Floats, Floats]:
        """Metres east and north."""
        x, y = self.proj(np.asarray(lon, float), np.asarray(lat, float))
        return x, y

    def inverse(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Latitude and longitude; infinite off the globe."""
        lon, lat = self.proj(np.asarray(x, float), np.asarray(y, float), inverse=True)
        return lat, lon

    def shapes(self, geometry: Array) -> Array:
        def project(points: Floats) -> Floats:
            return np.column_stack(self(points[:, 1].clip(-90, 90), points[:, 0]))

        return np.asarray(shapely.transform(shapely.segmentize(geometry, _LONGEST_EDGE_DEG), project))


def areas_km2(geometry: Array) -> Floats:
    """Areas on the WGS 84 ellipsoid, of shapes that do not cross the date line."""
    cylinder = EqualArea("Lambert cylindrical equal-area", pyproj.Proj(proj="cea", ellps="WGS84"))
    return np.asarray(shapely.area(cylinder.shapes(geometry)) / 1e6)
