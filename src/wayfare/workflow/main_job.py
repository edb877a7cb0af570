"""The main job: a diary, then its models, their scores and a report."""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wayfare.core.errors import NotEnoughDataError, StorageError
from wayfare.core.jsonable import jsonable
from wayfare.core.progress import progress
from wayfare.core.storage import atomic_file, check_replaceable, saved_kind
from wayfare.core.types import PathLike
from wayfare.diary.model import KIND, Diary
from wayfare.predict.evaluation import Evaluation
from wayfare.workflow.diaries import build_saved_diary
from wayfare.workflow.models import TASKS, model_class
from wayfare.workflow.reports import evaluate_tasks, report_diary


@dataclass
class Run:
    """What `run` made, and what it left out and why."""

    diary: Diary
    report: Path
    models: dict[str, Path] = field(default_factory=dict)
    evaluations: list[Evaluation] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def scores(self) -> dict[str, Any]:
        """What scores.json holds."""
        tasks = {evaluation.task: vars(evaluation) for evaluation in self.evaluations}
        return dict(jsonable({"models": list(self.models), "tasks": tasks, "left_out": self.left_out}))


def run(logs: PathLike | Iterable[PathLike], output: PathLike, *, seed: int = 0, **options: Any) -> Run:
    """Write diary/, models/, scores.json and report.html under `output`. `options` are `build_saved_diary`'s."""
    check_output(output)
    return finish_run(build_saved_diary(logs, Path(output, "diary"), **options), output, seed=seed)


def check_output(output: PathLike) -> None:
    """Refuse, before any work, a folder in which a run would replace something that is not ours."""
    output = Path(output)
    if output.is_file() or saved_kind(output):
        raise StorageError(f"{output} is a {saved_kind(output) or 'file'}. Choose a folder for the run's results.")
    check_replaceable(output / "diary", KIND)
    for task in TASKS:
        check_replaceable(output / "models" / task, f"{task} model")
    for file in (output / "scores.json", output / "report.html"):
        if file.exists() and not saved_kind(output / "diary"):
            raise StorageError(f"{file} exists and Wayfare did not write it. Choose a new or empty folder.")


def finish_run(diary: Diary, output: PathLike, *, seed: int = 0, **page: Any) -> Run:
    """Everything after the diary, as far as the data allows. `page` has options for the report."""
    output = Path(output)
    result = Run(diary, output / "report.html")
    for task in TASKS:
        try:
            with progress(f"Training the {task} model"):
                model_class(task)(seed=seed).fit(diary).save(output / "models" / task)
            result.models[task] = output / "models" / task
        except NotEnoughDataError as reason:
            result.left_out.append(f"No {task} model. {reason}")
    result.evaluations, unscored = evaluate_tasks(diary, result.models, seed=seed)
    result.left_out += unscored
    _remove_stale_models(output, result)
    with atomic_file(output / "scores.json") as scratch:
        scratch.write_text(json.dumps(result.scores(), indent=1), encoding="utf-8")
    report_diary(diary, result.report, evaluations=result.evaluations, left_out=result.left_out, seed=seed, **page)
    return result


def _remove_stale_models(output: Path, result: Run) -> None:
    """A model that the last run made from other logs must not pass for this run's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads((output / "scores.json").read_bytes())["models"]
        for task in set(TASKS).intersection(earlier).difference(result.models):
            shutil.rmtree(output / "models" / task, ignore_errors=True)
