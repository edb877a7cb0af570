"""What the motion over any span of steps was like, in named figures."""

from collections.abc import Callable, Mapping

import numpy as np

from wayfare.core.kernels import formula, kernel
from wayfare.core.types import Array, Floats, Ints
from wayfare.diary.segment.steps import EAST, IS_SILENT, METRES, NORTH, SECONDS, SMOOTH_SPEED, Steps

_STILL, _GOING = 1.0, 2.5  # a halt begins below the first speed, and ends above the second
_STANDING = 0.6  # of headway, at a span's ends
_HOP_M, _HOP_S = 50.0, 60.0  # length is measured in such hops, or jitter would add to it
_BEND_M, _SURGE_S = 450.0, 50.0
_TURN_M = 20.0  # shorter steps have no heading to speak of
_FLOORS = {"m": 20, "metres": 20, "s": 15, "seconds": 15}  # less than this, by unit, is as good as nothing

_PLAIN = (
    *("seconds", "metres", "headway_m", "steps", "silent_s", "silent_m", "top_speed"),
    *("opening_halt_s", "closing_halt_s", "runs", "run_m", "run_spread", "run_peak", "run_peak_spread"),
)
_SECONDS, _METRES, _HEADWAY_M, _STEPS, _SILENT_SECONDS, _SILENT_M, _TOP = range(7)
_OPENING, _CLOSING, _RUNS, _RUN_M, _RUN_SPREAD, _PEAK, _PEAK_SPREAD = range(7, 14)

# The edges of histograms. Each figure is the share above an edge.
_HISTOGRAMS: dict[str, list[float]] = {
    "speed": [0.35, 0.8, 1.3, 1.9, 2.6, 3.5, 4.5, 5.7, 7, 8.7, 11, 14, 17.5, 22, 27, 33, 42, 60],
    "smooth": [0.3, 0.8, 1.9, 3, 4.5, 6.5, 9, 13, 19, 28],
    "acceleration": [0.03, 0.08, 0.18, 0.35, 0.6, 1.1],
    "turn": [1.5, 4, 10, 25, 60, 130],  # in degrees
    "bend": [3, 7, 15, 30, 60],  # the same between long hops, which jitter does not sway
    "surge": [0.03, 0.08, 0.2, 0.45, 0.9],  # changes of speed from minute to minute, as a share
    "halts": [0, 15, 35, 70, 150],  # in seconds
}
HISTOGRAM_NAMES = [f"{name}>{edge:g}" for name, edges in _HISTOGRAMS.items() for edge in edges]
_STARTS = len(_PLAIN) + np.cumsum([0, *map(len, _HISTOGRAMS.values())])
_WIDTH = int(_STARTS[-1])

# A bin is looked up, by a value's fraction of the most that matters: searching for it would take most of the time.
_CELLS, _FASTEST, _HARDEST, _LONGEST_HALT_S = 1600, 80.0, 2.0, 160.0


def _bins(name: str, fraction: Callable[[Floats], Floats]) -> Array:
    above = np.searchsorted(fraction(np.array(_HISTOGRAMS[name], float)), (np.arange(_CELLS) + 0.5) / _CELLS)
    return np.where(above > 0, _STARTS[list(_HISTOGRAMS).index(name)] + above - 1, _WIDTH).astype(np.uint8)


_SPEED_BINS, _SMOOTH_BINS = (_bins(name, lambda speed: speed / _FASTEST) for name in ("speed", "smooth"))
_TURN_BINS, _BEND_BINS = (_bins(name, lambda degrees: np.sin(np.radians(degrees) / 2)) for name in ("turn", "bend"))
_ACCELERATION_BINS = _bins("acceleration", lambda change: change / _HARDEST)
_SURGE_BINS = _bins("surge", lambda share: share / 2)
_HALT_BINS = _bins("halts", lambda seconds: (seconds + 0.1 * (seconds > 0)) / _LONGEST_HALT_S)


def describe(steps: Steps, first: Ints, last: Ints, *, brief: bool = False) -> dict[str, Array]:
    """The figures of each span, from its point `first` to its point `last`.

    A run is the travel between two halts. The halts' histogram counts them a kilometre. `brief` leaves the
    halts, runs, bends and surges at zero.
    """
    figures = np.empty((_WIDTH, len(first)), np.float32)
    _describe(steps.motion, first, last, brief, np.empty(_WIDTH + 1), figures)
    return dict(zip([*_PLAIN, *HISTOGRAM_NAMES], figures, strict=True))


