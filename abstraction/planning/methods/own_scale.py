"""Values that lie below the solver's error, found to an accuracy of their own size.

Far from a reward, or where rewards are tiny, an absolute tolerance leaves only noise. But a backup rounds in proportion
to its own terms, so Gauss-Seidel, outwards from the large values, can go on until each state's residual is a small
share of them. Where that is slow, a step of policy iteration is taken on the residuals that are left.
"""

import numpy as np

from abstraction.core import TOLERANCE
from abstraction.planning.methods.accuracy import FAINT
from abstraction.planning.methods.components import Parts, layers
from abstraction.planning.methods.evaluation import policy_values
from abstraction.planning.methods.gauss_seidel import backward_sweep, gauss_seidel
from abstraction.planning.methods.sweep import Backup, largest, sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Bools, ConvergenceError, Floats

SMALLEST = 1e-290  # Below this, doubles run out of digits, and values count as 0.
_ROUNDS = 200


def term_sizes(table: Table, v: Floats) -> Floats:
    """Returns |R| + γP|V| for each row: the scale of the round-off in its backup."""
    return sweep(table.paying(np.abs(table.rewards)), np.abs(v), counted=False).q


def untied(table: Table, backup: Backup) -> Indices:
    """Returns the rows of a backup, chosen again where the round-off of larger values made them look tied."""
    q, v, rows = backup[:3]
    if not (doubtful := v - q.take(rows) > TOLERANCE * np.abs(v)).any():
        return rows
    owners = table.owners()
    terms = term_sizes(table, v)[table.first_rows(q == v[owners])]
    return np.where(doubtful, table.first_rows(q >= (v - table.noise(1.0) * terms)[owners]), rows)


def settled(table: Table, estimate: Backup, faint: Bools, share: float, goal: float) -> Backup:
    """Returns a backup whose residuals are within `goal` and within `share` of their own terms, or within round-off."""
    if not len(states := np.flatnonzero(faint).astype(np.uint32)):
        return estimate
    gauss_seidel(table, v := estimate.v.copy(), Parts(states, np.array([0, len(states)], np.uint32)), 0.0, 1)
    sizes = np.abs(v[states]) + np.abs(table.rewards[estimate.rows[states]])
    if (np.abs(v[states] - estimate.v[states]) <= share * sizes + SMALLEST).all():  # They are settled already.
        return estimate
    v = np.where(np.abs(estimate.v) <= estimate.error, 0.0, estimate.v)  # Noise would only fade at the discount's rate.
    outwards, worst, paid = layers(table, np.abs(v) >= min(FAINT * estimate.error, largest(v))), np.inf, 0 * v
    for rounds in range(_ROUNDS):
        backward_sweep(table, v, outwards, 0.0)
        backup = sweep(table, v)
        sizes, residuals = term_sizes(table, np.abs(v) + paid), backup.v - v
        # Any row that is within its own round-off of the best may have set the value, and its terms may cancel.
        sizes[backup.q <= backup.v[table.owners()] - table.noise(1.0) * sizes] = 0
        terms = np.maximum.reduceat(sizes, table.first[:-1]) + np.abs(v)
        rounding = table.noise(1.0) * terms + 1e-8 * SMALLEST
        residuals[np.abs(residuals) <= rounding] = 0
        before, worst = worst, largest(residuals / np.maximum(np.minimum(share * terms, goal), rounding))
        is_slow = worst > before / 3
        # Residuals add up along a path, so cheap further digits are taken. Self-loops can hold them above round-off.
        if worst <= (max(1, rounds - 20) if is_slow else 1e-3):
            break
        if is_slow:  # A trace of a discount gives a value even to a policy that never ends.
            chain = table.following(backup.rows)._replace(discount=table.discount - 1e-9 * (table.discount == 1))
            v += policy_values(chain.paying(residuals), np.zeros(len(v)), 1e-9 * largest(residuals))
            paid = term_sizes(table, paid)[backup.rows]  # Rewards that cancel further on leave round-off too.
    else:
        raise ConvergenceError(
            f"Values far below {largest(v):.3g} do not settle; give `solve` a `tol`, or a lower discount."
        )
    return sweep(table, v, table.noise(largest(v)))
