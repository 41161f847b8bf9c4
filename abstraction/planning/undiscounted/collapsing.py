"""Copies of a table with its states merged or renumbered."""

from typing import Any, cast

import numpy as np

from abstraction.planning.methods.table import Arrays, Indices, Table
from abstraction.runtime import Bools, Floats, Ints, frozen, interruptibly, kernel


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
    new = Arrays(first, starts, successors, np.empty(n_entries), np.empty(n_rows))
    ends, origins, choices = (
        np.empty(n_rows),
        np.empty(n_rows, np.int64),
        (order, labels.astype(np.uint32), kept, rests),
    )
    used = interruptibly(lambda: _copy(table.arrays, table.ends, *choices, new, ends, origins), table.cost // 10)
    new = new._replace(successors=new.successors[:used], probabilities=new.probabilities[:used])
    return Table._surveyed(Arrays._make(frozen(part) for part in cast(Any, new)), frozen(ends), 1.0), origins


@kernel
def _copy(
    old: Arrays,
    old_ends: Floats,
    order: Indices,
    labels: Indices,
    kept: Bools,
    rests: Bools,
    new: Arrays,
    ends: Floats,
    origins: Ints,
) -> int:
    count, used, one = np.uint64(0), np.uint64(0), np.uint64(1)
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
            new.rewards[count], ends[count], origins[count], new.starts[count + one] = 0.0, 1.0, -1, used
            count += one
        new.first[label + one] = count
    return int(used)
