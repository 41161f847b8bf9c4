"""Optimal values at a discount below 1, by the methods of Puterman, Markov Decision Processes, 1994, chapter 6.

A method is a generator of values. Each is backed up and checked, and the method goes on from that backup.
"""

from collections.abc import Callable, Generator, Iterator
from functools import cache
from itertools import count

import numpy as np

from abstraction.planning.methods.accuracy import Estimate
from abstraction.planning.methods.components import Components, components, layers
from abstraction.planning.methods.evaluation import DENSE_STATES, policy_values
from abstraction.planning.methods.gauss_seidel import WINDOW, backward_sweep, gauss_seidel
from abstraction.planning.methods.progress import Progress
from abstraction.planning.methods.sweep import policy_sweep
from abstraction.planning.methods.table import Table
from abstraction.runtime import Floats

_EVALUATION_COST = 200  # Solving a policy's equations takes about as long as reading this many entries a state.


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
    """Modified policy iteration while it converges fast, then Gauss-Seidel for a good start, then policy iteration."""
    if table.n_states <= DENSE_STATES:
        yield from _policy_iteration(table, now)
    v = yield from _modified_policy_iteration(table, now, while_fast=True)
    sweeps, parts = min(_EVALUATION_COST * table.n_states / table.cost, 14), cache(lambda: components(table))
    has_cycles = sweeps >= 4 and len(parts().bounds) <= table.n_states
    if has_cycles and len((distances := layers(table, v == v.max())).bounds) > 3 * WINDOW:
        backward_sweep(table, v, distances, now.goal / 8)
    elif sweeps >= 1:
        gauss_seidel(table, v, parts(), now.goal / 4, int(sweeps))
    for rounds in count(1):
        yield v
        # Rough values do while many states switch. They get better while progress stalls, so policies cannot cycle.
        target = now.backup.spread * min(3 * now.switched, sweeps / 150) * 0.5**now.idle
        v = policy_values(table, now.backup.rows, now.backup.v, max(target, now.goal / 4))
        # Many rounds mean that improvements have far to travel. Sweeps in every round would bias the greedy policy.
        if rounds % 2 == 0 and (more := int(sweeps * rounds / 10)):
            gauss_seidel(table, v, parts(), now.goal / 4, more)


def _value_iteration(table: Table, now: Progress) -> Iterator[Floats]:
    while True:
        yield _extrapolated(table, now.backup.v, now.backup.low, now.backup.high)


def _policy_iteration(table: Table, now: Progress) -> Iterator[Floats]:
    while True:
        yield policy_values(table, now.backup.rows, now.backup.v, now.goal / 4)


def _modified_policy_iteration(
    table: Table, now: Progress, while_fast: bool = False
) -> Generator[Floats, None, Floats]:
    """Sweep each policy until the span of its residuals has shrunk: the more, the fewer states changed their action.

    With `while_fast`, returns a lower bound on V* once progress is slow.
    """
    history = []
    while True:
        if now.switched:
            chain = table.following(now.backup.rows)
        v, spans = now.backup.v, [_span(table, now.backup.low, now.backup.high)]
        history.append(spans[0])
        # The more rows a state has, the more an improvement costs beside these sweeps.
        target = max(spans[0] * min(3 * now.switched, 0.5 * len(v) / len(table.ends)), now.goal / 2)
        for _ in range(4 if len(history) == 1 else 100):  # The first policy is only a guess.
            v, low, high = policy_sweep(chain, v)
            spans.append(_span(table, low, high))
            if while_fast and _is_slow(spans, history, table.discount):
                return v + min(low, 0) * table.discount / (1 - table.discount)
            if spans[-1] <= target:
                break
        yield _extrapolated(table, v, low, high)


def _gauss_seidel(table: Table, now: Progress) -> Iterator[Floats]:
    whole = Components(np.arange(table.n_states, dtype=np.uint32), np.array([0, table.n_states], np.uint32))
    return _by_components(table, now, whole)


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
