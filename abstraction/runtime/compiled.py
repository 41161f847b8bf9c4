"""The one decorator for compiled kernels.

Fix dtypes at the boundary, since each variant compiles again. Keep kernels that call each other in one file, or the
cache goes stale. Return to Python about every 0.1 s, or call the kernel `interruptibly`, so that Ctrl-C works.
"""

import gc
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from abstraction.runtime.progress import COMPILING, report
from abstraction.runtime.work import add_work

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Returns `function`, to be compiled on first use. The machine code is kept on disk where that is possible."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    # Numba would search every installed package for extensions even to load a kernel. It still does so to compile one.
    compiled._compilation_chain_init_hook = lambda: None
    with suppress(RuntimeError):  # No folder can be written, so each process compiles for itself.
        compiled._cache = _Cache(function)
    return cast(_Function, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but quicker to load from, and never the reason that a program fails."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which takes longer than loading every kernel.
        rtsys.initialize(context)
        try:
            found = self._load_overload(signature, context)
        except Exception:  # A crash or a full disk leaves files cut short, and unpickling those can raise anything.
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that save different variants at once can leave the index pointing at the wrong one.
        return found if found and found.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(signature, compiled)


class _AnnounceCompiling(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        report(COMPILING)

    def on_end(self, _: object) -> None:
        pass


class _RefundCompiling(event.Listener, threading.local):  # type: ignore[misc]
    """Takes the time spent compiling or loading kernels off the open counts, or the first job timed would pay it.

    The garbage collector rests meanwhile, since it would search the compiler's many objects again and again.
    """

    depth = 0
    began = 0.0
    was_collecting = False

    def on_start(self, _: object) -> None:
        if not self.depth:
            self.began, self.was_collecting = time.perf_counter(), gc.isenabled()
            gc.disable()
        self.depth += 1

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if not self.depth:
            if self.was_collecting:
                gc.enable()
                gc.collect(0)  # Or the job that is being timed would do it.
            add_work(seconds=self.began - time.perf_counter())


event.register("numba:compile", _AnnounceCompiling())
event.register("numba:compiler_lock", _RefundCompiling())
