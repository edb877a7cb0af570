"""Logs to a saved diary, a batch of people at a time: in bounded memory, resumable, and on a cluster if given one."""

import dataclasses
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from wayfare.core.errors import InputError, StorageError, warn
from wayfare.core.progress import progress
from wayfare.core.storage import MANIFEST, Draft, Saved, check_replaceable, drafting, open_saved, saved_kind
from wayfare.core.threads import map_threads
from wayfare.core.types import PathLike
from wayfare.core.version import __version__
from wayfare.diary.batches import plan_batches
from wayfare.diary.erasure import erased_among, erasures, without_mention
from wayfare.diary.losses import check_fixes_kept, check_labels_kept, check_people_kept, saved_diary
from wayfare.diary.model import KIND, Diary, check_edits_kept
from wayfare.diary.settings import Settings
from wayfare.diary.strangers import check_same_person
from wayfare.formats.files.people import GOOGLE_PERSON
from wayfare.formats.fixes import Source, list_sources
from wayfare.workflow.building import (
    build_batch,
    load_kernels,
    numbered,
    rebuild_batch,
    settings_of,
    sized_people,
    world_to_rebuild,
)
from wayfare.workflow.cluster import Client, run_tasks, warm_up
from wayfare.workflow.slices import History, checked_slices
from wayfare.workflow.spill import Spilled, gather_spills, group_sources, spill
from wayfare.workflow.surroundings import choose_world, narrowed
from wayfare.world.osm import OsmLike
from wayfare.world.world import GtfsLike, World

BATCH_ROWS = 1_500_000  # about 250 MB at work
LONG_ROWS = 3_000_000  # someone with more fixes is built in slices of time


def build_saved_diary(
    logs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    osm: OsmLike | None = None,
    gtfs: GtfsLike | None = None,
    tz: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    user: str | None = None,
    skip_bad: bool = False,
    radius_m: float | None = None,
    min_duration: timedelta | None = None,
    max_accuracy_m: float | None = None,
    trips_by: str | None = None,
    append: bool = False,
    replace: bool = False,
    client: Client | None = None,
) -> Diary:
    """`read_fixes`, `build_diary` and `save` for logs of any size, with the same options and the same result.

    Only someone with millions of fixes may get other ids, since their time is built in slices, as if appended.

    With `append`, the logs are added to the diary at `output`, under its settings. Otherwise a diary that is there is
    replaced only if that loses no fix, given label or correction, or with `replace`. With a Dask `client`, its
    workers do the work; they must see the logs and `output` at the same paths. Called again after an interruption,
    it goes on from the last finished batch.
    """
    output = Path(output).absolute()
    check_replaceable(output, KIND)
    if append and replace:
        raise InputError("Give --append or --replace, not both.")
    manifest = _manifest(output)
    saved = Diary.load(output) if append else saved_diary(output)
    asked = {"radius_m": radius_m, "min_duration": min_duration, "max_accuracy_m": max_accuracy_m, "trips_by": trips_by}
    settings = _settings({name: value for name, value in asked.items() if value is not None}, saved, append)
    world, earlier = choose_world(saved if append else _anew(saved, settings), osm, gtfs)
    guarded = not (append or replace or saved.people.is_empty())
    if guarded:
        check_edits_kept(output, earlier)
    if client is not None:
        warm_up(client, load_kernels)
    sources = list_sources(
        logs, tz=tz, columns=columns, date_order=date_order, user=user, known=earlier.people["user_id"].to_list()
    )
    if client is not None:
        sources = [_from_anywhere(source) for source in sources]
    reading = {"tz": tz, "columns": columns, "date_order": date_order, "user": user, "skip_bad": skip_bad}
    job = (__version__, reading, settings, append, replace, manifest, _world_files(earlier), world is None)

    with drafting(output, KIND, resume_key=_fingerprint(job, sources)) as draft:
        _check_unchanged(output, manifest)
        folder, groups = draft.data / "spill", list(enumerate(group_sources(sources)))
        folder.mkdir(exist_ok=True)
        run_tasks(
            "Reading", partial(spill, folder, reading, with_ground=world is not None), groups, client, threads=False
        )
        spilled, skipped = gather_spills(folder, len(groups))
        for file in skipped:
            warn(f"Skipped {file['file']}: {file['reason']}")
        if spilled.index.is_empty():
            raise InputError("The logs hold no fixes, so there is no diary to build.")

        read = spilled.index.group_by("user_id").agg(pl.col("rows").sum())
        # Once someone was erased, nobody else is given their ids.
        people = numbered(read, saved if "next_number" in saved.info else earlier)
        if guarded:
            check_people_kept(output, saved, people["user_id"])
        if append and user is None and any(log.from_google and log.label == GOOGLE_PERSON for log in sources):
            exported = spilled.of_people(read.filter(user_id=GOOGLE_PERSON))
            if exported.index.height:  # every export has this name, whoever's it is
                check_same_person(saved.of_people(GOOGLE_PERSON), exported.sample())
        batches = [(number, some, spilled.of_people(some)) for number, some in enumerate(_planned(people))]
        batches.sort(key=lambda batch: -int(batch[1]["rows"].sum()))  # or the largest might finish last, alone
        before = saved if client is None or saved.people.is_empty() else output  # a worker opens it for itself
        world = world and narrowed(world, spilled.ground(), earlier)
        build = partial(_build_part, folder, settings, world, before, output if guarded else None, append)
        run_tasks("Building the diary", build, batches, client)
        skipped = without_mention(skipped, erased_among(earlier.info, read["user_id"]))
        diary = _gathered(earlier, folder, len(batches)).replace(info={"skipped": [*earlier.info["skipped"], *skipped]})
        if guarded:
            check_labels_kept(output, saved, diary)
        _finish(draft, diary, folder)
    return Diary.load(output)


