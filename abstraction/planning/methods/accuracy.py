"""What a tolerance asks for, and how it is met where plain float64 sweeps cannot certify it.

Round-off in a sweep is relative to the values, and is amplified by the length of an episode. Subtracting an estimate V
leaves a model with rewards R + γPV − V and values V* − V. Those rewards are computed here with twice the digits, and
that model's values are tiny, so its round-off is too.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from abstraction.core import TOLERANCE
from abstraction.planning.methods.sweep import Sweep
from abstraction.planning.methods.table import ROUNDING, Arrays, Indices, Table
from abstraction.runtime import Bools, ConvergenceError, Floats, InputError, Ints, add_work, in_pieces, kernel

DEFAULT_TOLERANCE = 1e-6
LAST_DIGITS = 32 * ROUNDING
"""No default asks for a smaller error than this share of the largest value."""
FAINT = 1e6
"""A value within this many times the round-off of the largest has lost its sixth digit."""


class Estimate(NamedTuple):
    """Values and a policy's rows. `error` bounds the error of both and the policy's loss; `size` bounds the values."""

    q: Floats
    v: Floats
    rows: Indices
    error: float
    size: float

    @classmethod
    def of(cls, table: Table, check: Sweep) -> Self:
        """Returns a backup, with the bound that its residuals give at a discount below 1."""
        return cls(check.q, check.v, check.rows, (check.spread + 2 * table.noise(check.size)) / table.gap, check.size)

    def among(self, origins: Ints, n_rows: int) -> Self:
        """Returns the estimate for a table of `n_rows`, of which ours had the rows `origins`."""
        q = np.full(n_rows, -np.inf)
        q[origins] = self.q
        return self._replace(q=q, rows=origins[self.rows].astype(np.uint32))


class Accuracy(NamedTuple):
    """The error to aim for.

    Attributes:
        aim: The absolute error.
        share: Round-off may excuse an error of this share of the largest value.
        own: If not zero, values below `aim` or `faint` errors are found to about this share of their own size.
    """

    aim: float
    share: float = 0.0
    own: float = 0.0
    faint: float = 2.0

    @classmethod
    def asked(cls, tol: float | None, scale: float) -> Self:
        usual = DEFAULT_TOLERANCE * min(scale or 1.0, 1.0)
        if tol is None:
            return cls(usual, LAST_DIGITS, DEFAULT_TOLERANCE)
        if isinstance(tol, bool) or not isinstance(tol, Real) or not 0 < tol < math.inf:
            raise InputError(f"The tolerance is {tol!r}; give a positive number, or None for the default.")
        return cls(float(tol), own=DEFAULT_TOLERANCE if tol < usual else 0.0)

    def faint_states(self, table: Table, estimate: Estimate) -> Bools:
        """The states whose values are wanted at their own scale."""
        if not self.own or estimate.error == np.inf:
            return np.zeros(table.n_states, bool)
        error = min(estimate.error, self.wanted(estimate.size))
        return np.abs(estimate.v) <= max(
            self.faint * error, min(self.aim, FAINT * error), FAINT * table.noise(estimate.size)
        )

    def wanted(self, size: float) -> float:
        return max(self.aim, self.share * size)

    def enforce(self, error: float, size: float) -> None:
        """Raise unless the error is within the aim or, for a default, within what counts as equal."""
        if not error <= max(self.wanted(size), TOLERANCE * size if self.share else 0.0):
            remedy = "a larger `tol`" if math.isfinite(error) else "a horizon or a lower discount"
            raise ConvergenceError(
                f"The error could be bounded only by {error:.3g}, above the tolerance of {self.aim:.3g}: round-off in "
                f"values as large as {size:.3g} adds up over the steps of an episode. Give {remedy}."
            )


def refined(
    table: Table, estimate: Estimate, accuracy: Accuracy, solve: Callable[[Table, Accuracy], Estimate]
) -> Estimate:
    """`estimate` if it is accurate enough; otherwise with the corrections that `solve(table, accuracy)` finds."""
    wanted, base = accuracy.wanted(estimate.size), estimate.v
    last_digit = 2 * ROUNDING * estimate.size
    if estimate.error <= wanted or wanted <= 2 * last_digit:
        return estimate
    own = 1e-3 * accuracy.faint_states(table, estimate).any()  # It must leave no noise in the faint values.
    correction = solve(table.paying(_shaped_rewards(table, base)), Accuracy((wanted - last_digit) / 2, own=own))
    size = estimate.size + correction.size
    # The advantages keep about 32 digits, and the loss of the rest is amplified as the first error was.
    error = correction.error + 2 * ROUNDING * size + table.noise(min(estimate.error, size))
    if not error < estimate.error:
        return estimate
    q = correction.q
    q += np.repeat(base, np.diff(table.arrays.first))
    better = Estimate(q, base + correction.v, correction.rows, error, size)
    return refined(table, better, accuracy, solve) if error < estimate.error / 4 else better


def _shaped_rewards(table: Table, v: Floats) -> Floats:
    """The advantages, as if each row that may end summed to exactly 1 with `ends`; at discount 1, as if every row did.

    A stored 1 − p keeps few digits of a small p, and over an episode of 1/p steps that loss would add up.
    """
    rewards = advantages(table, v)
    if table.leaks:
        undiscounted = replace(table.paying(table.ends), discount=1.0)
        excess = advantages(undiscounted, np.ones(len(v))) * ((table.ends > 0) | (table.discount == 1))
        rewards -= table.discount * excess * v[table.owners()]
    return rewards


def advantages(table: Table, v: Floats) -> Floats:
    """R + γPV − V for each row, rounded once."""
    out = np.empty(len(table.ends))
    in_pieces(_advantages, len(v), 4 * table.cost, table.arrays, table.discount, v, out)
    add_work(len(out))
    return out


@kernel
def _exact_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum and its error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@kernel
def _exact_product(a: float, b: float) -> tuple[float, float]:
    """The rounded product and its error, from halves of 26 bits whose products are exact."""
    wide_a, wide_b, product = 134217729.0 * a, 134217729.0 * b, a * b
    high_a, high_b = wide_a - (wide_a - a), wide_b - (wide_b - b)
    low_a, low_b = a - high_a, b - high_b
    return product, ((high_a * high_b - product) + high_a * low_b + low_a * high_b) + low_a * low_b


@kernel
def _advantages(begin: int, end: int, arrays: Arrays, discount: float, v: Floats, out: Floats) -> None:
    first, starts, successors, probabilities, rewards = arrays
    for state in range(begin, end):
        for row in range(first[state], first[state + 1]):
            if rewards[row] == -np.inf:
                out[row] = -np.inf
                continue
            total, lost = 0.0, 0.0
            for entry in range(starts[row], starts[row + 1]):
                term, in_product = _exact_product(probabilities[entry], v[successors[entry]])
                total, in_sum = _exact_sum(total, term)
                lost += in_product + in_sum
            total, in_product = _exact_product(discount, total)
            total, in_difference = _exact_sum(total, -v[state])
            total, in_sum = _exact_sum(total, rewards[row])
            out[row] = total + (discount * lost + in_product + in_difference + in_sum)
