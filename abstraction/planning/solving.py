"""Solve a tabular MDP, or evaluate a policy in it. Every answer has a true error bound, round-off included."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abstraction.core import Result, Stage, Tabular
from abstraction.planning.bellman import backup_table, checked_values
from abstraction.planning.horizon import STAGES, Stages
from abstraction.planning.methods.accuracy import Accuracy, Estimate, refined
from abstraction.planning.methods.discounted import METHODS, solve_discounted
from abstraction.planning.methods.own_scale import settled, untied
from abstraction.planning.methods.sweep import largest, sweep
from abstraction.planning.methods.table import ROUNDING, Table
from abstraction.planning.policies import Choices, choices_at
from abstraction.planning.solution import TabularSolution
from abstraction.planning.undiscounted.collapsing import restricted
from abstraction.planning.undiscounted.gains import EndlessReward
from abstraction.planning.undiscounted.totals import ended, solve_totals
from abstraction.runtime import Floats, InputError, UnboundedValueError, unknown

TABLE_METHODS = (*METHODS, "list")
_LARGEST_REWARD = 1e250
_ROUGH = 1e-3


def solve_table(mdp: Tabular, tol: float | None, initial: ArrayLike | None, method: str) -> TabularSolution:
    """`solve`, for a table."""
    method = _checked_method(mdp, method)
    table = Table.of(mdp)
    start = None if initial is None else checked_values(mdp, initial, "initial")
    return solve_to(mdp, table, Accuracy.asked(tol, table.scale), start, method)


def evaluate_table(mdp: Tabular, policy: Any, tol: float | None, method: str) -> TabularSolution:
    """`evaluate`, for a table."""
    method = _checked_method(mdp, method)
    return evaluate_to(mdp, policy, lambda scale: Accuracy.asked(tol, scale), method)


def _checked_method(mdp: Tabular, method: str) -> str:
    if method not in TABLE_METHODS:
        raise unknown("method for a table", method, TABLE_METHODS)
    if method in ("auto", "list"):
        return "auto"
    if mdp.horizon is not None and method != "value_iteration":
        raise InputError(f"The method {method!r} cannot solve a model that has a horizon of {mdp.horizon}; use 'auto'.")
    return method


def solve_to(
    mdp: Tabular, table: Table, accuracy: Accuracy, initial: Floats | None = None, method: str = "auto"
) -> TabularSolution:
    """`solve`, for the model's table and an accuracy."""
    _check_scale(table.scale)
    if mdp.horizon is not None:
        return _staged(mdp, Stages(mdp, table), accuracy, is_optimal=True)
    try:
        estimate = _optimal(table, accuracy, initial, method)
    except EndlessReward as endless:
        raise _unbounded(mdp, endless) from None
    accuracy.enforce(estimate.error, estimate.size)
    policy = np.subtract(estimate.rows, table.arrays.first[:-1], dtype=np.int64)
    return TabularSolution(mdp, estimate.error, True, Stage(estimate.v, estimate.q.reshape(mdp.rewards.shape), policy))


def evaluate_to(
    mdp: Tabular, policy: Any, accuracy_for: Callable[[float], Accuracy], method: str = "auto"
) -> TabularSolution:
    """`evaluate`, to the accuracy that suits the scale of the policy's rewards."""
    table = Table.of(mdp)
    if mdp.horizon is not None:
        _check_scale(table.scale)
        accuracy = accuracy_for(mdp.reward_scale)
        return _staged(mdp, Stages(mdp, table, policy, _steady_from(policy, mdp.horizon)), accuracy, is_optimal=False)
    choices = choices_at(mdp, policy, None)
    chain, lost = choices.chain(table), np.zeros(mdp.n_states, bool)
    _check_scale(chain.scale)
    if mdp.discount == 1:
        try:
            chain, lost = ended(chain)
        except EndlessReward as endless:
            raise _unbounded(mdp, endless) from None
    accuracy = accuracy_for(chain.scale)
    estimate = _optimal(chain, accuracy._replace(aim=accuracy.aim / 2), None, method)
    error = estimate.error + table.noise(estimate.size) + chain.noise(estimate.size)
    if choices.probabilities is not None:
        error += _mixing_error(table, choices, chain, estimate, lost)
    accuracy.enforce(error, estimate.size)
    q = backup_table(mdp, np.where(lost, -np.inf, estimate.v))
    return TabularSolution(mdp, error, False, Stage(choices.mean(q), q, choices.actions), None, choices.probabilities)


def absolute_totals(mdp: Tabular, choices: Choices) -> Floats:
    """Roughly, the discounted sum of absolute rewards under a policy; 0 where it has no finite total."""
    chain = choices.chain(Table.of(mdp)).paying(-choices.mean(np.abs(mdp.rewards)))
    chain = ended(chain)[0] if mdp.discount == 1 else chain
    return np.abs(_optimal(chain, Accuracy(_ROUGH * (chain.scale or 1.0), 1.0, _ROUGH), None).v)


def _optimal(table: Table, accuracy: Accuracy, initial: Floats | None, method: str = "auto") -> Estimate:
    if initial is not None and not largest(initial) <= 1e12 * table.scale:  # So far off that it only adds round-off.
        initial = None
    if table.discount == 1:
        return solve_totals(table, accuracy, initial, method)
    if table.cost > 100_000 and len(table.arrays.successors) < len(table.ends) / 4:  # Most rows are illegal.
        legal, origins = restricted(table, table.rewards > -np.inf)
        if 2 * len(origins) < len(table.ends):
            found, q = _optimal(legal, accuracy, initial, method), np.full(len(table.ends), -np.inf)
            q[origins] = found.q
            return found._replace(q=q, rows=origins[found.rows].astype(np.uint32))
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


def _steady_from(policy: Any, horizon: int) -> int:
    """From how many steps to go the policy is known to stay the same."""
    if not isinstance(policy, Result) or policy.model.horizon is None:
        return 1
    if policy.model.horizon < horizon:
        raise InputError(
            f"The policy is for a horizon of {policy.model.horizon}, and the model has {horizon}; give a policy for "
            "the whole horizon, or an array of actions to use at every step."
        )
    steps = min(policy.steady_from, horizon)
    STAGES.enforce(steps, "Evaluating this policy")
    return steps


def _staged(mdp: Tabular, stages: Stages, accuracy: Accuracy, is_optimal: bool) -> TabularSolution:
    if not accuracy.share:  # Backward induction is exact but for round-off, so a default has nothing more to ask.
        accuracy.enforce(stages.error, stages.size)
    return TabularSolution(mdp, stages.error, is_optimal, stages.at(mdp.horizon or 1), stages, stages.probabilities)


def _check_scale(scale: float) -> None:
    if scale > _LARGEST_REWARD:
        raise InputError(f"A reward of size {scale:.3g} could make the values overflow; divide the rewards by it.")


def _unbounded(mdp: Tabular, endless: EndlessReward) -> UnboundedValueError:
    return UnboundedValueError(
        f"From {mdp.describe_state(endless.state)}, {endless.cause}. Give a discount below 1 or a horizon."
    )
