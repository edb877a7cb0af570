"""What a survey's columns can mean, and the headings under which each is usually found, likeliest first."""

_ORIGIN = ("origin", "orig", "start", "from", "o")
_DESTINATION = ("destination", "dest", "end", "to", "d")


def _each(firsts: tuple[str, ...], seconds: str) -> tuple[str, ...]:
    return tuple(f"{first} {second}".strip() for first in firsts for second in seconds.split(" "))


def _times(words: str) -> tuple[str, ...]:
    return _each(tuple(words.split()), "at datetime timestamp time ")


def _distances(units: str) -> tuple[str, ...]:
    return _each(("distance", "trip distance", "dist", "length", "trip length", "distance in", "trip", ""), units)


USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "user_id": (
        *_each(("user", "person", "respondent", "participant", "traveller", "traveler"), "id  no number num"),
        "pid",
        "uid",
    ),
    "household": (*_each(("household", "hh"), "id  no number"), "house id", "hid"),
    "weight": ("person weight", "weight", "expansion factor"),
    "trip_id": ("trip_id", "report_id"),
    "trip_number": (*_each(("trip",), "number no num nr seq sequence"), "sequence", "seq"),
    "date": ("date", *_each(("travel", "survey", "diary", "trip", "start", "departure"), "date")),
    "end_date": _each(("end", "finish", "arrival"), "date"),
    "month": ("year month", "survey month"),
    "weekday": ("weekday", "day of week", "dow"),
    "day": ("day", *_each(("travel", "survey", "diary"), "day"), "day number", "day no"),
    "started_at": (*_times("started start departure depart departed dep begin left leave"), "time of departure"),
    "finished_at": (*_times("finished finish ended end arrival arrive arrived arr"), "time of arrival"),
    "duration_min": _each(("duration", "travel time", "trip duration"), "min mins minutes"),
    "timezone": ("timezone", "tz"),
    "mode": ("mode", *_each(("main", "travel", "transport", "trip"), "mode"), "mode of transport", "transport"),
    "distance_m": tuple(name for name in _distances("m metres meters") if name != "m"),
    "distance_km": _distances("km kilometres kilometers"),
    "distance_mi": _distances("mi miles"),
    "distance": ("distance", "trip distance", "dist", "trip length"),
    "activity": (*_each(("", *_DESTINATION, "trip"), "activity purpose"), "activity at destination"),
    "category": _each(("", *_DESTINATION), "place_category category place_type location_type"),
    "place": _each(("", *_DESTINATION), "place_id place place_name"),
    "destination_lat": _each((*_DESTINATION, ""), "lat latitude"),
    "destination_lon": _each((*_DESTINATION, ""), "lon lng long longitude"),
    "origin_activity": _each(_ORIGIN, "activity purpose"),
    "origin_category": _each(_ORIGIN, "place_category category place_type location_type"),
    "origin_place": _each(_ORIGIN, "place_id place place_name"),
    "origin_lat": _each(_ORIGIN, "lat latitude"),
    "origin_lon": _each(_ORIGIN, "lon lng long longitude"),
}
