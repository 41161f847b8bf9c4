"""Run a kernel over pieces of a range, on a pool of threads where that pays.

The pieces depend on the job alone, so results are the same for any number of threads. MDP_TRANSFER_THREADS sets
that number; by default it is the number of cores that this process may use.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from threading import Thread
from typing import Any, TypeVar

from abstraction.runtime.errors import InputError

_Answer = TypeVar("_Answer")

_SMALLEST_PIECE = 250_000  # In table entries. A smaller piece takes less time than waking a thread.
_LARGEST_PIECE = 10_000_000  # About 0.05 s, so that Ctrl-C works.
_USUAL_PIECES = 8


def thread_count() -> int:
    """How many threads a large job may use."""
    if text := os.environ.get("MDP_TRANSFER_THREADS"):
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"MDP_TRANSFER_THREADS is {text!r}; set it to a whole number of at least 1.")
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_pieces(
    function: Callable[..., _Answer], length: int, cost: int, *arguments: Any, serial: bool = False
) -> list[_Answer]:
    """`function(begin, end, *arguments)` for pieces that cover `range(length)`, which reads `cost` entries in all."""
    if cost < 2 * _SMALLEST_PIECE:
        return [function(0, length, *arguments)]
    count = max(min(_USUAL_PIECES, cost // _SMALLEST_PIECE // 2 * 2), cost // _LARGEST_PIECE)
    pieces = pairwise(length * piece // count for piece in range(count + 1))
    if serial or (threads := thread_count()) == 1:
        return [function(*piece, *arguments) for piece in pieces]
    return list(_pool(threads, os.getpid()).map(lambda piece: function(*piece, *arguments), pieces))


def interruptibly(call: Callable[[], _Answer], cost: int | None = None) -> _Answer:
    """Wait for a long call into a library in a way that Ctrl-C can end. The call must release the GIL.

    `cost` is how many entries it reads, if that is known. A short call is then made directly.
    """
    if cost is not None and cost < _LARGEST_PIECE // 10:
        return call()
    outcome: Future[_Answer] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    while not outcome.done():
        wait([outcome], timeout=0.1)
    return outcome.result()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(threads, "mdp-transfer")
