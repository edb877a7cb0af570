"""The prediction tasks by name, and opening any saved model."""

import importlib
from types import ModuleType
from typing import Any

from wayfare.core.errors import StorageError, require_choice
from wayfare.core.storage import open_saved
from wayfare.core.types import PathLike

_HOMES = {
    "destination": ("predict.destination", "DestinationModel"),
    "next-place": ("predict.next_place", "NextPlaceModel"),
    "activity": ("predict.activity", "ActivityModel"),
    "place-category": ("predict.place_category", "PlaceCategoryModel"),
    "mode": ("predict.mode", "ModeModel"),
    "forecast": ("forecast", "Forecaster"),
}
TASKS = tuple(task for task in _HOMES if task != "forecast")


def task_module(task: str) -> ModuleType:
    """The module with the task's model, `evaluate` and `QUICK_METHODS`."""
    require_choice("TASK", task, _HOMES)
    return importlib.import_module(f"wayfare.{_HOMES[task][0]}")


def model_class(task: str) -> Any:
    return getattr(task_module(task), _HOMES[task][1])


def load_model(path: PathLike) -> Any:
    """The model saved at `path`, whatever its task."""
    kind = open_saved(path).kind
    if (task := kind.removesuffix(" model")) not in _HOMES:
        raise StorageError(f"{path} holds a saved {kind}; a model is needed here.")
    return model_class(task).load(path)
