"""Time several jobs against one another, on a machine that may be doing other things."""

import math
import sys
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from abstraction.runtime import counting
from abstraction.speedup.trials import Cost

_Input = TypeVar("_Input")
_Key = TypeVar("_Key", bound=Hashable)

Job = Callable[[], tuple[Any, Cost]]
"""Does the same work each time, and gives its answer and its cost."""

_STABLE = 0.02  # The standard error of a job's seconds, as a share of them.
_FEWEST_RUNS, _MOST_RUNS = 3, 10
_PATIENCE = 0.5  # A job that has had this many seconds is not repeated.


def counted(call: Callable[[_Input], Any], fresh_input: Callable[[], _Input]) -> Job:
    """Returns the job of calling `call` on a fresh input, whose making is not counted. Nor is compiling."""

    def measured(given: _Input) -> tuple[Any, Cost]:
        with counting() as work:
            answer = call(given)
        return answer, Cost(work.seconds, work.backups + work.steps)

    return lambda: without_waiting(partial(measured, fresh_input()))


def without_waiting(job: Job) -> tuple[Any, Cost]:
    """Returns a job's answer and cost, less the share of its time for which other programs kept it from a core."""
    waited, used, began = _seconds_kept_waiting(), time.thread_time(), time.perf_counter()
    answer, cost = job()
    passed, used, waited = time.perf_counter() - began, time.thread_time() - used, _seconds_kept_waiting() - waited
    # A wait often starts while the counter is being read, outside the job. So processor time is the floor.
    share = min(max(passed - waited, used) / passed, 1) if waited else 1
    return answer, cost._replace(seconds=cost.seconds * share)


def run_once(job: Job) -> tuple[Any, Cost]:
    """Returns a job's answer and cost. A run that had to import something is only a warm-up."""
    while True:
        n_modules, found = len(sys.modules), job()
        if len(sys.modules) == n_modules:
            return found


def run_in_turns(jobs: Mapping[_Key, Job], backwards: bool = False) -> dict[_Key, tuple[Any, Cost]]:
    """Returns each job's first answer, and its cost over as many rounds as make all the timings stable.

    The order is reversed after every round, so that neither going first nor a change of load favours a job. The seconds
    are the lower quartile of the runs, since load and cold caches only add time, and may do so to most runs.
    """
    series = {key: _Series(job) for key, job in jobs.items()}
    order = list(series.values())[:: -1 if backwards else 1]
    while any(one.may_repeat and not one.is_stable for one in order):
        for one in order:
            if one.may_repeat:
                one.run()
        order.reverse()
    return {key: (one.answer, one.cost._replace(seconds=one.quartile, noise=one.noise)) for key, one in series.items()}


class _Series:
    """The runs of one job."""

    def __init__(self, job: Job) -> None:
        self.job, self.may_repeat, self.spent, self.worked = job, True, 0.0, 0.0
        self.seconds: list[float] = []

    def run(self) -> None:
        began = time.process_time()
        with counting() as whole:
            answer, cost = run_once(self.job)
        if not self.seconds:
            self.answer, self.cost = answer, cost
        elif cost.work != self.cost.work:  # It remembers its answer, and a repeat would flatter it.
            self.may_repeat = False
            return
        self.seconds.append(cost.seconds)
        self.spent += whole.seconds
        self.worked += time.process_time() - began
        # A long run that used little of the processor may only have been suspended, so it does not stand alone.
        spent = min(self.spent, self.worked) if len(self.seconds) < _FEWEST_RUNS else self.spent
        self.may_repeat = spent < _PATIENCE and len(self.seconds) < _MOST_RUNS and not cost.reached_budget

    @property
    def quartile(self) -> float:
        return sorted(self.seconds)[(len(self.seconds) - 1) // 4]

    @property
    def noise(self) -> float:
        """The relative standard error of a quartile: if errors are log-normal, the quartiles' distance over √n."""
        low, high = np.quantile(self.seconds, [0.25, 0.75]).tolist()
        return math.log(high / low) / math.sqrt(len(self.seconds)) if low > 0 else 0.0

    @property
    def is_stable(self) -> bool:
        return len(self.seconds) >= _FEWEST_RUNS and self.noise <= _STABLE


def _seconds_kept_waiting() -> float:
    """How long this thread has been ready to run but without a core. Only Linux says."""
    with suppress(OSError), open("/proc/thread-self/schedstat", "rb", buffering=0) as counters:
        return int(counters.read().split()[1]) / 1e9
    return 0.0