def scaled(figures: Mapping[str, Array]) -> dict[str, Array]:
    """The figures as a network takes them: sizes on a log scale, and some ratios."""
    seconds, metres = figures["seconds"], figures["metres"]
    sizes = (
        "seconds",
        "metres",
        "headway_m",
        "top_speed",
        "opening_halt_s",
        "closing_halt_s",
        "runs",
        "run_m",
        "run_peak",
    )
    return {
        **{name: np.log(figures[name] + _FLOORS.get(name.rpartition("_")[2], 1)) for name in sizes},
        **{name: np.sqrt(figures[name]) for name in (*HISTOGRAM_NAMES, "run_spread", "run_peak_spread")},
        "speed": np.log(metres / seconds + 0.2),
        "straightness": figures["headway_m"] / (metres + 10),
        "silent_time": figures["silent_s"] / seconds,
        "silent_way": figures["silent_m"] / (metres + 1),
        "silent_speed": np.log(figures["silent_m"] / (figures["silent_s"] + 1) + 0.5),
        "step_s": np.log((seconds - figures["silent_s"] + 30) / (figures["steps"] + 0.2)),
        "steps": np.log(figures["steps"]),
    }


def is_steady_walk(figures: Mapping[str, Array]) -> Array:
    """No vehicle keeps to a walking pace for hundreds of metres, whatever comes before and after."""
    in_view = (figures["silent_s"] == 0) & (figures["steps"] >= 6)
    return np.asarray(in_view & (figures["headway_m"] > 300) & (figures["speed>0.8"] - figures["speed>1.9"] > 0.85))


def beside(values: Array, trip: Ints, offset: int) -> Array:
    """The value of the span so many places on in the same trip, or zero."""
    here, there = (slice(-offset), slice(offset, None)) if offset > 0 else (slice(-offset, None), slice(offset))
    found = np.zeros_like(values)
    found[here] = values[there] * (trip[here] == trip[there])
    return found


@formula
def _bin(bins: Array, fraction: float) -> int:
    return int(bins[min(max(int(fraction * _CELLS), 0), _CELLS - 1)])


@kernel
def _describe(motion: Array, first: Ints, last: Ints, brief: bool, counts: Floats, figures: Array) -> None:
    """`counts` is room for each bin's own; what is below a histogram's first edge goes to the last."""
    for span in range(len(first)):
        counts[:] = 0
        seconds, metres, silent_s = _count_speeds(motion, first[span], last[span], counts)
        changes, turns = _count_quick_changes(motion, first[span], last[span], counts)
        bends, surges = (0.0, 0.0) if brief else _count_slow_changes(motion, first[span], last[span], counts)
        if not brief:
            _count_halts(motion, first[span], last[span], counts)
        for column, at, way in (_OPENING, first[span], 1), (_CLOSING, last[span] - 1, -1):
            while first[span] <= at < last[span] and motion[at, SMOOTH_SPEED] < _STANDING:
                counts[column] += motion[at, SECONDS]
                at += way
        seen_s, seen_km = max(seconds - silent_s, 1.0), (metres - counts[_SILENT_M]) / 1000 + 0.5
        totals = (seen_s, seen_s, changes + 1, turns + 1, bends + 1, surges + 1, seen_km)
        for histogram, total in enumerate(totals):
            above = 0.0
            for column in range(_STARTS[histogram + 1] - 1, _STARTS[histogram] - 1, -1):
                above += counts[column]
                counts[column] = above / total
        for column in range(_WIDTH):
            figures[column, span] = counts[column]


@kernel
def _count_speeds(motion: Array, first: int, last: int, counts: Floats) -> tuple[float, float, float]:
    seconds = metres = east = north = silent_s = silent_m = top = hop_east = hop_north = hop_s = 0.0
    for at in range(first, last):
        took, length, smooth = motion[at, SECONDS], motion[at, METRES], motion[at, SMOOTH_SPEED]
        seconds, east, north = seconds + took, east + motion[at, EAST], north + motion[at, NORTH]
        hop_east, hop_north, hop_s = hop_east + motion[at, EAST], hop_north + motion[at, NORTH], hop_s + took
        if hop_east**2 + hop_north**2 >= _HOP_M**2 or hop_s >= _HOP_S or at == last - 1:
            metres += length if hop_s == took or length > 1000 else np.sqrt(hop_east**2 + hop_north**2)
            hop_east = hop_north = hop_s = 0.0
        if motion[at, IS_SILENT]:
            silent_s, silent_m = silent_s + took, silent_m + length
        else:
            top = max(top, smooth)
            counts[_bin(_SPEED_BINS, length / (took * _FASTEST))] += took
            counts[_bin(_SMOOTH_BINS, smooth / _FASTEST)] += took
    counts[_SECONDS], counts[_METRES], counts[_HEADWAY_M] = seconds, metres, np.sqrt(east**2 + north**2)
    counts[_STEPS], counts[_SILENT_SECONDS], counts[_SILENT_M], counts[_TOP] = last - first, silent_s, silent_m, top
    return seconds, metres, silent_s


