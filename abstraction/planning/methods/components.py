"""Orders in which to back up the states: strongly connected components, and layers of distance to a goal.

The components are found as in Pearce, A space-efficient algorithm for finding strongly connected components, 2016,
a form of Tarjan's algorithm. SciPy's does not promise an order.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Bools, Ints, interruptibly, kernel

_LAST = 2**32 - 1


class Parts(NamedTuple):
    """Some states in order. Part i is order[bounds[i]:bounds[i + 1]]."""

    order: Indices
    bounds: Indices

    @classmethod
    def whole(cls, size: int) -> Self:
        """Returns all the states as one part, in their own order."""
        return cls(np.arange(size, dtype=np.uint32), np.array([0, size], np.uint32))

    def labels(self) -> Indices:
        """Returns the number of each state's part."""
        labels = np.empty_like(self.order)
        labels[self.order] = np.repeat(np.arange(len(self.bounds) - 1, dtype=np.uint32), np.diff(self.bounds))
        return labels

    def reached(self) -> Bools:
        """For `layers`, returns the states that can reach a goal."""
        return self.labels() < len(self.bounds) - 2


def components(table: Table, postorder: bool = False, most: int = _LAST) -> Parts:
    """Returns the components of the graph of all moves, each of which leads only to those before it.

    Within one, the states keep their own order, which usually has neighbours close together. In `postorder` only a move
    that closes a cycle leads to a later state. At a component of over `most` states it may give up and return one part.
    """
    size, spans, successors = table.n_states, table.starts[table.first], table.successors
    parts, spare = Parts(np.empty(size, np.uint32), np.zeros(size + 1, np.uint32)), np.zeros((6, size), np.uint32)
    count = interruptibly(lambda: _depth_first(spans, successors, parts, spare, postorder, most), size)
    return Parts(parts.order, parts.bounds[: count + 1]) if count >= 0 else Parts.whole(size)


def layers(table: Table, goals: Bools) -> Parts:
    """Returns the states, nearest to a goal first, and where each distance starts. Those that reach none come last."""
    return attractor(table.starts[table.first], table.successors, ~goals)


def attractor(starts: Indices, targets: Indices, needs: Ints | Bools) -> Parts:
    """`layers` in any graph. Node i links to targets[starts[i]:starts[i + 1]], and is found after needs[i] of them."""
    size, goals, missing = len(needs), np.flatnonzero(needs == 0), needs.astype(np.int32)
    order, bounds = np.empty(size, np.uint32), np.zeros(size + 2, np.uint32)
    order[: len(goals)], links = goals, (np.ones(len(targets), bool), targets.view(np.int32), starts.view(np.int32))
    back = interruptibly(sp.csr_array(links, (size, size)).tocsc, len(targets) // 10)
    depth = interruptibly(lambda: _breadth_first(back.indptr, back.indices, missing, order, bounds, len(goals)), size)
    order[bounds[depth] :], bounds[depth + 1] = np.flatnonzero(missing), size
    return Parts(order, bounds[: depth + 2].copy())


@kernel
def _breadth_first(starts: Any, sources: Any, missing: Ints, order: Indices, bounds: Indices, found: int) -> int:
    depth = 0
    while bounds[depth] < found:
        bounds[depth + 1], depth = found, depth + 1
        for place in range(bounds[depth - 1], bounds[depth]):
            for entry in range(starts[order[place]], starts[order[place] + 1]):
                if missing[sources[entry]]:
                    missing[sources[entry]] -= 1
                    order[found], found = sources[entry], found + (missing[sources[entry]] == 0)
    return depth


@kernel
def _depth_first(spans: Indices, successors: Indices, parts: Parts, spare: Indices, postorder: bool, most: int) -> int:
    """lows[s] is 0 until s is met, then the least number that s is known to reach, then _LAST − its component."""
    lows, path, entries, numbers, waiting, filled = spare[0], spare[1], spare[2], spare[3], spare[4], spare[5]
    (order, bounds), count, met, n_waiting, placed = parts, 0, 0, 0, 0
    ahead, size, begins, ends = 0, len(order), spans[:-1], spans[1:]
    for sample in range(0, 0 if postorder else size, size // 64 + 1):
        if begins[sample] < ends[sample]:
            ahead += 1 if successors[begins[sample]] >= sample else -1
    for turn in range(size):
        root = size - 1 - turn if ahead > 0 else turn  # Starting where most moves lead keeps neighbours together.
        if lows[root]:
            continue
        depth, met = 0, met + 1
        path[0], entries[0], numbers[0], lows[root] = root, begins[root], met, met
        while depth >= 0:
            state, entry = path[depth], np.uint64(entries[depth])
            low, end = lows[state], np.uint64(ends[state])
            while entry < end and lows[successors[entry]]:
                low = lows[successors[entry]] if lows[successors[entry]] < low else low
                entry += np.uint64(1)
            lows[state] = low
            if depth >= most and low <= numbers[depth - most]:
                return -1
            if entry < end:  # The entry is read again on the way back.
                entries[depth], after = entry, successors[entry]
                depth, met = depth + 1, met + 1
                path[depth], entries[depth], numbers[depth], lows[after] = after, begins[after], met, met
                continue
            waiting[n_waiting], n_waiting = state, n_waiting + 1
            if low == numbers[depth]:
                while n_waiting and lows[waiting[n_waiting - 1]] >= low:
                    n_waiting, placed = n_waiting - 1, placed + 1
                    lows[waiting[n_waiting]] = _LAST - count
                for place in range(placed - bounds[count]):
                    order[bounds[count] + place] = waiting[n_waiting + place]
                bounds[count + 1], count = placed, count + 1
            depth -= 1
    for member in range(0 if postorder else size):
        part = _LAST - lows[member]
        order[bounds[part] + filled[part]], filled[part] = member, filled[part] + 1
    return count
