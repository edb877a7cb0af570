"""`wayfare fuzzy`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wayfare.cli import options
from wayfare.cli.output import note, print_json, print_table
from wayfare.core.errors import InputError, require_choice

if TYPE_CHECKING:
    import polars as pl

    from wayfare.fuzzy import FuzzySystem

PICTURE_ENDINGS = (".png", ".svg", ".pdf")


def command(
    system: Annotated[Path, typer.Argument(metavar="SYSTEM.fis", help="From MATLAB, Octave, fuzzylite or Wayfare.")],
    inputs: Annotated[
        Path | None, typer.Argument(metavar="[INPUTS]", help="A table with a column for each input.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the table with its outputs.")] = None,
    points: Annotated[int, typer.Option("--points", help="How finely a Mamdani output is sampled.")] = 101,
    plot_sets: Annotated[Path | None, typer.Option("--plot-sets", help="Draw the sets: .png .svg .pdf.")] = None,
    plot_surface: Annotated[Path | None, typer.Option("--plot-surface", help="Draw the response surface.")] = None,
    plot_rules: Annotated[Path | None, typer.Option("--plot-rules", help="Draw each rule's sets.")] = None,
    columns: Annotated[
        list[str] | None, typer.Option("--columns", metavar="INPUT=COLUMN,...", help="Name the inputs' columns.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option("--dialect", help="matlab or octave: whose Sugeno rules.  [default: the file's]")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Evaluate a fuzzy rule base on each row of a table; with no table, print its rules.

    Example: wayfare fuzzy tipper.fis meals.csv -o tips.csv
    """
    from wayfare.formats.tables import check_not_input, check_table_path, write_table
    from wayfare.fuzzy import read_fis

    if output:
        if inputs is None:
            raise InputError("--output needs a table of INPUTS to evaluate.")
        check_table_path(output)
        check_not_input(output, system, inputs)
    for picture in filter(None, (plot_sets, plot_surface, plot_rules)):
        check_table_path(picture, PICTURE_ENDINGS)
    rules = read_fis(system, dialect=dialect)
    table = None if inputs is None else _evaluated(rules, inputs, options.column_names(columns) or {}, points)
    if plot_sets or plot_surface or plot_rules:
        from wayfare.report import fuzzy
        from wayfare.report.figure_files import save_figure

        for path, draw in (
            (plot_sets, fuzzy.plot_sets),
            (plot_surface, fuzzy.plot_surface),
            (plot_rules, fuzzy.plot_rules),
        ):
            if path:
                save_figure(draw(rules), path)
                note(f"Wrote {path}")
    if table is None:
        print_json(rules.rule_texts()) if as_json else print(rules)
        return
    if output:
        write_table(table, output)
        note(f"Wrote {table.height:,} rows to {output}")
    if as_json or not output:
        print_table(table, as_json=as_json, decimals=4)


def _evaluated(system: "FuzzySystem", path: Path, named: dict[str, str], points: int) -> "pl.DataFrame":
    """The table, with a column for each output. None of its own is replaced."""
    import polars as pl

    from wayfare.formats.tables import parse_numbers, read_table

    table = read_table(path)
    names = _input_columns([variable.name for variable in system.inputs], table, named, str(path))
    numbers = pl.DataFrame(
        parse_numbers(table[name], source=str(path), strict=True).alias(str(at)) for at, name in enumerate(names)
    )
    for variable, values in zip(system.outputs, system.evaluate(numbers.to_numpy(), points=points).T, strict=True):
        name = variable.name
        while name in table.columns:
            name += "_fuzzy"
        table = table.with_columns(pl.Series(name, values, nan_to_null=True))
    return table


def _input_columns(inputs: list[str], table: "pl.DataFrame", named: dict[str, str], source: str) -> list[str]:
    """By name, in any spelling; or in order, if no name matches and the table has just enough columns."""
    from wayfare.formats.tables import find_column

    for name in named:
        require_choice("An input in --columns", name, inputs)
    if table.width == len(inputs) and not named and not any(find_column(table, [name]) for name in inputs):
        note(f"Reading the columns {', '.join(table.columns)} as {', '.join(inputs)}.")
        return table.columns
    return [
        str(
            find_column(
                table, [name], named=named.get(name, name if name in table.columns else None), role=name, source=source
            )
        )
        for name in inputs
    ]
