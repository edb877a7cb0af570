"""`wayfare train`."""

from pathlib import Path
from typing import Annotated

import typer

from wayfare.cli import options
from wayfare.cli.output import print_json
from wayfare.core.errors import InputError
from wayfare.core.progress import progress


def command(
    task: options.Task,
    diary: options.DiaryPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the model.", show_default=False)],
    method: Annotated[str, typer.Option("--method", help="auto is our best; evaluate lists the others.")] = "auto",
    pois: Annotated[
        Path | None,
        typer.Option(
            "--pois", metavar="FILE", help="Points of interest, for activity and place-category: a layer or table."
        ),
    ] = None,
    poi_column: Annotated[str | None, typer.Option("--poi-column", help="The column with each point's kind.")] = None,
    zones: options.Zones = None,
    layers: options.Layers = None,
    osm: options.Osm = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train a model on a diary, and save it.

    Example: wayfare train destination out/diary -o model
    """
    from wayfare.core.storage import check_replaceable
    from wayfare.diary.model import Diary
    from wayfare.workflow.compiling import compiling_ahead
    from wayfare.workflow.models import model_class

    extra = {"pois": pois, "poi_column": poi_column} if pois else {}
    if (poi_column and not pois) or (pois and task not in ("activity", "place-category")):
        raise InputError("--pois is for the activity and place-category tasks, and --poi-column goes with it.")
    model = model_class(task)(
        method,
        seed=seed,
        **options.zones_for(task, zones),
        **options.layers_for(task, layers),
        **options.osm_for(task, osm),
    )
    check_replaceable(output, f"{task} model")
    with compiling_ahead(task), progress(f"Training the {task} model"):
        model.fit(Diary.load(diary), **extra).save(output)
    if as_json:
        print_json({"task": task, "method": method, "model": output})
    else:
        print(f"Saved the {task} model ({method}) in {output}")
