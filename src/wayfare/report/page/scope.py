"""Whom and which days a page covers, and what it may say about them."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import polars as pl

from wayfare.core.errors import InputError
from wayfare.core.localtime import local_clock
from wayfare.core.privacy import may_show
from wayfare.diary.model import Diary
from wayfare.diary.summary import UNKNOWN, with_weights
from wayfare.report.page.palette import KNOWN, OTHER

_MOST_LABELS = 10
_WORD = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+\b|[\w@+-]+(?:\.[\w@+-]+)*")  # "2,000" does not name person 000
_NAMED = re.compile(r"(\b(?:person|user|id) ['\"]?)(\w+)", re.IGNORECASE)
_PATH = re.compile(
    r"(?<!\S)['\"(]?(?:[/~.]\S*/|[A-Za-z]:\\)\S+|\S+\.(?:csv|gpx|plt|json|parquet|txt|zip|fit|kml|xlsx)\b"
)


@dataclass(frozen=True)
class Scope:
    """`diary` is `whole` cut to the page's people and days, but for its fixes. Its stops and trips also have a
    `weight`, and their times on the local clock as `begins` and `ends`."""

    whole: Diary
    diary: Diary
    person: str | None
    internal: bool
    dates_chosen: bool

    @property
    def people(self) -> int:
        return self.diary.people.height

    @property
    def may_name_others(self) -> bool:
        """Whether ids and file names may appear, other than the id of the person whose page it is."""
        return self.internal or self.whole.people.height <= 1

    def discreet(self, text: str) -> str:
        """Text from elsewhere, without the file names and other people's ids that it might hold."""
        if self.may_name_others:
            return text
        text = _PATH.sub("…", text)
        text = _NAMED.sub(lambda found: found[1] + "…" if self.is_id(found[2]) else found[0], text)
        words, phrases = self._ids
        for phrase in phrases:
            text = text.replace(phrase, "…")
        return _WORD.sub(lambda word: "…" if word[0] in words else word[0], text)

    def is_id(self, text: str) -> bool:
        return not self.may_name_others and text != self.person and text in self.whole.people["user_id"]

    @cached_property
    def _ids(self) -> tuple[set[str], list[str]]:
        """Those of one word, and the rest. An id such as "7" or "a" cannot be told from the sentence around it."""
        ids = {name for name in self.whole.people["user_id"].drop_nulls() if name != self.person}
        ids = {name for name in ids if not re.fullmatch(r"[1-9]\d{0,3}|.?", name)}
        words = {name for name in ids if _WORD.fullmatch(name)}
        return words, sorted(ids - words, key=len, reverse=True)

    def labelled(self, table: pl.DataFrame, column: str) -> pl.DataFrame:
        """The table with rare labels as "other". A label in someone's own words could point to them, so on a page of
        several people it needs as many users as a cell does."""
        table = table.with_columns(pl.col(column).fill_null(UNKNOWN))
        usual = pl.col(column).str.to_lowercase().is_in(list(KNOWN))
        kept = (
            table.group_by(column)
            .agg(pl.len(), people=pl.col("user_id").n_unique())
            .filter(usual | may_show(pl.col("people"), self.people))
            .sort("len", column, descending=[True, False])[column]
        )
        common = pl.col(column).is_in(kept.head(_MOST_LABELS).to_list())
        return table.with_columns(pl.when(common).then(column).otherwise(pl.lit(OTHER)).alias(column))

    @cached_property
    def private_labels(self) -> set[str]:
        """Labels that too few people use, other than the person whose page it is."""
        whole = self.whole
        sources = [(whole.stops, "activity"), (whole.places, "category"), (whole.trips, "mode"), (whole.legs, "mode")]
        uses = pl.concat(table.select("user_id", label=column).drop_nulls().unique() for table, column in sources)
        users = uses.group_by("label").agg(
            people=pl.col("user_id").n_unique(), theirs=pl.col("user_id").eq_missing(self.person).any()
        )
        rare = users.filter(~may_show(pl.col("people"), whole.people.height) & ~pl.col("theirs"))
        return {label for label in rare["label"] if label.lower() not in KNOWN}


