"""Which positions share an H3 cell, without asking H3 about each one.

H3 projects a position onto the nearest face of an icosahedron, and rounds it to a lattice of hexagons there. Positions
that round to one node share a cell, so only one of them need be looked up.
"""

from functools import cache
from itertools import combinations

import numpy as np
from h3.api import basic_int as h3

from wayfare.core.geodesy import EARTH_RADIUS_M, to_xyz
from wayfare.core.kernels import frozen, kernel
from wayfare.core.types import Floats, Ints

_TWIST = np.arcsin(np.sqrt(3 / 28))  # of the lattices of odd resolutions
_NEAR_A_BORDER = 1e-5  # of a cell's width: such a position is looked up by itself
_SURELY_THIS_FACE = 0.94  # the cosine of the angle from a face's centre to the middle of its edge is 0.934


def lattice_nodes(lat: Floats, lon: Floats, resolution: int) -> Ints:
    """A number for each position. Those with the same number are in the same cell."""
    nodes = np.empty(len(lat), np.int64)  # a kernel that allocates is slower to load
    _nodes(frozen(lat), frozen(lon), _faces(resolution), nodes)
    return nodes


@cache
def _faces(resolution: int) -> Floats:
    """For each face: the direction of its centre, and its plane's two axes, scaled to count cells."""
    corners = np.array([to_xyz(*h3.cell_to_latlng(cell)) for cell in h3.get_pentagons(0)]) / EARTH_RADIUS_M
    twist, faces = _TWIST * (resolution % 2), []
    for a, b, c in combinations(corners, 3):
        if min(a @ b, b @ c, c @ a) > 0:
            centre = (a + b + c) / np.linalg.norm(a + b + c)
            x = a / (a @ centre) - centre  # a corner lies two cells of resolution 0 from the centre
            x *= 2 * np.sqrt(7) ** resolution / (x @ x)
            x = np.cos(twist) * x + np.sin(twist) * np.cross(centre, x)
            faces.append((centre, x, np.cross(centre, x)))
    return np.array(faces)


@kernel
def _nodes(lat: Floats, lon: Floats, faces: Floats, nodes: Ints) -> None:
    face = 0
    for row in range(len(lat)):
        point = to_xyz(lat[row], lon[row])
        height, spare = _along(faces, face, 0, point), np.inf
        if height < _SURELY_THIS_FACE * EARTH_RADIUS_M:
            height = second = -np.inf
            for other in range(len(faces)):
                own = _along(faces, other, 0, point)
                second = max(second, min(own, height))
                if own > height:
                    face, height = other, own
            spare = height - second
        x, y = _along(faces, face, 1, point) / height, _along(faces, face, 2, point) / height
        # The nodes are two rectangular grids, the second shifted by half a step both ways.
        column, line = np.rint(x), 2 * np.rint(y / np.sqrt(3))
        if abs(x - column) / 2 + abs(y - line * np.sqrt(0.75)) * np.sqrt(0.75) > 0.5:
            column, line = np.floor(x) + 0.5, 2 * np.floor(y / np.sqrt(3)) + 1
        across, up = abs(x - column), abs(y - line * np.sqrt(0.75))
        if spare > _NEAR_A_BORDER and max(across, across / 2 + up * np.sqrt(0.75)) < 0.5 - _NEAR_A_BORDER:
            nodes[row] = (face << 54) + (int(2 * column + 2**26) << 27) + int(line + 2**26)
        else:
            nodes[row] = -1 - row


@kernel
def _along(faces: Floats, face: int, axis: int, point: tuple[float, float, float]) -> float:
    return float(faces[face, axis, 0] * point[0] + faces[face, axis, 1] * point[1] + faces[face, axis, 2] * point[2])
