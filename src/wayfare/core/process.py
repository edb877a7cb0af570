"""What the `wayfare` command may do to a process of its own, and the library may not do to its caller's."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SERIAL_BLAS = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
SLEEPING_OPENMP = {"OMP_WAIT_POLICY": "passive"}  # a thread that spins while it waits starves the one it waits for

_hidden: ContextVar[tuple[str, ...]] = ContextVar("hidden_modules", default=())
blas_is_serial = False  # known to be so for good, which spares looking for its libraries


class _Hider:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in _hidden.get():
            raise ModuleNotFoundError(f"{name} is not wanted here.", name=name)


def claim() -> None:
    """Call it before any heavy import: the libraries read their settings as they load. See `core.threads`."""
    global blas_is_serial
    sys.meta_path.insert(0, _Hider())
    threads = os.environ.get("WAYFARE_THREADS", "")
    polars = {"POLARS_MAX_THREADS": threads} if threads.isdecimal() and int(threads) else {}
    os.environ.update(SERIAL_BLAS | SLEEPING_OPENMP | polars | dict(os.environ))
    blas_is_serial = "numpy" not in sys.modules and SERIAL_BLAS.items() <= os.environ.items()
    # Imports make many objects and no garbage. Looking through them, then and at exit, is much of a short command.
    gc.set_threshold(500_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))  # from the first collection on
    atexit.register(gc.freeze)


@contextmanager
def hiding(*modules: str) -> Iterator[None]:
    """Around the import of a library that loads these only to offer extras, which the command never uses.

    It holds for this thread alone, and only after `claim`.
    """
    token = _hidden.set(modules)
    try:
        yield
    finally:
        _hidden.reset(token)


@contextmanager
def defaulting(variables: dict[str, str]) -> Iterator[None]:
    """Around the import of a library that reads these environment variables. Those that are set already stand."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
