"""Whether the outcomes in a log depend on a column, such as the time, that is no part of its state."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from abstraction.runtime import Bools, Floats, Ints
from abstraction.tabular import Outcomes

_LEVEL = 1e-4  # How often a column that does not matter is taken to.
_TOO_FEW_TO_TEST = 50


def depends_on(steps: Outcomes, values: Ints, ask_if_short: bool = False) -> bool:
    """Returns whether rewards, ends or next states depend on a column, given the state and the action.

    `values` numbers the column's values in order. With `ask_if_short`, a log that is too short to test depends on it
    if the column alone explains why its rewards differ.
    """
    return len(values) > 0 and (_decides_rewards(steps, values, ask_if_short) or _shifts_outcomes(steps, values))


def _together(*columns: Ints | Floats | Bools) -> Ints:
    """A number for each combination of values."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, values = pd.factorize(column)
        numbers = pd.factorize(numbers * len(values) + codes)[0]
    return numbers


def _n_kinds(groups: Ints, values: Ints | Floats) -> Ints:
    """For each row, the number of distinct values in its group."""
    firsts = np.unique(_together(groups, values), return_index=True)[1]
    return np.bincount(groups[firsts])[groups]


def _decides_rewards(steps: Outcomes, values: Ints, ask_if_short: bool) -> bool:
    """Whether rewards that seem random are fixed once the column is known. It shows in logs too short to test."""
    pairs = _together(steps.states, steps.actions)
    cells = _together(pairs, values)
    if (_n_kinds(cells, steps.rewards) > 1).any():
        return False
    repeated, varies = np.bincount(cells)[cells] > 1, _n_kinds(pairs, steps.rewards) > 1
    if varies.any() and repeated[varies].all():
        return True
    unexplained = _n_kinds(_together(pairs, steps.successors, steps.ended), steps.rewards) > 1
    return bool(ask_if_short and unexplained.any() and len(values) <= _TOO_FEW_TO_TEST)


def _shifts_outcomes(steps: Outcomes, values: Ints) -> bool:
    """Whether some outcome of a state and action is more frequent at some values of the column than chance allows.

    Where the column does not matter, an outcome's count among some rows is hypergeometric, and so a sum of independent
    coin flips (Vatutin and Mikhailov, 1983). Bernstein's inequality then holds however rare the outcome is.
    """
    pairs, scores = _together(steps.states, steps.actions), []
    tries = np.bincount(pairs)

    def mean(column: Ints | Floats | Bools) -> Floats:
        return np.asarray(np.bincount(pairs, column) / tries)

    arrivals = np.where(steps.ended, -1, steps.successors)
    events = [steps.ended, *(column > mean(column)[pairs] for column in (steps.rewards, arrivals))]
    for groups in _groupings(values):
        cells = _together(pairs, groups)
        sizes, firsts = np.bincount(cells), np.unique(cells, return_index=True)[1]
        totals = tries[pairs[firsts]]
        for event in events:
            share = mean(event)[pairs[firsts]]
            excess = np.bincount(cells, event) - sizes * share
            variance = sizes * share * (1 - share) * (totals - sizes) / np.maximum(totals - 1, 1)
            pooled = np.bincount(groups[firsts], excess), np.bincount(groups[firsts], variance)
            scores += [
                x[v > 0] ** 2 / (2 * v[v > 0] + 2 * np.abs(x[v > 0]) / 3) for x, v in [(excess, variance), pooled]
            ]
    every = np.concatenate(scores)
    return bool(every.size and every.max() > np.log(2 * every.size / _LEVEL))


def _groupings(values: Ints) -> Iterator[Ints]:
    """The values themselves, odd and even ones, and their halves and eighths by rank."""
    yield values
    yield values % 2
    below = (np.cumsum(counts := np.bincount(values)) - counts)[values] / len(values)
    yield from ((below * parts).astype(np.int64) for parts in (2, 8))
