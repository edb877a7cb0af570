"""Numba, which is imported here alone, and only once a kernel is called.

Some of the names used here are private to it. Where a later Numba lacks one, kernels are only slower to start.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

from wayfare.core.process import hiding

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _AnnouncingCompiler(numba.core.compiler.Compiler):
    """Says once why a first run is slow. Numba makes one only for a kernel that is not in its cache."""

    said = False

    def define_pipelines(self) -> Any:
        if not _AnnouncingCompiler.said:
            _AnnouncingCompiler.said = True
            logging.getLogger("wayfare").info(
                "Compiling some loops for this machine. Each is compiled once, so this is slow only now."
            )
        # Numba compiles a callee anew for each set of flags that a caller has. Let all callers look alike to it.
        with suppress(AttributeError):
            flags = numba.core.targetconfig.ConfigStack().top()
            flags.no_cpython_wrapper, flags.release_gil = True, False
        return super().define_pipelines()  # type: ignore[no-untyped-call]


class _QuickCache(FunctionCache):
    """Numba's own first loads all that compiling would need, SciPy included. Compiled code needs only the runtime."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError), hiding("scipy"):
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function for Python to call: compiled on first use, or read from the cache."""
    dispatcher: Any = numba.njit(nogil=True, pipeline_class=_AnnouncingCompiler, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable folder for the cache
        if hasattr(dispatcher, "_cache") and hasattr(FunctionCache, "_load_overload"):
            dispatcher._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
        else:
            dispatcher.enable_caching()
    return dispatcher  # type: ignore[no-any-return]


def is_cached(function: Callable[..., Any]) -> bool:
    """Whether the cache holds it, from its present source. True also where there is no cache to fill."""
    with suppress(RuntimeError, OSError, AttributeError):
        return bool(_QuickCache(function)._cache_file._load_index())  # type: ignore[no-untyped-call]
    return True


def compile_for(dispatcher: Any, arguments: Iterable[Any]) -> None:
    dispatcher.compile(tuple(map(numba.typeof, arguments)))


def allow_in_kernels(name: Callable[..., Any], function: Callable[..., Any]) -> None:
    """Where a kernel calls `name`, compile `function` into it, without the costly wrapper that Python would need."""
    options: Any = _OPTIONS | {"no_cpython_wrapper": True}
    numba.extending.overload(name, jit_options=options, strict=False)(lambda *arguments, **keywords: function)
