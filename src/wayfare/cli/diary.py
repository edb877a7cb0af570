"""`wayfare diary`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wayfare.cli import options
from wayfare.cli.output import print_json
from wayfare.core.errors import InputError

if TYPE_CHECKING:
    from wayfare.diary.model import Diary

_FOR_LOGS = "user skip_bad trips_by radius_m min_minutes max_accuracy_m append scheduler workers"


def command(
    context: typer.Context,
    logs: options.Logs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the diary.", show_default=False)],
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
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
) -> None:
    """Turn location logs, or a survey's trip table, into a saved diary.

    Example: wayfare diary logs/ -o diary
    """
    from wayfare.diary.summary import summarise

    diary = make_diary(context.params, output)
    if as_json:
        print_json(summarise(diary))
    else:
        print(f"{diary}\nSaved in {output}")


def make_diary(given: dict[str, Any], output: Path) -> "Diary":
    """The saved diary, from the options that `diary` and `run` share."""
    reading = {"tz": given["tz"], "date_order": given["date_order"], "columns": options.column_names(given["columns"])}
    if given["reported"]:
        return _reported_diary(given, reading, output)
    if given["mapping"] or given["people"]:
        raise InputError("--mapping and --people describe a survey's table of trips. Add --reported.")

    from wayfare.workflow.cluster import connected
    from wayfare.workflow.diaries import build_saved_diary

    minutes = given["min_minutes"]
    if minutes is not None and not 0 < minutes < 1e6:
        raise InputError(f"--min-minutes must be above 0, and under a million; got {minutes}.")
    building = {name: given[name] for name in ("user", "skip_bad", "trips_by", "radius_m", "max_accuracy_m", "append")}
    with connected(scheduler=given["scheduler"], workers=given["workers"]) as client:
        shortest = None if minutes is None else timedelta(minutes=minutes)
        return build_saved_diary(given["logs"], output, **reading, **building, min_duration=shortest, client=client)


def _reported_diary(given: dict[str, Any], reading: dict[str, Any], output: Path) -> "Diary":
    from wayfare.core.storage import check_replaceable
    from wayfare.diary.model import KIND
    from wayfare.diary.reported import read_trips

    if misplaced := [name for name in _FOR_LOGS.split() if given[name] is not None and given[name] is not False]:
        raise InputError(f"--{misplaced[0].replace('_', '-')} is for logs, and does not go with --reported.")
    check_replaceable(output, KIND)
    diary = read_trips(given["logs"], mapping=given["mapping"], people=given["people"], **reading)
    diary.save(output)
    return diary
