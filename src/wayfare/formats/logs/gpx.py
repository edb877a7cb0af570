"""GPX 1.0 and 1.1, in and out. Times are UTC unless they say otherwise."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from xml.sax.saxutils import escape

import polars as pl

from wayfare.formats.files.streams import ReadOptions, Source
from wayfare.formats.files.xmltext import Element, local_name, records
from wayfare.formats.logs.points import Row, mode_of, point_frames

_NAMES = ("time", "lat", "lon", "altitude_m", "accuracy_m", "rejected", "mode")
_ACCURACY = re.compile(r"(?i)h_?acc|acc|(horizontal_?|gps_?)?accuracy(_?horizontal)?")  # in an extension


def read(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    return point_frames(_rows(source), _NAMES, source.name)


def _rows(source: Source) -> Iterator[Row]:
    """Track points. Waypoints and routes are marks and plans, and count only in a file with no track."""
    marks: list[Row] = []
    has_track, typed, mode = False, None, None
    for name, element in records(source, "gpx", "trkpt", "wpt", "rtept", "type"):
        if element is None:
            yield ()
        elif name == "trkpt":
            has_track = True
            yield _values(element, mode if mode and typed in element.iterancestors() else None)
        elif name in ("wpt", "rtept"):
            marks.append(_values(element, None))
        elif _name(element.getparent().tag) == "trk":
            typed, mode = element.getparent(), mode_of(element.text)
    yield from () if has_track else marks


@lru_cache(maxsize=256)
def _name(tag: object) -> str:
    return "accuracy" if _ACCURACY.fullmatch(name := local_name(tag)) else name


def _values(point: Element, mode: str | None) -> Row:
    values = {}
    for part in point[:]:  # lxml makes a list sooner than an iterator, and few points have deeper parts
        values[_name(part.tag)] = part.text
        if len(part):
            values |= {_name(inner.tag): inner.text for inner in part.iterdescendants()}
    rejected = "no fix" if values.get("fix") == "none" else None
    return (
        values.get("time"),
        point.get("lat"),
        point.get("lon"),
        values.get("ele"),
        values.get("accuracy"),
        rejected,
        mode,
    )


def write_gpx(waypoints: pl.DataFrame, tracks: Iterable[tuple[str, str | None, pl.DataFrame]], path: Path) -> None:
    """Waypoints are lat, lon, name and perhaps time. A track is a name, a type, and fixes with a `segment` column."""
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<gpx version="1.1" creator="Wayfare" xmlns="http://www.topografix.com/GPX/1/1">\n')
        for start, name in zip(_opened(waypoints, "wpt"), waypoints["name"], strict=True):
            file.write(f"{start}{_element('name', name)}</wpt>\n")
        for name, kind, fixes in tracks:
            file.write(f"<trk>{_element('name', name)}{_element('type', kind)}\n")
            points = pl.DataFrame({"text": _opened(fixes, "trkpt") + "</trkpt>\n", "segment": fixes["segment"]})
            for segment in points.group_by("segment", maintain_order=True).agg(pl.col("text").str.join())["text"]:
                file.write(f"<trkseg>\n{segment}</trkseg>\n")
            file.write("</trk>\n")
        file.write("</gpx>\n")


def _element(tag: str, text: str | None) -> str:
    return f"<{tag}>{escape(re.sub(_NOT_XML, ' ', text))}</{tag}>" if text else ""


_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


def _opened(points: pl.DataFrame, tag: str) -> pl.Series:
    """Each point's start tag, height and time."""

    def decimal(number: pl.Expr) -> pl.Expr:  # GPX allows no exponent
        tiny = number.cast(pl.Decimal(20, 14)).cast(pl.String)
        return pl.when(number.abs() < 1e-4).then(tiny).otherwise(number.cast(pl.String))

    lon = pl.when(pl.col("lon") == 180).then(-180.0).otherwise("lon")
    parts = [pl.format(f'<{tag} lat="{{}}" lon="{{}}">', decimal(pl.col("lat")), decimal(lon))]
    if "altitude_m" in points.columns:
        parts.append(pl.format("<ele>{}</ele>", decimal(pl.when(pl.col("altitude_m").abs() < 1e6).then("altitude_m"))))
    if getattr(points.schema.get("time"), "time_zone", None):
        parts.append(pl.col("time").dt.to_string("<time>%Y-%m-%dT%H:%M:%S%.fZ</time>"))
    return points.select(pl.concat_str(parts, ignore_nulls=True)).to_series()
