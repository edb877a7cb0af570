"""KML and KMZ: tracks, or failing those, placemarks with a time or a span of time."""

from collections.abc import Iterator

import polars as pl

from wayfare.core.errors import InputError
from wayfare.formats.files.streams import ZIP_MAGIC, ReadOptions, Source
from wayfare.formats.files.xmltext import Element, records
from wayfare.formats.logs.episodes import episodes_frame, trip_rows, visit_rows
from wayfare.formats.logs.points import Row, point_frames

_TIME_TAGS = ("TimeStamp/{*}when", "TimeSpan/{*}begin", "TimeSpan/{*}end")


def read(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    found: dict[str, list[Row]] = {"tracks": [], "episodes": [], "marks": [], "untimed": []}  # the best first
    for placemark in _placemarks(source):
        for track in placemark.iterfind(".//{*}Track"):
            found["tracks"] += _track(track, source.name)
        shapes = placemark.findall(".//{*}Point/{*}coordinates") + placemark.findall(".//{*}LineString/{*}coordinates")
        tuples = " ".join(" ".join(shape.text or "" for shape in shapes).split()).replace(", ", ",").split()
        if not (path := [_position(text.split(",")) for text in tuples]):
            continue
        name, when, begin, end = (placemark.findtext(f"{{*}}{tag}") for tag in ("name", *_TIME_TAGS))
        data = {item.get("name"): item.findtext("{*}value") for item in placemark.iterfind(".//{*}Data")}
        if begin and end and {"Category", "Distance"} <= data.keys():  # a day saved from Google Maps
            trip = trip_rows(begin, end, path[0][:2], path[-1][:2], data["Category"], data["Distance"])
            found["episodes"] += trip if path[1:] else visit_rows(begin, end, path[0][:2], name, name)
        elif begin and end:
            found["marks"] += [[begin, *path[0]], *([None, *point] for point in path[1:-1]), [end, *path[-1]]]
        elif (when or begin) and len(path) == 1:
            found["marks"].append([when or begin, *path[0]])
        else:
            found["untimed"] += [[None, *point] for point in path]
    rows = next(filter(None, found.values()), [])
    if rows is found["episodes"]:
        yield episodes_frame(rows, source.name, "Timeline KML")
    else:  # in KML, a time with no zone is local
        yield from point_frames(rows, ("time", "lat", "lon", "altitude_m"), source.name, options.tz)


def _placemarks(source: Source) -> Iterator[Element]:
    files = [source]
    if source.read(4) == ZIP_MAGIC:
        names = [name for name in source.archive().members if name.lower().endswith(".kml") and "__MACOSX" not in name]
        if not (files := [Source(source.path, (*source.members, name)) for name in names]):
            raise InputError(f"{source.name} holds no .kml file.")
    for _, placemark in (found for file in files for found in records(file, "kml", "Placemark")):
        if placemark is None:  # a track lists its times first, so part of one is of no use
            raise InputError(f"{source.name} is cut short or damaged within a placemark.")
        yield placemark


def _position(numbers: list[str]) -> Row:
    lon, lat, height = [*numbers, None, None, None][:3]
    return [lat, lon, height]


def _track(track: Element, name: str) -> list[Row]:
    times = [when.text for when in track.iterfind("{*}when")]
    points = [(coord.text or "").replace(",", " ").split() for coord in track.iterfind("{*}coord")]
    if times and len(times) != len(points):
        raise InputError(f"A track in {name} has {len(times):,} times for {len(points):,} positions.")
    return [[time, *_position(point)] for time, point in zip(times or [None] * len(points), points, strict=True)]
