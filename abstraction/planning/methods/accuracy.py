"""What a tolerance asks for, and how it is met where plain float64 sweeps cannot certify it.

Round-off in a sweep is relative to the values, and is amplified by the length of an episode. Subtracting an estimate V
leaves a model with rewards R + γPV − V and values V* − V. Those rewards are computed here with twice the digits, and
that model's values are tiny, so its round-off is too.
"""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from abstraction.core import TOLERANCE
from abstraction.planning.methods.sweep import Backup
from abstraction.planning.methods.table import ROUNDING, Table
from abstraction.runtime import Bools, ConvergenceError, Floats, InputError, add_work, in_pieces, kernel

DEFAULT_TOLERANCE = 1e-6
LAST_DIGITS = 32 * ROUNDING  # No default asks for a smaller error than this share of the largest value.
FAINT = 1e6  # A value within this many times the round-off of the largest has lost its sixth digit.


class Accuracy(NamedTuple):
    """The error to aim for."""

    aim: float  # The absolute error.
    share: float = 0.0  # Round-off may excuse an error of this share of the largest value.
    own: float = 0.0  # If not zero, small values are found to about this share of their own size.
    faint: float = 2.0  # Values count as small below `aim`, or below this many times the error.

    @classmethod
    def asked(cls, tol: float | None, scale: float) -> Self:
        usual = DEFAULT_TOLERANCE * min(scale or 1.0, 1.0)
        if tol is None:
            return cls(usual, LAST_DIGITS, DEFAULT_TOLERANCE)
        if isinstance(tol, bool) or not isinstance(tol, Real) or not 0 < tol < np.inf:
            raise InputError(f"The tolerance is {tol!r}; give a positive number, or None for the default.")
        return cls(float(tol), own=DEFAULT_TOLERANCE if tol < usual else 0.0)

    def faint_states(self, table: Table, estimate: Backup) -> Bools:
        """The states whose values are wanted at their own scale."""
        if not self.own or estimate.error == np.inf:
            return np.zeros(table.n_states, bool)
        error, noise = min(estimate.error, self.wanted(estimate.size)), table.noise(estimate.size)
        return np.abs(estimate.v) <= max(self.faint * error, min(self.aim, FAINT * error), FAINT * noise)

    def wanted(self, size: float) -> float:
        return max(self.aim, self.share * size)

    def enforce(self, error: float, size: float) -> None:
        """Raise unless the error is within the aim or, for a default, within what counts as equal."""
        if not error <= max(self.wanted(size), TOLERANCE * size if self.share else 0.0):
            remedy = "a larger `tol`" if np.isfinite(error) else "a horizon or a lower discount"
            raise ConvergenceError(
                f"The error could be bounded only by {error:.3g}, above the tolerance of {self.aim:.3g}: round-off in "
                f"values as large as {size:.3g} adds up over the steps of an episode. Give {remedy}."
            )


def refined(table: Table, estimate: Backup, accuracy: Accuracy, solve: Callable[..., Backup]) -> Backup:
    """`estimate` if it is accurate enough; otherwise with the corrections that `solve(table, accuracy, v)` finds."""
    wanted, base, last_digit = accuracy.wanted(estimate.size), estimate.v, 2 * ROUNDING * estimate.size
    if estimate.error <= wanted or wanted <= 2 * last_digit:
        return estimate
    own = 1e-3 * accuracy.faint_states(table, estimate).any()  # It must leave no noise in the faint values.
    finer = Accuracy((wanted - last_digit) / 2, own=own)
    correction = solve(table.paying(advantages(table, base)), finer, np.zeros(len(base)))
    size = estimate.size + correction.size
    # The advantages keep about 32 digits, and the loss of the rest is amplified as the first error was.
    error = correction.error + 2 * ROUNDING * size + table.noise(min(estimate.error, size))
    if not error < estimate.error:
        return estimate
    correction.q[:] += np.repeat(base, np.diff(table.first))
    better = correction._replace(v=base + correction.v, error=error, size=size)
    return refined(table, better, accuracy, solve) if error < estimate.error / 4 else better


def advantages(table: Table, v: Floats) -> Floats:
    """R + γPV − V for each row, rounded once. A row that may end, and at discount 1 any row, is taken to sum to 1.

    A stored 1 − p keeps few digits of a small p, and over an episode of 1/p steps that loss would add up.
    """
    in_pieces(_advantages, len(v), 4 * table.cost, table, v, out := np.empty(len(table.ends)))
    add_work(len(out))
    return out


@kernel
def _advantages(begin: int, end: int, table: Table, v: Floats, out: Floats) -> None:
    first, starts, successors, probabilities, rewards, ends, discount = table[:7]
    for state in range(begin, end):
        for row in range(first[state], first[state + 1]):
            mean, excess, is_whole = (0.0, 0.0), _plus((-1.0, 0.0), ends[row], 1.0), ends[row] > 0 or discount == 1
            for entry in range(starts[row], starts[row + 1]):
                mean = _plus(mean, probabilities[entry], v[successors[entry]])
                excess = _plus(excess, probabilities[entry], 1.0) if is_whole else (0.0, 0.0)
            small = mean[1] - (excess[0] + excess[1]) * v[state] * is_whole
            ahead = _plus((-v[state], discount * small), discount, mean[0])
            total, lost = _plus(ahead, rewards[row], 1.0) if rewards[row] > -np.inf else (-np.inf, 0.0)
            out[row] = total + lost


@kernel
def _plus(total: tuple[float, float], a: float, b: float) -> tuple[float, float]:
    """Add ab to a rounded sum and its error (Ogita, Rump and Oishi, Accurate sum and dot product, 2005)."""
    wide_a, wide_b, product = 134217729.0 * a, 134217729.0 * b, a * b
    high_a, high_b = wide_a - (wide_a - a), wide_b - (wide_b - b)  # Halves of 26 bits have exact products.
    low_a, low_b, after = a - high_a, b - high_b, total[0] + product
    in_product, added = high_a * high_b - product + high_a * low_b + low_a * high_b + low_a * low_b, after - total[0]
    return after, total[1] + in_product + ((total[0] - (after - added)) + (product - added))
