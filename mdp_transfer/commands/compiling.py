"""Numba compiles on one core. So while a first run compiles the solver, a second process compiles the schemes."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from abstraction import MDP, abstract
from abstraction.runtime import threads


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Fill the kernel cache from another core, if there is one, for as long as the block lasts."""
    if threads.thread_count() == 1:
        yield
        return
    program, quiet = f"import gc; gc.disable(); import {__name__} as this; this.use_the_schemes()", subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-c", program], stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


def use_the_schemes() -> None:
    chain = MDP([[[0, 1, 0]], [[0, 0, 1]], [[0, 0, 1]]], [[0], [0], [1]], 0.5)
    for scheme in ("homomorphism", "model"):  # Against a comparison's order, so that little is compiled twice.
        abstract(chain, scheme)
