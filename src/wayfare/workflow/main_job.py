"""The main job: a diary, then its models, their scores and labels, and a report."""

import importlib
import json
import logging
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from wayfare.core.errors import NotEnoughDataError, StorageError, warn
from wayfare.core.jsonable import jsonable
from wayfare.core.progress import progress
from wayfare.core.storage import atomic_file
from wayfare.core.threads import working_ahead
from wayfare.core.types import PathLike
from wayfare.diary.model import Diary
from wayfare.diary.streets import map_of
from wayfare.maps.privacy import privacy_rule
from wayfare.predict.evaluation import Evaluation
from wayfare.predict.labelling import LabelModel
from wayfare.report.page.write import write_report
from wayfare.report.redaction import Redactor
from wayfare.workflow.inputs import make_diary
from wayfare.workflow.labelling import label_diary
from wayfare.workflow.models import TASKS, model_class
from wayfare.workflow.reports import evaluate_tasks, report_diary
from wayfare.workflow.run_folder import RunFolder
from wayfare.world.osm import Osm

_MOST_RETRIES = 2
_WORTH_A_LOOK_TRIPS = 5_000  # with fewer, the rest of the run takes seconds


@dataclass
class Run:
    """What `run` made, and what it left out and why.

    `report` is the page's path, and `models` has each task's folder. `evaluations` are their scores, and `left_out` has
    a sentence for each thing that could not be done.
    """

    diary: Diary
    report: Path
    models: dict[str, Path] = field(default_factory=dict)
    evaluations: list[Evaluation] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def scores(self) -> dict[str, Any]:
        """What scores.json holds. It is made to be shared, so it has no ids and no label that few people use."""
        redactor = Redactor(self.diary, privacy_rule(self.diary))
        tasks = {evaluation.task: vars(redactor.evaluation(evaluation)) for evaluation in self.evaluations}
        left_out = [redactor.text(sentence) for sentence in self.left_out]
        return dict(jsonable({"models": list(self.models), "tasks": tasks, "left_out": left_out}))


def run(logs: PathLike | Iterable[PathLike], output: PathLike, *, seed: int = 0, **options: Any) -> Run:
    """Write diary/, models/, scores.json and report.html under `output`.

    `options` are `build_saved_diary`'s or, with `reported=True`, `read_trips`'s.
    """
    folder = RunFolder(output)
    folder.check()
    with folder.replacing_diary():
        make_diary(logs, folder.diary, **options)
    return finish_run(folder, seed=seed)


def finish_run(folder: RunFolder, *, seed: int = 0) -> Run:
    """Everything after the diary, as far as the data allows.

    It starts again if someone is erased meanwhile, or once if logs are added: a live study's never stop coming.
    """
    with folder.working():
        return _finish(folder, seed)


def _finish(folder: RunFolder, seed: int) -> Run:
    restarts = 0
    while True:
        diary = folder.load_diary(despite_new_logs=restarts > 0)
        try:
            osm = map_of(diary)  # one reading serves both reports and the destination model
            _write_first_report(folder, diary, osm)
            result = _train(folder, diary, osm, seed)
            _write_summaries(folder, result, osm, seed)
        except StorageError:
            lost_its_fixes = diary.stores["fixes"].is_stale and restarts < _MOST_RETRIES  # as happens on Windows
            if not (folder.superseded or lost_its_fixes):
                raise
            restarts += 1
        else:
            return result


def _write_first_report(folder: RunFolder, diary: Diary, osm: Osm | None) -> None:
    with folder.publishing(), progress("Drawing a first report"):
        if folder.may_write(folder.report):
            write_report(diary, folder.report, osm=osm, unfinished=True)
    if diary.trips.height >= _WORTH_A_LOOK_TRIPS:
        logging.getLogger("wayfare").info(f"The diary and a first report are in {folder.path}. Models come next.")


def _train(folder: RunFolder, diary: Diary, osm: Osm | None, seed: int) -> Run:
    result, labelling, unscored = Run(diary, folder.report), [], []
    steps: list[Callable[[], Any]] = [partial(_learn, task, model_class(task), diary, osm, seed) for task in TASKS]
    is_small = diary.trips.height < _WORTH_A_LOOK_TRIPS  # a large diary's models each need all the cores, and memory
    if is_small:  # two threads that import parts of SciPy at once can each find the other's half loaded
        for part in ("scipy.spatial", "scipy.sparse.csgraph"):
            importlib.import_module(part)
    with working_ahead(steps) if is_small else nullcontext(steps) as learners:
        for task, learn in zip(TASKS, learners, strict=True):
            try:
                model, evaluations, why_not = learn()
            except NotEnoughDataError as reason:
                result.left_out.append(f"No {task} model. {reason}")
                continue
            with folder.publishing():
                folder.mark_unfinished(task)
                model.save(folder.model(task))
            result.models[task] = folder.model(task)
            result.evaluations += evaluations
            unscored += why_not
            labelling += [model] if isinstance(model, LabelModel) else []
    result.left_out += unscored
    if labelling or diary.offers.height:
        with progress("Labelling the diary"):
            folder.save_labelled(partial(label_diary, models=labelling))
    return result


def _learn(task: str, kind: Any, diary: Diary, osm: Osm | None, seed: int) -> tuple[Any, list[Evaluation], list[str]]:
    """The task's model, with its scores or why it has none."""
    model = kind(seed=seed, **({"osm": osm} if task == "destination" else {}))
    with progress(f"Training the {task} model"):
        if hasattr(model, "fit_and_evaluate"):
            with suppress(NotEnoughDataError):  # there may still be enough to learn from
                return model, [model.fit_and_evaluate(diary)], []
        model.fit(diary)
    return model, *evaluate_tasks(diary, [task], seed=seed)


def _write_summaries(folder: RunFolder, result: Run, osm: Osm | None, seed: int) -> None:
    def is_free(file: Path) -> bool:
        if not (free := folder.may_write(file)):
            warn(f"{file} was left as it is, since Wayfare did not write it.")
        return free

    with folder.publishing():
        result.diary = Diary.load(folder.diary)
        if is_free(folder.scores):
            with atomic_file(folder.scores, shared=True) as scratch:
                scratch.write_text(json.dumps(result.scores(), indent=1), encoding="utf-8")
        if is_free(folder.report):
            report_diary(
                result.diary,
                folder.report,
                evaluations=result.evaluations,
                left_out=result.left_out,
                osm=osm,
                seed=seed,
            )
        folder.mark_finished(result.diary, result.models)
