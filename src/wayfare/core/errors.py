"""The errors and warnings that Wayfare raises on purpose."""

import importlib
import warnings
from collections.abc import Collection
from types import ModuleType


class WayfareError(Exception):
    """The base of every error that Wayfare raises on purpose."""


class InputError(WayfareError, ValueError):
    """A file, table or option that cannot be used as it is."""


class NotEnoughDataError(InputError):
    """Sound data, but too little of it for what was asked. `wayfare run` leaves that step out and says why."""


class StorageError(WayfareError):
    """A saved diary or model that cannot be opened, or a place that must not be written."""


class MissingExtraError(WayfareError, ImportError):
    """An optional library that is not installed."""


class WayfareWarning(UserWarning):
    """Something the user should know about a result that is still sound."""


def warn(message: str) -> None:
    warnings.warn(message, WayfareWarning, stacklevel=3)


def require_choice(option: str, value: object, allowed: Collection[object]) -> None:
    if value not in allowed:
        raise InputError(f"{option} must be one of {', '.join(map(str, allowed))}; got {value!r}.")


def import_extra(module: str, extra: str | None = None) -> ModuleType:
    """Import an optional library, or say how to install it: as one of our extras, or else by its own name."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        how = f'pip install ".[{extra}]" in a clone of Wayfare' if extra else f"pip install {module}"
        raise MissingExtraError(f"This needs {module}, which is not installed. To get it: {how}") from error
