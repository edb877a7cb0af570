"""What a silence between two fixes means: a rest, travel, or a gap."""

from typing import Any

import numpy as np
import polars as pl

from wayfare.core.geodesy import distance_m
from wayfare.core.localtime import SECOND
from wayfare.diary.segment.track import Track
from wayfare.diary.settings import MAX_SILENT_STOP, Settings, microseconds

WAKE_M = 1000  # a phone that sleeps while still wakes within about this far of where it lay

# Door-to-door seconds by distance: on foot, across town, by road or rail, by air.
_METRES = (0, 600, 2_000, 30_000, 500_000, 20_000_000)
_USUAL_S = (0, 460, 900, 3_300, 18_000, 90_000)
_SLOWEST_S = (2_700, 2_700, 3_900, 9_000, 40_000, 170_000)


def usual_travel(metres: Any) -> Any:
    """Microseconds that covering this distance usually takes."""
    return np.interp(metres, _METRES, _USUAL_S) * SECOND


def usual_reach(micros: Any) -> Any:
    """Metres that travel usually covers in this time."""
    return np.interp(micros / SECOND, _USUAL_S, _METRES)


def is_explained(metres: Any, micros: Any) -> Any:
    """Whether covering this distance could have taken this long."""
    return micros <= np.interp(metres, _METRES, _SLOWEST_S) * SECOND


def find_silences(track: Track, settings: Settings) -> pl.DataFrame:
    """Each step as long as a stop: `row` (the fix before it), `start`, `end`, `metres`, and two verdicts.

    `restful`: it ends near where it began, with time to spare. `explained`: travel could have taken that long.
    """
    shortest = microseconds(settings.min_duration)
    row = track.long_steps(min(shortest, _SLOWEST_S[0] * SECOND))
    row = row[track.person_at(track.clock[row]) == track.person_at(track.clock[row + 1])]
    start, end = track.clock[row], track.clock[row + 1]
    metres = distance_m(track.lat[row], track.lon[row], track.lat[row + 1], track.lon[row + 1])
    near = (metres <= max(WAKE_M, settings.radius_m)) & (end - start <= microseconds(MAX_SILENT_STOP))
    return pl.DataFrame(
        {
            "row": row,
            "start": start,
            "end": end,
            "metres": metres,
            "restful": near & (end - start - usual_travel(metres) >= shortest),
            "explained": is_explained(metres, end - start),
        }
    )
