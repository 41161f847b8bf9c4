"""Solve a tabular MDP, or evaluate a policy in it. Every answer has a true error bound, round-off included."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abstraction.core import Solution, Stage, Tabular
from abstraction.planning.horizon import Stages
from abstraction.planning.methods.accuracy import Accuracy
from abstraction.planning.methods.discounted import METHODS, solve_discounted
from abstraction.planning.methods.sweep import Backup, best_reward, largest, sweep
from abstraction.planning.methods.table import ROUNDING, Table, table_of
from abstraction.planning.policies import choices_at
from abstraction.planning.undiscounted.end_components import EndlessReward, end_components
from abstraction.planning.undiscounted.totals import solve_totals
from abstraction.runtime import Bools, Floats, InputError, UnboundedValueError, as_floats, unknown

TABLE_METHODS = (*METHODS, "list")
_LARGEST_REWARD = 1e250


@dataclass(frozen=True, eq=False, repr=False)
class TabularSolution(Solution):
    """The solution of a table without a horizon."""

    model: Tabular
    error_bound: float
    is_optimal: bool
    stage: Stage
    probabilities: Floats | None = None

    def _stage(self, steps_to_go: int | None) -> Stage:
        return self.stage


def solve_to(
    mdp: Tabular, accuracy_for: Callable[[float], Accuracy], initial: ArrayLike | None = None, method: str = "auto"
) -> Solution:
    """`solve` for a table, to the accuracy that suits the scale of its rewards."""
    method, size = _checked_method(mdp, method), mdp.rewards.size
    start = None if initial is None else _checked_values(mdp, initial, "initial")
    is_thin = size > 10_000 and mdp.discount < 1 and not mdp.horizon and 2 * np.count_nonzero(mdp.available) < size
    table = table_of(mdp, legal := np.flatnonzero(mdp.available) if is_thin else None)
    accuracy = accuracy_for(scale := _checked_scale(table))
    if mdp.horizon is not None:
        return Stages(mdp, table, accuracy)
    is_near = start is not None and largest(start) <= 1e12 * scale  # Any other start would only add round-off.
    found = _optimal(mdp, table, accuracy, method, start if is_near else None)
    if found.v.max() == -np.inf:
        raise _unbounded(mdp, 0, -1)
    accuracy.enforce(found.error, found.size)
    q, v, rows, *_ = found if legal is None else found.among(legal, size)
    stage = Stage(v, q.reshape(len(v), -1), rows - np.arange(0, size, mdp.n_actions))
    return TabularSolution(mdp, found.error, True, stage)


def evaluate_to(mdp: Tabular, policy: Any, accuracy_for: Callable[[float], Accuracy], method: str = "auto") -> Solution:
    """`evaluate` for a table, to the accuracy that suits the scale of the policy's rewards."""
    method, table = _checked_method(mdp, method), table_of(mdp)
    if mdp.horizon is not None:
        return Stages(mdp, table, accuracy_for(_checked_scale(table)), policy)
    chain = (choices := choices_at(mdp, policy)).chain(table)
    accuracy = accuracy_for(_checked_scale(chain))
    found = _optimal(mdp, chain, accuracy._replace(aim=accuracy.aim / 2), method)
    error = found.error + table.noise(found.size) + chain.noise(found.size)
    if choices.probabilities is not None:  # Mixing the rows rounds them, which adds up over the steps of an episode.
        paid = choices.mean(np.abs(table.rewards)).max(initial=0.0, where=(finite := found.v > -np.inf))
        error += choices.extra_roundings * ROUNDING * float(paid + found.size) * _longest_episode(mdp, chain, finite)
    accuracy.enforce(error, found.size)
    q = backup_table(mdp, found.v)
    return TabularSolution(mdp, error, False, Stage(choices.mean(q), q, choices.actions), choices.probabilities)


def backup_table(mdp: Tabular, v: ArrayLike) -> Floats:
    """R + γPv for each state and action, (S, A); −inf where the action is illegal or may reach a value of −inf."""
    lost = (values := _checked_values(mdp, v, "v")) == -np.inf
    q = sweep(table_of(mdp), np.where(lost, 0, values)).q
    if mdp.discount > 0 and lost.any():
        q[mdp.transitions @ lost > 0] = -np.inf
    return q.reshape(mdp.rewards.shape)


def _optimal(mdp: Tabular, table: Table, accuracy: Accuracy, method: str = "auto", v: Floats | None = None) -> Backup:
    solver = solve_discounted if table.discount < 1 else solve_totals
    try:
        return solver(table, accuracy, np.zeros(table.n_states) if v is None else v, method)
    except EndlessReward as endless:
        raise _unbounded(mdp, endless.state, endless.sign) from None


def _unbounded(mdp: Tabular, state: int, sign: int) -> UnboundedValueError:
    cause = {
        1: "an end component pays more than it costs, so the value is unbounded",
        0: "an end component pays and costs by turns for ever, so the total reward has no limit",
        -1: "no policy ends the episode or stops paying, so the value is unbounded or has no limit",
    }[sign]
    return UnboundedValueError(f"From {mdp.describe_state(state)}, {cause}. Give a discount below 1 or a horizon.")


def _longest_episode(mdp: Tabular, chain: Table, counted: Bools) -> float:
    """A bound on the discounted number of steps that a chain takes in the `counted` states before it ends or rests."""
    if chain.discount < 1:
        return 1 / (1 - chain.discount)
    steps = _optimal(mdp, chain.paying(np.where(end_components(chain, counted).inside, 0.0, counted)), Accuracy(1.0))
    return steps.size + steps.error


def _checked_method(mdp: Tabular, method: str) -> str:
    if method not in TABLE_METHODS:
        raise unknown("tabular method", method, TABLE_METHODS)
    if mdp.horizon is not None and method not in ("auto", "list", "value_iteration"):
        raise InputError(f"The method {method!r} cannot solve a model that has a horizon of {mdp.horizon}; use 'auto'.")
    return "auto" if method == "list" else method


def _checked_scale(table: Table) -> float:
    if (scale := best_reward(table)) > _LARGEST_REWARD:
        raise InputError(f"A reward of size {scale:.3g} could make the values overflow; divide the rewards by it.")
    return scale


def _checked_values(mdp: Tabular, v: ArrayLike, name: str) -> Floats:
    """Our own copy of a value for each state, each finite or −inf."""
    if (values := as_floats(v, name)).shape != (mdp.n_states,):
        raise InputError(f"`{name}` has shape {values.shape}; give one value for each of the {mdp.n_states} states.")
    if not values.max() < np.inf:
        state = int((values < np.inf).argmin())
        raise InputError(f"`{name}` gives {mdp.describe_state(state)} the value {values[state]}; give a finite number.")
    return values
