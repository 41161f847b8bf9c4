"""The full Bellman sweep, whose residuals certify every answer."""

from typing import NamedTuple

import numpy as np

from abstraction.planning.methods.prefetch import AHEAD, prefetch
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Floats, add_work, in_pieces, kernel


class Sweep(NamedTuple):
    """One backup of some values V: `q` for each row, `v` = TV, and the `rows` of a greedy policy π.

    `low` is the least of T_πV − V, `high` the most of TV − V, and `size` the largest size of a value in V or TV.
    """

    q: Floats
    v: Floats
    rows: Indices
    low: float
    high: float
    size: float

    @property
    def spread(self) -> float:
        """The width of the range that holds the residuals and zero."""
        return max(self.high, 0.0) - min(self.low, 0.0)


def sweep(table: Table, v: Floats, tie: float = 0.0, counted: bool = True) -> Sweep:
    """Back up the finite, writable `v`. A later row is chosen only if it is better by more than `tie`."""
    q, best, rows = np.empty(len(table.ends)), np.empty(len(v)), np.empty(len(v), np.uint32)
    parts = in_pieces(_sweep, len(v), table.cost, *table.arrays, table.discount, v, tie, q, best, rows)
    fall, high, size = parts[0] if len(parts) == 1 else map(max, zip(*parts, strict=True))
    if counted:
        add_work(len(q))
    return Sweep(q, best, rows, -float(fall), float(high), float(size))


def largest(values: Floats) -> float:
    """The largest size among `values`."""
    return float(np.abs(values).max() if len(values) < 4096 else max(values.max(), -values.min()))


@kernel
def _sweep(
    begin: int,
    end: int,
    first: Indices,
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    v: Floats,
    tie: float,
    q: Floats,
    best: Floats,
    rows: Indices,
) -> tuple[float, float, float]:
    # Unsigned counters spare a test for negative indices, and `a if a > b else b` is one instruction, unlike max.
    fall, high, size, one = -np.inf, -np.inf, 0.0, np.uint64(1)
    last = np.uint64(max(len(successors) - 1, 0))
    for state in range(np.uint64(begin), np.uint64(end)):
        top, chosen, choice = -np.inf, -np.inf, np.uint64(first[state])
        for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
            total = 0.0
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
                prefetch(v, successors[entry + AHEAD if entry + AHEAD < last else last])
                total += probabilities[entry] * v[successors[entry]]
            q[row] = value = rewards[row] + discount * total
            top = value if value > top else top
            choice = np.uint64(row) if value > chosen + tie else choice
            chosen = value if value > chosen + tie else chosen
        old = v[state]
        best[state], rows[state] = top, choice
        fall = old - chosen if old - chosen > fall else fall
        high = top - old if top - old > high else high
        larger = abs(top) if abs(top) > abs(old) else abs(old)
        size = larger if larger > size else size
    return fall, high, size
