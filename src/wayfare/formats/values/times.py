"""Times from text, numbers and typed columns; and which columns of a table hold them."""

import re
from typing import Any, cast

import polars as pl

from wayfare.core.errors import InputError, require_choice
from wayfare.core.localtime import DAY, HOUR, MINUTE, SECOND, to_clock
from wayfare.core.schemas import TIME
from wayfare.formats.values.clocks import localise
from wayfare.formats.values.columns import find_column, is_missing, name_key, parse_numbers, refuse_unread
from wayfare.formats.values.dates import DATE_ORDERS, parse_dates, split_stamps

ZONELESS = pl.Datetime("us")
_TIME_NAMES = """
    time_utc utc_time timestamp_utc utc_timestamp datetime_utc utc_datetime time timestamp datetime tracked_at
    recorded_at base_date_time timestamp_ms time_ms fix_time gps_time location_time device_time local_time date_and_time
    time_of_day epoch epoch_ms epoch_time unix_time unix_timestamp unix_time_millis utc ts tst t when created_at
    zeitstempel zeit uhrzeit heure hora time_hhmmss hhmmss
"""
_STAMP_NAMES = ("timestamp", "datetime", "timestamp_utc", "timestamp_ms", "unix_time", "epoch")
_DATE_NAMES = "date_utc utc_date date local_date gps_date datum fecha dteday ds day month period"
_ISO = re.compile(r"\d{4}([-/])\d\d\1\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_SPREADSHEET_EPOCH_DAYS = 25_569
_PLAUSIBLE = (-50_000_000_000 * SECOND, 250_000_000_000 * SECOND)  # years that Python can hold


def parse_times(
    values: pl.Series,
    *,
    clock: pl.Series | None = None,
    tz: str | None = None,
    date_order: str | None = None,
    zoneless: bool = False,
    groups: pl.Series | None = None,
    source: str = "the table",
    strict: bool = False,
) -> pl.Series:
    """UTC instants from text, epoch numbers, spreadsheet serials or typed times; null where a value cannot be read.

    `clock` holds the time of day if `values` are dates. Times without a zone are in `tz`; with no `tz` they stay
    zoneless if `zoneless`, and are otherwise an error. `groups` are the people whose rows are each in order.
    """
    if date_order is not None:
        require_choice("--date-order", date_order, DATE_ORDERS)
    instants, local = _read(values if clock is None else _logger_dates(values, date_order, source), date_order, source)
    if clock is not None:
        dates = (
            local
            if local is not None
            else to_clock(values if values.dtype == pl.Datetime else cast(pl.Series, instants))
        )
        day = _clock_parts(clock)
        instants, local = _by_zone(dates.dt.truncate("1d").to_physical() + day["clock"], day["offset"])
    if tz is None and instants is not None and local is not None and local.count() * 100 < instants.count():
        local = None  # a damaged row has lost its zone
    if local is not None and local.null_count() < local.len():
        if tz is None and zoneless and instants is None:
            times = local
        elif tz is None:
            example = values.filter(local.is_not_null())[0]
            raise InputError(
                f"The times in {source}, such as {example}, have no time zone. Give the zone they were written in "
                "with --tz (tz= in Python), such as --tz UTC or --tz Europe/Athens."
            )
        else:
            times = localise(local, tz, groups=groups, source=source)
            times = times if instants is None else instants.fill_null(times)
    else:
        times = instants if instants is not None else pl.repeat(None, values.len(), dtype=TIME, eager=True)
    if strict or times.null_count() == times.len():
        refuse_unread(values, times, "a date and time that exists", source)
    return times.alias(values.name)


def parse_clock(values: pl.Series) -> pl.Series:
    """The time since midnight, from "7:05", "7:05 PM", "25:10", 705 or a spreadsheet's fraction of a day."""
    return _clock_parts(values)["clock"].cast(pl.Duration("us")).alias(values.name)


def time_columns(table: pl.DataFrame, *, named: str | None = None, source: str = "the table") -> list[str]:
    """One column of times; or a date and a time of day; or a year, month, day and perhaps hour, minute and second.

    `named` is a column, or several joined by "+".
    """
    if named is not None and "+" in named and named not in table.columns:
        return [cast(str, find_column(table, (), named=part, source=source)) for part in named.split("+")]
    time, date = (
        find_column(table, _TIME_NAMES.split(), named=named, source=source),
        find_column(table, _DATE_NAMES.split()),
    )
    if time and named is None and _is_time_of_day(table[time]):  # or seconds elapsed; a whole stamp is better
        others = table.drop(time)
        stamp = find_column(others, _STAMP_NAMES)
        if stamp and others[stamp].head(1).count() and not _is_time_of_day(others[stamp]):
            return [stamp]
    parts = [find_column(table, [part]) for part in ("year", "month", "day", "hour", "minute", "second")]
    if time and date and time != date and _is_time_of_day(table[time]):
        return [date, time]
    if time:
        return [time]
    if all(parts[:3]) and table[cast(str, parts[2])].cast(pl.String).head(1).str.len_chars().fill_null(0).sum() < 5:
        return cast(list[str], parts[: [*parts, None].index(None)])
    if date:
        hour = find_column(table, ("hour", "hr"))
        return [date, hour] if hour else [date]
    typed = [name for name, dtype in table.schema.items() if dtype in (pl.Datetime, pl.Date)]
    return typed if len(typed) == 1 else [cast(str, find_column(table, (), role="time", source=source))]


def find_times(
    table: pl.DataFrame, *, named: str | None = None, tz: str | None = None, source: str = "the table", **reading: Any
) -> pl.Series:
    """`parse_times` of the table's `time_columns`, with its options. A heading that says UTC or GMT gives the zone."""
    names = time_columns(table, named=named, source=source)
    values, clock = table[names[0]], table[names[1]] if len(names) == 2 else None
    if len(names) > 2:
        year, month, day, *rest = (parse_numbers(table[name]).cast(pl.Int64, strict=False) for name in names)
        values = (year * 10_000 + month * 100 + day).cast(pl.String)
        if rest:
            micros = [part * unit for part, unit in zip(rest, (HOUR, MINUTE, SECOND), strict=False)]
            clock = sum(micros[1:], micros[0]).cast(pl.Duration("us"))
    elif clock is not None and name_key(clock.name) in ("hour", "hr") and _mostly_numbers(clock):
        clock = (parse_numbers(clock) * HOUR).cast(pl.Int64, strict=False).cast(pl.Duration("us"))
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?i:date|time|stamp)", " ", " ".join(names))
    if said := re.search(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z])\s?([+-]\d[\d:]*)?", words):
        tz = said[1] or "UTC"
    return parse_times(values, clock=clock, tz=tz, source=source, **reading)


