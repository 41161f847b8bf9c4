"""Timing, peak memory and the table that every benchmark prints.

A benchmark is a module with a generator `rows()` of `Row`s, which ends in `if __name__ == "__main__": main(rows)`.
"""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")

# Both sides get one thread. Without the allocator settings, QuantEcon spends most of its time on page faults.
_ONE_THREAD = dict.fromkeys(["MDP_TRANSFER_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


@dataclass(frozen=True)
class Row:
    """One figure of ours, beside a peer's where there is one. Bounds apply to the ratio, or to `ours` if no peer."""

    job: str
    case: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def figure(self) -> float:
        return self.ours if self.theirs is None else self.theirs / self.ours

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.figure >= self.at_least) and (
            self.at_most is None or self.figure <= self.at_most
        )

    def __str__(self) -> str:
        peer, ratio = ("", "") if self.theirs is None else (f"{self.peer} {self.theirs:.3g}", f"{self.figure:.3g}x")
        bounds = [
            f"{sign} {bound:g}" for sign, bound in [("≥", self.at_least), ("≤", self.at_most)] if bound is not None
        ]
        target = ", ".join(bounds) + ("" if self.met else " MISSED")
        return (
            "| "
            + " | ".join([self.job, self.case, f"{self.ours:.3g} {self.unit}", peer, ratio, target, self.note])
            + " |"
        )


def mean_ratio(rows: list[Row], at_least: float) -> Row:
    """The geometric mean of the ratios of one job's rows."""
    return Row(rows[0].job, "geometric mean", geometric_mean(row.figure for row in rows), "x", at_least=at_least)


def best_time(call: Callable[[], _Answer], repeats: int = 5, budget: float = 2.0) -> tuple[float, _Answer]:
    """The least seconds over up to `repeats` calls, stopping after `budget` seconds, and the last answer.

    Warm both sides up on a small input first: a slow call may run only once.
    """
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < budget):
        began = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - began)
    return min(times), answer


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Give our side `count` threads inside the block."""
    os.environ["MDP_TRANSFER_THREADS"] = str(count)
    try:
        yield
    finally:
        os.environ["MDP_TRANSFER_THREADS"] = "1"


def in_fresh_process(function: Callable[..., _Answer], *arguments: Any) -> tuple[float, _Answer]:
    """The peak resident megabytes of a new process that calls a module-level function, and the function's answer."""
    saved = {name: os.environ.pop(name) for name in _ALLOCATOR if name in os.environ}
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_with_peak, function, *arguments).result()
    finally:
        os.environ.update(saved)


def resident_megabytes(field: str = "VmHWM") -> float:
    """This process's peak (VmHWM) or present (VmRSS) memory. Unlike getrusage, it owes nothing to the parent."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024 / 1e6


def _with_peak(function: Callable[..., _Answer], *arguments: Any) -> tuple[float, _Answer]:
    answer = function(*arguments)
    return resident_megabytes(), answer


def verify(condition: object, failure: str) -> None:
    """Stop the run: a time for a wrong answer means nothing."""
    if not condition:
        raise SystemExit(f"Wrong answer: {failure}")


def main(rows: Callable[[], Iterable[Row]]) -> None:
    """Print the rows as a Markdown table, as they arrive."""
    settings = _ONE_THREAD | _ALLOCATOR
    if any(os.environ.get(name) != value for name, value in settings.items()):
        os.execve(sys.executable, sys.orig_argv, os.environ | settings)  # They are read only when a process starts.
    print("| job | case | ours | peer | ratio | target | note |\n" + "|---" * 7 + "|")
    for row in rows():
        print(row, flush=True)
