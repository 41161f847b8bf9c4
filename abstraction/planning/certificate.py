"""The loss V* − V^π of a policy: bounded from Bellman residuals without solving, or measured.

For any values V and policy π, the loss is at most (max(TV − V) − min(T_πV − V))/(1 − γ), where the end of an episode
counts as a state with residual 0. Under a horizon each stage adds its own such span, discounted, with V_0 = 0.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abstraction.core import TOLERANCE, Result, Solution, Tabular
from abstraction.planning.horizon import STAGES, backups, discounted_steps, runs
from abstraction.planning.methods.sweep import largest
from abstraction.planning.methods.table import table_of
from abstraction.planning.policies import choices_at
from abstraction.planning.solving import evaluate_to
from abstraction.planning.ties import last_radii, precise_solution, tells_ties, tie_accuracy
from abstraction.runtime import UnboundedValueError, add_work, report


def residual_bound(extremes: ArrayLike, discount: float, horizon: int | None, ends: bool) -> float:
    """The certificate from the extremes of the residuals. It is inf at discount 1 without a horizon.

    Args:
        extremes: The pair (max(TV − V), min(T_πV − V)); under a horizon H, one for each of 1 to H steps to go.
        discount: The model's discount.
        horizon: The model's horizon.
        ends: Whether an episode can end.
    """
    if horizon is None and discount == 1:
        return np.inf
    high, low = np.transpose(extremes)
    spans = np.maximum(high, 0.0) - np.minimum(low, 0.0) if ends else np.maximum(high - low, 0.0)
    return float(spans[0] / (1 - discount) if horizon is None else spans[::-1] @ discount ** np.arange(len(spans)))


def extended_bound(bound: float, last: ArrayLike, drift: float, left: int, discount: float, ends: bool) -> float:
    """Returns `bound` after `left` more stages, whose extremes are within `drift` of the `last` pair.

    Any values give a certificate, so the last ones, shifted, may stand for those of all the later stages.
    """
    each = residual_bound([np.add(last, (drift, -drift))], 1.0, 1, ends)
    return float(bound * discount**left + each * (1 + discounted_steps(discount, left - 1)))


def certificate(mdp: Tabular, result: Result) -> float:
    """A bound on what the result's policy loses in any state, from one backup of its values at each stage.

    At discount 1 without a horizon residuals certify nothing, so the loss is measured.
    """
    if mdp.horizon is None and mdp.discount == 1:
        return measured_loss(mdp, result)[0]
    table, bound, horizon, v = table_of(mdp), 0.0, mdp.horizon or 1, np.zeros((1, mdp.n_states))
    for steps in runs(table, horizon):
        choices, before, v = choices_at(mdp, result, steps), v[-1], result._values_over(steps)
        if not np.isfinite(v).all():
            return np.inf
        later = np.vstack([before, v[:-1]]) if mdp.horizon else np.array(v, float)
        best, step = backups(table, later), steps[-1]
        add_work(best.q.size)
        noise = table.noise(max(largest(values.ravel()) for values in (later, v, best.v)))
        extremes = np.column_stack([(best.v - v).max(axis=1) + noise, (choices.mean(best.q) - v).min(axis=1) - noise])
        bound = bound * mdp.discount ** len(steps) + residual_bound(extremes, mdp.discount, mdp.horizon, table.leaks)
        if result.steady_from < step < horizon and np.ptp(change := v[-1] - later[-1]) <= 8 * noise * step:
            drift = largest(change) if table.leaks else np.ptp(change)
            return extended_bound(bound, extremes[-1], drift, horizon - step, mdp.discount, table.leaks)
        if step > result.steady_from or result.steady_from == horizon:  # There is no shortcut.
            STAGES.enforce(horizon, "Certifying this policy")
        report("Certifying", step, mdp.horizon)
    return bound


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
        equal &= gaps <= last_radii(best) + last_radii(earned)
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
