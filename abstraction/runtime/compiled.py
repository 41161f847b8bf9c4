"""The one decorator for compiled kernels.

Fix dtypes at the boundary, since each variant compiles again. Keep kernels that call each other in one file, or the
cache goes stale. Return to Python about every 0.1 s, so that Ctrl-C and progress work.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from abstraction.runtime.progress import COMPILING, report
from abstraction.runtime.work import add_work

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, and keep the machine code on disk where that is possible."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(_Function, numba.njit(**options)(function))


class _AnnounceCompiling(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        report(COMPILING)

    def on_end(self, _: object) -> None:
        pass


class _RefundCompiling(event.Listener, threading.local):  # type: ignore[misc]
    """Takes the time spent compiling or loading kernels off the open counts, or the first job timed would pay it."""

    depth = 0
    began = 0.0

    def on_start(self, _: object) -> None:
        if not self.depth:
            self.began = time.perf_counter()
        self.depth += 1

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if not self.depth:
            add_work(seconds=self.began - time.perf_counter())


event.register("numba:compile", _AnnounceCompiling())
event.register("numba:compiler_lock", _RefundCompiling())
