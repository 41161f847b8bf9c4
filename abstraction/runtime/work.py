"""Counts of work, which unlike seconds are the same on every run and machine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Work:
    """What a block of code cost. A backup is one expectation for one state and action; a step is one sample."""

    backups: int = 0
    steps: int = 0
    seconds: float = 0.0


_open_counts: ContextVar[tuple[Work, ...]] = ContextVar("open_counts", default=())


@contextmanager
def counting() -> Iterator[Work]:
    """Returns a context that counts its work, and may nest. `seconds` is set at the end, and leaves out compiling."""
    work, began = Work(), time.perf_counter()
    token = _open_counts.set((*_open_counts.get(), work))
    try:
        yield work
    finally:
        work.seconds += time.perf_counter() - began
        _open_counts.reset(token)


def add_work(backups: int = 0, steps: int = 0, seconds: float = 0.0) -> None:
    """Charge work to every open count."""
    for work in _open_counts.get():
        work.backups += int(backups)
        work.steps += int(steps)
        work.seconds += seconds


@contextmanager
def uncounted() -> Iterator[None]:
    """Returns a context whose seconds no count includes: for an import, which only the first job timed would pay."""
    began = time.perf_counter()
    try:
        yield
    finally:
        add_work(seconds=began - time.perf_counter())
