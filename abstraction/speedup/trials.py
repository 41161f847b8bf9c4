"""Independent trials and the rows that they give.

A trial is a picklable function from a seed to rows of plain JSON values. It depends on nothing but its seed, so
trials may run in any order, in other processes, or on another day, and only their seconds will differ.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from abstraction.core import Row
from abstraction.runtime import checked_count, report

Trial = Callable[[int], list[Row]]

Runner = Callable[[Trial, list[int]], Iterable[list[Row]]]
"""Anything that works like the built-in `map`, such as a process pool's: it calls a trial on each seed."""


class Cost(NamedTuple):
    """Seconds, and a count of work that is the same on every machine: backups in planning, steps in learning.

    `noise` is the standard error of the seconds, as a share of them.
    """

    seconds: float = 0.0
    work: int = 0
    reached_budget: bool = False
    noise: float = 0.0


FREE = Cost()


def cost_row(scheme: str, ground: Cost, transfer: Cost, *, missed: bool = False, discovery: Cost = FREE) -> Row:
    """Returns what one target cost without transfer and with it, in the form that `summarise` reads.

    `missed` says that the transferred policy was not good enough. A transfer that reached its budget missed too.
    """
    return {
        "scheme": scheme,
        "missed": bool(missed or transfer.reached_budget),
        "ground_seconds": float(ground.seconds),
        "seconds": float(transfer.seconds),
        "discovery_seconds": float(discovery.seconds),
        "seconds_noise": math.hypot(ground.noise, transfer.noise),
        "ground_work": int(ground.work),
        "work": int(transfer.work),
        "discovery_work": int(discovery.work),
        "ground_reached_budget": bool(ground.reached_budget),
        "reached_budget": bool(transfer.reached_budget),
    }


def baseline_columns(name: str, cost: Cost, missed: bool) -> Row:
    """Returns what the same target cost with a baseline, to go beside a `cost_row`."""
    return {f"{name}_seconds": float(cost.seconds), f"{name}_work": int(cost.work), f"{name}_missed": bool(missed)}


def draw_seeds(seed: int, count: int) -> list[int]:
    """Returns independent seeds below 2^32. A longer list starts with the shorter one, so a study can be extended."""
    sequence = np.random.SeedSequence(checked_count(seed, "The seed", least=0))
    return [int(drawn) for drawn in sequence.generate_state(count)]


def run_trials(trial: Trial, trials: int, seed: int = 0, run: Runner = map) -> list[Row]:
    """Returns the rows of `trials` independent trials, each marked with its trial's `seed`."""
    seeds = draw_seeds(seed, checked_count(trials, "The number of trials"))
    rows: list[Row] = []
    report("Trials", 0, trials)
    for done, (own_seed, own_rows) in enumerate(zip(seeds, run(trial, seeds), strict=True), start=1):
        rows += [{"seed": own_seed} | row for row in own_rows]
        report("Trials", done, trials)
    return rows
