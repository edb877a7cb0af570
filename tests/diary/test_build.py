from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from tracks import BIKE, WALK, Log, commuter

import wayfare as wf
from wayfare import append_fixes
from wayfare.core import schemas
from wayfare.core.geodesy import distance_expr


def counts(log):
    diary = wf.build_diary(log.fixes())
    return diary.stops.height, diary.trips.height, diary.gaps.height


def test_a_commuter_has_a_home_a_job_tours_and_days():
    diary = wf.build_diary(commuter(days=3).fixes())
    assert diary.places["category"].to_list() == ["home", "work"]
    assert diary.stops["activity"].to_list() == ["home", "work"] * 3 + ["home"]
    assert set(diary.stops["activity_source"]) == {"inferred"}
    assert diary.tours["trips"].to_list() == [2, 2, 2]
    assert diary.trips["distance_m"].to_list() == pytest.approx([6000] * 6, rel=0.01)
    assert diary.days["complete"].to_list() == [False, True, True, False]
    # 8.4 of 24 hours at one end of 6 km and the rest at the other
    assert diary.days.row(1, named=True)["gyration_m"] == pytest.approx(2860, rel=0.02)


def test_the_day_the_clocks_go_back_has_25_hours():
    diary = wf.build_diary(Log(start=datetime(2024, 10, 26, tzinfo=UTC), step_s=1200).stay(72 * 60).fixes())
    assert diary.days["tracked_hours"].to_list() == [21, 25, 24, 2]


@pytest.mark.parametrize("step_s", [1, 30, 1200])
def test_any_sampling_rate(step_s):
    assert counts(Log(step_s=step_s).stay(120).go(9000, 0).stay(120).go(0, 0).stay(120)) == (3, 2, 0)


def test_a_wait_at_a_station_belongs_to_the_trip():
    log = Log().stay(60).go(600, 0, WALK).stay(12).go(15000, 0, 22).go(15500, 0, WALK).stay(60)
    diary = wf.build_diary(log.fixes())
    assert diary.stops.height == 2
    assert diary.legs["mode"].to_list() == ["walk", "train", "walk"]


def test_a_standstill_in_traffic_belongs_to_the_trip():
    assert counts(Log().stay(60).go(4000, 0).stay(6).go(9000, 0).stay(60)) == (2, 1, 0)


@pytest.mark.parametrize(("speed", "then"), [(13, (0, 0)), (13, (4000, 3000)), (WALK, (2500, 0)), (BIKE, (6000, 0))])
def test_a_short_errand_is_an_activity(speed, then):
    assert counts(Log().stay(60).go(1500, 0, speed).stay(7).go(*then, speed).stay(60)) == (3, 2, 0)


def test_what_a_person_does_there_on_other_days_counts():
    def last_day(log):
        return log.stay(60).go(600, 0, WALK).stay(12).go(6000, 2500).stay(60)

    regular = Log()
    for _ in range(3):
        regular.stay(60).go(600, 0, WALK).stay(90).go(0, 0, WALK)
    assert counts(last_day(Log()))[0] == 2
    assert counts(last_day(regular))[0] == 6 + 3


@pytest.mark.parametrize(
    ("minutes", "to", "expected"),
    [
        (70 * 60, None, (1, 0, 0)),
        (74 * 60, None, (2, 0, 1)),
        (25, (8000, 0), (2, 1, 0)),
        (600, (8000, 0), (2, 0, 1)),
        (600, (600, 0), (2, 0, 1)),
    ],
)
def test_silence(minutes, to, expected):
    assert counts(Log().stay(30).silence(minutes, to).stay(30)) == expected


def test_a_phone_that_sleeps_on_arrival_and_wakes_on_the_way():
    diary = wf.build_diary(Log().stay(30).go(5000, 0).silence(240, (4700, 0)).go(0, 0).stay(30).fixes())
    assert (diary.stops.height, diary.gaps.height) == (3, 0)
    assert abs(diary.stops["finished_at"][1] - diary.stops["started_at"][1] - timedelta(hours=4)) < timedelta(minutes=2)


def test_cleaning_counts_each_reason_and_keeps_flights():
    fixes = Log().stay(30).silence(180, (1_500_000, 0)).silence(300, (0, 0)).stay(30).fixes()
    row = pl.int_range(pl.len())
    fixes = fixes.with_columns(
        (pl.col("lat", "lon") + 0.02 * (row == 12)) * (row != 8),
        accuracy_m=pl.when(row == 20).then(900.0),
        rejected=pl.when(row == 25).then(pl.lit("no fix")),
    )
    diary = wf.build_diary(pl.concat([fixes, fixes[:2], fixes[3].with_columns(pl.col("lat") + 1e-3)]))
    assert dict(diary.ledger.select("reason", "fixes").rows()) == {
        "position (0, 0)": 1, "spike": 1, "poor accuracy": 1, "no fix": 1, "repeat": 2, "same time, other position": 1,
    }  # fmt: skip
    assert diary.trips["distance_m"].sum() > 2_900_000


