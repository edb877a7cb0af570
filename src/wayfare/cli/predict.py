"""`wayfare predict`."""

from pathlib import Path
from typing import Annotated

import typer

from wayfare.cli import options
from wayfare.cli.output import print_json


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.", show_default=False)],
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A saved diary, or logs. For destinations also trips so far (trip_id, user_id, time, lat, lon); "
            "for next places also visits (stop_id, user_id, place_id, started_at, finished_at).",
            show_default=False,
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The table to write: CSV, Excel, Parquet or JSON.", show_default=False),
    ],
    k: Annotated[int | None, typer.Option("-k", min=1, help="How many ranked answers to give for each.")] = None,
    point: Annotated[bool, typer.Option("--point", help="One position per trip, of least expected error.")] = False,
    tz: options.Timezone = None,
    columns: options.Columns = None,
    date_order: options.DateOrder = None,
    user: options.User = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
) -> None:
    """Ask a saved model, and write its answers as a table.

    Example: wayfare predict out/models/destination trips-so-far.csv -o answers.csv
    """
    from wayfare.workflow.cluster import connected
    from wayfare.workflow.predictions import predict_saved

    reading = {"tz": tz, "columns": options.column_names(columns), "date_order": date_order, "user": user}
    with connected(scheduler=scheduler, workers=workers) as client:
        rows = predict_saved(model, source, output, k=k, point=point, client=client, **reading)
    if as_json:
        print_json({"answers": output, "rows": rows})
    else:
        print(f"Wrote {rows:,} answers to {output}")
