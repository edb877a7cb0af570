"""Choropleths of any table: rows that name polygons or H3 cells, rows with positions, or a layer with its values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import shapely
from h3.api import basic_int as h3

from wayfare.core.errors import InputError, NotEnoughDataError, require_choice, warn
from wayfare.core.types import Array
from wayfare.formats.geo import Layer
from wayfare.formats.tables import find_column, parse_text, source_name
from wayfare.formats.tabular import USUAL_NAMES, _degrees, _person_column, chosen_columns
from wayfare.maps.choropleth import (
    NO_DATA,
    Choropleth,
    as_rate,
    assemble,
    count_points,
    require_some,
    share_note,
    totals,
)
from wayfare.maps.homes import is_home
from wayfare.maps.joining import Join, join_columns, join_rows
from wayfare.maps.sources import numbers_in, read_rows
from wayfare.maps.zones import Zones, cell_zones, check_one_zoning, polygon_zones, read_polygons

AGGREGATES = ("count", "sum", "mean", "median")
_CELL_COLUMNS = ("h3", "h3_cell", "h3_index", "cell", "hex", "hex_id", "zone")
_MOST_LISTED = 50


def map_table(
    table: Any,
    *,
    value: str | None = None,
    polygons: Any = None,
    layer: str | None = None,
    on: str | tuple[str, str] | None = None,
    resolution: int | None = None,
    aggregate: str | None = None,
    per: str | None = None,
    times: float = 1,
    person: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Choropleth:
    """A value for each zone, from a table or a layer, in a file or in memory.

    Rows with positions are counted in H3 cells or `polygons`. Other rows are joined to `polygons` by `on`
    ("table column=polygon column"; found if not given), or name H3 cells, or are polygons themselves. Several rows
    in a zone need an `aggregate`. `per` is "area", "person", or a column of the table or the polygons. If the table
    has a column of people, the privacy rule applies.
    """
    check_one_zoning(polygons, resolution)
    if aggregate is not None:
        require_choice("--aggregate", aggregate, AGGREGATES)
    name, chosen = source_name(table), chosen_columns(dict(columns or {}))
    frame, shapes = read_rows(table, layer=layer if polygons is None else None, sheet=sheet)
    if not (frame.height if shapes is None else len(shapes)):
        raise NotEnoughDataError(f"There are no rows in {name}.")
    source = None if polygons is None else read_polygons(polygons, layer=layer)
    value = find_column(frame, (), named=value, source=name)
    base = find_column(frame, [per]) if per and per.lower() not in ("area", "person") else None
    is_joined = source is not None and on is not None and "=" in "=".join([on] if isinstance(on, str) else on)
    positions = None if is_joined else _positions(frame, shapes, chosen, name)

    zones, members, join, keys = None, list[list[int]](), None, None
    if positions is not None:
        rows = positions
        if source is not None:
            zones, members = polygon_zones(source, on if isinstance(on, str) else None)
    elif source is not None:
        keys = join_columns(frame, source, on, skip=(value, base), source=name)
        join = join_rows(frame, source, keys)
        zones, members, rows = join.zones, join.members, join.ids.to_frame()
        _report_unmatched(join, keys, name)
    else:
        zones, rows = _own_zones(frame, shapes, on, name)

    user = _user_column(frame.drop(*{value, base} - {None}), chosen, name, of_points=positions is not None)
    if value is None and aggregate != "count" and (aggregate or (positions is None and user is None)):
        value = numbers_in(frame, None, name, but=(keys[0] if keys else None, base)).name
    rows = rows.with_columns(
        numbers_in(frame, column, name).alias(role) for role, column in (("value", value), ("base", base)) if column
    )
    rows, people, details = _under_privacy_rule(rows, frame, user, person)
    if value and (base or people > 1 or aggregate == "count"):  # a row with no figure is no company for the others
        rows = rows.drop_nulls([role for role in ("value", "base") if role in rows])
    if value and aggregate is None:
        _check_one_row_each(rows, zones, name)
    figure, unit = _figure(value, aggregate or ("sum" if value else "count"), base)

    notes = []
    if positions is None:
        assert zones is not None
        counts = require_some(totals(rows, figure, people), people)
        if zones.resolution is not None:
            zones = cell_zones(counts["id"].sort().to_list(), zones.resolution)
    else:
        placed = rows.drop_nulls(["lat", "lon"])
        if placed.is_empty():
            raise NotEnoughDataError(f"No row of {name} has a position and a value.")
        if placed.height < rows.height:
            warn(f"{rows.height - placed.height:,} of the {rows.height:,} rows of {name} have no usable position.")
        zones, counts = count_points(rows := placed, figure, people, zones, resolution)
    if positions is not None or people > 1:
        notes = share_note(counts["count"].sum(), rows.height, "rows", private=people > 1, outside=source is not None)
    unmatched = join.unmatched if join else []
    if unmatched and people <= 1:
        notes.append(f"Names in the table with no polygon, and so not drawn: {len(unmatched):,}.")
    title = (value or "Rows").replace("_", " ")
    result = assemble(
        zones, counts, people, absent=None if value else 0, title=title[:1].upper() + title[1:], unit=unit
    )
    subtitle = " · ".join(filter(None, [*details, result.subtitle]))
    result = replace(result, subtitle=subtitle, notes=notes, joined_on=keys, unmatched=unmatched)
    if join and (empty := result.table.filter(pl.col("status") == NO_DATA)["zone"].to_list()):
        warn(f"Polygons with no value in {name}, drawn as no data ({len(empty):,}): {_listed(empty)}.")
    return as_rate(result, per, times, source, members)


def _positions(frame: pl.DataFrame, shapes: Array | None, chosen: dict[str, str], name: str) -> pl.DataFrame | None:
    """`lat` and `lon`, null where impossible; None if the rows are not points."""
    if shapes is not None:
        if shapely.get_dimensions(shapes).max() > 0:
            return None
        points = shapely.centroid(shapes)
        west, south, _, _ = shapely.bounds(points).T
        lat, lon = pl.Series(south), pl.Series(west)
    else:
        y, x = (find_column(frame, USUAL_NAMES[role], named=chosen.get(role), source=name) for role in ("lat", "lon"))
        if not (x and y):
            return None
        lat, lon = _degrees(frame[y], name), _degrees(frame[x], name)
    possible = ((lat.abs() <= 90) & lon.is_between(-180, 360) & ((lat != 0) | (lon != 0))).fill_null(False)
    if 2 * (lat.fill_nan(None).abs() > 90).sum() > lat.count():
        raise InputError(
            f"Most latitudes in {name} are impossible. Positions must be degrees; if the axes are swapped, name them "
            "with --columns lat=NAME,lon=NAME. To join by name instead, give --on TABLE_COLUMN=POLYGON_COLUMN."
        )
    lon = lon - 360 * (lon > 180).cast(pl.Float64)
    return pl.select(lat=pl.when(possible).then(lat), lon=pl.when(possible).then(lon))


def _own_zones(frame: pl.DataFrame, shapes: Array | None, on: Any, name: str) -> tuple[Zones, pl.DataFrame]:
    """The zones of rows that are polygons or name H3 cells, and each row's zone `id`."""
    if shapes is not None:
        layer = read_polygons(Layer(frame.with_columns(pl.Series("\0row", np.arange(len(shapes)))), shapes))
        zones, members = polygon_zones(layer, on)
        if lost := len(shapes) - len(layer.geometry):
            warn(f"{lost:,} features of {name} have no area, and are not drawn.")
        rows = layer.table["\0row"].gather([at for group in members for at in group])
        ids = np.repeat(np.arange(len(members)), [len(group) for group in members])
        return zones, pl.repeat(None, len(shapes), dtype=pl.Int64, eager=True).scatter(rows, ids).to_frame("id")
    if column := find_column(frame, _CELL_COLUMNS, named=on, source=name):
        text = parse_text(frame[column])
        cells = text.cast(pl.Int64, strict=False).zip_with(
            text.str.len_chars() > 15, text.str.to_integer(base=16, strict=False)
        )
        distinct = cells.unique().to_list()
        if all(cell and cell > 0 and h3.is_valid_cell(cell) for cell in distinct):
            resolutions = {h3.get_resolution(cell) for cell in distinct}
            if len(resolutions) > 1:
                raise InputError(f"The H3 cells in {name} are of several resolutions; a map needs one.")
            return cell_zones(distinct, resolutions.pop()), cells.to_frame("id")
    raise InputError(
        f"Cannot tell where the rows of {name} are. Give --polygons to join them by name, or columns of latitude and "
        f"longitude (--columns lat=NAME,lon=NAME), or a column of H3 cells. It has: {', '.join(frame.columns)}."
    )


