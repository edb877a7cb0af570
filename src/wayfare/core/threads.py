"""The one rule for threads.

Work is shared among `thread_count()` threads, and none of them spins while it waits. BLAS's threads do spin, so it
gets one while Wayfare fits or shares out work.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

import polars as pl

from wayfare.core import process
from wayfare.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_share: ContextVar[int] = ContextVar("share_of_threads", default=0)  # within `map_threads`
_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


def thread_count() -> int:
    """WAYFARE_THREADS, or else as many as Polars uses: it heeds the CPU affinity and a container's quota."""
    asked = os.environ.get("WAYFARE_THREADS", "").strip()
    if asked and not asked.isdecimal():
        raise InputError(f"WAYFARE_THREADS must be a whole number; it is {asked!r}.")
    return _share.get() or max(1, int(asked or pl.thread_pool_size()))


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, on a pool of threads. Work that is shared out again gets its share of them."""
    items = list(items)
    if len(items) < 2 or (threads := thread_count()) == 1:
        return [function(item) for item in items]
    context = copy_context()
    context.run(_share.set, max(1, threads // len(items)))
    with serial_blas(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))


@contextmanager
def working_ahead(calls: Sequence[Callable[[], Result]]) -> Iterator[list[Callable[[], Result]]]:
    """The same calls, to be made in order, but a second thread has started on those after the first.

    It suits short steps that cannot use the cores well alone. On leaving, only the step under way is waited for.
    """
    if thread_count() == 1:
        yield list(calls)
        return

    def result(call: Callable[[], Result], started: Future[Result]) -> Result:
        return call() if started.cancel() else started.result()

    with serial_blas(), ThreadPoolExecutor(1) as pool:
        try:
            yield [*calls[:1], *(partial(result, call, pool.submit(copy_context().run, call)) for call in calls[1:])]
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit is the whole process's, so it is lifted only when the last thread that wanted it is done."""
    global _blas_users
    with _blas_lock:
        if not _blas_users and not process.blas_is_serial:
            _blas_limit.enter_context(_blas_libraries("scipy.linalg" in sys.modules).limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@cache
def _blas_libraries(with_scipy: bool) -> Any:
    """Finding them is slow. SciPy brings one of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
