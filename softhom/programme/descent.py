"""Spectral projected gradient descent, preconditioned: each step's length comes from the curvature along the last.

The objective may rise for a while, but never above its highest of the last few iterations.
"""

from collections import deque
from dataclasses import dataclass
from numbers import Real

import numpy as np

from abstraction.runtime.arrays import Floats
from abstraction.runtime.errors import ConvergenceError, InputError
from abstraction.runtime.progress import report
from softhom.programme.kernels import projected_step, secant_products
from softhom.programme.objective import Objective, Quadratic

ROUNDING = 1e-15
"""The gap per target state that counts as none. Residuals of 3e-8 leave this much."""

MAX_ITERATIONS = 200_000

_CHECK_EVERY = 4
_MEMORY = 10
_FIRST_LENGTH = 0.6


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
    moved, moved_gradient = np.empty(matrix.shape), np.empty(matrix.shape)
    lengths, recent, floor = _StepLengths(), deque([value], _MEMORY), ROUNDING * len(matrix)
    for iteration in range(max_iterations + 1):
        if iteration % _CHECK_EVERY == 0 or iteration == max_iterations:
            gap = objective.gap(matrix, gradient, value)
            converged = gap <= tol * value + floor
            if converged or iteration == max_iterations:
                break
            report("Fitting the map", iteration)
        projected_step(matrix, gradient, objective.ease, lengths.next, moved)
        reached = objective(moved, moved_gradient)
        size, bend, change = secant_products(matrix, gradient, moved, moved_gradient, objective.ease)
        lengths.observe(size, bend, change)
        if reached > max(recent) * (1 + 1e-13) and bend > 0:
            # Go back to the lowest point of the parabola. The gradient is linear, so that needs no further pass.
            slope = (reached - value - bend) / 2
            share = min(max(-slope / bend, 0.0), 1.0)
            for new, old in [(moved, matrix), (moved_gradient, gradient)]:
                new *= share
                new += (1 - share) * old
            reached = value + share * (2 * slope + share * bend)
        matrix, gradient, moved, moved_gradient, value = moved, moved_gradient, matrix, gradient, reached
        recent.append(value)
    return Descent(matrix, value, gap, converged, iteration)


class _StepLengths:
    """Barzilai and Borwein's two lengths: short steps damp the steep directions, until a long one is safe."""

    def __init__(self) -> None:
        self.next, self._threshold = _FIRST_LENGTH, 0.5
        self._short: deque[float] = deque(maxlen=3)

    def observe(self, size: float, bend: float, change: float) -> None:
        """Set `next` from the `secant_products` of the last step."""
        if not (bend > 0 and change > 0):  # The step was lost in rounding.
            self.next = _FIRST_LENGTH
            return
        long, short = size / bend, bend / change
        self._short.append(short)
        if short < self._threshold * long:
            self.next, self._threshold = min(self._short), 0.9 * self._threshold
        else:
            self.next, self._threshold = long, 1.1 * self._threshold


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
