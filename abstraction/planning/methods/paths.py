"""The exact values of a policy under which each state stays, ends, or moves to one other state.

Play then follows a path into a cycle. Such chains never mix, so sweeps are at their slowest, but a cycle's values have
a closed form and the others follow backwards along the paths, in the time of a few sweeps.
"""

import numpy as np
from numpy.typing import NDArray

from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Floats, add_work, in_pieces, interruptibly, kernel

_NEW, _ON_PATH, _DONE = 0, 1, 2
_TINY = 1e-300  # Arithmetic on denormal numbers is slow.


def path_values(table: Table, rows: Indices) -> Floats | None:
    """The values of the policy at a discount below 1, or None if one of its rows branches."""
    if table.width > 2:
        return None
    count = len(rows)
    v, weights, nexts = np.empty(count), np.empty(count), np.empty(count, np.uint32)
    if not all(in_pieces(_link, count, 3 * count, *table.arrays[1:], table.discount, rows, v, weights, nexts)):
        return None
    interruptibly(lambda: _add_up(v, weights, nexts, np.zeros(count, np.uint8), np.empty(count, np.uint32)), 3 * count)
    add_work(2 * count)
    return v


@kernel
def _link(
    begin: int,
    end: int,
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    rows: Indices,
    gains: Floats,
    weights: Floats,
    nexts: Indices,
) -> bool:
    """Write each state's equation as V = gain + weight·V(next), if that can be done."""
    for state in range(begin, end):
        stay, move, after = 0.0, 0.0, state
        for entry in range(starts[rows[state]], starts[rows[state] + 1]):
            if successors[entry] == state:
                stay += probabilities[entry]
            elif after == state:
                move, after = probabilities[entry], successors[entry]
            else:
                return False
        repeats = 1 / (1 - discount * stay)
        gains[state], weights[state], nexts[state] = rewards[rows[state]] * repeats, discount * move * repeats, after
    return True


@kernel
def _add_up(v: Floats, weights: Floats, nexts: Indices, marks: NDArray[np.uint8], path: Indices) -> None:
    """Turn the gains in `v` into values."""
    for start in range(len(v)):
        state, length = start, 0
        while marks[state] == _NEW:
            marks[state], path[length] = _ON_PATH, state
            state, length = nexts[state], length + 1
        value = v[state]
        if marks[state] == _ON_PATH:  # The path has closed a cycle.
            weight, member = weights[state], nexts[state]
            while member != state and weight > _TINY:
                value += weight * v[member]
                weight, member = weight * weights[member], nexts[member]
            value /= 1 - weight
        for place in range(length - 1, -1, -1):
            state = path[place]
            value = v[state] + weights[state] * value
            value = value if abs(value) > _TINY else 0.0
            v[state], marks[state] = value, _DONE
