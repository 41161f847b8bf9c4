"""Values that lie below the solver's error, found to an accuracy of their own size.

Far from a reward, or where rewards are tiny, an absolute tolerance leaves only noise. But a backup rounds in proportion
to its own terms, so asynchronous value iteration (Bertsekas and Tsitsiklis, 1989) can go on until each state's residual
is a small share of them. Where that is slow, the largest residuals that are left are solved for as a model's rewards.
"""

from collections.abc import Callable

import numpy as np

from abstraction.planning.methods.accuracy import FAINT, Estimate
from abstraction.planning.methods.sweep import Sweep, largest, sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Bools, ConvergenceError, Floats, Ints, add_work, interruptibly, kernel, report

SMALLEST = 1e-290
"""Below this, doubles run out of digits, and values count as 0."""

_SWEEPS_A_ROUND = 50
_ROUNDS = 200
_ENTRIES_A_CALL = 10_000_000


def term_sizes(table: Table, v: Floats) -> Floats:
    """Returns |R| + γP|V| for each row: the scale of the round-off in its backup."""
    return sweep(table.paying(np.abs(table.rewards)), np.abs(v), counted=False).q


def below_round_off(table: Table, v: Floats, size: float) -> Bools:
    """Returns the states in whose values the round-off of a value of this `size` would spoil the sixth digit."""
    return np.abs(v) <= FAINT * table.noise(size)


def first_ties(table: Table, q: Floats, v: Floats, later: Floats, width: Floats | float = 0.0) -> Indices:
    """Returns each state's first row that is within `width` and its own round-off of the best. `q` backs up `later`."""
    owners = table.owners()
    terms = term_sizes(table, later)[table.first_rows(q == v[owners])]
    return table.first_rows(q >= (v - width - table.noise(1.0) * terms)[owners])


def untied(table: Table, backup: Estimate | Sweep, later: Floats) -> Indices:
    """Returns the rows of a backup, chosen again where the round-off of larger values made them look tied."""
    faint = np.flatnonzero(below_round_off(table, backup.v, backup.size))
    rows, doubtful = backup.rows, faint[backup.q[backup.rows[faint]] < backup.v[faint]]
    if len(doubtful):
        rows = rows.copy()
        rows[doubtful] = first_ties(table, backup.q, backup.v, later)[doubtful]
    return rows


def settled(
    table: Table, estimate: Estimate, faint: Bools, share: float, goal: float, solve: Callable[[Table, float], Estimate]
) -> Floats | None:
    """Values whose residuals are within `goal` and within `share` of their own terms, or else within round-off.

    Returns None if that holds already in the `faint` states. `solve(table, tol)` is the ordinary solver.
    """
    nobody = np.zeros(table.n_states + 1, np.uint32)
    if not faint.any() or not _iterate(table, estimate.v.copy(), faint, nobody, nobody, share, np.inf)[0]:
        return None
    v = np.where(np.abs(estimate.v) <= estimate.error, 0.0, estimate.v)  # Noise would only fade at the discount's rate.
    into, owners = interruptibly(table.moves().tocsc, table.cost), table.owners()
    links = into.indptr.astype(np.uint32), owners[into.indices]
    for _ in range(_ROUNDS):
        if not _iterate(table, v, np.ones(len(v), bool), *links, share, goal)[1]:
            return v
        backup = sweep(table, v)
        terms = term_sizes(table, v)[backup.rows]
        done = np.abs(backup.v - v) <= np.maximum(np.minimum(share * terms, goal), table.noise(1.0) * terms)
        residuals = table.paying(backup.q - np.where(done, backup.v, v)[owners])
        correction = solve(residuals, max(1e-9 * residuals.scale, SMALLEST))
        v += np.where(np.abs(correction.v) > correction.error, correction.v, 0.0)
    raise ConvergenceError(f"Values far below {largest(v):.3g} do not settle; give a `tol` for an absolute error.")


def _iterate(
    table: Table, v: Floats, due: Bools, offsets: Indices, predecessors: Indices, share: float, goal: float
) -> tuple[int, int]:
    """Back up the `due` states, and then the predecessors of each that moves. Returns how many moved, and are left."""
    waiting, queue = due.copy(), np.empty(len(v), np.uint32)
    counts = np.array([0, np.count_nonzero(due), 0, 0])
    queue[: counts[1]] = np.flatnonzero(due)
    budget, limits = _SWEEPS_A_ROUND * max(table.cost, 1000), (share, goal, table.noise(1.0))
    while counts[1] and budget > 0:
        call = min(budget, _ENTRIES_A_CALL)
        _back_up(*table.arrays, table.discount, offsets, predecessors, v, queue, waiting, counts, *limits, call)
        budget -= call
        report("Solving")
    add_work(counts[3])
    return int(counts[2]), int(counts[1])


@kernel
def _back_up(
    first: Indices,
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    offsets: Indices,
    predecessors: Indices,
    v: Floats,
    queue: Indices,
    waiting: Bools,
    counts: Ints,
    share: float,
    goal: float,
    noise: float,
    budget: int,
) -> None:
    """`counts` holds the head and the length of the circular `queue`, and the numbers of changes and of backups."""
    head, length, n_states = counts[0], counts[1], len(v)
    while length and budget > 0:
        state, best, terms, limit = queue[head], -np.inf, 0.0, -np.inf
        head, length, waiting[state] = head + 1 if head + 1 < n_states else 0, length - 1, False
        for row in range(first[state], first[state + 1]):
            total, size, stay = 0.0, 0.0, 0.0
            for entry in range(starts[row], starts[row + 1]):
                term = probabilities[entry] * v[successors[entry]]
                total, size = total + term, size + abs(term)
                stay += probabilities[entry] if successors[entry] == state else 0.0
            value = rewards[row] + discount * total
            if value > best:
                best, terms = value, abs(rewards[row]) + discount * size
            if 0 < discount * stay < 0.999:  # Where repeated backups of this row would lead.
                value = v[state] + (value - v[state]) / (1 - discount * stay)
            limit = value if value > limit else limit
            budget -= 1 + starts[row + 1] - starts[row]
        counts[3] += first[state + 1] - first[state]
        if abs(best - v[state]) > max(min(share * terms, goal), noise * terms, SMALLEST * 1e-12):
            v[state] = limit
            counts[2] += 1
            for link in range(offsets[state], offsets[state + 1]):
                before = predecessors[link]
                if not waiting[before]:
                    tail = head + length
                    queue[tail if tail < n_states else tail - n_states], waiting[before] = before, True
                    length += 1
    counts[0], counts[1] = head, length
