"""`wayfare edit`."""

from pathlib import Path
from typing import Annotated

import typer

from wayfare.cli import options
from wayfare.cli.output import note, print_json


def command(
    diary: options.DiaryPath,
    edits: Annotated[
        Path, typer.Argument(metavar="EDITS", help="A table of target, id, field and value.", show_default=False)
    ],
    as_json: options.AsJson = False,
) -> None:
    """Apply a table of corrections to a saved diary. They are kept with it, and outlast --append.

    \b
    target  field
    place   name, category, activity (of all its visits), merge_into
    stop    name, activity
    trip    name, mode
    leg     mode
    person  delete

    Example: wayfare edit out/diary corrections.csv
    """
    from wayfare.diary.edits import edit_diary
    from wayfare.diary.model import Diary
    from wayfare.diary.summary import counted
    from wayfare.workflow.main_job import finish_run

    before = Diary.load(diary)
    after = edit_diary(before, edits)
    after.save(diary)
    deleted, kept = before.people.height - after.people.height, after.edits["user_id"].count()
    folder = diary.resolve().parent
    remade = bool(deleted) and diary.resolve().name == "diary" and _is_run(folder)
    if remade:  # the models keep history, and the report draws it
        finish_run(Diary.load(diary), folder)
    if deleted:
        note("Your logs, and any models, reports or exports that you saved yourself, still hold the deleted data.")
    if as_json:
        print_json({"diary": diary, "corrections": kept, "people_deleted": deleted, "run_remade": remade})
        return
    if deleted:
        print(f"Deleted {counted(deleted, 'person')}." + f" Made the models and report in {folder} again." * remade)
    print(f"Saved in {diary}, which holds {counted(kept, 'correction')}.")


def _is_run(folder: Path) -> bool:
    scores = folder / "scores.json"
    return scores.is_file() and b'"left_out"' in scores.read_bytes()
