"""Colours for classes. Every ramp runs steadily from light to dark, so it survives colour blindness and grey print."""

import numpy as np

from wayfare.core.errors import require_choice
from wayfare.maps.breaks import Breaks
from wayfare.report.page.palette import RAMP

NO_DATA_GREY = "#c9cdcf"
_STOPS = {  # blues, greens, purples and teal are Cynthia Brewer's ColorBrewer schemes
    "sunset": RAMP,
    "teal": ("#edf8b1", "#7fcdbb", "#1d91c0", "#225ea8", "#0c2c84"),
    "blues": ("#deebf7", "#9ecae1", "#4292c6", "#08519c", "#08306b"),
    "greens": ("#e5f5e0", "#a1d99b", "#41ab5d", "#006d2c", "#00441b"),
    "purples": ("#e0ecf4", "#9ebcda", "#8c6bb1", "#810f7c", "#4d004b"),
    "viridis": ("#fde725", "#5ec962", "#21918c", "#3b528b", "#440154"),
}
RAMPS = (*_STOPS, "diverging")
_BELOW, _NEUTRAL, _ABOVE = ("#d1e5f0", "#67a9cf", "#2166ac"), "#f4efe4", ("#fddbc7", "#ef8a62", "#b2182b")


def class_colours(breaks: Breaks, ramp: str | None = None) -> list[str]:
    """By default "sunset", or "diverging" about zero where the values have both signs."""
    has_zero = breaks.edges[0] < 0 < breaks.edges[-1]
    ramp = ramp or ("diverging" if has_zero else "sunset")
    require_choice("--ramp", ramp, RAMPS)
    if ramp != "diverging":
        return shades(_STOPS[ramp], breaks.k)
    if has_zero:
        edges = breaks.rounded().edges
        below, above = int((edges[1:] <= 0).sum()), int((edges[:-1] >= 0).sum())
    else:
        below = above = breaks.k // 2
    steps = max(below, above)
    return [
        *shades(_BELOW, steps)[:below][::-1],
        *[_NEUTRAL] * (breaks.k - below - above),
        *shades(_ABOVE, steps)[:above],
    ]


def shades(stops: tuple[str, ...], count: int) -> list[str]:
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    along = np.linspace(0, 1, count) if count != 1 else np.array([0.5])
    mixed = np.column_stack([np.interp(along, np.linspace(0, 1, len(stops)), channel) for channel in channels])
    return ["#" + bytes(colour).hex() for colour in np.rint(mixed).astype(int).tolist()]
