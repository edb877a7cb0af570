"""A diary's report, with the scores, replay and forecast that it shows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from wayfare.core.errors import NotEnoughDataError
from wayfare.core.progress import progress
from wayfare.core.types import PathLike
from wayfare.diary.model import Diary
from wayfare.predict.evaluation import Evaluation
from wayfare.workflow.models import TASKS, task_module


def evaluate_tasks(diary: Diary, tasks: Iterable[str], *, seed: int = 0) -> tuple[list[Evaluation], list[str]]:
    """Our default beside the simple baselines for each task, and why any could not be scored."""
    evaluations, left_out = [], []
    for task in tasks:
        module = task_module(task)
        try:
            with progress(f"Scoring the {task} model"):
                evaluations.append(module.evaluate(diary, methods=module.QUICK_METHODS, seed=seed))
        except NotEnoughDataError as reason:
            left_out.append(f"No {task} scores. {reason}")
    return evaluations, left_out


def report_diary(
    diary: Diary,
    path: PathLike,
    *,
    evaluations: Sequence[Evaluation] | None = None,
    left_out: Sequence[str] = (),
    person: str | None = None,
    seed: int = 0,
    **page: Any,
) -> None:
    """Write the report, first scoring every task unless `evaluations` are given. `page` is for `write_report`."""
    from wayfare.predict.destination import replay
    from wayfare.report import write_report

    subject = diary.people["user_id"][0] if person is None and diary.people.height == 1 else person
    if evaluations is None:
        evaluations, left_out = evaluate_tasks(diary if person is None else diary.of_people([person]), TASKS, seed=seed)
    with progress("Drawing the report"):
        if subject is not None and subject in diary.people["user_id"]:
            with suppress(NotEnoughDataError):
                page["replay"] = replay(diary, subject, seed=seed)
        write_report(diary, path, evaluations=evaluations, left_out=left_out, person=person, **page)
