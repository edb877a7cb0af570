"""What a page is made of. A block's class name picks the macro that draws it; all its text is escaped there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wayfare.report.page.palette import ACCENT


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    colour: str = ACCENT
    interval: tuple[float, float] | None = None
    tag: str = ""


@dataclass(frozen=True)
class Bars:
    rows: Sequence[Bar]
    full: float | None = None  # the value of a bar that fills its row; by default, the largest
    roomy: bool = False  # labels above their bars

    @property
    def scale(self) -> float:
        """Per cent of the row for each unit of value."""
        ends = (max(row.value, *(row.interval or ()), 0) for row in self.rows)
        return 100 / (self.full or max(ends, default=0) or 1)


class Mark(NamedTuple):
    style: str  # "fill", "band", "line" or "dashed"
    colour: str
    path: str


class Tick(NamedTuple):
    at: float  # per cent along the axis
    label: str


class Tip(NamedTuple):
    left: float
    width: float
    text: str


@dataclass(frozen=True)
class Plot:
    """Paths in a box of 1000 by 1000 that stretches to fit, with labels that do not."""

    marks: Sequence[Mark]
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    legend: dict[str, str]
    tips: Sequence[Tip]
    x_title: str = ""


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: bool = True


@dataclass(frozen=True)
class Matrix:
    """Each row's cases, spread over the same labels."""

    labels: Sequence[str]
    counts: Sequence[Sequence[int]]


class Strip(NamedTuple):
    name: str
    levels: str  # a digit for each stretch of days, from 0 for no data to 4 for whole days
    figures: Sequence[str]
    flagged: bool


@dataclass(frozen=True)
class Strips:
    head: Sequence[str]
    rows: Sequence[Strip]


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]


@dataclass(frozen=True)
class Map:
    name: str
    legend: dict[str, str] = field(default_factory=dict)
    hint: str = ""


@dataclass(frozen=True)
class Timeline:
    map: Map


@dataclass(frozen=True)
class Player:
    map: Map


@dataclass(frozen=True)
class Card:
    title: str
    body: Bars | Plot | Table | Matrix | Strips | Notes | Map | Timeline | Player
    note: str = ""
    wide: bool = False
    folded: bool = False


@dataclass(frozen=True)
class Part:
    """A paragraph and its cards, under a heading of its own if the section has several."""

    text: str
    cards: Sequence[Card] = ()
    heading: str = ""


@dataclass(frozen=True)
class Section:
    name: str  # in the menu, and as the anchor
    title: str
    parts: Sequence[Part]
