from datetime import UTC, date, datetime, time
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wayfare as wf
from wayfare.diary.summary import summarise

DAY = """person,date,start,end,mode,distance (km),purpose
007,2024-03-15,0735,0800,bus,4.5,work
007,2024-03-15,2350,0020,car,12,visit
007,2024-03-15,0130,0150,car,12,home
b,2024-03-15,900,915,walk,-9,shop
b,2024-03-15,1000,1015,walk,1,home
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "trips.csv").write_text(text)
        return wf.read_trips(tmp_path / "trips.csv", **options)

    return read


def at(day, hour, minute=0):
    return datetime(2024, 3, day, hour, minute)


def test_a_survey_day_runs_past_midnight(read):
    diary = read(DAY)
    assert diary.trips["user_id"].to_list() == ["007"] * 3 + ["b"] * 2
    assert diary.trips["started_at"].to_list()[:3] == [at(15, 7, 35), at(15, 23, 50), at(16, 1, 30)]
    assert diary.trips["finished_at"].to_list()[:3] == [at(15, 8), at(16, 0, 20), at(16, 1, 50)]
    assert diary.trips["distance_m"].to_list() == [4500, 12000, 12000, None, 1000]
    assert diary.days.select("date", "trips").rows() == [(date(2024, 3, 15), 3), (date(2024, 3, 15), 2)]


def test_every_trip_has_a_stop_before_and_after(read):
    diary = read(DAY)
    stops = {stop["stop_id"]: stop for stop in diary.stops.to_dicts()}
    assert len(stops) == 7
    for trip in diary.trips.to_dicts():
        assert stops[trip["origin_stop_id"]]["finished_at"] == trip["started_at"]
        assert stops[trip["destination_stop_id"]]["started_at"] == trip["finished_at"]
    assert diary.stops["activity"].to_list() == [None, "work", "visit", "home", None, "shop", "home"]
    assert diary.stops["started_at"].null_count() == diary.stops["finished_at"].null_count() == 2


@pytest.mark.parametrize(
    ("start", "end"),
    [("7:35", "19:05"), ("7:35 AM", "7:05 PM"), ("7.35", "19.05"), ("735", "1905"), ("07:35:00", "19h05"),
     ("0.315972222", "0.795138889"), ("2024-03-15 07:35", "19:05"), ("15/03/2024 07:35", "15/03/2024 19:05")],
)  # fmt: skip
def test_ways_to_write_a_time(read, start, end):
    trip = read(f"person,date,start,end\na,15/03/2024,{start},{end}\n").trips
    assert trip.select("started_at", "finished_at").row(0) == (at(15, 7, 35), at(15, 19, 5))


def test_typed_columns_and_durations():
    table = pl.DataFrame({"user_id": [1], "date": [date(2024, 3, 15)], "start": [time(7, 35)], "duration_min": [25]})
    assert wf.read_trips(table.to_pandas()).trips["finished_at"][0] == at(15, 8)


def test_minutes_since_midnight_need_the_mapping(read):
    text = "person,date,start,end\na,2024-03-15,455,480\n"
    with pytest.raises(wf.InputError, match="'480', which is not a time of day"):
        read(text)
    assert read(text, mapping={"clock": "minutes"}).trips["started_at"][0] == at(15, 7, 35)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end\n7:00,8:00\n", "No user_id column"),
        ("person,start,end\na,7:00,8:00\na,8:10,8:20\n,9:00,9:30\n", "row 3 has no person"),
        ("person,start,end\na,7:00,8:00\na,9:00,9:20\na,noonish,13:00\n", "row 3 of column 'start'"),
        ("person,start,end\na,7.5,8.75\n", "several ways"),
        ("person,date,start,end\na,03/04/2024,7:00,8:00\n", "--date-order"),
        ("person,weekday,start,end\na,1,7:00,8:00\n", r"\[weekday\]"),
        ("person,start,end,lat,lon\na,7:00,8:00,116.3,39.9\n", "swapped"),
        ("person,start,end\n", "no trips"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(wf.InputError, match=message):
        read(text)


def test_slips_are_kept_and_told(read):
    text = "person,start,end,mode\na,8:00,7:50,car\na,9:00,9:30,bus\na,9:00,9:30,bus\na,9:20,9:40,car\na,-9,-9,walk\n"
    with pytest.warns(wf.WayfareWarning) as told:
        diary = read(text)
    assert diary.trips["mode"].to_list() == ["car", "bus", "car", "walk"]
    assert len(told) == 4
    assert not (diary.stops["finished_at"] < diary.stops["started_at"]).any()


def test_a_distance_without_a_unit_is_not_guessed(read):
    text = "person,start,end,distance\na,7:00,8:00,3\n"
    with pytest.warns(wf.WayfareWarning, match="no unit"):
        assert read(text).trips["distance_m"][0] is None
    assert read(text, columns={"distance_mi": "distance"}).trips["distance_m"][0] == 4828.032
    assert read(text.replace(",3", ",3 km")).trips["distance_m"][0] == 3000


def test_the_callers_ids_come_back(read):
    text = "trip_id,person,start,end\n{},a,9:00,9:30\n{},a,7:00,8:00\n"
    assert read(text.format(41, 7)).trips["trip_id"].to_list() == [7, 41]
    assert read(text.format("x", "01")).trips["given_trip_id"].to_list() == ["01", "x"]


def test_people_numbered_within_households_stay_apart(read):
    diary = read("household,person,start,end\nh1,1,7:00,8:00\nh2,1,7:30,8:30\n")
    assert diary.people.select("user_id", "household").rows() == [("h1-1", "h1"), ("h2-1", "h2")]


def test_weights_and_those_who_stayed_home(read):
    people = {"person": ["007", "b", "c"], "household": ["h", "k", "k"], "weight": [1.0, 2.0, 7.0]}
    diary = read(DAY, people=people)
    assert diary.days.row(2)[:2] == ("c", date(2024, 3, 15))
    assert summarise(diary)["trips_per_day"] == pytest.approx((3 * 1 + 2 * 2 + 0 * 7) / 10)
    with pytest.raises(wf.InputError, match="Nobody in the trips"):
        read(DAY, people={"person": ["x"]})


def test_a_weekday_with_no_date(read):
    diary = read("person,day,start,end\na,Sun,7:00,8:00\na,Monday,7:00,8:00\n")
    assert diary.trips["started_at"].dt.weekday().to_list() == [7, 1]
    assert not diary.info["dated"]
    assert diary.stops.height == 3


def test_an_unsurveyed_day_or_a_skipped_number_breaks_the_stop(read):
    text = "person,date,trip no,start,end\na,2024-03-15,1,7:00,8:00\na,2024-03-{},{},9:00,9:30\n"
    assert [read(text.format(*second)).stops.height for second in ((15, 2), (15, 3), (16, 1), (20, 1))] == [3, 4, 3, 4]


def test_zones_come_from_the_option_the_offset_or_the_position(read):
    text = "person,start,end{}\na,2024-03-15T07:00{z},2024-03-15T08:00{z}{}\n"
    for diary in (
        read(text.format("", "", z=""), tz="Europe/Athens"),
        read(text.format("", "", z="+02:00")),
        read(text.format(",lat,lon", ",37.98,23.72", z="")),
    ):
        start, zone = diary.trips.select("started_at", "timezone").row(0)
        assert start == datetime(2024, 3, 15, 5, tzinfo=UTC)
        assert diary.trips["started_at"].dt.convert_time_zone(zone).dt.hour()[0] == 7


def test_places_and_tours(read):
    diary = read(
        "person,date,start,end,origin purpose,purpose,place type,lat,lon\n"
        "a,2024-03-15,7:00,8:00,Home,Work,office,38.0,23.7\n"
        "a,2024-03-15,12:00,12:10,,Eat,cafe,38.01,23.7\n"
        "a,2024-03-15,13:00,13:10,,work,office,38.0001,23.7\n"
        "a,2024-03-15,17:00,18:00,,Home,,38.1,23.7\n"
    )
    assert diary.places.select("visits", "category", "category_source").rows() == [
        (2, "office", "given"),
        (1, "cafe", "given"),
        (1, "home", "inferred"),
    ]
    assert diary.stops["activity"].n_unique() == 3
    assert diary.tours["trips"].to_list() == [4]


def test_row_order_changes_nothing():
    trips = wf.simulate.town(people=3, days=5, phones=["motion"]).reported().trips
    one, other = wf.read_trips(trips), wf.read_trips(trips.sample(fraction=1, shuffle=True, seed=1))
    for name, table in one.small_tables().items():
        assert_frame_equal(table, getattr(other, name))


@pytest.mark.filterwarnings("ignore::wayfare.WayfareWarning")
def test_the_us_survey_is_read_untouched(shared):
    mapping = Path(__file__).parents[2] / "docs" / "examples" / "nhts2022.toml"
    diary = wf.read_trips(shared / "data" / "nhts2022" / "tripv2pub.csv.gz", mapping=mapping)
    assert (diary.trips.height, diary.people.height) == (31_074, 10_592)
    first = diary.trips.row(0, named=True)
    assert (first["user_id"], first["mode"], f"{first['started_at']:%a %H:%M}") == ("9000013002-01", "car", "Sun 14:35")
    assert diary.stops["activity"].to_list()[:3] == ["home", "leisure", "home"]


def test_the_command(tmp_path, wayfare_command):
    (tmp_path / "trips.csv").write_text("H;P;A;B;why\n1;1;0735;0800;03\n1;1;1700;1730;1\n")
    (tmp_path / "map.toml").write_text(
        '[columns]\nuser_id = ["H", "P"]\nstarted_at = "A"\nfinished_at = "B"\nactivity = "why"\n'
        "[activity]\nhome = 1\nwork = [3, 4]\n"
    )
    given = [tmp_path / "trips.csv", "--mapping", tmp_path / "map.toml", "-o", tmp_path / "diary"]
    assert "Add --reported" in wayfare_command("diary", *given, status=2).err
    assert "--append is for logs" in wayfare_command("diary", "--reported", "--append", *given, status=2).err
    wayfare_command("diary", "--reported", *given)
    assert wf.Diary.load(tmp_path / "diary").stops["activity"].to_list() == [None, "work", "home"]


def test_a_sheet_as_people_type_it(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Travel diary, spring"],
        [],
        ["Person", "Date", "Departure time", "Arrival time", "Purpose"],
        ["anna", date(2024, 3, 15), time(7, 35), time(8), "Work"],
        [None, None, time(23, 50), "0:20", "home"],
        ["ben", date(2024, 3, 15), "9:00", time(9, 15), "work."],
        [None, None, time(10), time(10, 15), "Work"],
    ):
        book.active.append(row)
    book.active.merge_cells("A4:A5")
    book.save(tmp_path / "diary.xlsx")
    with pytest.warns(wf.WayfareWarning, match="row above"):
        diary = wf.read_trips(tmp_path / "diary.xlsx")
    assert diary.trips.select("user_id", "started_at", "finished_at").rows()[1:3] == [
        ("anna", at(15, 23, 50), at(16, 0, 20)),
        ("ben", at(15, 9), at(15, 9, 15)),
    ]
    assert set(diary.stops["activity"]) == {None, "Work", "home"}


def test_ids_that_look_like_one_person_are_told(read):
    with pytest.warns(wf.WayfareWarning, match="'Anna' and 'anna' are read as two"):
        read("person,start,end\nanna,7:00,8:00\nAnna,9:00,9:30\n")


def test_missing_codes_can_belong_to_one_column(read):
    diary = read("person,start,end,km,purpose\na,7:00,8:00,99,99\n", mapping={"missing": {"Purpose": 99}})
    assert (diary.trips["distance_m"][0], diary.stops["activity"][1]) == (99_000, None)
