"""`wayfare forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wayfare.cli import options
from wayfare.cli.fuzzy import PICTURE_ENDINGS
from wayfare.cli.output import note, print_json, print_table
from wayfare.core.errors import InputError, require_choice

if TYPE_CHECKING:
    import polars as pl

    from wayfare.workflow.forecasts import Results

_PRINTED_SERIES = 12


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(f"--{name}", metavar=metavar, help=text, show_default=False)


def command(
    source: Annotated[Path, typer.Argument(metavar="TABLE|DIARY", help="A table of times and values, or a diary.")],
    horizon: Annotated[int, _option("horizon", "N", "How many steps to forecast; hours, for a diary.")],
    value: Annotated[str | None, _option("value", "COLUMN", "The column to forecast.")] = None,
    time: Annotated[str | None, _option("time", "COLUMN", "The column of times, or DATE+CLOCK.")] = None,
    series: Annotated[str | None, _option("series", "COLUMN", "The column that tells many series apart.")] = None,
    covariates: Annotated[
        list[str] | None, _option("covariates", "A,B", "Numbers or words that are known ahead.")
    ] = None,
    future: Annotated[Path | None, _option("future", "TABLE", "The covariates at the times to forecast.")] = None,
    method: Annotated[str, typer.Option("--method", help="auto, anfis, ar, arma, last or seasonal-last.")] = "auto",
    seasons: Annotated[
        str | None, _option("seasons", "LIST", "day, week, year, numbers of steps, or none.  [default: found]")
    ] = None,
    holidays: Annotated[str | None, _option("holidays", "REGION", "Whose holidays: GR, US, DE-BY...")] = None,
    nonnegative: Annotated[
        bool | None, typer.Option("--nonnegative/--signed", help="Whether values stop at zero.  [default: found]")
    ] = None,
    lags: Annotated[str | None, _option("lags", "A,B", "Of anfis: the steps back that its rules see.")] = None,
    sets: Annotated[int | None, _option("sets", "N", "Of anfis: fuzzy sets on each lag.  [default: 2]")] = None,
    trainer: Annotated[str | None, _option("trainer", "NAME", "Of anfis: marquardt, or Jang's hybrid.")] = None,
    epochs: Annotated[int | None, _option("epochs", "N", "Of anfis: the most steps of training.")] = None,
    rules: Annotated[
        list[Path] | None, _option("rules", "FILE", "Of anfis: write its rules as .txt, .fis or a picture.")
    ] = None,
    level: Annotated[float, typer.Option("--level", help="The intervals' level, in per cent.")] = 90,
    below: Annotated[float | None, _option("below", "X", "Add the probability of a value under X.")] = None,
    above: Annotated[float | None, _option("above", "X", "Add the probability of a value over X.")] = None,
    backtest: Annotated[bool, typer.Option("--backtest/--no-backtest", help="Score the method on the past.")] = True,
    compare: Annotated[bool, typer.Option("--compare", help="Backtest every method, not just the baselines.")] = False,
    start: Annotated[
        str | None, _option("start", "TIME", "Where the backtest starts, or a share.  [default: 0.8]")
    ] = None,
    stride: Annotated[int | None, _option("stride", "N", "Steps between its origins.  [default: the horizon]")] = None,
    per_zone: Annotated[bool, typer.Option("--per-zone", help="Of a diary: one series for each H3 cell.")] = False,
    resolution: Annotated[int | None, _option("resolution", "0-15", "Of a diary: the size of the cells.")] = None,
    polygons: Annotated[Path | None, _option("polygons", "FILE", "Of a diary: your own zones.")] = None,
    temperature: Annotated[
        Path | None, _option("temperature", "TABLE", "Of a diary: a covariate; --value names its column.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the forecast as a table.")] = None,
    backtest_output: Annotated[Path | None, _option("backtest-output", "TABLE", "Write the backtest's rows.")] = None,
    plot: Annotated[Path | None, _option("plot", "PICTURE", "Draw the forecast and backtest: .png .svg .pdf.")] = None,
    columns: options.Columns = None,
    tz: options.Timezone = None,
    date_order: options.DateOrder = None,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
) -> None:
    """Forecast a column of a table, or a diary's trips per hour, with intervals and a backtest.

    Example: wayfare forecast athens.csv --value TMIN --horizon 7 --below 0
    """
    from wayfare.forecast.methods import METHODS
    from wayfare.forecast.reading import Columns
    from wayfare.formats.tables import check_not_input, check_table_path, write_table
    from wayfare.workflow.cluster import connected
    from wayfare.workflow.forecasts import Job, forecast_many

    _check_outputs([output, backtest_output], plot, source, future, temperature, polygons)
    for file in rules or ():
        check_table_path(file, (".txt", ".fis", *PICTURE_ENDINGS))
        check_not_input(file, source, future, temperature)
    if rules and method != "anfis":
        raise InputError("--rules needs --method anfis.")
    if not backtest and (compare or backtest_output or start or stride):
        raise InputError("--compare, --start, --stride and --backtest-output need the backtest. Drop --no-backtest.")
    named = options.column_names(columns) or {}
    for role in named:
        require_choice("A name in --columns", role, ("time", "value", "series_id"))
    value, time, series = value or named.get("value"), time or named.get("time"), series or named.get("series_id")
    table: Any = source
    if source.is_dir():
        if time or series or covariates or future or tz or (value and not temperature):
            raise InputError("--value, --time, --series, --covariates, --future and --tz are for a table, not a diary.")
        table = _trips(source, per_zone, resolution, polygons, temperature, horizon, value, date_order)
        layout, value = Columns(date_order=date_order), "trips per hour"
    elif per_zone or resolution is not None or polygons or temperature:
        raise InputError("--per-zone, --resolution, --polygons and --temperature are for a diary, not a table.")
    elif future and not covariates:
        raise InputError("Name the columns to take from --future with --covariates.")
    else:
        layout = Columns(value, time, series, _listed(",".join(covariates or [])), tz, date_order)
    job = Job(
        horizon=horizon,
        method=method,
        tested=() if not backtest else list(METHODS) if compare else [method, "ar", "seasonal-last", "last"],
        columns=layout,
        future=future,
        seasons=None if seasons is None else [_number_or_text(s) for s in _listed(seasons.lower()) if s != "none"],
        holidays=holidays,
        nonnegative=nonnegative,
        lags=None if lags is None else _steps_back(lags),
        sets=sets,
        trainer=trainer,
        epochs=epochs,
        level=level,
        below=below,
        above=above,
        start=start and _number_or_text(start),
        stride=stride,
        seed=seed,
    )
    with connected(scheduler=scheduler, workers=workers) as client:
        results = forecast_many(table, job, client=client)
    for path, result in ((output, results.forecast), (backtest_output, results.backtest)):
        if path and result.height:
            write_table(_with_dates(result), path)
            note(f"Wrote {path}")
    if rules:
        _write_rules(results, rules)
    if plot:
        from wayfare.report.figure_files import save_figure
        from wayfare.report.forecasts import plot_forecast_and_backtest

        lines = [limit for limit in (below, above) if limit is not None]
        save_figure(
            plot_forecast_and_backtest(
                results.recent, results.forecast, results.backtest, name=value, limits=lines, level=level
            ),
            plot,
        )
        note(f"Wrote {plot}")
    _print(results, level, with_forecast=output is None, as_json=as_json)


def _trips(
    path: Path,
    per_zone: bool,
    resolution: int | None,
    polygons: Path | None,
    temperature: Path | None,
    horizon: int,
    value: str | None,
    date_order: str | None,
) -> "pl.DataFrame":
    from wayfare.diary.model import Diary
    from wayfare.forecast import trips_per_hour, with_temperature

    trips = trips_per_hour(Diary.load(path), per_zone=per_zone, resolution=resolution, polygons=polygons)
    if temperature is None:
        return trips
    return with_temperature(trips, temperature, horizon=horizon, value=value, date_order=date_order)


def _check_outputs(tables: list[Path | None], picture: Path | None, *inputs: Path | None) -> None:
    from wayfare.formats.tables import check_not_input, check_table_path

    for path in filter(None, tables):
        check_table_path(path)
        check_not_input(path, *inputs)
    if all(tables) and len({path.resolve() for path in filter(None, tables)}) == 1:
        raise InputError("--output and --backtest-output must be different files.")
    if picture:
        check_table_path(picture, PICTURE_ENDINGS)


def _write_rules(results: "Results", paths: list[Path]) -> None:
    """Of several series, each gets a file of its own, numbered in the order in which they are printed."""
    from wayfare.core.storage import atomic_file

    for number, system in enumerate(results.rules, 1):
        for path in paths:
            path = path if len(results.rules) == 1 else path.with_stem(f"{path.stem}-{number}")
            if path.suffix.lower() == ".fis":
                system.save(path)
            elif path.suffix.lower() == ".txt":
                with atomic_file(path, shared=True) as scratch:
                    scratch.write_text(f"{system}\n", encoding="utf-8")
            else:
                from wayfare.report.figure_files import save_figure
                from wayfare.report.fuzzy import plot_rules

                save_figure(plot_rules(system), path)
            note(f"Wrote {path}")


def _steps_back(text: str) -> list[int]:
    try:
        return [int(each) for each in _listed(text)]
    except ValueError:
        raise InputError(f"--lags takes steps back, such as 1,2,7; got {text!r}.") from None


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _with_dates(table: "pl.DataFrame") -> "pl.DataFrame":
    """Zoneless times that are all at midnight are dates."""
    import polars as pl

    times = [column for column in table if isinstance(column.dtype, pl.Datetime) and not column.dtype.time_zone]
    are_dates = len(times) and table.height > 1 and all((each.dt.truncate("1d") == each).all() for each in times)
    return table.with_columns(each.dt.date() for each in times) if are_dates else table


def _print(results: "Results", level: float, *, with_forecast: bool, as_json: bool) -> None:
    from wayfare.forecast import score_backtest
    from wayfare.forecast.distribution import as_share

    tried, each = results.backtest, ["series_id"] if "series_id" in results.forecast.columns else []
    scores = score_backtest(tried, by=each) if tried.height else tried
    if as_json:
        print_json({"series": results.series, "forecast": _with_dates(results.forecast), "scores": scores})
        return
    print_table(results.series.head(_PRINTED_SERIES))
    if results.series.height > _PRINTED_SERIES:
        print(f" and {results.series.height - _PRINTED_SERIES:,} more series")
    if with_forecast:
        print(f"\nForecast, with {100 * as_share(level):g}% intervals")
        print_table(_with_dates(results.forecast))
    if tried.height:
        first = _with_dates(tried.select("time"))["time"].min()
        print(f"\nBacktest from {first!s}, {tried.select(*each, 'origin').n_unique():,} origins")
        pooled = score_backtest(tried)
        print_table(pooled if pooled["mape_pct"].count() else pooled.drop("mape_pct"))
