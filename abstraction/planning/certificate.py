"""The loss V* − V^π of a policy: bounded from Bellman residuals without solving, or measured.

For any values V and policy π, the loss is at most (max(TV − V) − min(T_πV − V))/(1 − γ), where the end of an episode
counts as a state with residual 0. Under a horizon each stage adds its own such span, discounted, with V_0 = 0.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from abstraction.core import TOLERANCE, Result, Solution, Tabular
from abstraction.planning.bellman import checked_values
from abstraction.planning.horizon import STAGES, discounted_steps
from abstraction.planning.methods.sweep import largest, sweep
from abstraction.planning.methods.table import Table
from abstraction.planning.policies import choices_at
from abstraction.planning.solving import evaluate_to
from abstraction.planning.ties import last_ties, precise_solution, tells_ties, tie_accuracy
from abstraction.runtime import UnboundedValueError, report


def residual_bound(extremes: Sequence[tuple[float, float]], discount: float, horizon: int | None, ends: bool) -> float:
    """The certificate from the extremes of the residuals. It is inf at discount 1 without a horizon.

    Args:
        extremes: The pair (max(TV − V), min(T_πV − V)); under a horizon H, one for each of 1 to H steps to go.
        discount: The model's discount.
        horizon: The model's horizon.
        ends: Whether an episode can end.
    """
    if horizon is None and discount == 1:
        return np.inf
    bound = 0.0
    for high, low in extremes:
        bound = discount * bound + (max(high, 0.0) - min(low, 0.0) if ends else max(high - low, 0.0))
    return float(bound / (1 - discount) if horizon is None else bound)


def certificate(mdp: Tabular, result: Result) -> float:
    """A bound on what the result's policy loses in any state, from one backup of its values at each stage.

    At discount 1 without a horizon residuals certify nothing, so the loss is measured.
    """
    if mdp.horizon is None and mdp.discount == 1:
        return measured_loss(mdp, result)[0]
    table, extremes, later, horizon = Table.of(mdp), [], np.zeros(mdp.n_states), mdp.horizon or 1
    for step in range(1, horizon + 1):
        choices, v = choices_at(mdp, result, mdp.horizon and step), checked_values(mdp, result.values_at(step), "v")
        if v.min() == -np.inf:
            return np.inf
        backup = sweep(table, later if mdp.horizon else v)
        noise = table.noise(max(backup.size, largest(v)))
        extremes.append(((backup.v - v).max() + noise, (choices.mean(backup.q) - v).min() - noise))
        if result.steady_from < step < horizon and np.ptp(v - later) <= 8 * noise * step:
            # Any values give a certificate, so these, shifted, may stand for those of all the later stages.
            left, drift = horizon - step, largest(v - later) if table.leaks else float(np.ptp(v - later))
            each = residual_bound([(extremes[-1][0] + drift, extremes[-1][1] - drift)], 1.0, 1, table.leaks)
            so_far = residual_bound(extremes, mdp.discount, step, table.leaks) * mdp.discount**left
            return so_far + each * (1 + discounted_steps(mdp.discount, left - 1))
        if step > result.steady_from or result.steady_from == horizon:  # There is no shortcut.
            STAGES.enforce(horizon, "Certifying this policy")
        later = v
        report("Certifying", step, mdp.horizon)
    return residual_bound(extremes, mdp.discount, mdp.horizon, table.leaks)


def measured_loss(mdp: Tabular, policy: Any, best: Result | None = None) -> tuple[float, float]:
    """The largest V* − V^π over the states, and its mean under the start distribution.

    `policy` is anything that `evaluate` takes, and `best` is `precise(mdp)` if that is at hand. Equal values leave
    a gap of 0. The loss is inf if the policy enters a dead end that it could avoid.
    """
    if not (isinstance(best, Solution) and _solves(best, mdp)):
        best = precise_solution(mdp)
    try:
        earned = evaluate_to(mdp, policy, partial(tie_accuracy, mdp))
    except UnboundedValueError:  # The optimum is below inf, so the policy's total does not grow: it has no limit.
        return np.inf, np.inf
    gaps = np.subtract(best.v, earned.v, out=np.zeros(mdp.n_states), where=best.v > -np.inf)
    equal = gaps <= best.error_bound + earned.error_bound
    if tells_ties(best) and (equal & (gaps > TOLERANCE * np.abs(best.v))).any():
        equal &= gaps <= last_ties(best).v_radii + last_ties(earned).v_radii
    gaps[equal] = 0
    starting = mdp.start > 0
    return float(gaps.max()), float(mdp.start[starting] @ gaps[starting])


def _solves(best: Solution, mdp: Tabular) -> bool:
    """Whether `best` is optimal in this model, and not in another of its size."""
    model = best.model
    if not best.is_optimal or (model.n_listed, model.discount, model.horizon) != (
        mdp.n_states,
        mdp.discount,
        mdp.horizon,
    ):
        return False
    later = 0 * mdp.start if mdp.horizon == 1 else best.values_at(mdp.horizon and mdp.horizon - 1)
    return model is mdp or np.allclose(mdp.backup(later).max(axis=1), best.v, 1e-12, 2 * best.error_bound)
