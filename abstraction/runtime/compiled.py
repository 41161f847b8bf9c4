"""The one decorator for compiled kernels.

Fix dtypes at the boundary, since each variant compiles again. Keep kernels that call each other in one file, or the
cache goes stale. Return to Python about every 0.1 s, so that Ctrl-C and progress work.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, and keep the machine code on disk where that is possible."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(_Function, numba.njit(**options)(function))
