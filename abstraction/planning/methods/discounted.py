"""Optimal values at a discount below 1, by the methods of Puterman, Markov Decision Processes, 1994, chapter 6.

A method is a generator of values. Each is backed up and checked, and the method goes on from that backup.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np

from abstraction.planning.methods.accuracy import Accuracy, refined
from abstraction.planning.methods.components import Parts, components, layers
from abstraction.planning.methods.evaluation import DENSE_STATES, WIDE, approached, policy_sweeps, policy_values
from abstraction.planning.methods.gauss_seidel import WINDOW, backward_sweep, gauss_seidel
from abstraction.planning.methods.own_scale import settled, untied
from abstraction.planning.methods.progress import Progress
from abstraction.planning.methods.sweep import Backup, extrapolated, sweep
from abstraction.planning.methods.table import Table
from abstraction.runtime import Floats


def solve_discounted(table: Table, accuracy: Accuracy, v: Floats, method: str = "auto") -> Backup:
    """Returns values that are as accurate as asked if round-off allows, starting from `v`."""
    first = _solved(table, accuracy, v, method, 0.0)
    found = refined(table, first, accuracy, partial(_solved, method=method, tie=table.noise(first.size)))
    return found._replace(rows=untied(table, found)) if accuracy.own else found


def _solved(table: Table, accuracy: Accuracy, v: Floats, method: str, tie: float) -> Backup:
    """A method's answer, with its faint values settled. Rows within round-off of each other, or `tie`, are tied."""
    if (gap := 1 - table.discount * (1 + table.noise(1.0))) <= 0:  # A stored row may sum to a little more than 1.
        return sweep(table, v)
    now = Progress(table, v, goal := 0.8 * accuracy.aim * gap, min(tie, goal / 4))
    proposals = METHODS[method](table, now)
    while not now.is_done:
        now.measure(next(proposals))
    faint = accuracy.faint_states(table, found := now.backup.bounded(table, 1 / gap))
    return settled(table, found, faint, accuracy.own * gap, goal / 2).bounded(table, 1 / gap)


def _auto(table: Table, now: Progress) -> Iterator[Floats]:
    """Gauss-Seidel if the graph gives values a direction to travel in, then policy iteration for what is left."""
    if (size := table.n_states) <= DENSE_STATES:
        yield from _policy_iteration(table, now)
    is_sparse, paid = table.cost < 100 * size, now.backup.v[::16]
    # A goal is an end, or an absorbing state that costs nothing.
    has_goal = is_sparse and (table.has_exits or (now.chain.rewards[now.chain.moves().diagonal() > 0.999] >= 0).any())
    pays_rarely = is_sparse and not has_goal and np.mean(paid == np.median(paid)) > 0.9
    parts = components(table, most=size // 4 if has_goal else DENSE_STATES)
    is_split = np.diff(parts.bounds).max() < size / 2
    v = now.backup.v + min(now.backup.low, 0) * table.discount / (1 - table.discount)  # A lower bound on V*.
    outwards = _swept_outwards(table, v, now.goal / 8) if (has_goal or pays_rarely) and not is_split else None
    if is_directed := has_goal or is_split or bool(outwards) or table.width == 1:
        sweeps, follow = (8, 0) if table.width == 1 else (15, 10)
        gauss_seidel(table, v, parts, now.goal / 2, sweeps, follow=follow)
        yield v
    yield from _inexact_policy_iteration(table, now, outwards or parts, bool(is_directed or pays_rarely))


def _swept_outwards(table: Table, v: Floats, goal: float) -> Parts | None:
    """Sweep `v` outwards from its best states, where that pays. Returns that order if some states lie far away."""
    if table.width > WIDE or len(v) < 50 * WINDOW:  # Such models are seldom deep enough to repay the search.
        return None
    if table.has_exits and v[0] < 0:  # Where steps cost, a backup of the lower bound makes the exits stand out.
        v[:] = sweep(table, v).v
    distances = layers(table, v >= (v.max() + np.median(v[::16])) / 2)
    outwards, is_deep = Parts.whole(len(v))._replace(order=distances.order), len(distances.bounds) > 6 * WINDOW
    if table.width == 1:  # Where no move slips, one sweep finds the shortest paths.
        gauss_seidel(table, v, outwards, goal, 1)
    elif is_deep:
        backward_sweep(table, v, distances, goal)
    return outwards if is_deep else None


def _inexact_policy_iteration(table: Table, now: Progress, parts: Parts, is_directed: bool) -> Iterator[Floats]:
    """Evaluate each policy by plain sweeps if that is fast, or else by solving its equations with growing effort."""
    effort = 0
    for rounds in count():
        is_early = now.switched > rounds / 3  # Solving for a poor policy would only mislead the next.
        v, is_met = policy_sweeps(now.chain, now.backup.v, now.target, ahead=0 if is_early else 30)
        if is_slow := not (is_met or is_early):
            v, needed = approached(now.chain, v, now.target, effort)
            effort = max(effort, needed)
        is_due = rounds > 5 and rounds % 5 == 4
        # A round takes news of a better row only one step. But among ties, Gauss-Seidel could make policies cycle.
        if (is_due or (is_directed and is_slow)) and now.switched and now.idle < 15:
            gauss_seidel(table, v, parts, now.goal / 2, 1 + rounds // (2 if is_directed else 4))
        yield v


def _value_iteration(table: Table, now: Progress) -> Iterator[Floats]:
    while True:
        yield extrapolated(table, now.backup.v, now.backup.low, now.backup.high)


def _policy_iteration(table: Table, now: Progress) -> Iterator[Floats]:
    while True:
        yield policy_values(now.chain, now.backup.v, now.finest_target)


def _modified_policy_iteration(table: Table, now: Progress) -> Iterator[Floats]:
    while True:
        yield policy_sweeps(now.chain, now.backup.v, now.target, least=30)[0]


def _gauss_seidel(table: Table, now: Progress, parts: Parts | None = None) -> Iterator[Floats]:
    while True:
        gauss_seidel(table, v := now.backup.v, parts or Parts.whole(table.n_states), now.goal / 2, 200)
        yield v


METHODS: dict[str, Callable[[Table, Progress], Iterator[Floats]]] = {
    "auto": _auto,
    "value_iteration": _value_iteration,
    "gauss_seidel": _gauss_seidel,
    "topological": lambda table, now: _gauss_seidel(table, now, components(table)),
    "policy_iteration": _policy_iteration,
    "modified_policy_iteration": _modified_policy_iteration,
}
