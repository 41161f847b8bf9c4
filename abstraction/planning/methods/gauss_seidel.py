"""Gauss-Seidel sweeps, which use each new value at once, in two orders that let values travel far in one sweep.

Puterman, Markov Decision Processes, 1994, section 6.3.3. The orders are those of Dai and Goldsmith, Topological value
iteration algorithm for Markov decision processes, 2007, and Dai and Hansen, Prioritizing Bellman backups without a
priority queue, 2007.
"""

from collections.abc import Callable

import numpy as np

from abstraction.planning.methods.components import Components
from abstraction.planning.methods.table import TINY, Arrays, Indices, Table
from abstraction.runtime import Floats, add_work, kernel, report

WINDOW = 40
"""The most layers that `backward_sweep` works on at once, and so the most times that it backs up a state."""

_ENTRIES_A_CALL = 30_000_000
_Place = tuple[int, int, int, int]


def gauss_seidel(table: Table, v: Floats, parts: Components, goal: float, sweeps: int, turns: bool = True) -> float:
    """Sweep each component of `v` in place, forwards and back by `turns`, until no value moves by more than `goal`.

    A component gets at most `sweeps` sweeps, and a lone state needs only one. Returns the largest change in the last
    sweep of any component, which is 0 if the only cycles are self-loops.
    """
    return _in_calls(_by_components, table, v, parts, goal, (0, 0, sweeps, int(turns)))


def backward_sweep(table: Table, v: Floats, parts: Components, goal: float) -> None:
    """Improve `v` in place, along the `layers` of distance to a goal. It should start below the optimal values.

    A move may slip away from the goal, so a window of layers is swept, which takes in one more layer each time and
    drops those that move by no more than `goal`. Where play drifts towards the goal, one call solves the model.
    """
    _in_calls(_by_layers, table, v, parts, goal, (0, 0, WINDOW, 0))


def _in_calls(
    sweeper: Callable[..., tuple[_Place, float, int]],
    table: Table,
    v: Floats,
    parts: Components,
    goal: float,
    at: _Place,
) -> float:
    """Each call goes on from where the last stopped, for a budget of backups, so that Ctrl-C works."""
    worst, budget = 0.0, max(1, _ENTRIES_A_CALL * len(table.ends) // table.cost)
    while at[0] < len(parts.bounds) - 1:
        at, change, backups = sweeper(table.arrays, table.discount, v, parts, float(goal), budget, at)
        worst = max(worst, change)
        add_work(backups)
        report("Solving", int(parts.bounds[at[0]]), len(v))
    return worst


@kernel
def _update(
    arrays: Arrays, discount: float, v: Floats, order: Indices, begin: np.int64, end: np.int64, step: np.int64
) -> tuple[float, int]:
    """Back up the states order[begin:end:step]. Returns the largest change and the number of rows."""
    first, starts, successors, probabilities, rewards = arrays
    change, backups, one = 0.0, 0, np.uint64(1)
    while begin != end:
        state, best, begin = order[np.uint64(begin)], -np.inf, begin + step
        low, high = np.uint64(first[state]), np.uint64(first[state + one])
        row = low if step > 0 else high - one  # Memory is read faster if the rows go the same way as the states.
        while low <= row < high:
            total, stay = 0.0, 0.0
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
                if successors[entry] == state:
                    stay += probabilities[entry]
                else:
                    total += probabilities[entry] * v[successors[entry]]
            value = rewards[row] + discount * total
            if stay > 0:  # Repeating the row until it leaves is solved in closed form, if it ever leaves.
                leave = 1 - discount * stay
                value = value * (1 / leave) if leave > 1e-15 else -np.inf
            best = value if value > best else best
            row, backups = np.uint64(np.int64(row) + step), backups + 1
        if best > -np.inf:
            change = abs(best - v[state]) if abs(best - v[state]) > change else change
            v[state] = best if abs(best) > TINY else 0.0
    return change, backups


@kernel
def _by_components(
    arrays: Arrays, discount: float, v: Floats, parts: Components, goal: float, budget: int, at: _Place
) -> tuple[_Place, float, int]:
    """Go on from `done` sweeps of component `part`."""
    (order, bounds), (part, done, sweeps, turns), worst, spent = parts, at, 0.0, 0
    while part < len(bounds) - 1 and spent < budget:
        begin, end = np.int64(bounds[part]), np.int64(bounds[part + 1])
        lone = end - begin == 1
        while lone and part < len(bounds) - 2 and bounds[part + 2] == end + 1:  # One call takes a run of lone states.
            part, end = part + 1, end + 1
        step = np.int64(-1 if turns and done % 2 else 1)
        start, stop = (begin, end) if step > 0 else (end - 1, begin - 1)
        change, rows = _update(arrays, discount, v, order, start, stop, step)
        change, done, spent = 0.0 if lone else change, done + 1, spent + rows
        if change <= goal or done >= sweeps:
            part, done, worst = part + 1, 0, change if change > worst else worst
    return (part, done, sweeps, turns), worst, spent


@kernel
def _by_layers(
    arrays: Arrays, discount: float, v: Floats, parts: Components, goal: float, budget: int, at: _Place
) -> tuple[_Place, float, int]:
    """Go on from the window of layers `oldest` to `newest`."""
    (order, bounds), (oldest, newest, width, _), count, spent = parts, at, len(parts.bounds) - 1, 0
    while oldest < count and spent < budget:
        newest += 1
        moving = newest + 1
        for layer in range(oldest, min(newest, count)):
            start, stop, step = np.int64(bounds[layer]), np.int64(bounds[layer + 1]), np.int64(1)
            change, rows = _update(arrays, discount, v, order, start, stop, step)
            moving, spent = min(moving, layer) if change > goal else moving, spent + rows
        if moving <= newest + 1 - width and width > WINDOW // 5:  # Layers do not settle, so a wide window is wasted.
            width -= 1
        # The layer before the first that moved stays too, since it has yet to see that change.
        oldest = min(max(oldest, moving - 1, newest + 1 - width), count)
    return (oldest, newest, width, 0), 0.0, spent
