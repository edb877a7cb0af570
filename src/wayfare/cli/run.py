"""`wayfare run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wayfare.cli import options
from wayfare.cli.diary import diary_jobs, diary_options
from wayfare.cli.evaluate import print_evaluation
from wayfare.cli.output import print_json

if TYPE_CHECKING:
    from wayfare.workflow.main_job import Run


def command(
    context: typer.Context,
    logs: options.Logs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("out"),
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
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """The main job: logs to a diary, trained models, their scores and a report.

    It gets as far as the data allows, and says what it left out and why.

    Example: wayfare run logs/ -o out
    """
    from wayfare.workflow.compiling import compiling_ahead
    from wayfare.workflow.main_job import run

    with compiling_ahead(*diary_jobs(context.params), "destination", "models"):
        result = run(logs, output, seed=seed, **diary_options(context.params))
    print_run(result, as_json=as_json)


def print_run(run: "Run", *, as_json: bool, person_page: Path | None = None) -> None:
    from wayfare.diary.summary import summarise

    if as_json:
        print_json({"diary": summarise(run.diary), **run.scores(), "report": run.report})
        return
    print(run.diary)
    for evaluation in run.evaluations:
        print()
        print_evaluation(evaluation, brief=True)
    print()
    for sentence in run.left_out:
        print(f"Left out: {sentence}")
    if run.models:
        print(f"Models: {', '.join(map(str, run.models.values()))}")
    if person_page:
        print(f"One person's page: {person_page}")
    print(f"Report: {run.report}")
