"""The kernels that measure motion and weigh habits, each beside a slow, obvious twin."""

from itertools import groupby

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wayfare.core.geodesy import distance_m, shifted
from wayfare.core.kernels import frozen
from wayfare.core.localtime import SECOND
from wayfare.diary.habits import by_route
from wayfare.diary.segment.legs import find_stretches
from wayfare.diary.segment.motion import describe
from wayfare.diary.segment.steps import METRES, SECONDS, SMOOTH_SPEED, Steps
from wayfare.diary.segment.track import Track

seeds = st.integers(0, 10_000)


def random_trip(seed):
    rng = np.random.default_rng(seed)
    took = rng.choice([1, 3, 10, 40, 200], 150, p=[0.3, 0.3, 0.3, 0.08, 0.02])
    speeds = np.repeat(rng.choice([0.1, 1.3, 5, 15], 15), 10)
    heading = np.cumsum(rng.normal(0, 0.3, 150))
    lat, lon = shifted(10.0, 20.0, *(np.cumsum(took * speeds * part(heading)) for part in (np.sin, np.cos)))
    track = Track.of(frozen(np.cumsum(took) * SECOND, np.int64), frozen(lat), frozen(lon), np.array([0, 150]))
    ends = {"origin_lat": lat[0], "origin_lon": lon[0], "destination_lat": lat[-1], "destination_lon": lon[-1]}
    return track, Steps.of(track, pl.DataFrame({"start": track.clock[0], "end": track.clock[-1], **ends}))


@given(seeds)
def test_steps(seed):
    track, steps = random_trip(seed)
    kept = [0]
    for row in range(1, 149):
        if track.clock[kept[-1]] + 8 * SECOND <= track.clock[row] <= track.clock[-1] - 4 * SECOND:
            kept.append(row)
    clock, lat, lon = (values[[*kept, 149]] for values in (track.clock, track.lat, track.lon))
    assert steps.clock.tolist() == clock.tolist()
    for at, step in enumerate(steps.motion[:-1]):
        assert step[METRES] == pytest.approx(distance_m(lat[at], lon[at], lat[at + 1], lon[at + 1]), rel=1e-3)
        first, *_, last = np.flatnonzero((clock >= clock[at] - 20 * SECOND) & (clock <= clock[at + 1] + 20 * SECOND))
        headway = distance_m(lat[first], lon[first], lat[last], lon[last])
        assert step[SMOOTH_SPEED] == pytest.approx(headway * SECOND / (clock[last] - clock[first]), rel=2e-3, abs=1e-3)


@given(seeds)
def test_the_fix_at_an_instant(seed):
    track, _ = random_trip(seed)
    instants = np.random.default_rng(seed).integers(0, track.clock[-1] // SECOND + 9, 60) * SECOND - 3 * SECOND
    for order in instants, np.sort(instants).reshape(6, 10):
        np.testing.assert_array_equal(track.row_at(order), np.searchsorted(track.clock, order, side="right") - 1)


@given(seeds)
def test_figures(seed):
    _, steps = random_trip(seed)
    figures = {name: value[0] for name, value in describe(steps, np.array([0]), steps.offsets[1:] - 1).items()}
    took, metres = steps.motion[:-1, SECONDS], steps.motion[:-1, METRES]
    seen, speed = took <= 150, metres / took
    halted = [True]
    for value in speed:
        halted.append(value <= 2.5 if halted[-1] else value < 1)
    spells = [
        (state, sum(seconds for _, seconds in run))
        for state, run in groupby(zip(halted[1:], took, strict=True), lambda x: x[0])
    ]
    halts = [seconds for state, seconds in spells[1:-1] if state]
    change = 2 * np.abs(np.diff(speed)) / (took[1:] + took[:-1])
    change = change[seen[1:] & seen[:-1] & (np.maximum(speed[1:], speed[:-1]) > 2.5)]
    expected = {
        "seconds": took.sum(),
        "headway_m": distance_m(steps.lat[0], steps.lon[0], steps.lat[-1], steps.lon[-1]),
        "silent_m": metres[~seen].sum(),
        "speed>4.5": took[seen & (speed > 4.5)].sum() / took[seen].sum(),
        "acceleration>0.18": (change > 0.18).sum() / (len(change) + 1),
        "halts>35": sum(seconds > 35 for seconds in halts) / ((figures["metres"] - figures["silent_m"]) / 1000 + 0.5),
    }
    looked_up = expected.pop("acceleration>0.18")  # its edge is as exact as the table's cells
    assert figures["acceleration>0.18"] == pytest.approx(looked_up, abs=1.5 / (len(change) + 1))
    assert {name: figures[name] for name in expected} == pytest.approx(expected, rel=5e-3, abs=1e-4)
    assert figures["headway_m"] * 0.999 <= figures["metres"] <= metres.sum() * 1.001


@given(seeds)
def test_stretches_tile_the_trip_and_no_short_pause_parts_a_ride(seed):
    _, steps = random_trip(seed)
    stretches = find_stretches(steps)
    assert [*stretches.first, len(steps.clock) - 1] == [0, *stretches.last]
    for first, last in zip(stretches.first[1:-1], stretches.last[1:-1], strict=True):
        motion = steps.motion[first:last]
        assert motion[:, SECONDS].sum() >= 40 or motion[:, SMOOTH_SPEED].max() > 2.3


@settings(max_examples=15)
@given(seeds)
def test_rides_on_one_route_lend_each_other_their_modes(seed):
    rng = np.random.default_rng(seed)
    ends = rng.uniform(0, 6000, (4, 3))[rng.integers(0, 4, (30, 2))] + rng.normal(0, 120, (30, 2, 3))
    belief, weight, seconds = rng.dirichlet(np.ones(7), 30), rng.random(30), rng.uniform(600, 1500, 30)
    usual, lengths = rng.dirichlet(np.ones(7)), np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    apart = np.minimum(*(np.linalg.norm(ends[:, None] - other, axis=3).max(axis=2) for other in (ends, ends[:, ::-1])))
    alike = (apart < np.minimum(400, np.minimum.outer(lengths, lengths) / 3)) & ~np.eye(30, dtype=bool)
    lent = alike * np.exp(-((np.log(seconds[:, None] / seconds) / 0.3) ** 2) / 2) * weight
    expected = (lent @ belief / usual + 1.5) / (lent.sum(axis=1, keepdims=True) + 1.5)
    keys = ends.sum(axis=(1, 2))
    np.testing.assert_allclose(by_route(belief, weight, usual, frozen(ends), seconds, keys, keys.argsort()), expected)


@pytest.mark.parametrize(("step_s", "silent_s"), [(10, 200 + 900), (60, 200 + 900), (200, 900)])
def test_a_step_is_a_silence_only_if_it_is_long_for_its_log(step_s, silent_s):
    seconds = np.cumsum([step_s] * 15 + [200, 900] + [step_s] * 15)
    lat, lon = shifted(10.0, 20.0, 10.0 * seconds, 0.0 * seconds)
    track = Track.of(frozen(seconds * SECOND, np.int64), frozen(lat), frozen(lon), np.array([0, len(lat)]))
    ends = {"origin_lat": lat[0], "origin_lon": lon[0], "destination_lat": lat[-1], "destination_lon": lon[-1]}
    steps = Steps.of(track, pl.DataFrame({"start": track.clock[0], "end": track.clock[-1], **ends}))
    assert describe(steps, np.array([0]), steps.offsets[1:] - 1)["silent_s"] == silent_s
