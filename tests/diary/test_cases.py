import json

import pytest

import wayfare as wf
from wayfare.core.geodesy import distance_m


def test_every_shared_case(shared):
    for name, expected in json.loads((shared / "cases" / "expected.json").read_text()).items():
        file = shared / "cases" / f"{name}.csv"
        if "error_mentions" in expected:
            with pytest.raises(wf.WayfareError, match=expected["error_mentions"]):
                wf.read_fixes(file)
            continue
        diary = wf.build_diary(wf.read_fixes(file))
        stops = diary.stops
        for key, value in expected.items():
            match key:
                case "removed":
                    assert diary.ledger["fixes"].sum() == value, name
                case "places_at_least":
                    assert diary.places.height >= value, name
                case "longest_stop_minutes":
                    longest = (stops["finished_at"] - stops["started_at"]).max().total_seconds() / 60
                    assert value[0] <= longest <= value[1], name
                case "first_stop_near":
                    assert distance_m(stops["lat"][0], stops["lon"][0], *value) < 50, name
                case "timezones":
                    assert stops["timezone"].to_list() == value, name
                case _:
                    assert getattr(diary, key).height == value, (name, key)
