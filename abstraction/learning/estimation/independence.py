"""The test of conditional independence: is an outcome independent of a column, among steps of the same stratum?

If it is, a stratum's table of counts is that of a random permutation, and each cell, given those before it, is
hypergeometric (Lancaster, "The derivation and partition of χ² in certain discrete distributions", 1949). The test
multiplies, over the cells, likelihood ratios of other distributions against that one. Flattened ones detect any
dependence, and tilted ones a trend that the strata share. The mean of these products is an e-value: it exceeds 1/α
with probability at most α, however rare the outcomes or sparse the strata (Vovk and Wang, "E-values", 2021).
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abstraction.blocks import count_blocks
from abstraction.runtime import Floats, Ints, kernel
from abstraction.tabular import Outcomes

FEW_STEPS = 50
"""No test is asked of a log this short."""

_COLUMN_LEVEL = 1e-4  # How often `depends_on` takes a column to matter that does not.
_MOST_CLASSES = 8
_POWERS = np.array([1 / 8, 1 / 4, 1 / 2, 3 / 4, 7 / 8, 15 / 16, 31 / 32, 63 / 64])  # They flatten a distribution.
_TILTS = 3.0 ** -np.arange(6)


def ranks(values: NDArray[Any]) -> Ints:
    """Returns each value's place among the distinct values, in order."""
    if values.dtype.kind in "iub" and values.size and values.min() >= 0 and values.max() < 4 * len(values):
        values = values.astype(np.int64, copy=False)
        return np.asarray((np.cumsum(np.bincount(values) > 0) - 1)[values])
    return np.unique(values, return_inverse=True)[1]


def jointly(first: Ints, *others: Ints) -> Ints:
    """Returns the rank of each row's combination of codes."""
    numbers: Ints = first.astype(np.int64, copy=False)
    for codes in others:
        if count_blocks(numbers) * (size := count_blocks(codes)) >= 2**62:
            numbers = ranks(numbers)
        numbers = numbers * size + codes
    return ranks(numbers)


def usual_size(errors: Floats) -> float:
    """Returns the median size of the errors that are not 0, or 0 if all are."""
    return float(np.median(np.abs(errors[errors != 0]))) if errors.any() else 0.0


