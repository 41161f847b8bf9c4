"""The one callback through which long work reports its progress. Nothing here prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float, float | None], None]

COMPILING = "compiling"
"""The task reported while a kernel is compiled."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(callback: Watcher | None) -> Iterator[None]:
    """Returns a context in which `callback(task, done, total)` hears of progress; `total` is None if unknown."""
    token = _watcher.set(callback)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(task: str, done: float = 0, total: float | None = None) -> None:
    """Tell the watcher, if there is one, how far `task` has come."""
    if callback := _watcher.get():
        callback(task, done, total)
