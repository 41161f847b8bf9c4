"""Speedups where there is nothing to drop, so the true ratio is at most 1, beside a job that comes and goes.

The other job shares our one core. It works and rests for random spells of 0.02 to 2 seconds. This needs Linux.
"""

import os
import subprocess
import sys
from collections.abc import Iterator

import domains
from abstraction import Fitted, TransferMethod
from benchmarks.harness import Row, main
from mdp_transfer import speedup

OTHER_JOB = """
import random, time
while True:
    until = time.monotonic() + 0.02 * 100 ** random.random()
    while time.monotonic() < until:
        pass
    time.sleep(0.02 * 100 ** random.random())
"""
# The targets, with the number of comparisons on each. All draw their sources from the first.
TARGETS = {"gridworld:size=5": 30, "gridworld:size=15": 30, "gridworld:size=50": 30, "gridworld:size=120": 10}


class Nothing(TransferMethod, Fitted):
    """Does just what the ground side does. Its ratio is exactly 1, which is the hardest case."""

    def fit(self, sources):
        return self

    def solve(self, target, *, tol=None):
        return target.solve(tol)


def rows() -> Iterator[Row]:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    other, sources, tables = subprocess.Popen([sys.executable, "-c", OTHER_JOB]), domains.family("gridworld:size=5"), []
    try:
        for spec, count in TARGETS.items():
            for seed in range(count):
                table = speedup(sources, domains.family(spec), m=1, methods=["gata", Nothing()], trials=5, seed=seed)
                assert (table["states"][0], table["miss_rate"].max()) == (table["ground_states"][0], 0)
                tables.append(table)
    finally:
        other.kill()
    for place, name in enumerate(["GATA", "the ground solver itself"]):
        ratios, lows = ([table[column][place] for table in tables] for column in ("speedup", "speedup_low"))
        yield Row("null speedup", f"{name}: intervals above 1", sum(low > 1 for low in lows), "of 100", at_most=5)
        yield Row(
            "null speedup", f"{name}: largest ratio", max(ratios), "x", at_most=1.1, note=f"least {min(ratios):.2f}"
        )


if __name__ == "__main__":
    main(rows)
