"""The full Bellman sweep, whose residuals certify every answer, and the sweep of one policy."""

from typing import Any, NamedTuple

import numpy as np

from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Floats, Ints, add_work, frozen, in_pieces, kernel


class Backup(NamedTuple):
    """One backup of some values V: `q` for each row, `v` = TV, and the `rows` of a greedy policy π."""

    q: Floats
    v: Floats
    rows: Indices
    later: Floats  # V itself.
    low: float  # The least of T_πV − V. The end of an episode counts as a state whose residual is 0.
    high: float  # The most of TV − V.
    spread: float  # The width of the range that holds these residuals and zero.
    size: float  # The largest size of a value in V or TV.
    error: float = np.inf  # A bound on the error of `q` and `v`, and on the loss of π, once one is known.

    def bounded(self, table: Table, steps: float) -> "Backup":
        """Returns the backup with the error to which its residuals can add up in this many steps."""
        return self._replace(error=(self.spread + 2 * table.noise(self.size)) * steps)

    def among(self, origins: Ints, n_rows: int) -> "Backup":
        """Returns the backup for a table of `n_rows`, of which ours had the rows `origins`."""
        q = np.full(n_rows, -np.inf)
        q[origins] = self.q
        return self._replace(q=q, rows=origins[self.rows].astype(np.uint32))


def sweep(table: Table, v: Floats, tie: float = 0.0, counted: bool = True) -> Backup:
    """Returns the backup of the finite, writable `v`. A later row is chosen only if it is better by more than `tie`."""
    cost, q, best, rows = table.cost, np.empty(len(table.ends)), np.empty(len(v)), np.empty(len(v), np.uint32)
    if cost > 100_000 and v[0] == 0 and not v.any():  # Backing up zeros needs no transitions.
        table = table._replace(starts=frozen(np.zeros(len(table.starts), np.uint32)))
    fall, high, size = map(max, zip(*in_pieces(_sweep, len(v), cost, table, v, (tie, 0.0), q, best, rows), strict=True))
    add_work(len(q) if counted else 0)
    return Backup(q, best, rows, v, -fall, high, max(high, 0.0) + max(fall, 0.0), size)


def best_reward(table: Table) -> float:
    """Returns the largest size of a state's best reward. Unlike the largest reward, it ignores huge penalties."""
    return sweep(table, np.zeros(table.n_states), counted=False).size


def switched(rows: Indices, check: Backup, margin: Floats | float) -> Indices:
    """Returns `rows`, with the greedy row wherever that is better by more than `margin`."""
    return np.where(check.v > check.q[rows] + margin, check.rows, rows)


def policy_sweep(chain: Table, v: Floats) -> tuple[Floats, float, float]:
    """Returns R + γPv for a table with one row a state, and the least and the most by which that exceeds `v`."""
    out = np.empty(len(v))
    lows, highs = zip(*in_pieces(_follow, len(v), chain.cost, chain, v, out), strict=True)
    add_work(len(v))
    return out, min(lows), max(highs)


def extrapolated(table: Table, v: Floats, low: float, high: float) -> Floats:
    """Returns the middle of MacQueen's bounds, if all values moved the same way in the backup that gave `v`."""
    if low <= 0 <= high or table.discount == 1:
        return v
    return v + (low + high) / 2 * table.discount / (1 - table.discount)


def largest(values: Floats) -> float:
    """Returns the largest size among `values`."""
    return float(np.abs(values).max() if len(values) < 4096 else max(values.max(), -values.min()))


@kernel
def _mean(entry: np.uint64, end: np.uint64, successors: Indices, probabilities: Floats, v: Floats) -> float:
    """The expected value after a row. Adding the terms in pairs halves the wait for the running total."""
    total, one = 0.0, np.uint64(1)
    while entry + one < end:
        total += probabilities[entry] * v[successors[entry]] + probabilities[entry + one] * v[successors[entry + one]]
        entry += one + one
    return total + probabilities[entry] * v[successors[entry]] if entry < end else total


@kernel
def _sweep(
    begin: int, end: int, table: Table, v: Floats, ties: Any, q: Floats, best: Floats, rows: Indices
) -> tuple[float, float, float]:
    """A later row must be better by `tie` and by a `share` of its own value."""
    # Unsigned counters spare a test for negative indices, and `a if a > b else b` is one instruction, unlike max.
    (first, starts, successors, probabilities, rewards, _, discount), (tie, share) = table[:7], ties
    fall = high = 0.0 if table.leaks else -np.inf
    size, one = 0.0, np.uint64(1)
    for state in range(np.uint64(begin), np.uint64(end)):
        top, choice = -np.inf, np.uint64(first[state])
        for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
            mean = _mean(np.uint64(starts[row]), np.uint64(starts[row + one]), successors, probabilities, v)
            q[row] = value = rewards[row] + discount * mean
            choice = np.uint64(row) if value * (1 - np.copysign(share, value)) > top + tie else choice
            top = value if value > top else top
        while q[choice] + tie < top * (1 - np.copysign(share, top)):  # Many gains, each too small, have added up.
            choice += one
        old, chosen = v[state], q[choice]
        best[state], rows[state] = top, choice
        fall = old - chosen if old - chosen > fall else fall
        high = top - old if top - old > high else high
        larger = abs(top) if abs(top) > abs(old) else abs(old)
        size = larger if larger > size else size
    return fall, high, size


@kernel
def sweep_stages(begin: int, end: int, table: Table, noise: float, shares: Floats, run: Any) -> None:
    """Back up each stage of `later`: by the best rows, or by those `given`, or if there are `shares` by their mix."""
    (later, v, q, rows, given), first = run, table.first
    for stage in range(len(later)):
        _sweep(begin, end, table, later[stage], (0.0, noise), q[stage], v[stage], rows[stage])
        for state in range(begin, end):
            if len(shares):
                v[stage, state] = 0.0
                for row in range(first[state], first[state + 1]):
                    v[stage, state] += shares[row] * q[stage, row] if shares[row] > 0 else 0.0
            elif len(given):
                v[stage, state] = q[stage, first[state] + given[stage, state]]


@kernel
def _follow(begin: int, end: int, table: Table, v: Floats, out: Floats) -> tuple[float, float]:
    starts, successors, probabilities, rewards, _, discount = table[1:7]
    low, high = (0.0, 0.0) if table.leaks else (np.inf, -np.inf)
    for state in range(np.uint64(begin), np.uint64(end)):
        mean = _mean(np.uint64(starts[state]), np.uint64(starts[state + np.uint64(1)]), successors, probabilities, v)
        out[state] = value = rewards[state] + discount * mean
        low = value - v[state] if value - v[state] < low else low
        high = value - v[state] if value - v[state] > high else high
    return low, high