class Strata:
    """An outcome's steps in strata, ready to be tested against many columns. All are given as ranks.

    Attributes:
        rows: The steps of those strata in which the outcome varies. No other step says anything.
    """

    def __init__(self, strata: Ints, outcomes: Ints, weights: Floats) -> None:
        cells = jointly(strata, outcomes)
        owners = np.zeros(count_blocks(cells), np.int64)
        owners[cells] = strata
        n_kinds = np.bincount(owners)
        # Many distinct outcomes, such as noisy rewards, are merged with their neighbours, the more in a small stratum.
        n_classes = np.minimum(n_kinds, np.clip(np.sqrt(np.bincount(strata, weights)), 2, _MOST_CLASSES).astype(int))
        places = np.arange(len(owners)) - (np.cumsum(n_kinds) - n_kinds)[owners]
        self.rows = np.flatnonzero((n_kinds > 1)[strata])
        self._classes = (places * n_classes[owners] // n_kinds[owners])[cells[self.rows]]
        self._strata, self._weights = ranks(strata[self.rows]), weights[self.rows]
        self._n_strata, self._n_classes = count_blocks(self._strata), count_blocks(self._classes)

    def evidence(self, column: Ints) -> float:
        """Returns the log of the e-value against independence of a column, which has a code for each of `rows`."""
        if not len(self.rows):
            return 0.0
        n_values = count_blocks(column)
        cells, firsts = self._strata * n_values + column, np.arange(self._n_strata + 1) * n_values
        if firsts[-1] > len(cells):  # Most cells would be empty.
            present, cells = np.unique(cells, return_inverse=True)
            firsts = present.searchsorted(firsts)
        table: Any = np.bincount(cells * self._n_classes + self._classes, self._weights, firsts[-1] * self._n_classes)
        flattened = np.zeros(len(_POWERS))
        surprise, excess, variance = _sum_over_cells(table.reshape(-1, self._n_classes), firsts, flattened)
        # A hypergeometric count is a sum of independent coin flips, so Bennett's inequality bounds a tilt's normaliser.
        tilted = [sign * _TILTS * excess - variance * (np.expm1(_TILTS) - _TILTS) for sign in (-1, 1)]
        ratios = np.concatenate([(1 - _POWERS) * surprise - flattened, *tilted])
        return float(np.logaddexp.reduce(ratios) - math.log(len(ratios)))

    def most_evidence(self) -> float:
        """Returns the log of the number of ways to deal out the outcomes, which no column's evidence can exceed."""
        from scipy.special import gammaln

        sizes = (np.bincount(labels, self._weights) for labels in (self._strata, jointly(self._strata, self._classes)))
        return float(np.subtract(*(gammaln(size + 1).sum() for size in sizes)))


@kernel
def _sum_over_cells(table: Floats, firsts: Ints, flattened: Floats) -> tuple[float, float, float]:
    """Sums, over the cells, −log of a count's probability, its excess over its mean, and its variance.

    Adds the log normaliser of each of `_POWERS` to `flattened`. Probabilities are relative to that of the mode.
    """
    surprise = excess = variance = 0.0
    left, sums = np.zeros(table.shape[1]), np.zeros(len(flattened))
    for stratum in range(len(firsts) - 1):
        for column in range(len(left)):
            left[column] = 0.0
            for row in range(firsts[stratum], firsts[stratum + 1]):
                left[column] += table[row, column]
        for row in range(firsts[stratum], firsts[stratum + 1] - 1):
            total = draws = 0.0
            for column in range(len(left)):
                total, draws = total + left[column], draws + table[row, column]
            for column in range(len(left)):
                seen, good = table[row, column], left[column]
                bad = total - good
                if 0 < draws < total and good > 0 and bad > 0:
                    excess += seen - draws * good / total
                    variance += draws * good * bad * (total - draws) / (total * total * (total - 1))
                    mode = math.floor((draws + 1) * (good + 1) / (total + 2))
                    surprise += _log_ways(mode, good, bad, draws) - _log_ways(seen, good, bad, draws)
                    whole = _normalisers(mode, good, bad, draws, sums)
                    for power in range(len(sums)):
                        flattened[power] += math.log(sums[power] / whole)
                total, draws, left[column] = bad, draws - seen, good - seen
    return surprise, excess, variance


@kernel
def _log_ways(count: float, good: float, bad: float, draws: float) -> float:
    taken = math.lgamma(count + 1.0) + math.lgamma(draws - count + 1)
    return -taken - math.lgamma(good - count + 1) - math.lgamma(bad - draws + count + 1)


@kernel
def _normalisers(mode: float, good: float, bad: float, draws: float, sums: Floats) -> float:
    """The sum of the probabilities, and in `sums` that of each of their `_POWERS`, which need only square roots."""
    whole = 1.0
    for power in range(len(sums)):
        sums[power] = 1.0
    for upwards in (True, False):
        count, weight = mode + 0.0, 1.0
        while True:
            if upwards:
                weight *= (good - count) * (draws - count) / ((count + 1) * (bad - draws + count + 1))
            else:
                weight *= count * (bad - draws + count) / ((good - count + 1) * (draws - count + 1))
            if weight < 1e-60:
                break
            count, root = count + (1 if upwards else -1), math.sqrt(weight)
            sums[2], whole = sums[2] + root, whole + weight
            for power in range(3, len(sums)):
                root = math.sqrt(root)
                sums[power] += weight / root
                if power < 5:
                    sums[4 - power] += root
    return whole


def depends_on(steps: Outcomes, values: Ints, ask_if_short: bool = False) -> bool:
    """Returns whether rewards, ends or next states depend on a column, given the state and the action.

    `values` numbers the column's values in order. With `ask_if_short`, a log that is too short to test depends on it
    if the column alone explains why its rewards differ.
    """
    if not len(values):
        return False
    pairs, arrivals = jointly(steps.states, steps.actions), np.where(steps.ended, 0, steps.successors + 1)
    if _decides_rewards(pairs, ranks(steps.rewards), steps.successors + 1, values, ask_if_short):
        return True
    outcomes = [Strata(pairs, ranks(part), np.ones(len(pairs))) for part in (steps.ended, steps.rewards, arrivals)]
    found = [strata.evidence(column[strata.rows]) for column in _groupings(values) for strata in outcomes]
    return max(found) > math.log(len(found) / _COLUMN_LEVEL)


def _decides_rewards(pairs: Ints, rewards: Ints, successors: Ints, values: Ints, ask_if_short: bool) -> bool:
    """Whether rewards that seem random are fixed once the column is known. It shows in logs too short to test."""

    def varying(*given: Ints) -> Ints:
        return Strata(jointly(pairs, *given), rewards, np.ones(len(pairs))).rows

    if varying(values).size:
        return False
    cells, varied = jointly(pairs, values), varying()
    if varied.size and (np.bincount(cells)[cells[varied]] > 1).all():
        return True
    return bool(ask_if_short and len(values) <= FEW_STEPS and varying(successors).size)


def _groupings(values: Ints) -> Iterator[Ints]:
    """The values themselves, odd and even ones, and their halves and eighths by rank."""
    yield values
    yield values % 2
    below = (np.cumsum(counts := np.bincount(values)) - counts)[values] / len(values)
    yield from ((below * parts).astype(np.int64) for parts in (2, 8))