@kernel
def _count_quick_changes(motion: Array, first: int, last: int, counts: Floats) -> tuple[float, float]:
    """Of speed and heading, from each step to the next."""
    changes = turns = 0.0
    for at in range(first + 1, last):
        took, earlier_s = motion[at, SECONDS], motion[at - 1, SECONDS]
        length, earlier_m = motion[at, METRES], motion[at - 1, METRES]
        if motion[at, IS_SILENT] or motion[at - 1, IS_SILENT]:
            continue
        speed, earlier = length / took, earlier_m / earlier_s
        if max(speed, earlier) > _GOING:
            changes += 1
            counts[_bin(_ACCELERATION_BINS, 2 * abs(speed - earlier) / ((took + earlier_s) * _HARDEST))] += 1
        if min(length, earlier_m) > _TURN_M:
            turns += 1
            along = motion[at, EAST] * motion[at - 1, EAST] + motion[at, NORTH] * motion[at - 1, NORTH]
            counts[_bin(_TURN_BINS, _half_sine(along / (length * earlier_m)))] += 1
    return changes, turns


@kernel
def _count_slow_changes(motion: Array, first: int, last: int, counts: Floats) -> tuple[float, float]:
    """Of heading between long hops, and of speed from minute to minute."""
    east = north = east_before = north_before = bends = 0.0
    metres = seconds = speed_before = surges = 0.0
    for at in range(first, last):
        took = motion[at, SECONDS]
        if motion[at, IS_SILENT]:
            east = north = east_before = north_before = metres = seconds = speed_before = 0.0
            continue
        east, north = east + motion[at, EAST], north + motion[at, NORTH]
        if east**2 + north**2 > _BEND_M**2:
            lengths = np.sqrt((east**2 + north**2) * (east_before**2 + north_before**2))
            if lengths > 0:
                bends += 1
                counts[_bin(_BEND_BINS, _half_sine((east * east_before + north * north_before) / lengths))] += 1
            east, north, east_before, north_before = 0.0, 0.0, east, north
        metres, seconds = metres + motion[at, SMOOTH_SPEED] * took, seconds + took
        if seconds >= _SURGE_S:
            speed = metres / seconds
            if speed_before > 0 and speed + speed_before > 2 * _STILL:
                surges += 1
                counts[_bin(_SURGE_BINS, abs(speed - speed_before) / (speed + speed_before))] += 1
            metres, seconds, speed_before = 0.0, 0.0, speed
    return bends, surges


@kernel
def _count_halts(motion: Array, first: int, last: int, counts: Floats) -> None:
    """The halts, and the runs between them."""
    halt_s = run_m = peak = runs = run_sum = run_squares = peak_sum = peak_squares = 0.0
    halted, has_gone = True, False
    for at in range(first, last):
        speed = motion[at, METRES] / motion[at, SECONDS]
        if halted and speed > _GOING:
            counts[_bin(_HALT_BINS, halt_s / _LONGEST_HALT_S)] += has_gone
            halted, has_gone, halt_s, run_m, peak = False, True, 0.0, 0.0, 0.0
        elif not halted and speed < _STILL:
            halted = True
            if run_m > _HOP_M:
                size, height = np.log(run_m), np.log(peak)
                runs, run_sum, run_squares = runs + 1, run_sum + size, run_squares + size**2
                peak_sum, peak_squares = peak_sum + height, peak_squares + height**2
        halt_s, run_m, peak = halt_s + motion[at, SECONDS] * halted, run_m + motion[at, METRES], max(peak, speed)
    counts[_RUNS], runs = runs, max(runs, 1)
    counts[_RUN_M], counts[_RUN_SPREAD] = np.exp(run_sum / runs), _spread(run_sum / runs, run_squares / runs)
    counts[_PEAK], counts[_PEAK_SPREAD] = np.exp(peak_sum / runs), _spread(peak_sum / runs, peak_squares / runs)


@formula
def _half_sine(cosine: float) -> float:
    """The sine of half the angle: it tells small angles apart, as the cosine does not."""
    return float(np.sqrt(max(1 - cosine, 0.0) / 2))


@formula
def _spread(mean: float, mean_square: float) -> float:
    return float(np.sqrt(max(mean_square - mean**2, 0.0)))
