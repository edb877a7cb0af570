"""The main job on a simulated town."""

from pathlib import Path

from wayfare.core.progress import progress
from wayfare.core.types import PathLike
from wayfare.diary.build import build_diary
from wayfare.simulate import town
from wayfare.workflow.main_job import Run, check_output, finish_run
from wayfare.workflow.reports import report_diary

PERSON_PAGE = "person.html"


def run_demo(output: PathLike, *, seed: int = 0) -> Run:
    """What `run` writes, for simulated logs, and one resident's own page."""
    check_output(output)
    with progress("Simulating a town"):
        logs = town(seed=seed).fixes
    diary = build_diary(logs).replace(info={"simulated": True})
    diary.save(Path(output, "diary"))
    result = finish_run(diary, output, seed=seed)
    report_diary(diary, Path(output, PERSON_PAGE), evaluations=(), person=diary.people["user_id"][0], seed=seed)
    return result
