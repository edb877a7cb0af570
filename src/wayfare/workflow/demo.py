"""The main job on a simulated town."""

from pathlib import Path

from wayfare.core.errors import StorageError
from wayfare.core.progress import progress
from wayfare.core.storage import open_saved, saved_kind, scratch_folder
from wayfare.core.types import PathLike
from wayfare.diary.losses import save_over
from wayfare.diary.reported import read_trips
from wayfare.labels.survey import match_diaries
from wayfare.simulate import town
from wayfare.workflow.building import build_diary
from wayfare.workflow.compiling import compiling_ahead
from wayfare.workflow.main_job import Run, finish_run
from wayfare.workflow.reports import report_diary
from wayfare.workflow.run_folder import RunFolder

_JOBS = ("diary", "osm", "gtfs", "destination", "models", "demo")


def run_demo(output: PathLike, *, seed: int = 0) -> Run:
    """What `run` writes, for simulated logs, with the town's map and timetable, and one resident's own page."""
    folder = RunFolder(output)
    folder.check(folder.person_page)
    osm, gtfs = folder.path / "simulated-town.osm.pbf", folder.path / "simulated-town-gtfs.zip"
    _check_ours(folder, osm, gtfs)
    with compiling_ahead(*_JOBS), scratch_folder(folder.path) as scratch:
        with progress("Simulating a town"):
            place = town(days=21, seed=seed)
        place.write_osm(scratch / osm.name)
        place.write_gtfs(scratch / gtfs.name)
        logged = build_diary(place.fixes, osm=scratch / osm.name, gtfs=scratch / gtfs.name)
        # The residents' written diaries give the labels from which activities and modes are learned.
        diary = match_diaries(read_trips(place.reported().trips), logged).diary
        diary = diary.replace(info={"simulated": True, "osm": [str(osm.absolute())], "gtfs": [str(gtfs.absolute())]})
        with folder.replacing_diary():
            save_over(folder.diary, diary)
            for file in (osm, gtfs):
                (scratch / file.name).replace(file)
        result = finish_run(folder, seed=seed)
    busiest = result.diary.stops.filter(activity="work")["user_id"].mode().min()
    with folder.publishing():
        report_diary(result.diary, folder.person_page, evaluations=(), person=str(busiest), seed=seed)
    return result


def _check_ours(folder: RunFolder, *files: Path) -> None:
    """Refuse to replace these unless an earlier demo left them."""
    earlier = saved_kind(folder.diary) and open_saved(folder.diary).meta["info"].get("simulated")
    for file in files:
        if file.exists() and not earlier:
            raise StorageError(f"{file} exists and is no earlier demo's. Move it, or choose another folder.")
