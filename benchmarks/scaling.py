"""How each public function and command grows from a usual size to ten times that, and how long Ctrl-C would wait.

A row gives the factor by which the processor time grew, and misses if that is far above what the job needs. The answers
are verified by the other benchmarks and the tests. Give words as arguments to run only the rows that hold one of them.
"""

import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from typing import Any

from abstraction import MDPTransferError
from benchmarks.harness import Row, main
from benchmarks.scaling_jobs import Job, jobs

SLACK = 3  # A larger model falls out of the cache, and may need a few more sweeps.
_TICK = 0.02
_TOO_QUICK = 0.005  # Below this, a time says more about the clock and the cache than about the job.
_STALLED = 20.0  # Seconds after which a call is stopped, and its row misses.


class Stalled(BaseException):
    """Stops a call, past any handler of errors inside it."""


def watched(call: Callable[[], Any]) -> tuple[float, float]:
    """The processor seconds of a call, and the longest stretch of them in which Python could not handle a signal."""
    began = last = time.process_time()
    longest = 0.0

    def tick(*_: object) -> None:
        nonlocal last, longest
        now = time.process_time()
        longest, last = max(longest, now - last), now
        if now - began > _STALLED:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Stalled(f"stopped after {_STALLED:g} s")

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    try:
        call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    tick()
    return last - began, longest


def measure(job: Job, size: int) -> tuple[float, float]:
    given = job.make(size)
    return watched(lambda: job.call(given))


def rows() -> Iterator[Row]:
    words = sys.argv[1:]
    waits = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for job in jobs():
            if words and not any(word in f"{job.name}, {job.case}" for word in words):
                continue
            try:
                job.call(job.make(job.size))  # Compiles and imports.
                usual, (larger, wait) = measure(job, job.size)[0], measure(job, 10 * job.size)
            except (Stalled, MDPTransferError) as error:
                yield Row(job.name, job.case, float("inf"), "x", at_most=SLACK * job.needs, note=str(error))
                continue
            waits[f"{job.name}, {job.case}"] = wait
            note = f"needs {job.needs:g}x; {usual:.2g} s at {job.size:,}, then {larger:.2g} s; Ctrl-C in {wait:.2f} s"
            yield Row(job.name, job.case, larger / max(usual, _TOO_QUICK), "x", at_most=SLACK * job.needs, note=note)
    if waits:
        slowest = max(waits, key=waits.__getitem__)
        yield Row("Ctrl-C", f"the longest wait: {slowest}", waits[slowest], at_most=1)


if __name__ == "__main__":
    main(rows)
