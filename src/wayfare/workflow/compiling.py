"""On a first run, other processes compile a job's kernels into the cache, in the order in which it will call them.

`kernels.jsonl` lists them, and `tools/list_kernels.py` writes it. Whatever the list lacks, or the others fail to
compile, is compiled here when it is called, so neither costs anything but time.
"""

import json
import pkgutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from wayfare.core import kernels
from wayfare.core.threads import thread_count

LIST = Path(__file__).with_name("kernels.jsonl")
_MOST_HELPERS = 3
_KERNELS_PER_HELPER = 4  # fewer are compiled sooner than a process starts
# -P keeps the working folder off the path, where a file could pass for one of our modules.
_COMMAND = ("-P", "-c", f"import wayfare.core.process as p; p.claim(); from {__name__} import serve; serve()")


@contextmanager
def compiling_ahead(*jobs: str) -> Iterator[None]:
    """Around work that includes these jobs of the list: "diary", "osm", "gtfs", "destination", "models" or "demo"."""
    most = min(thread_count() - 1, _MOST_HELPERS) if sys.executable else 0
    wanted = {name: _kernel(name) for job, name, _ in listed() if most and job in jobs}
    missing = {name: kernel for name, kernel in wanted.items() if kernel and not kernels.is_compiled(kernel)}
    if not (count := min(most, len(missing) // _KERNELS_PER_HELPER)):
        yield
        return
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
    with ExitStack() as stack:
        pool, pipe = stack.enter_context(ThreadPoolExecutor(count)), subprocess.PIPE
        with suppress(OSError):
            for _ in range(count):
                helper = subprocess.Popen([sys.executable, *_COMMAND], 0, None, pipe, pipe, subprocess.DEVNULL)
                stack.enter_context(helper)
                stack.callback(helper.kill)
                idle.put(helper)
            tasks = {name: pool.submit(_ask, idle, name) for name in missing}
            stack.callback(kernels.waits.clear)
            kernels.waits.update({missing[name]: partial(_wait_for, task, tasks) for name, task in tasks.items()})
        yield
        pool.shutdown(cancel_futures=True)  # one that is killed between Numba's two writes may leave old code in force


def serve() -> None:
    """A helper: compile each kernel that is named on standard input, and answer with an empty line."""
    for name in sys.stdin:
        _compile(name.strip())
        print(flush=True)


@cache
def listed() -> list[tuple[str, str, list[Any]]]:
    """The job, the kernel and the types of its arguments, for each compilation."""
    return [tuple(json.loads(line)) for line in LIST.read_bytes().splitlines()]


def example(kind: str | list[Any]) -> Any:
    """A value of a listed type: "int64", an array such as "float64[][]" or "frozen bool[]", or [class, fields...]."""
    if isinstance(kind, list):
        fields = [example(field) for field in kind[1:]]
        return tuple(fields) if kind[0] == "tuple" else pkgutil.resolve_name(kind[0])(*fields)
    array = np.zeros([2] * kind.count("[]"), kind.removeprefix("frozen ").rstrip("[]"))
    return kernels.frozen(array, array.dtype) if kind.startswith("frozen ") else array[()]


def _ask(idle: "SimpleQueue[Any]", name: str) -> None:
    helper = idle.get()
    try:
        helper.stdin.write(f"{name}\n".encode())
        helper.stdout.readline()
    finally:
        idle.put(helper)


def _wait_for(task: Future[None], tasks: dict[str, Future[None]]) -> None:
    """Take the task back, or else do later ones until the helper is done with it."""
    if task.cancel():
        return
    for name, later in tasks.items():
        if not task.done() and not later.done() and later.cancel():
            _compile(name)
    task.exception()


def _compile(name: str) -> None:
    for _, listed_name, kinds in listed():
        if listed_name == name and (kernel := _kernel(name)):
            with suppress(Exception):  # the call that needs the kernel will raise it, if it is the kernel's fault
                kernels.compile_for(kernel, map(example, kinds))


def _kernel(name: str) -> Callable[..., Any] | None:
    with suppress(ImportError, AttributeError):
        return pkgutil.resolve_name(name)  # type: ignore[no-any-return]
    return None
