"""Running the same tasks on this machine's threads or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

from wayfare.core.errors import InputError, import_extra
from wayfare.core.process import SERIAL_BLAS, defaulting
from wayfare.core.progress import listening, progress
from wayfare.core.threads import map_threads

Client: TypeAlias = Any  # distributed.Client, from an optional library
Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = SERIAL_BLAS | dict.fromkeys(("POLARS_MAX_THREADS", "WAYFARE_THREADS", "OMP_NUM_THREADS"), "1")
# Dask's web pages have no password and show the tasks. Its profiler only costs time here, as does handing each freed
# array back to the system.
_QUIET: dict[str, Any] = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}


@contextmanager
def connected(*, scheduler: str | None = None, workers: int | None = None) -> Iterator[Client | None]:
    """A client of the scheduler at that address, or of so many local one-thread workers; with neither, None."""
    if scheduler is None and workers is None:
        yield None
        return
    if scheduler is not None and workers is not None:
        raise InputError("Give --scheduler or --workers, not both.")
    distributed = import_extra("distributed", "cluster")
    if scheduler is not None:
        try:
            client = distributed.Client(scheduler, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
        with client:
            yield client
        return
    import_extra("cryptography", "cluster")
    local: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": logging.CRITICAL,
        "env": _ONE_THREAD,
        "protocol": "tls",
        "security": distributed.Security.temporary(),  # or any account on this machine could have its code run as us
    }
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # or it takes port 8787 all the same
    with (
        defaulting({"POLARS_MAX_THREADS": "1"}),  # a worker imports the caller's script before it sets `env`
        import_extra("dask", "cluster").config.set(_QUIET),
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=0, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def warm_up(client: Client, function: Callable[[], object]) -> None:
    """Have each worker call `function` now, to load its libraries while this process plans the work."""
    for worker in client.nthreads():
        future = client.submit(function, workers=[worker], allow_other_workers=True, pure=False)
        import_extra("distributed", "cluster").fire_and_forget(future)


def run_tasks(
    description: str,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    client: Client | None,
    *,
    threads: bool = True,
) -> list[Result]:
    """`function` of each item, in order. A task may run twice, if its worker dies, so it must be safe to repeat.

    Without a client, tasks share this machine's threads, or take turns if each has `threads` of its own.
    """
    with progress(description, len(items)) as advance, listening(None):
        if client is None:

            def run(item: Item) -> Result:
                result = function(item)
                advance(1)
                return result

            return map_threads(run, items) if threads else list(map(run, items))
        futures = client.map(function, items, pure=False)
        try:
            for future in import_extra("distributed", "cluster").as_completed(futures):
                future.result()
                advance(1)
            return list(client.gather(futures))
        finally:
            client.cancel(futures)
