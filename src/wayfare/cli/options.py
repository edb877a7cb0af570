"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

from wayfare.core.errors import InputError

DiaryPath = Annotated[Path, typer.Argument(metavar="DIARY", help="A saved diary.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Timezone = Annotated[
    str | None, typer.Option("--tz", metavar="ZONE", help="The zone of times that give none, such as Europe/Athens.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--columns", metavar="OURS=YOURS,...", help="Name columns, such as lat=Y,lon=X,user_id=device."),
]
DateOrder = Annotated[
    str | None, typer.Option("--date-order", metavar="dmy|mdy", help="How to read dates such as 03/04/2024.")
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The seed of everything random.")]


def column_names(options: list[str] | None) -> dict[str, str] | None:
    """`--columns lat=Y,lon=X` as the library's `columns=`."""
    pairs = [pair.partition("=") for option in options or [] for pair in option.split(",")]
    if not all(ours and yours for ours, _, yours in pairs):
        raise InputError(f"--columns takes pairs such as lat=Y,lon=X; got {' '.join(options or [])!r}.")
    return {ours.strip(): yours.strip() for ours, _, yours in pairs} or None
