"""Membership functions, under the names and with the order of parameters that `.fis` files use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wayfare.core.types import Floats


def _rising(x: Floats, foot: float, top: float) -> Floats:
    """With no width, the edge itself belongs to the set. A foot at infinity makes a shoulder."""
    if foot == top or np.isinf(foot):
        return np.asarray(x >= (top if foot == top else foot), np.float64)
    return np.clip((x - foot) / (top - foot), 0.0, 1.0)


def _falling(x: Floats, top: float, foot: float) -> Floats:
    return _rising(-x, -foot, -top)


def _trapezoid(x: Floats, a: float, b: float, c: float, d: float) -> Floats:
    return np.minimum(_rising(x, a, b), _falling(x, c, d))


def _smoothed(ramp: Floats) -> Floats:
    return np.where(ramp <= 0.5, 2 * ramp**2, 1 - 2 * (1 - ramp) ** 2)


def _gaussian(x: Floats, width: float, centre: float) -> Floats:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def _two_gaussians(x: Floats, left_width: float, left: float, right_width: float, right: float) -> Floats:
    return _gaussian(np.minimum(x, left), left_width, left) * _gaussian(np.maximum(x, right), right_width, right)


def _sigmoid(x: Floats, slope: float, centre: float) -> Floats:
    return np.asarray(1 / (1 + np.exp(-slope * (x - centre))))


def _concave(x: Floats, inflection: float, end: float) -> Floats:
    near = np.minimum(x, end) if inflection < end else np.maximum(x, end)
    return (end - inflection) / (2 * end - inflection - near)


def _cosine(x: Floats, centre: float, width: float) -> Floats:
    return np.asarray(0.5 + 0.5 * np.cos(np.pi * np.clip(2 * (x - centre) / width, -1, 1)))


def _in_order(*corners: float) -> bool:
    return list(corners) == sorted(corners)


def _sides_in_order(a: float, b: float, c: float, d: float) -> bool:
    return a <= b and c <= d


class Shape(NamedTuple):
    function: Callable[..., Any]
    parameters: str
    is_valid: Callable[..., bool] = lambda *_: True
    condition: str = ""


SHAPES = {
    "trimf": Shape(lambda x, a, b, c: _trapezoid(x, a, b, b, c), "a b c", _in_order, "a <= b <= c"),
    "trapmf": Shape(_trapezoid, "a b c d", _sides_in_order, "a <= b and c <= d"),
    "linsmf": Shape(_rising, "a b", _in_order, "a <= b"),
    "linzmf": Shape(_falling, "a b", _in_order, "a <= b"),
    "smf": Shape(lambda x, a, b: _smoothed(_rising(x, a, b)), "a b", _in_order, "a <= b"),
    "zmf": Shape(lambda x, a, b: _smoothed(_falling(x, a, b)), "a b", _in_order, "a <= b"),
    "pimf": Shape(
        lambda x, a, b, c, d: _smoothed(_rising(x, a, b)) * _smoothed(_falling(x, c, d)),
        "a b c d",
        _sides_in_order,
        "a <= b and c <= d",
    ),
    "gaussmf": Shape(_gaussian, "width centre", lambda width, _: width != 0, "a width other than 0"),
    "gauss2mf": Shape(
        _two_gaussians, "width1 centre1 width2 centre2", lambda *p: 0 not in p[::2], "widths other than 0"
    ),
    "gbellmf": Shape(
        lambda x, width, slope, centre: 1 / (1 + np.abs((x - centre) / width) ** (2 * slope)),
        "width slope centre",
        lambda width, *_: width != 0,
        "a width other than 0",
    ),
    "sigmf": Shape(_sigmoid, "slope centre"),
    "dsigmf": Shape(lambda x, *p: np.abs(_sigmoid(x, *p[:2]) - _sigmoid(x, *p[2:])), "slope1 centre1 slope2 centre2"),
    "psigmf": Shape(lambda x, *p: _sigmoid(x, *p[:2]) * _sigmoid(x, *p[2:]), "slope1 centre1 slope2 centre2"),
    # fuzzylite's additions
    "rampmf": Shape(lambda x, a, b: _rising(x, a, b) if a <= b else _falling(x, b, a), "foot top"),
    "rectmf": Shape(lambda x, a, b: _trapezoid(x, a, a, b, b), "a b", _in_order, "a <= b"),
    "concavemf": Shape(_concave, "inflection end", lambda a, b: a != b, "two different points"),
    "cosinemf": Shape(_cosine, "centre width", lambda _, width: width != 0, "a width other than 0"),
    "spikemf": Shape(
        lambda x, centre, width: np.exp(-np.abs(10 * (x - centre) / width)),
        "centre width",
        lambda _, width: width != 0,
        "a width other than 0",
    ),
    "discretemf": Shape(
        lambda x, *p: np.interp(x, p[::2], p[1::2]),
        "x1 y1 x2 y2 ...",
        lambda *p: len(p) > 0 and len(p) % 2 == 0 and _in_order(*p[::2]) and 0 <= min(p[1::2]) <= max(p[1::2]) <= 1,
        "pairs with x rising and y from 0 to 1",
    ),
}
