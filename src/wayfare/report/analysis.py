"""Plots of the tables that `wayfare.analysis` gives."""

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from wayfare.analysis.fleets import STATES
from wayfare.analysis.tables import MEASURES
from wayfare.core.errors import NotEnoughDataError
from wayfare.core.privacy import is_shareable
from wayfare.core.types import PathLike
from wayfare.report.figure_files import save_figure
from wayfare.report.page.palette import ACCENT, INK, PALE, WARM, colours
from wayfare.report.print_style import PRINT_STYLE, PRINT_WIDTH_IN

_MOST_ROWS, _MOST_SERIES = 60, 8
_STATE_COLOURS = dict(zip(STATES, (ACCENT, WARM, PALE, "#e4e6e8"), strict=True))
_ACROSS = ("hour", "date", "month")  # these read best from left to right


@rc_context(PRINT_STYLE)
def plot_table(table: pl.DataFrame, path: PathLike | None = None, *, measure: str = "") -> Figure:
    """The `table` that `tabulate` gave for a `measure`, as bars with their intervals.

    A last `by` column with few values gives the colours.
    """
    by = table.columns[: table.columns.index("estimate")]
    has_series = len(by) > 1 and table[by[-1]].n_unique() <= _MOST_SERIES
    rows = table.with_columns(row=_labels(by[:-1] if has_series else by), series=_labels(by[-1:] if has_series else []))
    names, series = _largest(rows, "estimate"), rows["series"].unique(maintain_order=True).to_list()
    across = len(by) == 1 + has_series and by[0] in _ACROSS
    figure = _figure(table, 3.4 if across else 1 + len(names) * (0.1 + 0.12 * len(series)))
    axes, tints, width = figure.add_subplot(), colours(series if has_series else names), 0.8 / len(series)
    for number, name in enumerate(series):
        own = rows.filter(pl.col("row").is_in(names), series=name)
        at = own["row"].replace_strict(names, range(len(names))).to_numpy() + (number - (len(series) - 1) / 2) * width
        value, lower, upper = own.select("estimate", "lower", "upper").to_numpy().T
        labelled = by in (["mode"], ["main_mode"], ["activity"], ["purpose"])
        colour = tints[name] if has_series else [tints[row] for row in own["row"]] if labelled else ACCENT
        (axes.bar if across else axes.barh)(at, value, width, color=colour, label=name)
        (axes.vlines if across else axes.hlines)(at, lower, upper, color=INK, linewidth=0.7)
    _name_rows(axes, names, across=across)
    top = min(np.nanmax(rows.select("estimate", "upper").to_numpy()), 2.5 * rows["estimate"].to_numpy().max())
    (axes.set_ylim if across else axes.set_xlim)(0, 1.03 * top or 1)
    if measure.endswith("share"):
        (axes.yaxis if across else axes.xaxis).set_major_formatter(PercentFormatter(1, decimals=None))
    if has_series:
        figure.legend(loc="outside right upper", title=by[-1])
    title = MEASURES.get(measure, "Estimate") + (f", by {' and '.join(by)}" if by else "")
    axes.set_title(f"{title}{_left_out(rows, names)}. Lines are 95% intervals.", loc="left")
    return _saved(figure, table, path)


@rc_context(PRINT_STYLE)
def plot_fleet(table: pl.DataFrame, path: PathLike | None = None) -> Figure:
    """The `table` that `fleet_use` gave: hours beside kilometres."""
    by = table.columns[: table.columns.index("occupied_hours")]
    rows = table.with_columns(row=_labels(by))
    names = _largest(rows, "occupied_hours")
    shown, across = rows.filter(pl.col("row").is_in(names)), len(by) == 1 and by[0] in _ACROSS
    figure = _figure(table, 3.2 if across else 1.3 + 0.14 * len(names))
    panels = figure.subplots(1, 2, sharey=not across)
    for axes, unit, states in zip(panels, ("hours", "km"), (STATES, STATES[:2]), strict=True):
        below = np.zeros(shown.height)
        for state in states:
            values, label = shown[f"{state}_{unit}"].to_numpy(), state if unit == "hours" else None
            (axes.bar if across else axes.barh)(
                range(len(names)), values, 0.8, below, color=_STATE_COLOURS[state], label=label
            )
            below = below + values
        _name_rows(axes, names, across=across)
        (axes.yaxis if across else axes.xaxis).set_major_formatter(StrMethodFormatter("{x:,.6g}"))
        axes.set_title(
            {"hours": "Hours", "km": "Kilometres"}[unit]
            + f", by {' and '.join(by)}" * bool(by)
            + _left_out(rows, names),
            loc="left",
        )
    figure.legend(loc="outside lower center", ncols=len(STATES))
    return _saved(figure, table, path)


@rc_context(PRINT_STYLE)
def plot_quality(table: pl.DataFrame, path: PathLike | None = None) -> Figure:
    """The `table` that `day_quality` gave: a row for each person, and a cell for each day since their first."""
    kinds = {"no data": "#e4e6e8", "in part": WARM, "complete": ACCENT}
    days = table.select(
        person=pl.col("user_id").rle_id(),
        day=(pl.col("date") - pl.col("date").min().over("user_id")).dt.total_days().fill_null(0),
        kind=pl.when("complete").then(2).when(reason="no data").then(0).otherwise(1),
    )
    names = table["user_id"].unique(maintain_order=True).to_list()
    figure = _figure(table, min(1.2 + 0.12 * len(names), 9))
    spans = days.group_by("person").agg(pl.col("day").max())["day"]
    days = days.filter(pl.col("day") <= np.clip(np.quantile(spans, 0.75), 60, 3000))
    grid = np.full((len(names), days["day"].to_numpy().max() + 1), np.nan)
    grid[days["person"], days["day"]] = days["kind"]
    axes = figure.add_subplot()
    axes.imshow(grid, ListedColormap(list(kinds.values())), vmin=0, vmax=2, aspect="auto", interpolation="nearest")
    _name_rows(axes, names, across=False)
    axes.set(xlabel="days since the person's first")
    axes.set_title("How well each day was recorded", loc="left")
    figure.legend(
        handles=[Patch(color=tint, label=kind) for kind, tint in kinds.items()], loc="outside lower center", ncols=3
    )
    return _saved(figure, table, path)