def rebuild_saved_diary(
    path: PathLike,
    osm: OsmLike | None,
    gtfs: GtfsLike | None,
    client: Client | None,
    then: Callable[[Diary], Diary],
) -> None:
    """Segment and label a saved diary again from its own fixes, with this map and these timetables.

    `then` is a last change, in the same save.
    """
    path = Path(path).absolute()
    open_saved(path, KIND)
    with drafting(path, KIND) as draft:
        world, diary = world_to_rebuild(Diary.load(path), osm, gtfs)
        folder, batches = draft.data / "spill", list(enumerate(_planned(sized_people(diary))))
        run_tasks(
            "Labelling", partial(_rebuild_part, folder, diary if client is None else path, world), batches, client
        )
        _finish(draft, then(_gathered(diary, folder, len(batches))), folder)


def _rebuild_part(folder: Path, diary: Diary | Path, world: World | None, task: tuple[int, pl.DataFrame]) -> None:
    number, people = task
    if _part_folder(folder, number).exists():
        return
    diary = Diary.load(diary) if isinstance(diary, Path) else diary
    if _are_long(people).any():
        part = History(people, diary, settings_of(diary), world, folder / f"steps-{number}", BATCH_ROWS).segment_again()
    else:
        part = rebuild_batch(diary, world, people)
    _write_part(part, folder, number)


def _are_long(people: pl.DataFrame) -> pl.Series:
    return people.select(pl.sum_horizontal("^(earlier_)?rows$") > LONG_ROWS).to_series()


def _planned(people: pl.DataFrame) -> list[pl.DataFrame]:
    """Batches of consecutive people. Someone with a long history is a batch alone."""
    long = _are_long(people).arg_true().to_list()
    edges = sorted({0, *long, *(row + 1 for row in long), people.height})
    return [batch for first, end in pairwise(edges) for batch in plan_batches(people[first:end], BATCH_ROWS)]


