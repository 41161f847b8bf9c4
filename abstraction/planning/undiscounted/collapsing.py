"""Copies of a table with its states merged or renumbered."""

from typing import Any

import numpy as np

from abstraction.planning.methods.table import Arrays, Indices, Table
from abstraction.runtime import Bools, Floats, Ints, interruptibly, kernel


def collapse(
    table: Table, labels: Ints, kept: Bools, resting: Bools | Ints | None = None, order: Indices | None = None
) -> tuple[Table, Ints]:
    """Returns a table with a state per label and the `kept` rows, and the origin of each of its rows.

    Each label that has a `resting` state gets a last row that pays 0 and ends, whose origin is −1. `order` sorts the
    states by label, if that is known. Entries that now share a successor stay apart, since adding them would round.
    """
    rests = np.zeros(int(labels.max()) + 1, bool)
    rests[labels[resting if resting is not None else slice(0)]] = True
    order = np.argsort(labels, kind="stable").astype(np.uint32) if order is None else order
    n_rows, n_entries = int(np.count_nonzero(kept) + np.count_nonzero(rests)), len(table.arrays.successors)
    first, starts, successors = (np.zeros(size, np.uint32) for size in (len(rests) + 1, n_rows + 1, n_entries))
    probabilities, rewards, ends = np.empty(n_entries), np.zeros(n_rows), np.ones(n_rows)
    new, origins = Arrays(first, starts, successors, probabilities, rewards), np.full(n_rows, -1)
    choice = (order, labels.astype(np.uint32), kept, rests)
    interruptibly(lambda: _copy(table.arrays, table.ends, choice, new, ends, origins), table.cost // 10)
    return Table.from_arrays(new.trimmed(), ends, table.discount), origins


def restricted(table: Table, kept: Bools, resting: Bools | Ints | None = None) -> tuple[Table, Ints]:
    """Returns `collapse`, with no states merged."""
    states = np.arange(table.n_states, dtype=np.uint32)
    return collapse(table, states, kept, resting, states)


@kernel
def _copy(old: Arrays, old_ends: Floats, choice: Any, new: Arrays, ends: Floats, origins: Ints) -> None:
    (order, labels, kept, rests), count, used, one = choice, np.uint64(0), np.uint64(0), np.uint64(1)
    for place in range(len(order)):
        state, label = order[place], labels[order[place]]
        for row in range(np.uint64(old.first[state]), np.uint64(old.first[state + one])):
            if kept[row]:
                for entry in range(np.uint64(old.starts[row]), np.uint64(old.starts[row + one])):
                    new.successors[used] = labels[old.successors[entry]]
                    new.probabilities[used], used = old.probabilities[entry], used + one
                new.rewards[count], ends[count], origins[count] = old.rewards[row], old_ends[row], row
                count += one
                new.starts[count] = used
        if rests[label] and (place + 1 == len(order) or labels[order[place + 1]] != label):
            new.starts[count + one], count = used, count + one
        new.first[label + one] = count
