import json
from datetime import date

import polars as pl
import pytest

from wayfare import Diary
from wayfare.core.jsonable import jsonable
from wayfare.diary.summary import summarise


def two_people(weights):
    return Diary(
        people={"user_id": ["a", "b"], "weight": weights, "fixes": [90, 7]},
        trips={"user_id": ["a", "a", "b"], "mode": ["car", "car", "walk"], "distance_m": [4000.0, 6000.0, 500.0]},
        days={
            "user_id": ["a", "b", "b", "b"],
            "date": [date(2025, 5, day) for day in (5, 5, 6, 7)],
            "tracked_hours": [24.0, 24.0, 0.0, 2.0],
            "trips": [2, 1, 0, 0],
            "distance_m": [10_000.0, 500.0, 0.0, 0.0],
            "complete": [True, True, False, False],
        },
        ledger={"user_id": ["a", "b"], "reason": ["spike", "spike"], "fixes": [1, 2]},
    )


def test_rates_count_complete_days_only():
    facts = summarise(two_people([None, None]))
    assert (facts["days"], facts["complete_days"], facts["trips_per_day"]) == (3, 2, 1.5)
    assert (facts["fixes_read"], facts["fixes_removed"], facts["median_trip_m"]) == (100, {"spike": 3}, 4000)


def test_weights_change_rates_and_shares_but_not_counts():
    facts = summarise(two_people([1.0, 3.0]))
    assert (facts["trips"], facts["trips_per_day"], facts["median_trip_m"]) == (3, 1.25, 500)
    assert facts["modes_pct"] == pytest.approx({"walk": 60, "car": 40})


def test_a_diary_prints_its_summary():
    printed = repr(two_people([1.0, 3.0]))
    assert printed.startswith("Diary of 2 people, 2025-05-05 to 2025-05-07 (rates and shares are weighted)")
    assert "97 kept of 100 (3 spike)" in printed and "walk 60%, car 40%" in printed


def test_an_empty_diary_has_no_rates():
    facts = json.loads(json.dumps(jsonable(summarise(Diary()))))
    assert (facts["people"], facts["trips_per_day"], facts["modes_pct"]) == (0, None, {})
    assert "0 stops" in repr(Diary(stops=pl.DataFrame()))
