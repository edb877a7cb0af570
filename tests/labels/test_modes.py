"""The default mode: from motion alone, with a map and timetables, and with a few labels."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tracks import Log

import wayfare as wf
from wayfare.simulate.motion import journeys


def judged(truth, legs):
    """Each minute of true travel, with what was found then."""
    minutes = pl.datetime_ranges("started_at", "finished_at", "1m", closed="left")
    true = truth.drop_nulls("mode").select(
        "user_id", pl.col("^(mode|line|boarded)$").name.prefix("true_"), time=minutes
    )
    cases = true.explode("time").drop_nulls("time")
    cases = cases.join_asof(legs, left_on="time", right_on="started_at", by="user_id", check_sortedness=False)
    return cases.filter(pl.col("time") < pl.col("finished_at")).with_columns(
        right=pl.col("mode") == pl.col("true_mode")
    )


@pytest.fixture(scope="module")
def town():
    return wf.simulate.town(people=12, days=4, seed=11)


@pytest.fixture(scope="module")
def world(town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    town.write_osm(folder / "town.osm.pbf")
    town.write_gtfs(folder / "town.zip")
    return {"osm": folder / "town.osm.pbf", "gtfs": folder / "town.zip"}


@pytest.fixture(scope="module")
def plain(town):
    return wf.build_diary(town.fixes)


@pytest.fixture(scope="module")
def mapped(town, world):
    return wf.build_diary(town.fixes, **world)


def test_unseen_journeys_are_named_rightly_and_as_surely_as_is_said():
    simulated = journeys(people=120, trips=8, seed=99)
    cases = judged(simulated.truth, wf.build_diary(simulated.fixes).legs).filter(pl.col("mode") != "unknown")
    assert cases["right"].mean() > 0.75
    assert cases["mode_probability"].mean() == pytest.approx(cases["right"].mean(), abs=0.06)
    assert cases.filter(pl.col("mode_probability") < 0.6)["right"].mean() < 0.7


def test_a_map_and_a_timetable_help_and_name_the_lines(town, plain, mapped):
    without, with_them = (judged(town.diary.legs, diary.legs) for diary in (plain, mapped))
    assert 0.88 < without["right"].mean() <= with_them["right"].mean()
    rides = with_them.filter(pl.col("true_mode").is_in(["bus", "train"]))
    assert rides["line"].eq_missing(rides["true_line"]).mean() > 0.8
    assert rides["boarded"].eq_missing(rides["true_boarded"]).mean() > 0.7
    assert plain.legs["line"].is_null().all()


def test_a_map_of_another_place_changes_nothing(town, world):
    elsewhere = town.fixes.with_columns(pl.col("lon") + 1.5)
    with pytest.warns(wf.WayfareWarning, match="does not cover"):
        legs = wf.build_diary(elsewhere, **world).legs
    assert_frame_equal(legs.drop("vehicle"), wf.build_diary(elsewhere).legs.drop("vehicle"), abs_tol=2e-3)


def test_labelling_later_or_appending_gives_what_building_with_the_map_does(town, plain, mapped, world):
    early = pl.col("time") < pl.col("time").min() + timedelta(days=2)
    grown = wf.append_fixes(wf.build_diary(town.fixes.filter(early), **world), town.fixes.filter(~early))
    for diary in wf.label_diary(plain, **world), grown:
        assert_frame_equal(diary.legs.drop("leg_id", "trip_id"), mapped.legs.drop("leg_id", "trip_id"), abs_tol=2e-3)


def test_the_commands_take_a_map_and_a_timetable(town, mapped, world, tmp_path, wayfare_command):
    town.fixes.write_parquet(logs := tmp_path / "logs.parquet")
    options = ["--osm", world["osm"], "--gtfs", world["gtfs"]]
    wayfare_command("diary", logs, "-o", tmp_path / "at-once", *options)
    wayfare_command("diary", logs, "-o", tmp_path / "later")
    wayfare_command("label", tmp_path / "later", *options)
    for name in "at-once", "later":
        assert wf.Diary.load(tmp_path / name).legs["mode", "line"].equals(mapped.legs["mode", "line"])


def test_a_line_goes_when_its_leg_is_corrected(mapped):
    leg = mapped.legs.drop_nulls("line")["leg_id"][0]
    edits = pl.DataFrame({"target": ["leg"], "id": [leg], "field": ["mode"], "value": ["car"]})
    assert wf.edit_diary(mapped, edits).legs.filter(leg_id=leg).select("vehicle", "line").row(0) == (None, None)


def test_a_diary_put_together_by_hand_gets_the_default(town):
    stripped = town.diary.replace(legs=town.diary.legs.with_columns(mode=None, mode_source=None))
    legs = wf.label_diary(stripped).legs
    assert legs["leg_id"].equals(town.diary.legs["leg_id"])
    assert judged(town.diary.legs, legs)["right"].mean() > 0.85


def test_one_label_reaches_the_same_ride_on_other_days():
    log = Log(step_s=60)
    for day in range(6):
        log.until(24 * day + 1).go(5000, 0, 7).until(24 * day + 9).go(0, 0, 7).until(24 * day + 23)
    diary = wf.build_diary(log.fixes())
    other = "bus" if diary.legs["mode"][0] != "bus" else "car"
    edits = pl.DataFrame({"target": "leg", "id": [0, 1, 2], "field": "mode", "value": other})
    told = wf.edit_diary(diary, edits).legs[3:]
    assert set(told["mode_source"]) == {"inferred"}
    assert (told["mode"] == other).all() or (told["mode_probability"] < diary.legs["mode_probability"][3:] - 0.1).all()


@pytest.mark.parametrize("km", [5, 12])
def test_a_trip_with_no_fix_has_no_sure_mode(km):
    trip = wf.build_diary(Log(step_s=1200).stay(60).silence(20, (km * 1000, 0)).stay(60).fixes()).trips.row(
        0, named=True
    )
    assert trip["mode"] == "unknown" or trip["mode_probability"] < 0.75


def test_a_leap_in_a_tunnel_is_no_flight_but_a_far_one_is():
    tunnel = Log().stay(30).go(500, 0, 1.3).silence(1, (9000, 0)).go(9500, 0, 1.3).stay(30)
    flight = Log().stay(90).silence(150, (900_000, 0)).stay(90)
    assert "plane" not in wf.build_diary(tunnel.fixes()).legs["mode"]
    assert wf.build_diary(flight.fixes()).trips["mode"].to_list() == ["plane"]


def test_a_vehicle_for_hire_has_one_mode_and_no_home():
    log, rng = Log(step_s=60), np.random.default_rng(0)
    for day in range(3):
        for _ in range(14):
            log.go(*rng.uniform(-4000, 4000, 2), rng.choice([3, 9, 14, 18]))
        log.go(0, 0).until(24 * day + 23)
    moving = pl.col("lat").diff().abs() + pl.col("lon").diff().abs() > 5e-4
    fixes = log.fixes().with_columns(occupied=moving.fill_null(False) & (pl.int_range(pl.len()) % 20 < 12))
    diary = wf.build_diary(fixes, trips_by="occupied")
    assert diary.people["is_vehicle"].all()
    assert set(diary.legs["mode"]) == {"car"}
    assert diary.legs.height == diary.trips.height
    assert diary.places["role"].is_null().all()


def working_week(spots, step_s, hours):
    """Ten-minute halts between runs to these spots, for so many hours a day."""
    log, spots = Log(step_s=step_s), iter(spots)
    for day in range(5):
        began = log.rows[-1][0]
        while log.rows[-1][0] - began < hours * 3600:
            log.go(*next(spots), 6).stay(10)
        log.go(0, 0, 6).until(24 * day + 24)
    return wf.build_diary(log.fixes())


@pytest.mark.parametrize("step_s", [60, 180, 300])
def test_a_taxi_that_is_seldom_heard_from_is_a_car(step_s):
    diary = working_week(np.random.default_rng(0).uniform(-9000, 9000, (200, 2)), step_s, hours=7.5)
    assert diary.people["is_vehicle"].all()
    assert set(diary.legs["mode"]) == {"car"}


def test_as_many_hours_between_two_spots_make_no_vehicle():
    diary = working_week([(9000, 0), (0, 0)] * 100, 180, hours=7.5)
    assert not diary.people["is_vehicle"].any()
    assert "home" in diary.places["role"]