@pytest.mark.parametrize("values", [(False, True, False, True), (None, "a", None, "b"), (0, 5, 0, 6), (None, 0, "", 1)])
def test_trips_by_follows_a_flag_or_an_id(values):
    fixes = Log().go(40_000, 0).fixes()
    part = pl.int_range(pl.len()) * 4 // pl.len()
    fixes = fixes.with_columns(fare=pl.lit(pl.Series(values, strict=False)).gather(part))
    diary = wf.build_diary(fixes, trips_by="Fare")
    assert diary.fixes.drop_nulls("trip_id").group_by("trip_id").len()["len"].to_list() == [26, 26]
    assert set(diary.gaps["reason"]) == {"between trips"}


def test_given_modes_make_legs():
    fixes = Log().stay(20).go(8000, 0).stay(20).fixes()
    label = pl.when(pl.col("lon") < 23.76).then(pl.lit("Taxi")).otherwise(pl.lit("subway"))
    legs = wf.build_diary(fixes.with_columns(mode=label)).legs
    assert legs.select("mode", "mode_source").rows() == [("car", "given"), ("train", "given")]


def test_imported_visits_and_journeys_keep_their_own_times_labels_and_distance():
    at = [datetime(2024, 6, 3, hour, minute, tzinfo=UTC) for hour, minute in [(5, 0), (7, 0), (7, 50), (7, 53), (8, 9)]]
    episodes = [("stop", "home", None, 0, 0), ("trip", "bus", 3456.0, 0, 1), ("stop", None, None, 1, 1)]
    rows = [
        ("me", time, 38.0 + 0.02 * place, 23.7, kind, start, end, label, None, metres)
        for (kind, label, metres, *places), start, end in zip([*episodes, ("trip", "walk", 99.0, 1, 0)], at, at[1:])  # noqa: B905
        for time, place in zip((start, end), places, strict=True)
    ]
    diary = wf.build_diary(pl.DataFrame(rows, schema=schemas.FIXES | schemas.IMPORTED_EPISODE, orient="row"))
    assert diary.stops.select("started_at", "finished_at").rows() == [(at[0], at[1]), (at[2], at[3])]
    assert diary.trips.select("mode", "mode_source", "distance_m").row(0) == ("bus", "imported", 3456)
    assert diary.places.select("category", "category_source").row(0) == ("home", "imported")


def test_a_tablet_left_at_home_gives_way_to_the_phone():
    phone = commuter().fixes().with_columns(log_source=pl.lit("phone"))
    tablet = Log(step_s=21).stay(48 * 60).fixes().with_columns(log_source=pl.lit("tablet"))
    diary = wf.build_diary(pl.concat([phone, tablet]))
    assert (diary.stops.height, diary.trips.height) == (3, 2)
    assert diary.stops["finished_at"][-1] == tablet["time"].max()
    assert diary.ledger["reason"].to_list() == ["overlapping source"]


@pytest.mark.parametrize("cut", [200, 545, 1000, 1475])
def test_appending_gives_what_a_rebuild_does_and_keeps_labels(cut):
    fixes = commuter(days=2).fixes()
    first = wf.build_diary(fixes[:cut])
    first = first.replace(stops=first.stops.with_columns(activity=pl.lit("nap"), activity_source=pl.lit("given")))
    newcomer = commuter(user="001").fixes()
    grown = append_fixes(first, pl.concat([fixes[cut - 50 :], newcomer]))
    whole = wf.build_diary(fixes)
    for name in ("stops", "trips"):
        columns = [name[:-1] + "_id", "started_at", "finished_at"]
        assert getattr(grown, name).filter(user_id="007").select(columns).equals(getattr(whole, name).select(columns))
    assert grown.stops.filter(activity="nap", activity_source="given")["stop_id"].equals(first.stops["stop_id"])
    assert dict(grown.people.select("user_id", "number").rows()) == {"007": 0, "001": 1}
    assert grown.ledger.rows() == [("007", "repeat", 50)]


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_next_to_nothing(rows):
    fixes = commuter().fixes()[:rows]
    assert wf.build_diary(fixes).fixes.height == rows
    assert wf.find_stops(fixes).is_empty()


