"""Numba compiles on one core. So while a first run compiles the solver, a second process compiles the schemes."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from abstraction import MDP, abstract, solve
from abstraction.runtime import threads

_PROGRAM = f"""
import gc; gc.disable()
from mdp_transfer.commands.deferring import defer_numpys_tools
from mdp_transfer.commands.stack import with_room
def run():
    defer_numpys_tools()
    from {__name__} import use_the_schemes
    use_the_schemes()
with_room(run)
"""


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Fill the kernel cache from another core, if there is one, for as long as the block lasts."""
    if threads.thread_count() == 1:
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-c", _PROGRAM], stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


def use_the_schemes() -> None:
    """Reach the kernels in the order in which a comparison will need them, so that few are compiled twice."""
    # With no rewards to compare, this comes straight to refinement, which takes longest to compile.
    moves = [[[0, 1, 0], [0, 0, 0]], [[0, 0, 1], [0, 0, 0]], [[0, 0, 1], [0, 0, 1]]]
    abstract(MDP(moves, np.zeros((3, 2)), 0.5, available=np.any(moves, axis=2)), "model")
    size = 1024  # Large blocks have a kernel of their own.
    abstract(loops := MDP(np.eye(size)[:, None], 1 + np.arange(size)[:, None] % 2, 0.5), "homomorphism")
    # The first process is still at the solver's common kernels. These are the ones that it comes to last.
    loops.loss_bound(solve(loops))