def _user_column(frame: pl.DataFrame, chosen: dict[str, str], name: str, *, of_points: bool) -> str | None:
    if of_points:
        return _person_column(frame, chosen, name)
    return find_column(frame, USUAL_NAMES["user_id"], named=chosen.get("user_id"), source=name)


def _under_privacy_rule(
    rows: pl.DataFrame, frame: pl.DataFrame, user: str | None, person: str | None
) -> tuple[pl.DataFrame, int, list[str]]:
    """The rows that may be counted, how many people they are of (0 if not of people), and words for the subtitle."""
    if user is None:
        if person is not None:
            raise InputError("--person needs a column of people. Name it with --columns user_id=NAME.")
        return rows, 0, []
    ids = parse_text(frame[user])
    rows = rows.with_columns(user_id=ids)
    if person is not None:
        if str(person) not in ids:
            raise InputError(f"Column {user!r} has no person {person!r}.")
        return rows.filter(pl.col("user_id") == str(person)), 1, [f"The rows of {person}"]
    people = ids.n_unique()
    if people == 1:
        return rows, 1, []
    labels = [column for word in ("activity", "category") if (column := find_column(frame, [word]))]
    home = (
        frame.select(pl.col(labels).cast(pl.String)).select(pl.any_horizontal(map(is_home, labels))) if labels else None
    )
    if home is not None:
        rows = rows.filter(~home.to_series())
    return rows.drop_nulls("user_id"), people, [f"{people:,} people", "away from home" if labels else ""]


