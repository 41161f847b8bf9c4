"""Accelerated projected gradient descent, preconditioned, with restarts and a step that follows the curvature."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from abstraction.runtime.arrays import Floats
from abstraction.runtime.errors import ConvergenceError, InputError
from abstraction.runtime.progress import report
from softhom.programme.kernels import projected_step
from softhom.programme.objective import Objective, Quadratic

ROUNDING = 1e-15
"""The gap per target state that counts as none. Residuals of 3e-8 leave this much."""

MAX_ITERATIONS = 200_000

_CHECK_EVERY = 4


@dataclass(frozen=True)
class Descent:
    """Where the descent stopped. `gap` bounds how far `value` is above the optimum."""

    matrix: Floats
    value: float
    gap: float
    converged: bool
    iterations: int


def descend(objective: Quadratic, start: Floats, max_iterations: int, tol: float = 1e-6) -> Descent:
    """Improve `start` until the gap is at most `tol` times the objective, or the iterations are spent.

    With `tol` just below 1 it stops as soon as it has either found an exact map or proved that there is none.
    """
    matrix, gradient = np.array(start), np.empty(start.shape)
    value = objective(matrix, gradient)
    earlier, earlier_gradient = matrix.copy(), gradient.copy()
    scratch, floor = np.empty(matrix.shape[1]), ROUNDING * len(matrix)
    length, growth, run = 0.6, 0.03, 0
    for iteration in range(max_iterations + 1):
        if iteration % _CHECK_EVERY == 0 or iteration == max_iterations:
            gap = objective.gap(matrix, gradient, value)
            converged = gap <= tol * value + floor
            if converged or iteration == max_iterations:
                break
            report("Fitting the map", iteration)
        momentum = run / (run + 3)
        projected_step(matrix, gradient, earlier, earlier_gradient, objective.ease, momentum, length, scratch)
        reached = objective(earlier, earlier_gradient)
        if reached > value * (1 + 1e-13):
            # The step was too long, or momentum overshot. If neither can be, the rise is rounding.
            too_long = length * _curvature(earlier - matrix, earlier_gradient - gradient, objective.ease) > 0.3
            if too_long:  # Growth fades, or an ill-conditioned problem would lose its momentum again and again.
                length, growth = 0.75 * length, 0.7 * growth
            if too_long or run:
                run = 0
                continue
        matrix, gradient, earlier, earlier_gradient = earlier, earlier_gradient, matrix, gradient
        value, run, length = reached, run + 1, length * (1 + growth)
    return Descent(matrix, value, gap, converged, iteration)


def _curvature(step: Floats, gradient_change: Floats, ease: Floats) -> float:
    """The objective's curvature along a step, in the preconditioner's units."""
    size = np.vdot(step, step / np.where(ease > 0, ease, 1))
    return float(np.vdot(step, gradient_change) / size) if size else 0.0


def minimise(objective: Objective, tol: float, start: Floats | None = None) -> Floats:
    """The optimum to within `tol` times the objective, or an error."""
    if not isinstance(tol, Real) or not 0 < tol < 1:
        raise InputError(f"`tol` is {tol!r}; give a share of the objective, above 0 and below 1.")
    found = descend(objective, objective.uniform() if start is None else start, MAX_ITERATIONS, tol)
    if not found.converged:
        raise ConvergenceError(
            f"After {found.iterations:,} iterations the objective is {found.value:.6g}, with a gap of {found.gap:.3g}. "
            "Raise `tol`, or bring the weighted rewards near 1 with `reward_weight`."
        )
    return found.matrix
