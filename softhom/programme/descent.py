"""Descent to a duality gap: by spectral steps and, if those do not soon close it, with momentum."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from abstraction import ConvergenceError, InputError
from abstraction.runtime import Floats, report
from softhom.programme.iterates import Point, accelerated, spectral
from softhom.programme.objective import Objective, Quadratic

ROUNDING = 1e-15
"""The gap per target state that counts as none. Residuals of 3e-8 leave this much."""

MAX_ITERATIONS = 200_000

_CHECK_EVERY = 4
_SPECTRAL_ITERATIONS = 300


@dataclass(frozen=True)
class Descent:
    """Where the descent stopped. `gap` bounds how far `value` is above the optimum."""

    matrix: Floats
    value: float
    gap: float
    converged: bool
    iterations: int


def descend(objective: Quadratic, start: Floats, max_iterations: int, tol: float = 1e-6) -> Descent:
    """Returns `start`, improved until the gap is at most `tol` times the objective, or the iterations are spent.

    With `tol` just below 1 it stops as soon as it has either found an exact map or proved that there is none.
    """
    matrix, gradient = np.array(start), np.empty(start.shape)
    point = Point(matrix, gradient, objective(matrix, gradient))
    points, floor = spectral(objective, point), ROUNDING * len(matrix)
    for iteration in range(max_iterations + 1):
        if iteration % _CHECK_EVERY == 0 or iteration == max_iterations:
            gap = objective.gap(*point)
            converged = gap <= tol * point.value + floor
            if converged or iteration == max_iterations:
                break
            report("Fitting the map", iteration)
        if iteration == _SPECTRAL_ITERATIONS:
            points = accelerated(objective, point)
        point = next(points)
    return Descent(point.matrix, point.value, gap, converged, iteration)


def minimise(objective: Objective, tol: float, start: Floats | None = None) -> Floats:
    """Returns the optimum to within `tol` times the objective, or an error."""
    if not isinstance(tol, Real) or not 0 < tol < 1:
        raise InputError(f"`tol` is {tol!r}; give a share of the objective, above 0 and below 1.")
    found = descend(objective, objective.uniform() if start is None else start, MAX_ITERATIONS, tol)
    if not found.converged:
        raise ConvergenceError(
            f"After {found.iterations:,} iterations the objective is {found.value:.6g}, with a gap of {found.gap:.3g}. "
            "Raise `tol`, or bring the weighted rewards near 1 with `reward_weight`."
        )
    return found.matrix
