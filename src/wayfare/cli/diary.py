"""`wayfare diary`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from wayfare.cli import options
from wayfare.cli.output import print_json
from wayfare.core.errors import InputError


def command(
    context: typer.Context,
    logs: options.Logs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the diary.", show_default=False)],
    osm: options.Osm = None,
    gtfs: options.Gtfs = None,
    reported: options.Reported = False,
    mapping: options.SurveyMapping = None,
    people: options.People = None,
    tz: options.Timezone = None,
    columns: options.Columns = None,
    date_order: options.DateOrder = None,
    user: options.User = None,
    skip_bad: options.SkipBad = False,
    trips_by: options.TripsBy = None,
    radius_m: options.Radius = None,
    min_minutes: options.MinMinutes = None,
    max_accuracy_m: options.MaxAccuracy = None,
    append: options.Append = False,
    replace: options.Replace = False,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
) -> None:
    """Turn location logs, or a survey's trip table, into a saved diary.

    Example: wayfare diary logs/ -o diary
    """
    from wayfare.diary.summary import summarise
    from wayfare.workflow.compiling import compiling_ahead
    from wayfare.workflow.inputs import make_diary

    with compiling_ahead(*diary_jobs(context.params)):
        diary = make_diary(logs, output, **diary_options(context.params))
    if as_json:
        print_json(summarise(diary))
    else:
        print(f"{diary}\nSaved in {output}")


def diary_jobs(given: dict[str, Any]) -> list[str]:
    """The jobs whose kernels this process will need, to build a diary with these options."""
    if given["reported"] or given["scheduler"] or given["workers"]:
        return []
    return ["diary", *(name for name in ("osm", "gtfs") if given[name])]


def diary_options(given: dict[str, Any]) -> dict[str, Any]:
    """The options that `diary` and `run` share, as the library takes them."""
    minutes = given["min_minutes"]
    if minutes is not None and not 0 < minutes < 1e6:
        raise InputError(f"--min-minutes must be above 0, and under a million; got {minutes}.")
    others = ("logs", "output", "seed", "as_json", "min_minutes")
    return {name: value for name, value in given.items() if name not in others} | {
        "columns": options.column_names(given["columns"]),
        "min_duration": None if minutes is None else timedelta(minutes=minutes),
    }
