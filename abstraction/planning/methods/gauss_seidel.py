"""Gauss-Seidel sweeps, which use each new value at once, in two orders that let values travel far in one sweep.

Puterman, Markov Decision Processes, 1994, section 6.3.3. The orders are those of Dai and Goldsmith, Topological value
iteration algorithm for Markov decision processes, 2007, and Dai and Hansen, Prioritizing Bellman backups without a
priority queue, 2007.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from abstraction.planning.methods.components import Components
from abstraction.planning.methods.table import ROUNDING, TINY, Arrays, Indices, Table
from abstraction.runtime import Floats, add_work, kernel, report

WINDOW = 40
"""The most layers that `backward_sweep` works on at once, and so the most times that it backs up a state."""

_ENTRIES_A_CALL = 30_000_000
_Span = tuple[np.int64, np.int64, np.int64]  # The start, stop and step of some places in an order.
_Progress = tuple[tuple[int, int, int], float, int]  # Where to go on, the largest change, and the backups made.


def gauss_seidel(
    table: Table, v: Floats, parts: Components, goal: float, sweeps: int, turns: bool = True, follow: int = 0
) -> float:
    """Sweep each component of `v` in place, forwards and back by `turns`, until no value moves by more than `goal`.

    A component gets at most `sweeps` sweeps, and a lone state needs only one. After each, its greedy policy is swept
    `follow` times, as in modified policy iteration. Returns the largest change in the last sweep of any component,
    which is 0 if the only cycles are self-loops.
    """
    settings = (float(goal), sweeps, turns, follow, table.room_for(table.n_states if follow else 0))
    return _in_calls(_by_components, table, v, parts, settings)


def backward_sweep(table: Table, v: Floats, parts: Components, goal: float) -> None:
    """Improve `v` in place, along the `layers` of distance to a goal. It should start below the optimal values.

    A move may slip away from the goal, so a window of layers is swept, which takes in one more layer each time and
    drops those that move by no more than `goal`. Where play drifts towards the goal, one call solves the model.
    """
    _in_calls(_by_layers, table, v, parts, float(goal))


def symmetric_sweep(chain: Table) -> Callable[[Floats], Floats]:
    """Returns a function that gives some values after a sweep of the chain forwards and one back."""
    states, copy, size = np.arange(chain.n_states, dtype=np.uint32), chain.room_for(chain.n_states), chain.n_states
    _fold(chain.arrays, chain.discount, states, states, copy)

    def swept(v: Floats) -> Floats:
        _follow(copy, states, v := v.copy(), False, 2)
        add_work(2 * size)
        return v

    return swept


def _in_calls(sweeper: Callable[..., _Progress], table: Table, v: Floats, parts: Components, settings: Any) -> float:
    """Each call goes on from where the last stopped, for a budget of backups, so that Ctrl-C works."""
    at, worst, rows = (0, 0, 0), 0.0, np.empty(len(v), np.uint32)
    while at[0] < len(parts.bounds) - 1:
        budget = max(1, _ENTRIES_A_CALL * len(table.ends) // table.cost)
        at, change, backups = sweeper(table.arrays, table.discount, v, rows, parts, settings, budget, at)
        worst = max(worst, change)
        add_work(backups)
        report("Solving", int(parts.bounds[at[0]]), len(v))
    return worst


@kernel
def _update(arrays: Arrays, discount: float, v: Floats, rows: Indices, order: Indices, at: _Span) -> tuple[float, int]:
    """Back up some states, and note their best `rows`. Returns the largest change and the number of rows."""
    (first, starts, successors, probabilities, rewards), (begin, end, step) = arrays, at
    change, backups, one = 0.0, 0, np.uint64(1)
    while begin != end:
        state, best, begin = order[np.uint64(begin)], -np.inf, begin + step
        low, high = np.uint64(first[state]), np.uint64(first[state + one])
        row = choice = low if step > 0 else high - one  # Memory is read faster if rows go the same way as states.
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
            best, choice = value if value > best else best, row if value > best else choice
            row, backups = np.uint64(np.int64(row) + step), backups + 1
        rows[state] = choice
        if best > -np.inf:
            change = abs(best - v[state]) if abs(best - v[state]) > change else change
            v[state] = best if abs(best) > TINY else 0.0
    return change, backups


@kernel
def _fold(arrays: Arrays, discount: float, rows: Indices, states: Indices, copy: Arrays) -> None:
    """Copy the rows of some states, with the discount and the closed form of a self-loop folded into their weights."""
    used, one = np.uint64(0), np.uint64(1)
    for place in range(np.uint64(len(states))):
        row, stay, begin = np.uint64(rows[states[place]]), 0.0, used
        for entry in range(np.uint64(arrays.starts[row]), np.uint64(arrays.starts[row + one])):
            weight, is_loop = discount * arrays.probabilities[entry], arrays.successors[entry] == states[place]
            copy.successors[used], copy.probabilities[used] = arrays.successors[entry], 0.0 if is_loop else weight
            stay, used = stay + weight * is_loop, used + one
        copy.starts[place + one], copy.rewards[place] = used, arrays.rewards[row]
        if stay > 0:
            repeats = 1 / (1 - stay if stay < 1 else ROUNDING)
            copy.rewards[place] *= repeats
            for entry in range(begin, used):
                copy.probabilities[entry] *= repeats


@kernel
def _follow(copy: Arrays, states: Indices, v: Floats, is_back: bool, sweeps: int) -> None:
    """Sweep the states that were folded into `copy`, forwards and back by turns."""
    (_, starts, successors, weights, rewards), size, one = copy, np.uint64(len(states)), np.uint64(1)
    for _ in range(sweeps):
        for count in range(size):
            place = size - one - np.uint64(count) if is_back else np.uint64(count)
            total, entry, end = rewards[place], np.uint64(starts[place]), np.uint64(starts[place + one])
            while entry + one < end:
                total += weights[entry] * v[successors[entry]] + weights[entry + one] * v[successors[entry + one]]
                entry += one + one
            total = total + weights[entry] * v[successors[entry]] if entry < end else total
            v[states[place]] = total if abs(total) > TINY else 0.0
        is_back = not is_back


@kernel
def _by_components(
    arrays: Arrays, discount: float, v: Floats, rows: Indices, parts: Components, settings: Any, budget: int, at: Any
) -> _Progress:
    """Go on from `done` sweeps of component `part`."""
    (order, bounds), (goal, sweeps, turns, follow, copy), (part, done, _), worst, spent = parts, settings, at, 0.0, 0
    while part < len(bounds) - 1 and spent < budget:
        begin, end = np.int64(bounds[part]), np.int64(bounds[part + 1])
        lone = end - begin == 1
        while lone and part < len(bounds) - 2 and bounds[part + 2] == end + 1:  # One call takes a run of lone states.
            part, end = part + 1, end + 1
        is_back = turns and done % 2 == 1
        span = (end - 1, begin - 1, np.int64(-1)) if is_back else (begin, end, np.int64(1))
        change, backups = _update(arrays, discount, v, rows, order, span)
        change, done, spent = 0.0 if lone else change, done + 1, spent + backups
        if change <= goal or done >= sweeps:
            part, done, worst = part + 1, 0, change if change > worst else worst
        elif follow:
            _fold(arrays, discount, rows, order[begin:end], copy)
            _follow(copy, order[begin:end], v, not is_back, follow)
            spent += follow * (end - begin)
    return (part, done, 0), worst, spent


@kernel
def _by_layers(
    arrays: Arrays, discount: float, v: Floats, rows: Indices, parts: Components, goal: float, budget: int, at: Any
) -> _Progress:
    """Go on from the window of layers `oldest` to `newest`, which has been `narrowed` by some."""
    (order, bounds), (oldest, newest, narrowed), count, spent = parts, at, len(parts.bounds) - 1, 0
    while oldest < count and spent < budget:
        newest += 1
        moving = newest + 1
        for layer in range(oldest, min(newest, count)):
            span = np.int64(bounds[layer]), np.int64(bounds[layer + 1]), np.int64(1)
            change, backups = _update(arrays, discount, v, rows, order, span)
            moving, spent = min(moving, layer) if change > goal else moving, spent + backups
        if moving <= newest + 1 - WINDOW + narrowed and narrowed < WINDOW * 4 // 5:
            narrowed += 1  # Layers do not settle, so a wide window is wasted.
        # The layer before the first that moved stays too, since it has yet to see that change.
        oldest = min(max(oldest, moving - 1, newest + 1 - WINDOW + narrowed), count)
    return (oldest, newest, narrowed), 0.0, spent
