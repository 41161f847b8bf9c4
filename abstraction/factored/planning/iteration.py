"""Value iteration and backward induction on contracted backups.

If TV − V lies in [low, high], counting the end of an episode as a state with residual 0, then the fixed point and the
value of the policy that was backed up both lie in TV + γ·[low, high]/(1 − γ). The error bound is the width of that
interval, plus an allowance for rounding.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from abstraction.factored.planning.bellman import Bellman, Decisions
from abstraction.factored.planning.results import ContractedSolution
from abstraction.runtime import ConvergenceError, Floats, Ints, limits, report

Policies = Callable[[int | None], Decisions]
"""A policy over all states for each number of steps to go."""

_TASK = "Contracting the factors"


def iterate(
    bellman: Bellman, tol: float | None, policies: Policies | None, sweeps: int | None
) -> ContractedSolution | None:
    """The optimal solution, or the values of `policies`; None if `sweeps` do not reach it. Residuals must certify."""
    model = bellman.model
    wanted = 1e-6 * min(1.0, bellman.reward_scale or 1.0) if tol is None else tol
    if model.horizon is None:
        if not (found := _converged(bellman, wanted, policies(None) if policies else None, sweeps)):
            return None
        if tol is None and (np.abs(found[0]) <= 2 * found[1]).any():
            found = _at_own_scale(bellman, *found, policies(None) if policies else None)
        stages, error = [found[0]], found[1]
    else:
        limits.CELLS.enforce(model.n_states * model.horizon, "Keeping every stage of this model")
        stages, error = [np.zeros(model.n_states)], 0.0
    chosen = []
    for steps in range(1, (model.horizon or 1) + 1):
        report(_TASK, steps, model.horizon or 1)
        values, policy = _backup(bellman, stages[-1], policies(model.horizon and steps) if policies else None)
        if model.horizon:
            error = model.discount * error + bellman.rounding(stages[-1])
        stages.append(values)
        chosen.append(policy)
    if tol is not None and error > tol:
        raise ConvergenceError(f"Rounding limits the error bound to {error:.3g}, above tol={tol:g}; raise `tol`.")
    mixture = np.asarray(given, np.float64) if policies and (given := policies(model.horizon)).ndim == 2 else None
    return ContractedSolution(model, tuple(stages), tuple(chosen), error, policies is None, mixture)


def _backup(bellman: Bellman, values: Floats, policy: Decisions | None) -> tuple[Floats, Ints]:
    actions = np.zeros(len(values), np.min_scalar_type(bellman.model.n_actions))
    if policy is None:
        return bellman.best(values, actions), actions
    actions[:] = policy if policy.ndim == 1 else policy.argmax(axis=1)
    return bellman.following(values, policy), actions


def _converged(
    bellman: Bellman, wanted: float, policy: Decisions | None, sweeps: int | None
) -> tuple[Floats, float] | None:
    """Values whose next backup is within the error that is returned: `wanted`, or what rounding allows."""
    discount, values = bellman.model.discount, np.zeros(bellman.model.n_states)
    for sweep in count():
        if sweep == sweeps:
            return None
        report(_TASK, sweep)
        after = bellman.best(values) if policy is None else bellman.following(values, policy)
        residuals = after - values
        low, high = float(residuals.min()), float(residuals.max())
        if bellman.ends:
            low, high = min(low, 0), max(high, 0)
        # With no ends a constant passes through a backup, so the middle of the interval is free to take.
        shift = 0 if bellman.ends else (low + high) / 2 / (1 - discount)
        spread, rounding = discount * (high - low), bellman.rounding(values + shift)
        if (error := (spread + rounding) / (1 - discount)) <= wanted or spread <= rounding:
            break
        values = after + discount * shift
    return values + shift, error


def _at_own_scale(bellman: Bellman, values: Floats, error: float, policy: Decisions | None) -> tuple[Floats, float]:
    """Go on until the values that lie below the error have six digits of their own, or stop gaining any."""
    discount, wanted = bellman.model.discount, error
    values, unsettled, idle = np.where(np.abs(values) <= error, 0.0, values), np.zeros(len(values), bool), 0
    for sweep in count():
        report(_TASK, sweep)
        after = bellman.best(values) if policy is None else bellman.following(values, policy)
        residuals, rounding = after - values, bellman.rounding(values)
        spread = discount * (max(float(residuals.max()), 0) - min(float(residuals.min()), 0))
        error = (spread + rounding) / (1 - discount)
        before, unsettled = unsettled, np.abs(residuals) > 1e-6 * (1 - discount) * np.abs(after) + 1e-300
        idle = 0 if (unsettled & ~before).any() else idle + 1  # A value that cancels to 0 never settles.
        if (error <= wanted or spread <= rounding) and (not unsettled.any() or discount**idle < 1e-9):
            break
        values = after
    return values, error
