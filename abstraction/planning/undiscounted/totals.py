"""Optimal total rewards, which are −inf at a dead end.

Gauss-Seidel in topological order comes first, and where its answer can be certified nothing else is needed. Otherwise
the graph is analysed. Each end component that pays nothing is collapsed to one state with the further choice to rest,
and the dead ends are cut off. Only proper policies then need to be looked at.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from abstraction.core import TOLERANCE
from abstraction.planning.methods.accuracy import Accuracy, refined
from abstraction.planning.methods.components import components
from abstraction.planning.methods.evaluation import DENSE_STATES, policy_values
from abstraction.planning.methods.own_scale import settled, term_sizes, untied
from abstraction.planning.methods.sweep import Backup, best_reward, largest, sweep, switched
from abstraction.planning.methods.table import Indices, Table
from abstraction.planning.undiscounted.bounds import error_bound, least_cost, level_components
from abstraction.planning.undiscounted.end_components import (
    EndlessReward,
    end_components,
    gain_signs,
    proper_rows,
    routes,
)
from abstraction.planning.undiscounted.iteration import by_method, can_end, policy_iteration, proper, swept
from abstraction.runtime import Bools, ConvergenceError, Floats

_STEPS = 10_000  # Sweeps aim at residuals that would do for episodes this long.
_PLATEAU = 200  # Values within this many times the round-off of a backup are on one plateau.
_Bound = Callable[[Backup], float]


def solve_totals(table: Table, accuracy: Accuracy, v: Floats, method: str = "auto", mergings: int = 2) -> Backup:
    """Returns the optimal totals, and a policy that earns them. The bound may merge plateaus `mergings` times."""
    if len(v) > DENSE_STATES and method == "auto":
        if (estimate := _by_sweeps(table, accuracy, v)).error <= accuracy.wanted(estimate.size):
            return estimate
        v = estimate.v

    free, owners = end_components(table, table.rewards == 0), table.owners()
    kept = proper_rows(table, free.inside | (table.ends > 0))
    doomed = (dead := np.bincount(owners[kept], minlength=len(v)) == 0)[owners] & (table.rewards > -np.inf)
    if (table.rewards[traps := end_components(table, doomed).inside] > 0).any():  # A dead end must lose on average.
        if len(owners) > len(v):
            stopping, totals = _best_stay(table, traps)
            if (level := level_components(stopping, sweep(stopping, totals)).inside & (stopping.rewards > 0)).any():
                raise EndlessReward(stopping.owners()[level.argmax()], 0)
        elif (signs := np.where(traps, gain_signs(table)[1], -1)).max() >= 0:  # Without choices, that is quicker told.
            raise EndlessReward(signs.argmax(), signs.max())
    if not (staying := free.inside | doomed).any():
        return _solve_proper(table, accuracy, v, method, mergings)
    reduced, origins = table.collapsed(free.labels, kept & ~staying, np.bincount(owners, staying) > 0)
    members = np.unique(free.labels, return_index=True)[1]
    try:
        estimate = _solve_proper(reduced, accuracy, np.where(dead, 0, v)[members], method, mergings)
    except EndlessReward as error:
        raise EndlessReward(members[error.state], error.sign) from None

    # In an end component, each state makes for the row that was chosen, or stays inside if the choice was to rest.
    exits = np.bincount(origins[estimate.rows] + 1, minlength=len(owners) + 1)[1:] > 0
    ways_out = routes(table, exits | free.inside, exits)
    rows = np.where(ways_out >= 0, ways_out, table.first_rows(staying)).astype(np.uint32)
    final = sweep(table.paying(np.where(kept, table.rewards, -np.inf)), estimate.v[free.labels])
    return final._replace(rows=rows, error=estimate.error + table.noise(estimate.size), size=estimate.size)


def _by_sweeps(table: Table, accuracy: Accuracy, start: Floats) -> Backup:
    """Sweep a copy of the table whose states lie in the order of the sweeps. The error is inf if that is slow."""
    parts, places = components(table, postorder=True), np.empty(len(start), np.uint32)
    places[parts.order] = order = np.arange(len(start), dtype=np.uint32)
    copy, origins = table.renumbered(parts.order, places, table.rewards > -np.inf)
    start, parts = start[parts.order], parts._replace(order=order)

    def solve(table: Table, accuracy: Accuracy, v: Floats) -> Backup:
        if swept(table, v, parts, accuracy.aim / _STEPS):
            return _certified(table, accuracy, v, None, partial(error_bound, table, parts=parts))
        return sweep(table, v)._replace(v=v)

    if (found := solve(copy, accuracy, start)).error < np.inf:
        if not found.v[accuracy.faint_states(copy, found)].any():  # Sweeps leave a value of 0 as it is.
            accuracy = accuracy._replace(own=0.0)
        found = refined(copy, found, accuracy, solve)
    return found._replace(v=found.v[places], rows=found.rows[places]).among(origins, len(table.ends))


def _solve_proper(table: Table, accuracy: Accuracy, v: Floats, method: str, mergings: int) -> Backup:
    """Solve a table in which every state has a proper policy, and no end component pays nothing."""
    if method not in ("auto", "policy_iteration"):
        v = by_method(table, v, accuracy.aim / _STEPS, method)
    estimate = _by_policies(table, accuracy, v, mergings)
    level = np.zeros(len(table.ends), bool)
    if least_cost(table) < 0 and _charges(table):
        level = level_components(table, sweep(table, estimate.v)).inside

    def correct(shaped: Table, finer: Accuracy, zeros: Floats) -> Backup:
        shaped = shaped.paying(np.where(level, np.minimum(shaped.rewards, 0), shaped.rewards))  # It must not gain.
        try:
            return _by_policies(shaped, finer, zeros, 0)
        except EndlessReward:  # An end component gains less than round-off could show before.
            return estimate._replace(error=np.inf)

    if estimate.error < np.inf:
        estimate = refined(table, estimate, accuracy, correct)
    # Staying for n steps where the mean reward is 0 earns V(start) − V(state reached), which may beat ending.
    if level.any() and (margins := -estimate.v - 2 * estimate.error).max() > 0:
        try:
            _best_stay(table.paying(margins[table.owners()]), level)
        except EndlessReward as error:
            raise EndlessReward(error.state, 0) from None
    return estimate


def _by_policies(table: Table, accuracy: Accuracy, v: Floats, mergings: int) -> Backup:
    def bound(check: Backup, is_last: bool = False) -> float:
        # On a wide plateau the plain bound would fail. But only that can be refined later, so the other must suffice.
        is_flat = np.sum(v > (1 - TOLERANCE) * v.max()) > max(len(v) / 4, DENSE_STATES)
        error = _plateau_bound(table, check, accuracy.aim / 2, mergings) if is_flat or is_last else np.inf
        return error if error <= accuracy.aim else min(error if is_last else np.inf, error_bound(table, check))

    costs, is_chain = least_cost(table) > (scale := best_reward(table)) / 1000, len(table.ends) == len(v)
    v, rows = policy_iteration(table, v, None, accuracy.aim / _STEPS * (1 if costs else 0 if is_chain else 1e-3))
    first = _certified(table, accuracy, v, rows, bound)
    if first.error <= max(accuracy.aim, 1e-8 * first.size) or costs or is_chain:
        return first
    # Free steps let a policy dawdle for longer than float64 can count. A vanishing cost finds a brisk one.
    v, brisk = np.zeros(len(v)), None
    for cost in 1e-4 * scale, 1e-8 * scale, 16 * table.noise(min(first.size, 1e6 * scale)):
        v, brisk = policy_iteration(table.paying(table.rewards - cost), v, brisk)
    second = _certified(table, accuracy, policy_iteration(table, v, brisk)[0], brisk, partial(bound, is_last=True))
    return second if second.error < first.error else first


def _certified(table: Table, accuracy: Accuracy, v: Floats, rows: Indices | None, bound: _Bound) -> Backup:
    """Nearly optimal values, with the faint ones settled, and their bound. `rows` is proper, or None for greedy."""
    check = sweep(table, v, table.noise(largest(v))).bounded(table, 1000)
    if rows is None and check.spread > max(accuracy.aim, TOLERANCE * check.size):  # Sweeps skip a state that is stuck.
        return check._replace(error=np.inf)
    if (faint := accuracy.faint_states(table, check)).any():
        try:
            check = settled(table, check, faint, accuracy.own / _STEPS, check.spread + table.noise(check.size))
        except ConvergenceError:  # The graph may have yet to be analysed.
            return check._replace(error=np.inf)
        check = check._replace(rows=untied(table, check))
        if rows is not None:
            rows = proper(table, switched(rows, check, TOLERANCE / 100 * term_sizes(table, check.v)[check.rows]), rows)
    # Where every step costs, no tied row can dawdle, so ties may go to the first one.
    if rows is not None and not (least_cost(table) > 0 and can_end(table, check.rows).all()):
        check = check._replace(rows=rows)
    return check._replace(error=bound(check))


def _plateau_bound(table: Table, check: Backup, tol: float, mergings: int) -> float:
    """The optimum lies between what the policy earns and the optimum of a model that merges nearly equal states.

    A merged state may take any row of its members, so nothing is lost, and no plateau is left on which to dawdle.
    """
    if not mergings or _charges(table):
        return np.inf
    earned = sweep(chain := table.following(check.rows), policy_values(chain, v := check.later, 0.0))
    if not (doubt := error_bound(chain, earned)) < earned.size / 1e6:
        return np.inf  # The policy itself dawdles.
    order, labels = np.argsort(v), np.empty(len(v), np.int64)
    rises = np.diff(v[order], prepend=-np.inf) > _PLATEAU * table.noise(largest(v))
    labels[order] = np.cumsum(rises) - 1
    merged = table.collapsed(labels, table.rewards > -np.inf)[0]
    try:
        best = solve_totals(merged, Accuracy(tol), v[order][rises], mergings=mergings - 1)
    except EndlessReward:  # Merging closed an end component that pays.
        return np.inf
    widths = np.maximum(best.v[labels] + best.error, v) - np.minimum(earned.v - doubt, v)
    return float(widths.max()) + table.noise(largest(v))


def _charges(table: Table) -> bool:
    """Whether some legal row has a negative reward."""
    return bool((np.isfinite(table.rewards) & (table.rewards < 0)).any())


def _best_stay(table: Table, allowed: Bools) -> tuple[Table, Floats]:
    """The table of the allowed rows in which play may stop anywhere, and its values. Raises if they are unbounded."""
    stopping = table.restricted(allowed, np.ones(table.n_states, bool))[0]
    return stopping, policy_iteration(stopping, np.zeros(table.n_states))[0]
