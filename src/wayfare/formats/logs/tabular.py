"""Fixes from a table with headings: anyone's own, and those of Movebank, AIS, GPSLogger and the Porto taxis."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import cast

import numpy as np
import polars as pl

from wayfare.core.errors import InputError
from wayfare.core.schemas import IMPORTED_EPISODE
from wayfare.formats.files.streams import ReadOptions, Source
from wayfare.formats.logs.marks import bad_fixes
from wayfare.formats.logs.points import DEGREES_PER_SEMICIRCLE, from_e7
from wayfare.formats.logs.taxis import is_porto, unrolled
from wayfare.formats.sheets.delimited import find_layout, parse_rows
from wayfare.formats.sheets.writing import unescape_formulas
from wayfare.formats.tables import decimal_of, is_typed, table_chunks
from wayfare.formats.values.clocks import readings
from wayfare.formats.values.columns import (
    find_column,
    name_key,
    parse_flags,
    parse_numbers,
    parse_text,
    with_natural_type,
)
from wayfare.formats.values.dates import UnsettledDatesError, settle_order, split_stamps
from wayfare.formats.values.times import ZONELESS, find_times, parse_times, time_columns

_PEOPLE = "user person participant subject respondent individual animal device vehicle taxi cab driver tracker"
_HEADINGS = {
    "user_id": "user_id uid individual_local_identifier tag_local_identifier mmsi username "
    + "".join(f"{who}_id {who} " for who in _PEOPLE.split())
    + "imei",
    "lat": "lat latitude location_lat location_latitude gps_lat gps_latitude lat_deg latitude_deg latitude_degrees "
    "position_lat decimal_latitude breitengrad breite latitude_N/S latitudeE7 latitud y",
    "lon": "lon longitude lng long location_long location_lon location_lng location_longitude gps_lon gps_lng "
    "gps_longitude lon_deg longitude_deg longitude_degrees position_long decimal_longitude längengrad länge "
    "longitude_E/W longitudeE7 longitud x",
    "accuracy_m": "accuracy_m accuracy horizontal_accuracy hacc gps_accuracy location_accuracy accuracy_meters "
    "horizontal_accuracy_meters location_horizontal_accuracy eobs_horizontal_accuracy_estimate "
    "location_error_numerical genauigkeit acc",
    "occupied": "occupied occupancy",
    "mode": "mode travel_mode transport_mode transportation_mode mode_of_transport",
}
_ROLES = ("user_id", "lat", "lon", "accuracy_m", "altitude_m", "trip_id", "occupied", "mode", "rejected", "log_source")
USUAL_NAMES = {role: tuple(_HEADINGS.get(role, role).split()) for role in _ROLES}
_PERHAPS_PEOPLE = ("id", "traj_id", "trajectory_id", "track_id")  # unless they number the rows
_ALIASES = {"user": "user_id", "id": "user_id", "latitude": "lat", "longitude": "lon", "lng": "lon"}
_ALIASES |= {"accuracy": "accuracy_m", "timestamp": "time", "datetime": "time"}
_UTC_BY_DEFINITION = ("mmsi", "individual_local_identifier", "tag_local_identifier", "location_long")  # AIS, Movebank
_UTC_COLUMNS = ("timestamp", "basedatetime", "time", "datetime", "t", "date")
_NO_MODE = r"^([-\d.]+|[ADEN]|[23][dD])$"  # a code, or a receiver's kind of fix
_DATE_ALONE = re.compile(r"\d{1,4}[-./]\d\d?[-./]\d{1,4}|\d{5,6}|\d{8}")
_PART = r"(\d+(?:[.,]\d+)?)\s*"
_DEGREES = rf"""^\s*([NSEW]?)\s*(-?){_PART}[°º]?\s*(?:{_PART}['′’])?\s*(?:{_PART}(?:"|″|''))?\s*([NSEW]?)\s*$"""


def chosen_columns(columns: dict[str, str] | None) -> dict[str, str]:
    """`columns=` with its keys checked and in our spelling."""
    chosen = {_ALIASES.get(role.lower(), role.lower()): name for role, name in (columns or {}).items()}
    roles = ("time", "date", *USUAL_NAMES)
    if unknown := [role for role in chosen if role not in roles]:
        raise InputError(f"--columns takes OURS=YOURS, where OURS is one of {', '.join(roles)}; got {unknown[0]!r}.")
    if date := chosen.pop("date", None):
        chosen["time"] = f"{date}+{chosen['time']}" if "time" in chosen else date
    return chosen


def read(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    typed = is_typed(source)

    def chunks() -> Iterator[pl.DataFrame]:
        return table_chunks(source, _not_an_id(options), is_log=True)

    rest = chunks()
    table = next(rest)
    if not table.width:
        return
    options = _settled(table, options, chunks(), source.name)
    for following in chain(rest, [None]):
        if following is not None and (held := _rows_in_repeated_hour(table, options)):
            table, following = table[:-held], pl.concat([table[-held:], following], how="diagonal_relaxed")
        yield table_fixes(table, options, source.name, typed=typed)
        table = cast(pl.DataFrame, following)


def read_together(sources: Sequence[Source], options: ReadOptions) -> pl.DataFrame:
    """Many small CSV files at once. Whatever might come out otherwise file by file is an error, to be read that way."""
    layout, chosen, name = find_layout(sources[0]), options.columns, sources[0].name
    headers, _, bodies = zip(*(source.read().partition(b"\n") for source in sources), strict=True)
    text = b"".join(bodies)
    if layout.lines_above == 1 and len(set(headers)) == 1 and text.isascii() and b"\0" not in text:
        table = parse_rows(text, layout, _not_an_id(options), name, 2, is_log=True)
        files = pl.DataFrame(
            [(source.label, source.person, source.device) for source in sources],
            dict.fromkeys(("user_id", "person", "device"), pl.String),
            orient="row",
        )[np.repeat(np.arange(len(sources)), [len(body.splitlines()) for body in bodies])]
        labels = files["user_id"]
        if table.height == labels.len() > 0 and not is_porto(table):
            person = find_column(table, USUAL_NAMES["user_id"], named=chosen.get("user_id"))
            stamp = str(table[time_columns(table, named=chosen.get("time"))[0]][0])
            if (person or not find_column(table, _PERHAPS_PEOPLE)) and re.match(r"\d{4}[-/]|\d{9}", stamp):
                fixes = table_fixes(table if person else table.with_columns(labels), options, name, typed=False)
                if not (fixes["user_id"].null_count() or fixes["time"].null_count() or (fixes["lat"].abs() > 90).any()):
                    if sources[0].device and "log_source" not in fixes:
                        fixes = fixes.with_columns(log_source=fixes["user_id"] if person else files["device"])
                    return fixes.with_columns(user_id=files["person"].fill_null(fixes["user_id"]))
    raise InputError("These files must be read one by one.")


def _not_an_id(options: ReadOptions) -> Callable[[str], bool]:
    named = options.columns.get("user_id", "")
    ids = {name_key(name) for name in (*USUAL_NAMES["user_id"], *_PERHAPS_PEOPLE, "trip_id", named)}
    return lambda name: name_key(name) not in ids


def _settled(first: pl.DataFrame, options: ReadOptions, chunks: Iterator[pl.DataFrame], source: str) -> ReadOptions:
    """What is decided once for all of a file's chunks: who the people are, and whether days or months come first."""
    chosen = dict(options.columns)
    if not _is_dawarich(first) and (person := person_column(first, chosen, source)):
        chosen["user_id"] = person
    order, name = options.date_order, time_columns(first, named=chosen.get("time"), source=source)[0]
    if not order and first[name].head(50).cast(pl.String).str.contains(r"^\W*\d\d?[-./]\d\d?[-./]").any():
        for chunk in chunks:
            with suppress(UnsettledDatesError):
                dates = split_stamps(chunk[name].str.head(11).unique())["date"].str.extract(r"^\W*(\d+\D\d+\D\d+)")
                if order := settle_order(dates.drop_nulls().unique().sort().to_list(), source):
                    break
    return replace(options, columns=chosen, date_order=order)


def _rows_in_repeated_hour(table: pl.DataFrame, options: ReadOptions) -> int:
    """How many last rows to keep for the next chunk, so that the order of a whole repeated hour is seen."""
    held, named = 0, options.columns.get("time")
    if not options.tz or options.tz == "UTC":
        return 0
    with suppress(InputError):
        for rows in (1, 200_000):  # the last row nearly always shows that there are none
            clock = find_times(table.tail(rows), named=named, date_order=options.date_order, zoneless=True)
            earlier, later = readings(clock, options.tz if clock.dtype == ZONELESS else "UTC")
            if not (held := int((earlier != later).fill_null(False).reverse().cum_min().sum())):
                break
    return held


def person_column(table: pl.DataFrame, chosen: dict[str, str], source: str) -> str | None:
    if name := find_column(table, USUAL_NAMES["user_id"], named=chosen.get("user_id"), source=source):
        return name
    name = find_column(table, _PERHAPS_PEOPLE)
    return name if name and table[name].n_unique() < max(table.height * 0.7, 2) else None


def table_fixes(table: pl.DataFrame, options: ReadOptions, source: str, *, typed: bool = True) -> pl.DataFrame:
    """The table under our names and types. Unless it is `typed`, other columns get the types their text suggests."""
    if is_porto(table):
        table, options = unrolled(table, source), ReadOptions()
    chosen = options.columns
    table = _with_point_columns(table)
    if _is_dawarich(table) and "user_id" not in chosen:  # one person's phones
        table = table.with_columns(log_source=pl.col("tracker_id").cast(pl.String).fill_null("import"))
        table = table.drop("tracker_id", "track_id", "id", strict=False)
    names = {"user_id": person_column(table, chosen, source)}
    for role, usual in USUAL_NAMES.items():
        if role not in names:
            needed = role if role in ("lat", "lon") else None
            names[role] = find_column(table, usual, named=chosen.get(role), role=needed, source=source)
    if names["accuracy_m"] in ("acc", "ACC", "Acc") and "accuracy_m" not in chosen:  # or an ignition, or acceleration
        metres = table[names["accuracy_m"]].cast(pl.Float64, strict=False)
        names["accuracy_m"] = names["accuracy_m"] if (metres > 1).any() and (metres >= -1).all() else None
    found = {role: table[name] for role, name in names.items() if name}
    decimal = None if typed else decimal_of(table)

    def natural(values: pl.Series) -> pl.Series:
        tidy = values.name in names.values()
        return values if typed else unescape_formulas(with_natural_type(values, decimal=decimal, tidy=tidy))

    ours = {role: _column(role, values, decimal, source) for role, values in found.items()}
    ours |= {role: natural(ours[role]) for role in ("trip_id", "occupied", "mode") if role in ours}
    if "mode" in ours and "mode" not in chosen and ours["mode"].cast(pl.String).str.contains(_NO_MODE).all():
        ours["mode_in_file"] = ours.pop("mode")
    if "user_id" in ours and not typed:
        ours["user_id"] = unescape_formulas(ours["user_id"])
    time_names = time_columns(table, named=chosen.get("time"), source=source)
    if len(time_names) == 1 and "time" not in chosen and _has_only_dates(table[time_names[0]]):
        raise InputError(
            f"In {source}, column {time_names[0]!r} has no times of day. Name a column that has, or a date and a time, "
            "with --columns time=NAME or --columns time=DATE+TIME."
        )
    is_utc = find_column(table, _UTC_BY_DEFINITION) and name_key(time_names[0]) in _UTC_COLUMNS
    tz = "UTC" if is_utc else options.tz
    order = options.date_order or ("ymd" if {"TAG", "LATITUDE N/S"} <= set(table.columns) else None)  # Columbus
    ours["time"] = find_times(
        table, named=chosen.get("time"), tz=tz, date_order=order, groups=ours.get("user_id"), source=source
    )
    if (marks := bad_fixes(table)) is not None:
        ours["rejected"] = ours["rejected"].fill_null(marks) if "rejected" in ours else marks
    for values in table.drop(*{*time_names, *filter(None, names.values())}):
        if values.name in IMPORTED_EPISODE and values.name.endswith("_at"):
            ours[values.name] = parse_times(values, tz=tz, source=source)
        else:
            taken = values.name in ours or values.name in USUAL_NAMES
            ours[f"{values.name}_in_file" if taken else values.name] = natural(values)
    return pl.DataFrame(ours)


def _is_dawarich(table: pl.DataFrame) -> bool:
    return "tracker_id" in table and any(name in table for name in ("topic", "anomaly", "import_id", "velocity"))


def _has_only_dates(values: pl.Series) -> bool:
    sample = values.head(1000).drop_nulls().cast(pl.String)
    return bool(sample.len()) and all(map(_DATE_ALONE.fullmatch, sample))


def _column(role: str, values: pl.Series, decimal: str | None, source: str) -> pl.Series:
    match role:
        case "lat" | "lon" if name_key(values.name).endswith("e7"):
            return from_e7(parse_numbers(values, source=source))
        case "lat" | "lon" if re.match(r"(?i)position_l|.*semicircles", values.name):  # as FIT has them
            degrees = parse_degrees(values, source)
            return degrees * DEGREES_PER_SEMICIRCLE if (degrees.abs() > 360).any() else degrees
        case "lat" | "lon":
            return parse_degrees(values, source)
        case "accuracy_m" | "altitude_m":
            metres = values.str.strip_suffix("m") if values.dtype == pl.String else values
            return parse_numbers(metres, source=source, decimal=decimal or ".")
        case "user_id" | "log_source":
            return parse_text(values)
        case "occupied" | "rejected":
            flags = parse_flags(values)
            if flags.null_count() > values.null_count():
                return values if role == "occupied" else parse_text(values)
            return flags if role == "occupied" else flags.replace_strict({True: "marked as rejected"}, default=None)
    return values


def parse_degrees(values: pl.Series, source: str) -> pl.Series:
    """Decimal degrees from 37.98, "37,98", "37.98 S" or 37°58'48"S."""
    if values.dtype.is_numeric():
        return values.cast(pl.Float64)
    text = values.cast(pl.String).str.strip_chars("\0")
    degrees = parse_numbers(text.str.replace(",", ".", literal=True), source=source, decimal=".")
    if degrees.null_count() > text.null_count():
        before, minus, *numbers, after = text.str.to_uppercase().str.extract_groups(_DEGREES).struct.unnest()
        whole, minutes, seconds = (part.str.replace(",", ".").cast(pl.Float64, strict=False) for part in numbers)
        sign = 1 - 2 * (before + minus + after).str.contains("[-SW]").cast(pl.Int8)
        degrees = degrees.fill_null(sign * (whole + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600))
        if degrees.null_count() == degrees.len():
            parse_numbers(text, source=source, strict=True)
    return degrees


def _with_point_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Positions written as "POINT (23.7 37.9)", or with the hemisphere in a column of its own."""
    for role, letters, negative in (("lat", "N/S", "S"), ("lon", "E/W", "W")):
        name, side = find_column(table, USUAL_NAMES[role]), find_column(table, [letters])
        if name and side and table[side].dtype == pl.String:
            flip = table[side].str.strip_chars().str.to_uppercase().eq_missing(negative)
            degrees = parse_degrees(table[name], "the table")
            table = table.with_columns((-degrees.abs()).zip_with(flip, degrees).alias(name)).drop(side)
    name = find_column(table, ("geometry", "geom", "wkt", "the_geom"))
    if name and table[name].dtype == pl.String and not find_column(table, USUAL_NAMES["lat"]):
        point = table[name].str.extract_groups(r"(?i)POINT\s*Z?\s*\(\s*(?P<lon>[^\s)]+)\s+(?P<lat>[^\s)]+)")
        return table.drop(name).with_columns(point.struct.unnest())
    return table
