"""Gauss-Seidel in a window that moves backwards from the source of the values.

States are put in layers by their number of likely steps to a source. Each pass updates the layers in the window and
admits one more; a layer leaves once it has stopped changing. Where play drifts towards the sources, as on grids and
chains, one wave solves the model with a few updates of each state, however far the values must travel.
"""

import math

import numpy as np

from abstraction.planning.methods.sweep import Sweep, largest, sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Bools, Floats, add_work, in_pieces, kernel, report

_WINDOW = 48  # The most layers in the window, and so the most updates of a state in one wave.
_MOST_WAVES = 12
_SHALLOW = 2  # A well-mixed model has fewer layers than this many times log2(states).
_STATES_A_CALL = 1_000_000
_ENTRIES_A_CALL = 20_000_000


class Waves:
    """The likely predecessors of each state of a table, and the waves that run along them."""

    def __init__(self, table: Table) -> None:
        self.table, self.work, n_states = table, 0, table.n_states
        self._offsets, self._predecessors = np.zeros(n_states + 2, np.uint32), np.empty(0, np.uint32)
        for filling in (False, True):
            if filling:
                np.cumsum(self._offsets, out=self._offsets)
                self._predecessors = np.empty(self._offsets[-1], np.uint32)
            arguments = (*table.arrays[:4], self._offsets, self._predecessors, filling)
            in_pieces(_list_predecessors, n_states, table.cost, *arguments, serial=True)

    def run(self, v: Floats, sources: Bools, goal: float, tie: float = 0.0) -> Sweep | None:
        """Improve `v` in place while that pays or until residuals are within `goal` or round-off; return its backup.

        Returns None, with `v` untouched, if every state is so near a source that the order cannot matter.
        """
        spread, unsettled, check = np.inf, np.inf, None
        for _ in range(_MOST_WAVES):
            order, layers = self._layers(sources)
            if len(layers) < _SHALLOW * math.log2(len(v)):
                break
            self._wave(v, order, layers, goal / 8)
            del check, order, layers  # The sweep needs their memory.
            check = sweep(self.table, v, max(self.table.noise(largest(v)), tie))
            goal = max(goal, 2 * self.table.noise(check.size))  # Only now is the size of the values known.
            if check.spread <= goal:
                break
            residuals = np.abs(check.v - v)
            left = int(np.count_nonzero(residuals > goal / 2))
            if check.spread > spread / 4 and left > 0.9 * unsettled:
                break
            spread, unsettled, sources = check.spread, left, residuals >= residuals.max() / 2
        return check

    def _wave(self, v: Floats, order: Indices, layers: Indices, settled: float) -> None:
        table = self.table
        oldest, newest, budget = 0, 0, max(1, _ENTRIES_A_CALL * len(v) // table.cost)
        # A layer is cut where it would take longer than a call may.
        cuts = np.arange(0, len(v), budget, dtype=np.uint32)[1:]
        layers = np.insert(layers, np.searchsorted(layers, cuts), cuts) if len(cuts) else layers
        while oldest < len(layers) - 1:
            oldest, newest, backups = _advance(
                *table.arrays, table.discount, v, order, layers, oldest, newest, settled, budget
            )
            self.work += backups
            add_work(backups)
            report("Solving", int(layers[oldest]), len(v))

    def _layers(self, sources: Bools) -> tuple[Indices, Indices]:
        """The states, nearest to a source first, and where each layer starts. Those that reach none come last."""
        seen, order = sources.copy(), np.empty(len(sources), np.uint32)
        layers, found = np.zeros(len(sources) + 2, np.uint32), int(np.count_nonzero(sources))
        order[:found], depth = np.flatnonzero(sources), 0
        while layers[depth] < found:
            depth, found = _search(self._offsets, self._predecessors, seen, order, layers, depth, found)
        order[found:] = np.flatnonzero(~seen)
        layers[depth + 1] = len(order)
        return order, layers[: depth + 2].copy()


@kernel
def _list_predecessors(
    begin: int,
    end: int,
    first: Indices,
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    offsets: Indices,
    predecessors: Indices,
    filling: bool,
) -> None:
    """Count, or write down, the moves to other states that are at least half as likely as their row's likeliest."""
    one = np.uint64(1)
    for state in range(np.uint64(begin), np.uint64(end)):
        for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
            top = 0.0
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
                top = probabilities[entry] if probabilities[entry] > top and successors[entry] != state else top
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
                if 2 * probabilities[entry] >= top and successors[entry] != state:
                    after = successors[entry] + one
                    if filling:
                        predecessors[offsets[after]] = state
                        offsets[after] += 1
                    else:
                        offsets[after + one] += 1


@kernel
def _search(
    offsets: Indices, predecessors: Indices, seen: Bools, order: Indices, layers: Indices, depth: int, found: int
) -> tuple[int, int]:
    """Go on with a breadth-first search, for a while."""
    pause = found + _STATES_A_CALL
    while layers[depth] < found < pause:
        depth += 1
        layers[depth] = found
        for place in range(layers[depth - 1], layers[depth]):
            state = order[place]
            for link in range(offsets[state], offsets[state + 1]):
                if not seen[predecessors[link]]:
                    seen[predecessors[link]], order[found] = True, predecessors[link]
                    found += 1
    return depth, found


@kernel
def _advance(
    first: Indices,
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    v: Floats,
    order: Indices,
    layers: Indices,
    oldest: int,
    newest: int,
    settled: float,
    budget: int,
) -> tuple[int, int, int]:
    """Make passes over the window until about `budget` states have been updated."""
    n_layers, backups, one = len(layers) - 1, 0, np.uint64(1)
    while oldest < n_layers and budget > 0:
        restless = n_layers
        for layer in range(oldest, newest + 1 if newest < n_layers else n_layers):
            moved = 0.0
            for place in range(np.uint64(layers[layer]), np.uint64(layers[layer + 1])):
                state, best = order[place], -np.inf
                for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
                    total, stay = 0.0, 0.0
                    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
                        if successors[entry] == state:
                            stay += probabilities[entry]
                        else:
                            total += probabilities[entry] * v[successors[entry]]
                    value = rewards[row] + discount * total
                    if stay > 0:  # Repeating the row until it leaves is solved in closed form, if it ever leaves.
                        leave = 1 - discount * stay
                        value = value / leave if leave > 1e-13 else -np.inf
                    best = value if value > best else best
                    backups += 1
                if best > -np.inf:
                    moved = abs(best - v[state]) if abs(best - v[state]) > moved else moved
                    v[state] = best if abs(best) > 1e-300 else 0.0  # Arithmetic on denormal numbers is slow.
                budget -= 1
            if moved > settled and layer < restless:
                restless = layer
        # The layer before the first restless one stays too, since it has yet to see that change.
        keep = restless - 1 if restless < n_layers else newest + 1
        newest += 1
        oldest = min(max(oldest, keep, newest - _WINDOW), n_layers)
    return oldest, newest, backups
