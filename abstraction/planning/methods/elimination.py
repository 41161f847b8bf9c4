"""Incomplete LU factors of I − γP for a Markov chain, by eliminating the states of one component after another.

The matrix is an M-matrix, so it needs no pivoting. Weights below a threshold are dropped, as in ILUT (Saad, Iterative
Methods for Sparse Linear Systems, 2003, section 10.4). The threshold rises as the allowed work is used up: chains,
cycles and narrow bands are factored exactly, and no chain can take more than its allowance.
"""

from collections.abc import Callable

import numpy as np

from abstraction.planning.methods.components import components
from abstraction.planning.methods.table import ROUNDING, TINY, Indices, Table
from abstraction.runtime import Floats, add_work, interruptibly, kernel

_FILL_COST = 4  # Storing an entry counts as this many multiplications, which bounds the memory too.
_WIDE = 16  # A row's further entries earn no allowance: they are small, and quick to sweep.

_Factors = tuple[Indices, Indices, Indices, Indices, Floats, Floats]
"""The order and bounds of the components; the marks at which the i-th state's rows of L and U start, at 2i and 2i + 1;
their columns and weights; and the inverses of the pivots."""


def factored(chain: Table, effort: int) -> Callable[[Floats], Floats]:
    """Returns a function that roughly solves (I − γP)x = b, made with at most `effort` multiplications an entry."""
    size, parts = chain.n_states, components(chain, postorder=not is_banded(chain))
    room = min(min(chain.cost, _WIDE * size) * effort // _FILL_COST + 2 * chain.cost, 2**32 - 1)
    marks, row, lists = np.zeros(2 * size + 1, np.uint32), np.zeros(size), np.empty((3, size + 1), np.uint32)
    factors = (*parts, marks, np.empty(room, np.uint32), np.empty(room), np.empty(size))
    lists[0, parts.order] = np.arange(size, dtype=np.uint32)
    interruptibly(lambda: _eliminate(chain, factors, row, lists, effort), chain.cost * effort // 10)
    add_work(size)

    def solve(right: Floats) -> Floats:
        _substitute(factors, right, np.empty(size), x := np.empty(size))
        add_work(size)
        return x

    return solve


def is_banded(chain: Table) -> bool:
    """Returns whether the middle states lead only to states near them. Then their own order causes the least fill."""
    size, starts = chain.n_states, chain.starts
    reached = chain.successors[starts[size // 2] : starts[size // 2 + size // 64]]
    return bool(((reached > size // 4) & (reached < 3 * size // 4)).all())


@kernel
def _eliminate(chain: Table, factors: _Factors, row: Floats, lists: Indices, effort: int) -> None:
    """`row` gathers a state's weights. `touched` lists those that are set, `earlier` those left to eliminate."""
    (starts, successors, probabilities), (order, bounds, marks, columns, weights, inverses) = chain[1:4], factors
    places, touched, earlier = lists[0], lists[1], lists[2]
    zero, one, two = np.uint64(0), np.uint64(1), np.uint64(2)
    used, spent, allowed, room = zero, 0.0, 0.0, 1 / (len(columns) - len(order))
    for part in range(len(bounds) - 1):
        for i in range(np.uint64(bounds[part]), np.uint64(bounds[part + 1])):
            begin, end = np.uint64(starts[order[i]]), np.uint64(starts[order[i] + one])
            allowed += effort * min(float(end - begin + one), _WIDE)
            share = max(spent / allowed, used * room, 1e-5)
            drop, count, head, tail, own = (share * share * share) ** 2, zero, zero, zero, True
            while True:  # Add the state's own row, then in place of each earlier state that state's row of U.
                for entry in range(begin, end):
                    j = places[successors[entry]] if own else columns[entry]
                    weight = chain.discount * probabilities[entry] if own else share * weights[entry]
                    if j < bounds[part]:  # That value is final before this component is reached.
                        columns[used], weights[used] = j, weight
                        used += np.uint64(drop < 1)
                    elif weight > 0:
                        before = row[j]
                        row[j], touched[count] = before + weight, j
                        count += np.uint64(before == 0)
                        if j < i and before <= drop < before + weight:
                            slot, tail = tail, tail + one
                            while slot > head and earlier[slot - one] > j:
                                earlier[slot], slot, spent = earlier[slot - one], slot - one, spent + 0.25
                            earlier[slot] = j
                if head == tail:
                    break
                k, head, own = np.uint64(earlier[head]), head + one, False
                begin, end, share = np.uint64(marks[two * k + one]), np.uint64(marks[two * k + two]), row[k]
                columns[used], weights[used], used = k, share, used + one
                spent += float(end - begin) + _FILL_COST
            marks[two * i + one], inverses[i] = used, 1 / max(1 - row[i], ROUNDING)
            for place in range(count):
                j = touched[place]
                if j > i and row[j] > drop:
                    columns[used], weights[used], used = j, row[j] * inverses[i], used + one
                    spent += _FILL_COST
                row[j] = 0
            marks[two * i + two] = used


@kernel
def _substitute(factors: _Factors, right: Floats, ordered: Floats, x: Floats) -> None:
    (order, bounds, marks, columns, weights, inverses), one, two = factors, np.uint64(1), np.uint64(2)
    for part in range(len(bounds) - 1):
        begin, end = np.uint64(bounds[part]), np.uint64(bounds[part + 1])
        for upper in np.uint64(0), one:  # Forwards through L, then back through U.
            for count in range(end - begin):
                i = end - one - count if upper else begin + count
                total = ordered[i] if upper else right[order[i]]
                for entry in range(np.uint64(marks[two * i + upper]), np.uint64(marks[two * i + upper + one])):
                    total += weights[entry] * ordered[columns[entry]]
                x[order[i]] = ordered[i] = total * (1 if upper else inverses[i]) if abs(total) > TINY else 0.0
