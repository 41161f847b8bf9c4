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
from abstraction.planning.policies import Choices, choices_at
from abstraction.planning.undiscounted.gains import naming_states
from abstraction.planning.undiscounted.totals import ended, solve_totals
from abstraction.runtime import Floats, InputError, as_floats, unknown

TABLE_METHODS = (*METHODS, "list")
_LARGEST_REWARD = 1e250
_ROUGH = 1e-3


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
    start = np.zeros(mdp.n_states) if initial is None else _checked_values(mdp, initial, "initial")
    is_thin = size > 10_000 and mdp.discount < 1 and not mdp.horizon and 2 * np.count_nonzero(mdp.available) < size
    table = table_of(mdp, legal := np.flatnonzero(mdp.available) if is_thin else None)
    accuracy = accuracy_for(scale := _checked_scale(table))
    if mdp.horizon is not None:
        return Stages(mdp, table, accuracy)
    with naming_states(mdp):
        # A start that is too far off would only add round-off.
        estimate = _optimal(table, accuracy, start if largest(start) <= 1e12 * scale else np.zeros(len(start)), method)
    accuracy.enforce(estimate.error, estimate.size)
    q, v, rows, *_ = estimate if legal is None else estimate.among(legal, size)
    stage = Stage(v, q.reshape(len(v), -1), rows - np.arange(0, size, mdp.n_actions))
    return TabularSolution(mdp, estimate.error, True, stage)


def evaluate_to(mdp: Tabular, policy: Any, accuracy_for: Callable[[float], Accuracy], method: str = "auto") -> Solution:
    """`evaluate` for a table, to the accuracy that suits the scale of the policy's rewards."""
    method, table = _checked_method(mdp, method), table_of(mdp)
    if mdp.horizon is not None:
        _checked_scale(table)
        return Stages(mdp, table, accuracy_for(mdp.reward_scale), policy)
    choices = choices_at(mdp, policy, None)
    with naming_states(mdp):
        chain, lost = ended(choices.chain(table))
    accuracy = accuracy_for(_checked_scale(chain))
    estimate = _optimal(chain, accuracy._replace(aim=accuracy.aim / 2), np.zeros(mdp.n_states), method)
    error = estimate.error + table.noise(estimate.size) + chain.noise(estimate.size)
    if choices.probabilities is not None:
        error += _mixing_error(table, choices, chain, estimate, lost)
    accuracy.enforce(error, estimate.size)
    q = backup_table(mdp, np.where(lost, -np.inf, estimate.v))
    return TabularSolution(mdp, error, False, Stage(choices.mean(q), q, choices.actions), choices.probabilities)


def absolute_totals(mdp: Tabular, choices: Choices) -> Floats:
    """Roughly, the discounted sum of absolute rewards under a policy; 0 where it has no finite total."""
    chain = ended(choices.chain(table_of(mdp)).paying(-choices.mean(np.abs(mdp.rewards))))[0]
    return np.abs(
        _optimal(chain, Accuracy(_ROUGH * (best_reward(chain) or 1.0), 1.0, _ROUGH), np.zeros(mdp.n_states)).v
    )


def backup_table(mdp: Tabular, v: ArrayLike) -> Floats:
    """R + γPv for each state and action, (S, A); −inf where the action is illegal or may reach a value of −inf."""
    lost = (values := _checked_values(mdp, v, "v")) == -np.inf
    q = sweep(table_of(mdp), np.where(lost, 0, values)).q
    if mdp.discount > 0 and lost.any():
        q[mdp.transitions @ lost > 0] = -np.inf
    return q.reshape(mdp.rewards.shape)


def _optimal(table: Table, accuracy: Accuracy, v: Floats, method: str = "auto") -> Backup:
    return (
        solve_discounted(table, accuracy, v, method) if table.discount < 1 else solve_totals(table, accuracy, v, method)
    )


def _mixing_error(table: Table, choices: Choices, chain: Table, estimate: Backup, lost: Any) -> float:
    """How far rounding the chain of a stochastic policy can have moved its values."""
    rounding = choices.extra_roundings * ROUNDING
    rewards = float(choices.mean(np.abs(table.rewards))[~lost].max(initial=0.0))
    if table.discount < 1:
        return rounding * (rewards + estimate.size) / (1 - table.discount)
    steps = solve_totals(chain.paying(np.ones(chain.n_states)), Accuracy(1.0), np.zeros(chain.n_states))
    return rounding * (rewards + estimate.size) * (steps.size + steps.error)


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
