"""Policy iteration over proper policies, those that are sure to end (Bertsekas and Tsitsiklis, 1991).

A strict improvement of one is either proper too or closes an end component that gains for ever. So the iteration never
has to evaluate a policy without a value, and it finds out if the values are unbounded.
"""

import numpy as np

from abstraction.planning.methods.components import Parts, components, layers
from abstraction.planning.methods.discounted import METHODS
from abstraction.planning.methods.evaluation import DENSE_STATES, policy_values
from abstraction.planning.methods.gauss_seidel import WINDOW, backward_sweep, gauss_seidel
from abstraction.planning.methods.progress import Progress
from abstraction.planning.methods.sweep import best_reward, largest, sweep, switched
from abstraction.planning.methods.table import Indices, Table
from abstraction.planning.undiscounted.end_components import EndlessReward, gain_signs, routes
from abstraction.runtime import Bools, Floats, report

_TRIAL_SWEEPS, _MOST_SWEEPS, _MOST_ROUNDS = 12, 120, 300
_SETBACK = 0.01  # A fall in value by this share of the largest cannot be plain round-off.


def swept(table: Table, v: Floats, parts: Parts, goal: float) -> bool:
    """Gauss-Seidel on `v` in place, while it converges fast. Returns whether it reached `goal` or round-off."""
    change = gauss_seidel(table, v, parts, goal, _TRIAL_SWEEPS, turns=False)
    if (goal := max(goal, table.noise(size := largest(v)) / 4)) < change < size / 50:
        change = gauss_seidel(table, v, parts, goal, _MOST_SWEEPS, turns=False)
    return change <= goal


def policy_iteration(table: Table, v: Floats, rows: Indices | None = None, goal: float = 0.0) -> tuple[Floats, Indices]:
    """Returns values with residuals within `goal` or round-off if possible, and their proper policy.

    It starts from the proper policy `rows`, or else from the values `v`.
    """
    parts, kept = components(table) if table.n_states > DENSE_STATES else None, None
    scale, is_guess = best_reward(table), rows is None
    if rows is None:
        if parts and table.rewards[table.ends == 0].max(initial=-1.0) < 0:  # Costs drive play towards the ends.
            distances = layers(table, table.first_rows(table.ends > 0) < len(table.ends))
            if len(distances.bounds) > WINDOW:
                backward_sweep(table, v := v - 4 * scale * len(distances.bounds), distances, 1e-8 * scale)
        rows = proper(table, sweep(table, v, table.noise(max(largest(v), scale))).rows, None)
    for rounds in range(1, _MOST_ROUNDS):
        report("Solving")
        check = sweep(table, v := policy_values(table.following(rows), v, goal / 4))
        if is_guess and 1000 * max(table.noise(check.size), largest(check.q[rows] - v) - goal) > scale:
            v, rows, is_guess = np.zeros(len(v)), _routes(table), False  # It ends after longer than float64 can count.
            continue
        if kept and (kept[0] - v).max() > _SETBACK * largest(kept[0]) > 0:
            return kept  # Improving loses nothing, so this policy dawdles for longer than float64 can count.
        is_guess, kept, margin = False, (v, rows), max(goal, 2 * table.noise(check.size))
        if (gain := (check.v - check.q[rows]).max()) <= margin:
            break
        if parts and gain > 1000 * margin:  # Sweeps carry the improvements further.
            gauss_seidel(table, ahead := v.copy(), parts, margin, 4 * rounds)
            greedy = switched(rows, sweep(table, ahead), margin)
            if (greedy != rows).any() and can_end(table, greedy).all():
                v, rows = ahead, greedy
                continue
        if ((rows := proper(table, switched(rows, check, margin), rows)) == kept[1]).all():
            break
    return v, rows


def by_method(table: Table, v: Floats, goal: float, method: str) -> Floats:
    """Returns the values that one of `METHODS` finds in a limited number of rounds, from a proper policy's."""
    rows = proper(table, sweep(table, v).rows, None)
    now = Progress(table, policy_values(table.following(rows), v, goal), goal)
    for rounds, proposal in zip(range(10_000), METHODS[method](table, now), strict=False):
        now.measure(proposal)
        if now.backup.spread <= now.goal or now.idle > len(v):
            break
        if rounds & (rounds - 1) == 0:
            proper(table, now.backup.rows, rows)  # It raises if the values rise for ever.
    return now.backup.v


def can_end(table: Table, rows: Indices) -> Bools:
    """Returns the states from which the policy can end. It is proper if that is all of them."""
    return layers(chain := table.following(rows), chain.ends > 0).reached()


def proper(table: Table, rows: Indices, fallback: Indices | None) -> Indices:
    """Returns `rows`, changed where it never ends: to `fallback`, which is proper, or else to routes to an end."""
    while not (ending := can_end(table, rows)).all():
        inside, signs = gain_signs(table.following(rows))
        if (signs > 0).any():
            raise EndlessReward(signs.argmax(), 1)
        # Only the end components go back to `fallback`, so other improvements are kept.
        rows = np.where(ending, rows, _routes(table)) if fallback is None else np.where(inside, fallback, rows)
    return rows


def _routes(table: Table) -> Indices:
    return routes(table, table.rewards > -np.inf, table.ends > 0).astype(np.uint32)
