"""How many of the 120 instances of the 2011 and 2014 competitions `solve` solves exactly, in a minute of CPU time each.

Each instance gets a process of its own, whose time includes starting and loading. After two failures in a domain, its
larger instances are not tried, and count as not solved.
"""

import multiprocessing
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

from abstraction import SizeLimitError, solve
from benchmarks.harness import Row, main, verify
from domains import rddl

SECONDS = 60
DOMAINS = [
    *(f"{name}_MDP_ippc2011" for name in ("CooperativeRecon", "CrossingTraffic", "Elevators", "GameOfLife")),
    *(f"{name}_MDP_ippc2011" for name in ("Navigation", "SkillTeaching", "SysAdmin")),
    *(f"{name}_MDP_ippc2014" for name in ("AcademicAdvising", "Tamarisk", "Traffic", "TriangleTireworld", "Wildfire")),
]
KNOWN = {
    "CrossingTraffic_MDP_ippc2011/5": -6.936511,
    "CrossingTraffic_MDP_ippc2011/7": -8.307309,
    "CrossingTraffic_MDP_ippc2011/10": -11.826736,
    "TriangleTireworld_MDP_ippc2014/5": 76.418370,
    "TriangleTireworld_MDP_ippc2014/10": -7.314853,
    "CooperativeRecon_MDP_ippc2011/3": 14.041651,
}
"""Start values from an independent implementation."""


class Attempt(NamedTuple):
    seconds: float
    value: float | None
    note: str


def _attempt(instance: str) -> Attempt:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    try:
        best = solve(rddl.load(instance))
    except SizeLimitError:
        return Attempt(time.process_time(), None, "refused")
    value, states = best.start_value, best.details().get("states")
    return Attempt(time.process_time(), value, f"{value:.6f}" + (f", planned in {states:,} states" if states else ""))


def _in_own_process(instance: str) -> Attempt:
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_attempt, instance).result()
    except BrokenProcessPool:
        return Attempt(SECONDS, None, "out of time or memory")


def rows() -> Iterator[Row]:
    solved = dict.fromkeys(DOMAINS, 0)
    for domain in DOMAINS:
        for tried, instance in enumerate(rddl.instances(domain)):
            if tried - solved[domain] == 2:
                break
            seconds, value, note = _in_own_process(instance)
            if value is not None:
                verify(abs(value - KNOWN.get(instance, value)) < 1e-6, f"{instance} has the value {value}")
                solved[domain] += 1
            yield Row("solve", instance, seconds, note=note)
    for domain, count in solved.items():
        yield Row(
            "solved", domain, count, "of 10", at_least=10 if domain.startswith(("Crossing", "Triangle")) else None
        )
    yield Row("solved", "all domains", sum(solved.values()), "of 120", at_least=68)


if __name__ == "__main__":
    main(rows)