def _is_time_of_day(values: pl.Series) -> bool:
    if values.dtype in (pl.Time, pl.Duration):
        return True
    sample = values.drop_nulls().head(50).cast(pl.String).to_list()
    pattern = r"^\s*(\d\d?[:h]\d\d|\d\d?\.\d\d\.\d\d\s*$|\d\d?\s*[aApP]|0\.\d+$|\d{1,6}(\.\d+)?$"
    pattern += r"|([01]?\d|2[0-3])[0-5]\d[0-5]\d\d\d$|1899-12-3|1900-01-0)"
    return sum(bool(re.match(pattern, cell)) for cell in sample) * 2 > len(sample)  # Polars would compile it anew


def _clock_parts(values: pl.Series) -> pl.DataFrame:
    """`clock` and `offset` in microseconds."""
    if values.dtype == pl.Datetime:
        values = values.dt.time()
    if values.dtype in (pl.Time, pl.Duration):
        micros = values.cast(pl.Duration("us")).to_physical()
    elif _mostly_numbers(values):
        numbers = parse_numbers(values).fill_nan(None)
        largest = cast(float, numbers.max() or 0)
        # A clock of HHMM cannot be told from one of HHMMSS just after midnight, but by its zeros or its heading.
        has_seconds = "mmss" in name_key(values.name) or values.cast(pl.String).head(50).str.contains(r"^\d{5}").any()
        if largest <= 1 and not has_seconds:
            micros = (numbers * 86_400_000).round() * 1000
        else:
            has_hundredths = largest > 480_000 or values.cast(pl.String).head(50).str.contains(r"^\d{7}").any()
            numbers *= 0.01 if has_hundredths else 1 if has_seconds or largest > 4800 else 100
            micros = numbers // 10_000 * HOUR + numbers // 100 % 100 * MINUTE + (numbers % 100 * SECOND).round()
            micros = micros.set((numbers < 0) | (numbers // 100 % 100 >= 60) | (numbers % 100 > 60), None)
    else:
        parts = split_stamps(values.cast(pl.String).str.replace(r"^\s*(\d\d?)\.(\d\d)\.(\d\d)", "${1}:${2}:${3}"))
        days = pl.col("date").str.extract(r"^1900-01-0(\d)").cast(pl.Int64).fill_null(0)  # a spreadsheet's 25:10
        return parts.select(pl.when("has_clock").then(pl.col("clock") + days * DAY).alias("clock"), "offset")
    return pl.DataFrame({"clock": micros.cast(pl.Int64, strict=False)}).with_columns(offset=pl.lit(None, pl.Int64))


def _mostly_numbers(values: pl.Series) -> bool:
    if values.dtype.is_numeric():
        return True
    sample = values.drop_nulls().head(50).cast(pl.String)
    sample = sample.filter(~is_missing(sample))
    return sample.str.contains(r"^\s*-?\d+([.,]\d+)?([eE]\+?\d+)?\s*$").sum() * 2 > sample.len()


_Read = tuple[pl.Series | None, pl.Series | None]  # the times that have a zone, and those that have none


def _six_digit_dates(values: pl.Series, order: str) -> pl.Series:
    return values.cast(pl.String).str.strip_chars().str.zfill(6).str.to_date("%" + "%".join(order), strict=False)


def _logger_dates(values: pl.Series, order: str | None, source: str) -> pl.Series:
    """Dates such as 050624, or 50624 if printed as a number, which may also be a spreadsheet's count of days."""
    lengths = values.drop_nulls().head(50).cast(pl.String).str.extract(r"^\s*(\d{5,6})\s*$").str.len_bytes()
    if lengths.count() * 2 <= lengths.len():
        return values
    readings = [_six_digit_dates(values, each) for each in ([order] if order else DATE_ORDERS)]
    readings = [dates for dates in readings if dates.count() >= 0.99 * values.count()]
    if not order and lengths.max() == 5:  # counted days, read as dates, would run through the years
        readings = [
            dates
            for dates in readings
            if dates.dt.year().n_unique() < 3 and dates.dt.year().is_between(2000, 2040).all()
        ]
    if not order and readings and (lengths.max() == 5 or not all(map(readings[0].equals, readings))):
        raise InputError(
            f"In {source}, dates such as {values.drop_nulls()[0]} do not show the order of their parts. Give "
            "--date-order dmy, mdy or ymd; or, if they are a spreadsheet's numbers, format them as dates."
        )
    return readings[0] if readings else values


def _read(values: pl.Series, date_order: str | None, source: str) -> _Read:
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.cast_time_unit("us"), None
    if values.dtype in (pl.Datetime, pl.Date):
        return None, values.cast(ZONELESS)
    if values.null_count() == values.len():
        return None, None
    text = values if values.dtype.is_numeric() else values.cast(pl.String)
    if text.dtype == pl.String and (read := _read_iso(text)):
        return read
    if _mostly_numbers(text):
        return _read_numbers(text, date_order, source)
    parts = split_stamps(text)
    days = parse_dates(parts["date"], date_order, source).cast(pl.Int64)
    return _by_zone(days * DAY + parts["clock"], parts["offset"])


def _read_iso(text: pl.Series) -> _Read | None:
    """The quick way, for a column that is all in the ISO form of its first value."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text[0] or "") and (text.str.len_bytes() == 10).all():
        days = text.str.to_date("%Y-%m-%d", strict=False)
        return (None, days.cast(ZONELESS)) if days.null_count() == text.null_count() else None
    form = _ISO.fullmatch(text[0] or "")
    if not form:
        return None
    dash, gap, fraction, zone = form.groups()
    stem, digits = f"%Y{dash}%m{dash}%d{gap}%H:%M:%S", len(fraction or ".") - 1
    stamps, offset = text, None
    if zone not in (None, "Z"):  # Polars is several times quicker on patterns of fixed width with no offset
        stamps, tails = text.str.head(-len(zone)), text.str.tail(len(zone))
        spelled = tails.drop_nulls().unique()
        offsets = split_stamps("0:00" + spelled)["offset"]
        if offsets.null_count() or not spelled.str.contains(r"^[+-]\d\d:?\d\d$").all():
            return None
        offset = offsets[0] if len(spelled) == 1 else tails.replace_strict(spelled, offsets)
    for seconds in (*{0: [""], 3: [".%3f"], 6: [".%6f"], 9: [".%9f"]}.get(digits, []), "%.f"):
        parse = pl.first().str.to_datetime(
            stem + seconds + "Z" * (zone == "Z"), time_unit="us", strict=False, cache=False
        )
        times = stamps.to_frame().lazy().select(parse).collect().to_series()
        if times.null_count() == text.null_count():
            micros = times.to_physical()
            return ((micros if offset is None else micros - offset).cast(TIME), None) if zone else (None, times)
    return None


def _by_zone(micros: pl.Series, offset: pl.Series) -> _Read:
    if offset.null_count() == offset.len():
        return None, micros.cast(ZONELESS)
    return (micros - offset).cast(TIME), micros.set(offset.is_not_null(), None).cast(ZONELESS)


def _read_numbers(values: pl.Series, date_order: str | None, source: str) -> _Read:
    is_whole = values.dtype.is_integer()
    numbers = values.cast(pl.Int64, strict=False) if is_whole else parse_numbers(values, decimal=".").fill_nan(None)
    sample = numbers.drop_nulls().gather_every(numbers.count() // 1000 + 1)
    typical = cast(float, sample.filter(sample != 0).abs().median() or 0)
    for digits, pattern in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 1.8 <= typical / 10 ** (digits - 1) < 2.11:
            text = numbers.cast(pl.Int64, strict=False).cast(pl.String)
            return None, text.str.to_datetime(pattern, time_unit="us", strict=False)
    if date_order and 100_000 < typical < 1_000_000:
        return None, _six_digit_dates(numbers, date_order).cast(ZONELESS)
    if typical >= 1e8:
        per_second = next((unit for unit in (1, 1000, SECOND) if typical < 1e11 * unit), 1000 * SECOND)
        low, high = (bound * per_second // SECOND for bound in _PLAUSIBLE)
        if per_second <= SECOND and not low < cast(int, numbers.min()) <= cast(int, numbers.max()) < high:
            numbers = numbers.set(~numbers.is_between(low, high).fill_null(False), None)
        if numbers.dtype.is_float():
            return (numbers * (SECOND / per_second)).round().cast(pl.Int64, strict=False).cast(TIME), None
        return (numbers // 1000 if per_second > SECOND else numbers * (SECOND // per_second)).cast(TIME), None
    if numbers.is_between(10_000, 73_000).all():  # days, as a spreadsheet counts them: 1927 to 2099
        seconds = (numbers.cast(pl.Float64) - _SPREADSHEET_EPOCH_DAYS) * 86_400
        whole = ((seconds - seconds.round()).abs() < 0.05).all()  # rounded on saving
        return None, ((seconds.round(0 if whole else 3) * 1000).round().cast(pl.Int64) * 1000).cast(ZONELESS)
    if numbers.is_between(1600, 2200).all() and (numbers % 1 == 0).all():
        return None, numbers.cast(pl.Int64).cast(pl.String).str.to_datetime("%Y", time_unit="us")
    raise InputError(
        f"In {source}, column {values.name!r} has numbers such as {typical:g}, too small to be seconds since 1970. "
        "Name a column of dates and times with --columns time=NAME, or for dates such as 240613 give --date-order."
    )
