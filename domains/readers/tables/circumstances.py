"""Columns such as a time or a seed are left out of a log's state. That is refused if the outcomes depend on them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import Bools, Floats, Ints
from abstraction.tabular import Outcomes
from domains.readers.tables.cells import read_times
from domains.readers.tables.columns import Columns
from domains.readers.tables.roles import advice, plain
from domains.readers.tables.sheet import Sheet

_LEVEL = 1e-4  # How often a column that does not matter is asked about.
_MOST_ROWS = 50_000  # Of a longer log, a sample is tested.
_TOO_FEW_TO_TEST = 50


def check_circumstances(sheet: Sheet, columns: Columns, steps: Outcomes) -> None:
    rows = np.arange(len(steps.states))
    if columns.circumstances and len(rows) > _MOST_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
    for name in columns.circumstances:
        cells, sample = sheet.cells[name].iloc[rows], steps.take(rows)
        times = read_times(cells)
        values = pd.factorize(cells if times is None else times, sort=times is not None, use_na_sentinel=False)[0]
        # With a row per step, only the steps that end are left of those at a time limit.
        if sample.ended[latest := values == values.max()].all() and columns.lacks_cuts:
            sample = sample._replace(probabilities=1.0 * ~latest)
        if _decides_rewards(sample, values, plain(name) in ("t", "time")) or _shifts_outcomes(sample, values):
            state = [now for now, _ in columns.features.values()]
            leave = advice(step=name) if name == columns.roles.get("step") else advice(ignore=name)
            raise InputError(
                f"{sheet.name}, column {name!r}: what an action leads to or pays seems to depend on it. Make it part "
                f"of the state with {advice(state=[*state, name])}, or average over it with {leave}."
            )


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


def _decides_rewards(steps: Outcomes, values: Ints, is_time: bool) -> bool:
    """Whether rewards that seem random are fixed once the column is known. It shows in logs too short to test."""
    pairs = _together(steps.states, steps.actions)
    cells = _together(pairs, values)
    if (_n_kinds(cells, steps.rewards) > 1).any():
        return False
    repeated, varies = np.bincount(cells)[cells] > 1, _n_kinds(pairs, steps.rewards) > 1
    if varies.any() and repeated[varies].all():
        return True
    unexplained = _n_kinds(_together(pairs, steps.successors, steps.ended), steps.rewards) > 1
    return bool(is_time and unexplained.any() and len(values) <= _TOO_FEW_TO_TEST)


def _shifts_outcomes(steps: Outcomes, values: Ints) -> bool:
    """Whether some outcome of a state and action is more frequent at some values of the column than chance allows.

    Where the column does not matter, an outcome's count among some rows is hypergeometric, and so a sum of independent
    coin flips (Vatutin and Mikhailov, 1983). Bernstein's inequality then holds however rare the outcome is.
    """
    steps, values = steps.take(steps.probabilities > 0), values[steps.probabilities > 0]
    if not len(values):
        return False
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