def narrow(
    whole: Diary, *, person: str | None, start: date | str | None, end: date | str | None, internal: bool
) -> Scope:
    first, last = _day(start, "--from", date.min), _day(end, "--to", date.max)
    if first > last:
        raise InputError(f"--from ({first}) is after --to ({last}).")
    tables = whole.small_tables()
    ids = whole.people["user_id"]
    if person is not None:
        person = str(person)
        if person not in ids:
            some = ", ".join(ids.head(5)) + (", …" if len(ids) > 5 else "")
            raise InputError(f"This diary has no person {person!r}. It has: {some or 'nobody'}.")
        tables = {name: table.filter(pl.col("user_id") == person) for name, table in tables.items()}
    elif len(ids) == 1:
        person = ids[0]
    for name, table in zip(("stops", "trips"), _with_clocks(tables["stops"], tables["trips"]), strict=True):
        tables[name] = with_weights(table, tables["people"])
    dates_chosen = start is not None or end is not None
    if dates_chosen:
        tables |= _between(tables, first, last)
    return Scope(whole, whole.replace(info=None, **tables), person, internal, dates_chosen)


def _day(value: date | str | None, option: str, default: date) -> date:
    if value is None:
        return default
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return date.fromisoformat(str(value).strip())
    except ValueError:
        raise InputError(f"{option} takes a date such as 2025-05-31; got {value!r}.") from None


def _with_clocks(stops: pl.DataFrame, trips: pl.DataFrame) -> list[pl.DataFrame]:
    """A survey day's first and last stop run to midnight. Anything else with an unknown end takes no time."""
    stops, trips = (
        table.with_columns(begins=local_clock(table, "started_at"), ends=local_clock(table, "finished_at"))
        for table in (stops, trips)
    )
    begins, ends = pl.col("begins"), pl.col("ends")
    first, last = (~pl.col("stop_id").is_in(trips[f"{end}_stop_id"].implode()) for end in ("destination", "origin"))
    stops = stops.with_columns(
        begins.fill_null(pl.when(first).then(ends.dt.truncate("1d"))),
        ends.fill_null(pl.when(last).then(begins.dt.truncate("1d") + pl.duration(days=1))),
    )
    return [table.with_columns(begins.fill_null(ends), ends.fill_null(begins)) for table in (stops, trips)]


def _between(tables: dict[str, pl.DataFrame], first: date, last: date) -> dict[str, pl.DataFrame]:
    """Trips that begin on these days, and the part of each stop that falls on them."""
    days = tables["days"].filter(pl.col("date").is_between(first, last))
    trips = tables["trips"].filter(pl.col("begins").dt.date().is_between(first, last))
    opens = pl.lit(first).cast(pl.Datetime("us"))
    closes = pl.lit(last).cast(pl.Datetime("us")) + pl.duration(days=1)
    stops = tables["stops"].filter((pl.col("begins") < closes) & (pl.col("ends") > opens))
    if days.is_empty() and trips.is_empty() and stops.is_empty() and not tables["days"].is_empty():
        dates = tables["days"]["date"]
        raise InputError(
            f"Nothing falls between --from and --to. The days run from {dates.min()!s} to {dates.max()!s}."
        )
    visits = stops.group_by("place_id").len("visits")
    return {
        "days": days,
        "trips": trips,
        "stops": stops.with_columns(pl.col("begins", "ends").clip(opens, closes)),
        "legs": tables["legs"].join(trips, on="trip_id", how="semi", maintain_order="left"),
        "tours": tables["tours"].join(trips, on="tour_id", how="semi", maintain_order="left"),
        "places": tables["places"].drop("visits").join(visits, on="place_id", maintain_order="left"),
    }
