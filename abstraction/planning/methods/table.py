"""The form in which the methods take a model: a row per choice, and any number of rows per state."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.core import Tabular
from abstraction.runtime import Bools, Floats, Ints, frozen, interruptibly, kernel

ROUNDING = 2.0**-53  # The largest relative error of one floating-point operation.
TINY = 1e-300  # Values below this are set to 0, since arithmetic on denormal numbers is slow.

Indices = NDArray[np.uint32]


class Table(NamedTuple):
    """State s owns rows first[s] to first[s + 1], and row r the entries starts[r] to starts[r + 1]."""

    first: Indices
    starts: Indices
    successors: Indices
    probabilities: Floats
    rewards: Floats  # An illegal row pays −inf.
    ends: Floats
    discount: float
    n_states: int
    cost: int  # How many entries a full sweep reads.
    width: int  # The most entries in a row.
    leaks: bool  # Whether some row may end the episode.
    has_exits: bool  # Whether one has a fair chance to. Rarer ends act more like a discount than like a goal.

    def noise(self, size: float) -> float:
        """A bound on the round-off in one backup and its residual, if no value is larger than `size`."""
        return (self.width + 6) * ROUNDING * size

    def owners(self) -> Indices:
        """The state of each row."""
        return np.repeat(np.arange(self.n_states, dtype=np.uint32), np.diff(self.first))

    def moves(self) -> sp.csr_array:
        """The probabilities as a matrix with a row per row and a column per state. It shares our arrays."""
        parts = (self.probabilities, self.successors.view(np.int32), self.starts.view(np.int32))
        return sp.csr_array(parts, shape=(len(self.ends), self.n_states))

    def first_rows(self, allowed: Bools) -> Indices:
        """Each state's first allowed row, or the number of rows if it has none."""
        numbers = np.where(allowed, np.arange(len(allowed), dtype=np.uint32), np.uint32(len(allowed)))
        return np.minimum.reduceat(numbers, self.first[:-1])

    def paying(self, rewards: Floats) -> "Table":
        """The same rows with other rewards."""
        return self._replace(rewards=frozen(rewards))

    def following(self, rows: Ints) -> "Table":
        """Returns the Markov chain in which each state has only its row of `rows`, as a compact copy."""
        return _copied(self, begins := rows.astype(np.uint32), begins + 1, None, None, None)[0]

    def restricted(self, kept: Bools, resting: Bools | None = None) -> tuple["Table", Ints]:
        """Returns a copy with only the `kept` rows, and the origin of each of its rows.

        Each `resting` state gets a last row that pays 0 and ends, whose origin is −1.
        """
        return _copied(self, self.first[:-1], self.first[1:], kept, resting, None)

    def collapsed(self, labels: Ints, kept: Bools, resting: Bools | None = None) -> tuple["Table", Ints]:
        """`restricted`, with one state for each label. Entries that meet stay apart, since adding them would round."""
        order, bounds = np.argsort(labels, kind="stable"), np.append(0, np.bincount(labels).cumsum())
        table, origins = self.renumbered(order, labels, kept, resting if resting is None else resting[order])
        return table._replace(first=frozen(table.first[bounds]), n_states=len(bounds) - 1), origins

    def renumbered(self, order: Ints, labels: Ints, kept: Bools, resting: Bools | None = None) -> tuple["Table", Ints]:
        """`restricted`, with the states in `order`, and each move leading to the label of its successor."""
        return _copied(self, self.first.take(order), self.first[1:].take(order), kept, resting, labels)


def table_of(mdp: Tabular, legal: Ints | None = None) -> Table:
    """Returns a row for each pair of a state and an action, or only for those whose numbers are in `legal`."""
    (starts, successors, probabilities), rewards, ends = mdp.rows, mdp.rewards.ravel(), mdp.ends.ravel()
    first: Ints = np.arange(0, len(rewards) + 1, mdp.n_actions, dtype=np.uint32)
    if legal is not None:  # The other rows are empty, so no entry has to move.
        first, starts = legal.searchsorted(first), np.append(starts.take(legal), starts[-1])
        rewards, ends = rewards.take(legal), ends.take(legal)
    elif np.count_nonzero(mdp.available) < len(rewards):
        rewards = np.where(mdp.available.ravel(), rewards, -np.inf)
    return table_from((first, starts, successors), (probabilities, rewards, ends), mdp.discount)


def table_from(indices: tuple[Any, Any, Any], numbers: tuple[Floats, Floats, Floats], discount: float) -> Table:
    """Returns the table of these six arrays. They are frozen, since a writable one would compile every kernel again."""
    first, starts, successors = (frozen(array.astype(np.uint32, copy=False)) for array in indices)
    (probabilities, rewards, ends), width = map(frozen, numbers), int((starts[1:] - starts[:-1]).max(initial=0))
    sizes, ending = (len(first) - 1, len(successors) + len(ends), width), float(ends.max(initial=0))
    return Table(first, starts, successors, probabilities, rewards, ends, discount, *sizes, ending > 0, ending > 0.1)


def _copied(old: Table, begins: Indices, stops: Indices, kept: Any, resting: Any, labels: Any) -> tuple[Table, Ints]:
    """The table whose state s has the kept rows from begins[s] to stops[s], and their origins."""
    room = int((stops - begins).sum(dtype=np.uint32)) + (0 if resting is None else len(resting))
    entries, origins = min(room * old.width, len(old.successors)), np.empty(room, np.int32)
    first, starts, successors = (np.empty(size, np.uint32) for size in (len(begins) + 1, room + 1, entries))
    probabilities, rewards, ends = np.empty(entries), np.empty(room), np.empty(room)
    new = first, starts, successors, probabilities, rewards, ends, origins
    rows, used = interruptibly(lambda: _copy(old, begins, stops, kept, resting, labels, new), entries // 10)
    numbers = probabilities[:used], rewards[:rows], ends[:rows]
    return table_from((first, starts[: rows + 1], successors[:used]), numbers, old.discount), origins[:rows]


@kernel
def _copy(old: Table, begins: Indices, stops: Indices, kept: Any, resting: Any, labels: Any, new: Any) -> Any:
    (first, starts, successors, probabilities, rewards, ends, origins), one = new, np.uint64(1)
    count = used = first[0] = starts[0] = np.uint64(0)
    for state in range(np.uint64(len(begins))):
        for row in range(np.uint64(begins[state]), np.uint64(stops[state])):
            if kept is None or kept[row]:
                for entry in range(np.uint64(old.starts[row]), np.uint64(old.starts[row + one])):
                    successors[used] = old.successors[entry] if labels is None else labels[old.successors[entry]]
                    probabilities[used], used = old.probabilities[entry], used + one
                rewards[count], ends[count], origins[count] = old.rewards[row], old.ends[row] if old.leaks else 0, row
                starts[count + one], count = used, count + one
        if resting is not None and resting[state]:
            rewards[count], ends[count], origins[count] = 0, 1, -1
            starts[count + one], count = used, count + one
        first[state + one] = count
    return count, used