def test_the_town_s_activities_are_found():
    town = wf.simulate.town(people=8, days=7, seed=3)
    wanted = town.diary.stops.filter(pl.col("finished_at") - pl.col("started_at") >= timedelta(minutes=5))
    pairs = wanted.join(wf.build_diary(town.fixes).stops, on="user_id").filter(
        pl.col("started_at") < pl.col("finished_at_right"),
        pl.col("finished_at") > pl.col("started_at_right"),
        distance_expr("lat", "lon", "lat_right", "lon_right") < 150,
    )
    assert pairs["stop_id"].n_unique() >= 0.9 * wanted.height


@pytest.mark.parametrize("hole", [(20, 45), (35, 500), (0, 700), (400, 620)])
def test_a_file_that_fills_a_hole_in_another_is_kept(hole):
    fixes = commuter(days=2).fixes()
    source = pl.when(pl.int_range(pl.len()).is_between(*hole)).then(pl.lit("b")).otherwise(pl.lit("a"))
    diary = wf.build_diary(fixes.with_columns(log_source=source))
    assert diary.ledger.is_empty()
    assert diary.trips.equals(wf.build_diary(fixes).trips)


@pytest.mark.parametrize("tablet_minutes", [(0, 900), (200, 300)])
def test_a_tablet_at_home_does_not_fill_the_phone_s_silence_at_work(tablet_minutes):
    phone = Log().stay(30).go(6000, 0).stay(10).silence(330).stay(10).go(0, 0).stay(30).fixes()
    tablet = Log(step_s=60).stay(900).fixes()[slice(*tablet_minutes)]
    both = pl.concat([phone.with_columns(log_source=pl.lit("p")), tablet.with_columns(log_source=pl.lit("t"))])
    assert wf.build_diary(both).trips.height == 2


@pytest.mark.parametrize(("word", "mode"), [("e-scooter", "e-scooter"), (" Tuk-Tuk", "Tuk-Tuk"), ("FERRY", "ferry")])
def test_a_mode_of_the_user_s_own_is_kept(word, mode):
    legs = wf.build_diary(commuter().fixes().with_columns(mode=pl.lit(word))).legs
    assert set(legs.select("mode", "mode_source").rows()) == {(mode, "given")}


@pytest.mark.parametrize("word", [3, "3D", "A", "", "unknown"])
def test_a_receiver_s_mode_is_no_label(word):
    assert set(wf.build_diary(commuter().fixes().with_columns(mode=pl.lit(word))).legs["mode_source"]) == {"inferred"}


@pytest.mark.parametrize(("step_s", "seconds", "stops"), [(5, 280, 0), (5, 305, 1), (60, 260, 1)])
def test_a_stop_lasts_its_minimum_as_far_as_the_fixes_tell(step_s, seconds, stops):
    assert counts(Log(step_s=step_s).go(9000, 0, 15).stay(seconds / 60).go(0, 0, 15))[0] == stops


def sleeper(nights):
    log = Log(step_s=300, start=datetime(2024, 6, 3, 9, tzinfo=UTC))
    for day, east in enumerate(nights):
        log.go(east, 9000).until(24 * day + 6).go(east, 0).until(24 * day + 22)
    return log


def test_nights_that_drift_are_at_one_home():
    diary = wf.build_diary(sleeper([0, 0, 0, 0, 130, 170, 0, -120, 200, 0]).fixes())
    assert diary.stops.filter(pl.col("lat") < 38)["place_id"].n_unique() == 1
    assert set(diary.stops.filter(pl.col("lat") < 38)["activity"]) == {"home"}


def test_each_home_has_the_dates_on_which_it_held():
    diary = wf.build_diary(sleeper([0] * 110 + [5000] * 40 + [0] + [5000] * 60).fixes())
    homes = diary.places.filter(role="home").select("held_from", "held_until").rows()
    assert homes == [(date(2024, 6, 3), date(2024, 9, 21)), (date(2024, 9, 21), date(2024, 12, 31))]
    visit = diary.stops.filter(place_id=diary.places.filter(role="home")["place_id"][0])[-1]
    assert visit["activity"][0] != "home"


def test_one_person_by_name():
    diary = wf.build_diary(pl.concat([commuter(user=user).fixes() for user in ("020", "0", "2")]))
    assert diary.of_people("020").people["user_id"].to_list() == ["020"]


@pytest.mark.parametrize(
    ("minutes", "metres", "trips"),
    [(2, 900, 0), (5, 900, 0), (10, 400, 1), (10, 900, 0), (15, 900, 2), (15, 4000, 0), (20, 4000, 1)],
)
def test_one_far_fix_amid_a_stay_is_a_trip_only_if_there_was_time_for_an_errand(minutes, metres, trips):
    log = Log(step_s=120).stay(60).silence(minutes, to=(metres, 0)).silence(minutes, to=(0, 0)).stay(60)
    assert wf.build_diary(log.fixes()).trips.height == trips
