"""The loss V* − V^π of a policy: bounded from Bellman residuals without solving, or measured.

For any values V and policy π, the loss is at most (max(TV − V) − min(T_πV − V))/(1 − γ), where the end of an episode
counts as a state with residual 0. Under a horizon each stage adds its own such span, discounted, with V_0 = 0.
"""

from typing import Any

import numpy as np

from abstraction.core import TOLERANCE, Result, Solution, Tabular
from abstraction.planning.horizon import STAGES, backups, discounted_steps, runs
from abstraction.planning.methods.sweep import largest
from abstraction.planning.methods.table import table_of
from abstraction.planning.policies import choices_at
from abstraction.planning.ties import last_radii, precise_solution, precise_values, tells_ties
from abstraction.runtime import UnboundedValueError, add_work, report


def residual_bound(extremes: Any, discount: float, horizon: int | None, ends: bool, drift: float = 0.0) -> float:
    """The certificate from the `extremes` (max(TV − V), min(T_πV − V)) of each stage, and whether an episode `ends`.

    Any values give a certificate, so the last stage given, off by at most `drift`, stands for any that are left out.
    """
    if horizon is None and discount == 1:
        return np.inf
    high, low = np.transpose(np.vstack([extremes, np.add(extremes[-1], (drift, -drift))]))
    spans = np.maximum(high, 0.0) - np.minimum(low, 0.0) if ends else np.maximum(high - low, 0.0)
    if horizon is None:
        return float(spans[0] / (1 - discount))
    bound, left = float(spans[-2::-1] @ discount ** np.arange(len(extremes))), horizon - len(extremes)
    return float(bound * discount**left + spans[-1] * (1 + discounted_steps(discount, left - 1))) if left else bound


def certificate(mdp: Tabular, result: Result) -> float:
    """`loss_bound`, for a table."""
    if mdp.horizon is None and mdp.discount == 1:
        return measured_loss(mdp, result)[0]
    table, extremes, v = table_of(mdp), [], np.zeros((1, mdp.n_states))
    n_stages, drift = result._settled(mdp.horizon, table.leaks)
    STAGES.enforce(n_stages, "Certifying this policy")
    for steps in runs(table, n_stages):
        choices, before, v = choices_at(mdp, result, steps), v[-1], result._values_over(steps)
        if not np.isfinite(v).all():
            return np.inf
        best = backups(table, later := np.vstack([before, v[:-1]]) if mdp.horizon else np.array(v, float))
        add_work(best.q.size)
        noise = table.noise(max(largest(values.ravel()) for values in (later, v, best.v)))
        extremes.append([(best.v - v).max(axis=1) + noise, (choices.mean(best.q) - v).min(axis=1) - noise])
        report("Certifying", steps[-1], mdp.horizon)
    return residual_bound(np.hstack(extremes).T, mdp.discount, mdp.horizon, table.leaks, drift)


def measured_loss(mdp: Tabular, policy: Any, best: Result | None = None) -> tuple[float, float]:
    """`true_loss`, for a table. Equal values leave no gap, and entering a dead end that is avoidable leaves inf."""
    if not (isinstance(best, Solution) and _solves(best, mdp)):
        best = precise_solution(mdp)
    try:
        earned = precise_values(mdp, policy)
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
    model, shape = best.model, (mdp.n_states, mdp.discount, mdp.horizon)
    if not best.is_optimal or (model.n_listed, model.discount, model.horizon) != shape:
        return False
    later = 0 * mdp.start if mdp.horizon == 1 else best.values_at(mdp.horizon and mdp.horizon - 1)
    return model is mdp or np.allclose(mdp.backup(later).max(axis=1), best.v, 1e-12, 2 * best.error_bound)
