"""Progress of long work. The library only announces it; the command line listens and draws bars."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def progress(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """`with progress("Reading", len(files)) as advance:`, then `advance(1)` from any thread."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda amount: None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
