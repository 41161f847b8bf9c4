"""Gauss-Seidel sweeps, which use each new value at once, in two orders that let values travel far in one sweep.

Puterman, Markov Decision Processes, 1994, section 6.3.3. The orders are those of Dai and Goldsmith, Topological value
iteration algorithm for Markov decision processes, 2007, and Dai and Hansen, Prioritizing Bellman backups without a
priority queue, 2007.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from abstraction.planning.methods.components import Parts
from abstraction.planning.methods.sweep import largest
from abstraction.planning.methods.table import ROUNDING, TINY, Indices, Table
from abstraction.runtime import Floats, add_work, interruptibly, kernel

WINDOW = 40  # How many layers `backward_sweep` works on at once.


def gauss_seidel(
    table: Table, v: Floats, parts: Parts, goal: float, sweeps: int, turns: bool = True, follow: int = 0, back: int = 0
) -> float:
    """Sweep each part of `v` in place, with `back` parts before it, until no value moves by more than `goal`.

    A part gets at most `sweeps` sweeps, forwards and backwards by `turns`, and a lone state needs only one. After
    each, its greedy policy is swept up to `follow` times, as in modified policy iteration. Returns the largest change
    in the last sweep of any part, which is 0 if the only cycles are self-loops.
    """
    rows, copy = np.empty(len(v), np.uint32), _room(table, len(v) if follow else 0)
    settings = float(goal), sweeps, turns, follow, back, copy
    change, backups = interruptibly(lambda: _by_parts(table, v, rows, parts, settings), table.cost * sweeps // 30)
    add_work(backups)
    return change


def backward_sweep(table: Table, v: Floats, layers: Parts, goal: float) -> None:
    """Improve `v` in place, along the layers of distance to a goal. It should start below the optimal values.

    A move may slip away from the goal, so a window of layers is swept, which moves on by a quarter of its width.
    """
    quarters = layers._replace(bounds=np.append(layers.bounds[: -1 : WINDOW // 4], [layers.bounds[-1]] * 4))
    gauss_seidel(table, v, quarters, goal, 3, turns=False, follow=4, back=3)


def symmetric_sweep(chain: Table) -> Callable[[Floats], tuple[Floats, Floats, float]]:
    """Returns a function that sweeps the chain forwards and back. It gives the values, their change, and its size."""
    states, copy = np.arange(chain.n_states, dtype=np.uint32), _room(chain, chain.n_states)
    _fold(chain, states, states, copy)

    def swept(v: Floats) -> tuple[Floats, Floats, float]:
        add_work(_follow(copy, states, after := v.copy(), False, 2, 0.0))
        return after, (change := after - v), largest(change)

    return swept


def _room(table: Table, size: int) -> Any:
    """Arrays into which to `_fold` a row of each of `size` states."""
    entries = min(size * table.width, len(table.successors))
    return np.zeros(size + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries), np.empty(size)


@kernel
def _update(table: Table, v: Floats, rows: Indices, order: Indices, at: Any) -> tuple[float, int]:
    """Back up order[begin:end:step], and note their best `rows`. Returns the largest change and the number of rows."""
    (first, starts, successors, probabilities, rewards, _, discount), (begin, end, step) = table[:7], at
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
def _fold(table: Table, rows: Indices, states: Indices, copy: Any) -> None:
    """Copy the rows of some states, with the discount and the closed form of a self-loop folded into their weights."""
    (starts, successors, weights, rewards), used, one = copy, np.uint64(0), np.uint64(1)
    for place in range(np.uint64(len(states))):
        row, stay, begin = np.uint64(rows[states[place]]), 0.0, used
        for entry in range(np.uint64(table.starts[row]), np.uint64(table.starts[row + one])):
            weight, is_loop = table.discount * table.probabilities[entry], table.successors[entry] == states[place]
            successors[used], weights[used] = table.successors[entry], 0.0 if is_loop else weight
            stay, used = stay + weight * is_loop, used + one
        repeats = 1 / max(1 - stay, ROUNDING) if stay > 0 else 1.0
        starts[place + one], rewards[place] = used, table.rewards[row] * repeats
        for entry in range(begin, used if stay > 0 else begin):
            weights[entry] *= repeats


@kernel
def _follow(copy: Any, states: Indices, v: Floats, is_back: bool, sweeps: int, goal: float) -> int:
    """Sweep the states that were folded into `copy`, by turns, until none moves by `goal`. Returns the backups made."""
    (starts, successors, weights, rewards), size, one = copy, np.uint64(len(states)), np.uint64(1)
    done, change = 0, np.inf
    while done < sweeps and change >= goal:
        done, change = done + 1, 0.0
        for count in range(size):
            place = size - one - np.uint64(count) if is_back else np.uint64(count)
            total = rewards[place]
            for entry in range(np.uint64(starts[place]), np.uint64(starts[place + one])):
                total += weights[entry] * v[successors[entry]]
            moved = abs(total - v[states[place]])
            change = moved if moved > change else change
            v[states[place]] = total if abs(total) > TINY else 0.0
        is_back = not is_back
    return done * len(states)


@kernel
def _by_parts(table: Table, v: Floats, rows: Indices, parts: Parts, settings: Any) -> tuple[float, int]:
    (order, bounds), (goal, sweeps, turns, follow, back, copy), part, worst, spent = parts, settings, 0, 0.0, 0
    while part < len(bounds) - 1:
        begin, end, part = np.int64(bounds[max(part - back, 0)]), np.int64(bounds[part + 1]), part + 1
        lone = end - begin == 1
        while lone and part < len(bounds) - 1 and bounds[part + 1] == end + 1:  # One call takes a run of lone states.
            part, end = part + 1, end + 1
        for done in range(sweeps):
            is_back = turns and done % 2 == 1
            span = (end - 1, begin - 1, np.int64(-1)) if is_back else (begin, end, np.int64(1))
            change, backups = _update(table, v, rows, order, span)
            spent += backups
            if lone or change <= goal or done == sweeps - 1:
                worst = change if change > worst and not lone else worst
                break
            if follow:
                _fold(table, rows, order[begin:end], copy)
                spent += _follow(copy, order[begin:end], v, not is_back, follow, change / 100)
    return worst, spent
