"""Optimal values at a discount below 1, by the methods of Puterman, Markov Decision Processes, 1994, chapter 6.

A method is a generator of values. Each is backed up and checked, and the method goes on from that backup.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import count

import numpy as np

from abstraction.planning.methods.accuracy import Estimate
from abstraction.planning.methods.components import Components, components, layers
from abstraction.planning.methods.evaluation import DENSE_STATES, EFFORTS, WIDE, approached, policy_values
from abstraction.planning.methods.gauss_seidel import WINDOW, backward_sweep, gauss_seidel
from abstraction.planning.methods.progress import Progress
from abstraction.planning.methods.sweep import policy_sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Floats


def solve_discounted(
    table: Table, tol: float, initial: Floats | None, tie: float = 0.0, method: str = "auto"
) -> Estimate:
    """Returns values within `tol` if round-off allows. Rows within round-off of each other, or `tie`, are tied."""
    gap = 1 - table.discount * (1 + table.noise(1.0))  # A stored row may sum to a little more than 1.
    v, goal = np.zeros(table.n_states) if initial is None else initial, 0.8 * tol * gap
    if gap <= 0:
        return Estimate(table.rewards, v, table.arrays.first[:-1], np.inf, 0.0)
    now = Progress(table, v, goal, min(tie, goal / 4))
    proposals = METHODS[method](table, now)
    while not now.is_done:
        now.measure(next(proposals))
    final = now.backup
    return Estimate(final.q, final.v, final.rows, (final.spread + 2 * table.noise(final.size)) / gap, final.size)


def _auto(table: Table, now: Progress) -> Iterator[Floats]:
    """Modified policy iteration while it converges fast, then Gauss-Seidel, then policy iteration for what is left."""
    if table.n_states <= DENSE_STATES:
        yield from _policy_iteration(table, now)
    if ends := _is_sparse(table) and table.has_exits:  # MacQueen's bounds, which make the first step fast, are no use.
        v = _below(table, now.backup.v, now.backup.low)
    else:
        v = yield from _modified_policy_iteration(table, now, while_fast=True)
    parts, has_goal, is_deep = _swept(table, now, v, ends or (_is_sparse(table) and _rests(table, now.rows)))
    effort = int(is_deep or table.width == 1)  # Long paths and cycles factor exactly.
    for rounds in count(1):
        yield v
        if table.width > WIDE and not has_goal and rounds % 3 == 0:  # Better policies may mix faster than the first.
            yield from _modified_policy_iteration(table, now, while_fast=True)
        # Rough values do for the first policy, and while many states switch.
        target = now.target(now.backup.spread * min(now.switched + (rounds == 1), 0.05))
        v, is_met = approached(table.following(now.rows), now.backup.v, target, EFFORTS[effort])
        effort = min(effort + (not is_met), len(EFFORTS) - 1)
        if has_goal and rounds % 2 == 0 and now.switched:  # Many rounds mean that news has far to travel.
            gauss_seidel(table, v, parts, now.goal / 4, rounds)


def _swept(table: Table, now: Progress, v: Floats, ends: bool) -> tuple[Components, bool, bool]:
    """Gauss-Seidel on `v`. Returns the components, whether there is a goal, and whether it is far from some state."""
    size, rewards, is_deep = len(v), table.rewards[now.rows[::16]], False
    parts = components(table, most=size // 4 if ends else DENSE_STATES) if _is_sparse(table) else Components.whole(size)
    is_split = np.diff(parts.bounds).max() < size / 2
    has_goal = bool(ends or (_is_sparse(table) and np.mean(rewards == np.median(rewards)) > 0.9))
    if has_goal and not is_split:
        distances = layers(table, (v == v.max()) | (v > np.partition(v, -8)[-8]))  # No move may reach the very best.
        if is_deep := len(distances.bounds) > 6 * WINDOW:
            backward_sweep(table, v, distances, now.goal / 8)
    if (ends or is_split) and table.width > 1:  # This costs about as much as policy iteration would.
        gauss_seidel(table, v, parts, now.goal / 2, 100 if is_split else 40, follow=10)
    elif not is_deep:
        gauss_seidel(table, v, parts, now.goal / 2, 8 if has_goal or is_split else 2)
    return parts, has_goal, is_deep


def _is_sparse(table: Table) -> bool:
    """Whether the graph of all moves is small enough to be worth a search."""
    return table.cost < 100 * table.n_states


def _rests(table: Table, rows: Indices) -> bool:
    """Whether the policy has an absorbing state that costs nothing, as a goal does in a model without `ends`."""
    _, starts, successors, _, rewards = table.arrays
    loops = rows[successors.take(starts.take(rows), mode="clip") == np.arange(len(rows))]
    return bool(((starts[loops + 1] - starts[loops] == 1) & (rewards[loops] >= 0)).any())


def _value_iteration(table: Table, now: Progress) -> Iterator[Floats]:
    while True:
        yield _extrapolated(table, now.backup.v, now.backup.low, now.backup.high)


def _policy_iteration(table: Table, now: Progress) -> Iterator[Floats]:
    while True:
        yield policy_values(table, now.rows, now.backup.v, now.target(0))


def _modified_policy_iteration(
    table: Table, now: Progress, while_fast: bool = False
) -> Generator[Floats, None, Floats]:
    """Sweep each policy until the span of its residuals has shrunk: the more, the fewer states changed their action.

    With `while_fast`, returns a lower bound on V* once progress is slow.
    """
    history: list[float] = []
    while True:
        if now.switched or not history:
            chain = table.following(now.rows)
        v, spans = now.backup.v, [_span(table, now.backup.low, now.backup.high)]
        history.append(spans[0])
        # The more rows a state has, the more an improvement costs beside these sweeps.
        target = now.target(spans[0] * min(3 * now.switched, 0.5 * len(v) / len(table.ends)))
        for _ in range(4 if len(history) == 1 else 100):  # The first policy is only a guess.
            v, low, high = policy_sweep(chain, v)
            spans.append(_span(table, low, high))
            if while_fast and _is_slow(spans, history, table.discount):
                return _below(table, v, low)
            if spans[-1] <= target:
                break
        yield _extrapolated(table, v, low, high)


def _gauss_seidel(table: Table, now: Progress) -> Iterator[Floats]:
    return _by_components(table, now, Components.whole(table.n_states))


def _topological(table: Table, now: Progress) -> Iterator[Floats]:
    return _by_components(table, now, components(table))


def _by_components(table: Table, now: Progress, parts: Components) -> Iterator[Floats]:
    # Each sweep shrinks the error by the discount, so after this many only round-off can be left.
    sweeps = int(50 / (1 - table.discount)) if table.discount < 1 else 1000
    while True:
        gauss_seidel(table, v := now.backup.v, parts, now.goal / 2, sweeps)
        yield v


def _is_slow(spans: list[float], history: list[float], discount: float) -> bool:
    """Whether the last five policies failed to halve the span, or sweeps gain little beyond what the discount gives."""

    def leaves(past: list[float], steps: int, share: float) -> bool:
        return len(past) > steps and past[-1] > share * past[-1 - steps]

    hardly_mixes = leaves(spans, 4, 0.9 * discount**4) or leaves(spans, 10, 0.5 * discount**10)
    return leaves(history, 5, 0.5) or (hardly_mixes and leaves(spans, 4, 0.85**4))


def _below(table: Table, v: Floats, low: float) -> Floats:
    """A lower bound on V*, if no value fell by more than −`low` in the backup that gave `v`."""
    return v + min(low, 0) * table.discount / (1 - table.discount)


def _span(table: Table, low: float, high: float) -> float:
    """The width of the residuals. The end of an episode is one more state, whose residual is 0."""
    return max(high, 0.0) - min(low, 0.0) if table.leaks else high - low


def _extrapolated(table: Table, v: Floats, low: float, high: float) -> Floats:
    """The middle of MacQueen's bounds, if all values moved the same way in the backup that gave `v`."""
    if table.leaks or low <= 0 <= high:
        return v
    return v + (low + high) / 2 * table.discount / (1 - table.discount)


METHODS: dict[str, Callable[[Table, Progress], Iterator[Floats]]] = {
    "auto": _auto,
    "value_iteration": _value_iteration,
    "gauss_seidel": _gauss_seidel,
    "topological": _topological,
    "policy_iteration": _policy_iteration,
    "modified_policy_iteration": _modified_policy_iteration,
}