@rc_context(PRINT_STYLE)
def plot_traffic(table: pl.DataFrame, path: PathLike | None = None) -> Figure:
    """The `table` that `street_traffic` gave, over all its groups.

    A street's width is its trips, and its colour their speed.
    """
    figure, speed = _figure(table, 6.4), pl.col("km").sum() / (pl.col("km") / pl.col("speed_kmh")).sum()
    streets = table.filter(pl.col("speed_kmh") > 0).group_by("way_id")
    ways = streets.agg(pl.col("lat", "lon").first(), pl.col("trips").sum(), speed=speed).sort("trips", "way_id")
    lines = [np.column_stack(line) for line in zip(ways["lon"], ways["lat"], strict=True)]
    trips, axes = ways["trips"].to_numpy(), figure.add_subplot()
    drawn = LineCollection(lines, array=ways["speed"].to_numpy(), cmap="viridis", capstyle="round")
    drawn.set(linewidth=0.3 + 2.7 * np.sqrt(trips / trips.max()), clim=np.nanquantile(ways["speed"], [0.02, 0.98]))
    axes.add_collection(drawn)
    axes.autoscale()
    axes.set_aspect(1 / np.cos(np.radians(np.mean(axes.get_ylim()))))
    axes.set_axis_off()
    axes.set_title(
        f"Speeds by street. The widest has {trips.max():,} trips. Map © OpenStreetMap contributors", loc="left"
    )
    figure.colorbar(drawn, label="km/h", shrink=0.5)
    return _saved(figure, table, path)


@rc_context(PRINT_STYLE)
def plot_measures(table: pl.DataFrame, path: PathLike | None = None) -> Figure:
    """How each measure is spread, for what `measures` or any other table of measures gave."""
    names = [
        column.name
        for column in table
        if (column.dtype.is_numeric() or column.name in ("motif", "is_returner"))
        and not column.name.endswith(("_id", "lat", "lon"))
    ]
    across = min(len(names), 4 if len(names) > 6 else 2)
    down = -(-len(names) // across)
    figure = _figure(table, 0.3 + down * (1.5 if across == 4 else 2.4))
    for number, name in enumerate(names, 1):
        axes, values = figure.add_subplot(down, across, number), table[name].drop_nulls()
        if values.dtype.is_numeric():
            _histogram(axes, values.to_numpy())
        else:
            counts = values.cast(pl.String).value_counts(name="n").sort("n", name, descending=True).head(12)
            axes.barh(range(counts.height), counts["n"], color=ACCENT)
            _name_rows(axes, counts[name].to_list(), across=False)
        axes.set_title(name, loc="left")
    return _saved(figure, table, path)


def _histogram(axes: Axes, values: np.ndarray) -> None:
    """On a log scale where the values span orders of magnitude, as distances and waits do."""
    positive = values[values > 0]
    if len(positive) and positive.max() > 30 * np.median(positive):
        axes.hist(positive, np.geomspace(np.quantile(positive, 0.002), positive.max(), 25).tolist(), color=ACCENT)
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        axes.xaxis.set_major_locator(LogLocator(numticks=4))
    else:
        axes.hist(values, 20, color=ACCENT)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))


def _labels(by: list[str]) -> pl.Expr:
    return pl.concat_str(pl.col(by).cast(pl.String).fill_null("none"), separator=", ") if by else pl.lit("all")


def _largest(rows: pl.DataFrame, size: str) -> list[str]:
    """As many of the rows' names as fit, in the table's own order."""
    totals = rows.group_by("row", maintain_order=True).agg(pl.col(size).sum())
    return totals.filter(pl.col(size).rank("ordinal", descending=True) <= _MOST_ROWS)["row"].to_list()


def _left_out(rows: pl.DataFrame, names: list[str]) -> str:
    return f" (the {len(names)} largest of {total:,})" if (total := rows["row"].n_unique()) > len(names) else ""


def _name_rows(axes: Axes, names: list[str], *, across: bool) -> None:
    step = -(-len(names) * (max(map(len, names), default=0) + 1) // 45) if across else -(-len(names) // _MOST_ROWS)
    ticks = range(0, len(names), max(step, 1))
    (axes.set_xticks if across else axes.set_yticks)(ticks, [names[at][:40] for at in ticks])
    if not across:
        axes.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _figure(table: pl.DataFrame, height_in: float) -> Figure:
    if table.is_empty():
        raise NotEnoughDataError("The table is empty, so there is nothing to plot.")
    return Figure(figsize=(PRINT_WIDTH_IN, min(height_in, 30)), layout="constrained", facecolor="white")


def _saved(figure: Figure, table: pl.DataFrame, path: PathLike | None) -> Figure:
    if "note" in table.columns:
        figure.supxlabel(table["note"][0], fontsize=6.5, color=INK)
    if path is not None:
        save_figure(figure, path, shared=is_shareable(table))
    return figure
