"""Solve a tabular MDP, or evaluate a policy in it. Every answer has a true error bound, round-off included."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abstraction.core import Solution, Stage, Tabular
from abstraction.planning.bellman import backup_table, checked_values
from abstraction.planning.horizon import Stages
from abstraction.planning.methods.accuracy import Accuracy, Estimate, refined
from abstraction.planning.methods.discounted import METHODS, solve_discounted
from abstraction.planning.methods.own_scale import settled, untied
from abstraction.planning.methods.sweep import largest, sweep
from abstraction.planning.methods.table import ROUNDING, Table
from abstraction.planning.policies import Choices, choices_at
from abstraction.planning.undiscounted.gains import naming_states
from abstraction.planning.undiscounted.totals import ended, solve_totals
from abstraction.runtime import Floats, InputError, unknown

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
    start = None if initial is None else checked_values(mdp, initial, "initial")
    is_thin = size > 10_000 and mdp.discount < 1 and not mdp.horizon and 2 * np.count_nonzero(mdp.available) < size
    table = _checked(Table.of(mdp, legal := np.flatnonzero(mdp.available) if is_thin else None))
    accuracy = accuracy_for(table.scale)
    if mdp.horizon is not None:
        return Stages(mdp, table, accuracy)
    with naming_states(mdp):
        estimate = _optimal(table, accuracy, start, method)
    accuracy.enforce(estimate.error, estimate.size)
    q, v, rows, error, _ = estimate if legal is None else estimate.among(legal, size)
    return TabularSolution(mdp, error, True, Stage(v, q.reshape(len(v), -1), rows - np.arange(0, size, mdp.n_actions)))


def evaluate_to(mdp: Tabular, policy: Any, accuracy_for: Callable[[float], Accuracy], method: str = "auto") -> Solution:
    """`evaluate` for a table, to the accuracy that suits the scale of the policy's rewards."""
    method, table = _checked_method(mdp, method), Table.of(mdp)
    if mdp.horizon is not None:
        return Stages(mdp, _checked(table), accuracy_for(mdp.reward_scale), policy)
    choices = choices_at(mdp, policy, None)
    with naming_states(mdp):
        chain, lost = ended(_checked(choices.chain(table)))
    accuracy = accuracy_for(chain.scale)
    estimate = _optimal(chain, accuracy._replace(aim=accuracy.aim / 2), None, method)
    error = estimate.error + table.noise(estimate.size) + chain.noise(estimate.size)
    if choices.probabilities is not None:
        error += _mixing_error(table, choices, chain, estimate, lost)
    accuracy.enforce(error, estimate.size)
    q = backup_table(mdp, np.where(lost, -np.inf, estimate.v))
    return TabularSolution(mdp, error, False, Stage(choices.mean(q), q, choices.actions), choices.probabilities)


def absolute_totals(mdp: Tabular, choices: Choices) -> Floats:
    """Roughly, the discounted sum of absolute rewards under a policy; 0 where it has no finite total."""
    chain = ended(choices.chain(Table.of(mdp)).paying(-choices.mean(np.abs(mdp.rewards))))[0]
    return np.abs(_optimal(chain, Accuracy(_ROUGH * (chain.scale or 1.0), 1.0, _ROUGH), None).v)


def _optimal(table: Table, accuracy: Accuracy, initial: Floats | None, method: str = "auto") -> Estimate:
    if initial is not None and not largest(initial) <= 1e12 * table.scale:  # So far off that it only adds round-off.
        initial = None
    if table.discount == 1:
        return solve_totals(table, accuracy, initial, method)
    first = _discounted(table, accuracy, initial, method)
    estimate = refined(table, first, accuracy, partial(_discounted, method=method, tie=table.noise(first.size)))
    return estimate._replace(rows=untied(table, estimate, estimate.v)) if accuracy.own else estimate


def _discounted(
    table: Table, accuracy: Accuracy, initial: Floats | None = None, method: str = "auto", tie: float = 0.0
) -> Estimate:
    """The solver's answer, with its faint values settled."""
    estimate = solve_discounted(table, accuracy.aim, initial, tie, method)
    gap = 1 - table.discount * (1 + table.noise(1.0))
    faint = accuracy.faint_states(table, estimate)
    if (v := settled(table, estimate, faint, accuracy.own * gap, 0.4 * accuracy.aim * gap)) is None:
        return estimate
    check = sweep(table, v, table.noise(largest(v)))
    return Estimate(check.q, check.v, check.rows, (check.spread + 2 * table.noise(check.size)) / gap, check.size)


def _mixing_error(table: Table, choices: Choices, chain: Table, estimate: Estimate, lost: Any) -> float:
    """How far rounding the chain of a stochastic policy can have moved its values."""
    rounding = choices.extra_roundings * ROUNDING
    rewards = float(choices.mean(np.abs(table.rewards))[~lost].max(initial=0.0))
    if table.discount < 1:
        return rounding * (rewards + estimate.size) / (1 - table.discount)
    steps = solve_totals(chain.paying(np.ones(chain.n_states)), Accuracy(1.0), None)
    return rounding * (rewards + estimate.size) * (steps.size + steps.error)


def _checked_method(mdp: Tabular, method: str) -> str:
    if method not in TABLE_METHODS:
        raise unknown("tabular method", method, TABLE_METHODS)
    if mdp.horizon is not None and method not in ("auto", "list", "value_iteration"):
        raise InputError(f"The method {method!r} cannot solve a model that has a horizon of {mdp.horizon}; use 'auto'.")
    return "auto" if method == "list" else method


def _checked(table: Table) -> Table:
    if (scale := table.scale) > _LARGEST_REWARD:
        raise InputError(f"A reward of size {scale:.3g} could make the values overflow; divide the rewards by it.")
    return table