def _check_one_row_each(rows: pl.DataFrame, zones: Zones | None, name: str) -> None:
    advice = "Say how to combine their values: --aggregate sum, mean or median."
    if zones is None or "id" not in rows:
        raise InputError(f"The rows of {name} are points, so a zone may hold several. {advice}")
    repeated = rows.drop_nulls("id").filter(pl.col("id").is_duplicated())
    if names := zones.table.join(repeated, on="id", how="semi", maintain_order="left")["zone"].to_list():
        raise InputError(f"In {name}, several rows are for the same zone: {_listed(names, 5)}. {advice}")


def _figure(value: str | None, aggregate: str, base: str | None) -> tuple[pl.Expr, str]:
    if aggregate == "count" or value is None:
        return pl.len(), "Rows"
    if base and aggregate != "sum":
        raise InputError(f"A rate divides the sum of {value} by the sum of {base}, so it takes --aggregate sum.")
    figure = pl.when(pl.col("value").count() > 0).then(getattr(pl.col("value"), aggregate)())
    return figure, value if aggregate == "sum" else f"{aggregate.capitalize()} {value}"


def _report_unmatched(join: Join, keys: tuple[str, str], name: str) -> None:
    names = [f"{key} (did you mean {join.hints[key]}?)" if key in join.hints else key for key in join.unmatched]
    if not join.ids.count():
        raise InputError(
            f"No name in column {keys[0]!r} of {name} is in the polygons' {keys[1]!r}: {_listed(names, 5)}."
        )
    if names:
        warn(f"Names in {name} that match no polygon ({len(names):,}): {_listed(names)}.")


def _listed(names: list[str], most: int = _MOST_LISTED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