def _world_files(diary: Diary) -> list[tuple[str, int]]:
    paths = [path for name in ("osm", "gtfs") for path in diary.info.get(name, ()) if Path(path).exists()]
    return [(path, Path(path).stat().st_mtime_ns) for path in paths]


def _manifest(output: Path) -> bytes:
    return (output / MANIFEST).read_bytes() if saved_kind(output) else b""


def _check_unchanged(output: Path, manifest: bytes) -> None:
    if _manifest(output) != manifest:
        raise StorageError(f"{output} was changed just now by another run. Nothing is lost; try again.")


def _anew(saved: Diary, settings: Settings) -> Diary:
    """What a diary that takes the saved one's place starts from: nothing, but who was erased."""
    notes = saved.edits.filter(field="delete")
    return Diary(info={"settings": settings.to_json(), **erasures(saved.info)}, edits=notes)


def _settings(asked: dict[str, Any], earlier: Diary, append: bool) -> Settings:
    if not append:
        return Settings(**asked)
    settings = settings_of(earlier)
    if dataclasses.replace(settings, **asked) != settings:
        raise InputError(f"--append keeps the diary's own settings, which are {settings.to_json()}. Leave yours out.")
    return settings


def _from_anywhere(source: Source) -> Source:
    """A worker has its own working folder."""
    return source if os.path.isabs(source.path) else dataclasses.replace(source, path=str(Path.cwd() / source.path))  # noqa: PTH117


def _fingerprint(job: object, sources: list[Source]) -> str:
    """The same for the same work on the same, unchanged files."""
    files = [(each.path, each.members, each.size, os.stat(each.path).st_mtime_ns) for each in sources]  # noqa: PTH116
    return hashlib.sha256(repr((job, files)).encode()).hexdigest()[:12]


def _build_part(
    folder: Path,
    settings: Settings,
    world: World | None,
    saved: Diary | Path,
    guarded: Path | None,
    append: bool,
    task: tuple[int, pl.DataFrame, Spilled],
) -> None:
    number, people, spilled = task
    if _part_folder(folder, number).exists():
        return
    saved = Diary.load(saved) if isinstance(saved, Path) else saved
    earlier, old_fixes = saved if append else Diary(), saved.stores["fixes"].of_people(people["user_id"])
    if _are_long(people).any():
        slices = spilled.time_slices(BATCH_ROWS, folder / f"slices-{number}")
        slices = slices if guarded is None else checked_slices(guarded, old_fixes, slices)
        part = History(people, earlier, settings, world, folder / f"steps-{number}", BATCH_ROWS).add(slices)
    else:
        batch = spilled.read(people)
        if guarded is not None:
            check_fixes_kept(guarded, old_fixes.read(), batch.fixes)
        part = build_batch(batch, settings, earlier, world)
    _write_part(part, folder, number)


def _part_folder(folder: Path, number: int) -> Path:
    return folder / f"diary-{number:05}"


def _write_part(part: Diary, folder: Path, number: int) -> None:
    """A part has its name only once it is whole."""
    unfinished = folder / f"unfinished-{number:05}"
    shutil.rmtree(unfinished, ignore_errors=True)
    part.write_tables(unfinished)
    unfinished.rename(_part_folder(folder, number))


def _gathered(earlier: Diary, folder: Path, parts: int) -> Diary:
    saved = (Saved(folder, KIND, {"info": {}}, _part_folder(folder, number)) for number in range(parts))
    return earlier.with_people(map_threads(Diary.of_saved, saved))


def _finish(draft: Draft, diary: Diary, folder: Path) -> None:
    for left in set(draft.data.iterdir()) - {folder}:  # by a run that was interrupted here
        shutil.rmtree(left) if left.is_dir() else left.unlink()
    with progress("Saving the diary"):
        draft.meta.update(diary.write_tables(draft.data))
    shutil.rmtree(folder, ignore_errors=True)
