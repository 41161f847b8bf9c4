"""Two ways down a quadratic over row-stochastic matrices, both by preconditioned projected gradient steps.

Spectral steps need about a third fewer iterations on most problems, but wander on ill-conditioned ones, where momentum
is up to ten times quicker. Each yields after every pass over the objective, and reuses the arrays that it has yielded.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from abstraction.runtime import Floats
from softhom.programme.kernels import projected_step, secant_products
from softhom.programme.objective import Quadratic

_FIRST_LENGTH = 0.6
_MEMORY = 10
_RISE = 1 + 1e-13  # A smaller rise is rounding.


class Point(NamedTuple):
    """A matrix, with half the objective's gradient there and its value."""

    matrix: Floats
    gradient: Floats
    value: float


def spectral(objective: Quadratic, start: Point) -> Iterator[Point]:
    """Returns steps whose length comes from the curvature along the last. The value stays below its recent highest."""
    matrix, gradient, value = start
    moved, moved_gradient = np.empty(matrix.shape), np.empty(matrix.shape)
    lengths, recent = _StepLengths(), deque([value], _MEMORY)
    while True:
        projected_step(matrix, gradient, *objective.metric, lengths.next, moved)
        reached = objective(moved, moved_gradient)
        size, bend, change = secant_products(matrix, gradient, moved, moved_gradient, *objective.metric)
        lengths.observe(size, bend, change)
        if reached > max(recent) * _RISE and bend > 0:
            # Go back to the lowest point of the parabola. The gradient is linear, so that needs no further pass.
            slope = (reached - value - bend) / 2
            share = min(max(-slope / bend, 0.0), 1.0)
            for new, old in [(moved, matrix), (moved_gradient, gradient)]:
                new *= share
                new += (1 - share) * old
            reached = value + share * (2 * slope + share * bend)
        matrix, gradient, moved, moved_gradient, value = moved, moved_gradient, matrix, gradient, reached
        recent.append(value)
        yield Point(matrix, gradient, value)


def accelerated(objective: Quadratic, start: Point) -> Iterator[Point]:
    """Returns steps with momentum, which restarts whenever the value would rise."""
    matrix, gradient, value = start
    other, other_gradient, moved = matrix.copy(), gradient.copy(), np.empty(matrix.shape)
    length, growth, run = _FIRST_LENGTH, 0.03, 0
    while True:
        for ahead, present in [(other, matrix), (other_gradient, gradient)]:  # They held the point before this one.
            ahead -= present
            ahead *= -run / (run + 3)
            ahead += present
        projected_step(other, other_gradient, *objective.metric, length, moved)
        reached, too_long = objective(moved, other_gradient), False
        if rose := reached > value * _RISE:
            size, bend, _ = secant_products(matrix, gradient, moved, other_gradient, *objective.metric)
            too_long = length * bend > 0.3 * size
        if too_long:  # Growth fades, or the momentum would be lost again and again.
            length, growth = 0.75 * length, 0.7 * growth
        if too_long or (rose and run):
            run = 0
        else:
            matrix, other, moved, gradient, other_gradient = moved, matrix, other, other_gradient, gradient
            value, run, length = reached, run + 1, length * (1 + growth)
        yield Point(matrix, gradient, value)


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
