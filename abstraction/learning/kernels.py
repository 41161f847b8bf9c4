"""The compiled steps of Q-learning. A row of the tables is one block at one number of steps to go.

The kernels draw nothing themselves: they are handed uniform numbers, so a run is the same however it is cut up.
"""

from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from abstraction.runtime import Floats, Ints, kernel

_Function = TypeVar("_Function")


def _inlined(function: _Function) -> _Function:
    """A part of a kernel that allocates nothing, so need not count references to every table at every step."""
    return cast(_Function, register_jitable(forceinline=True, _nrt=False)(function))


ENDED = -1
"""The next row after a step that ends the episode."""


class Tables(NamedTuple):
    """What a learner remembers. All but `greedy` are (rows, A)."""

    q: Floats  # −inf where the action is illegal, or is known to risk a dead end.
    greedy: Ints  # Changes only for a strictly better action, so that a tie never closes an end component.
    visits: Ints
    turns: Ints  # How often the error has changed its sign.
    last_error: Floats


class Rates(NamedTuple):
    """The step size is visits^−power, or (1 + turns/2)^−0.75 if `power` is 0."""

    discount: float
    power: float


@_inlined
def update(tables: Tables, rates: Rates, row: int, action: int, reward: float, next_row: int) -> None:
    q, greedy, visits, turns, last_error = tables
    target = reward if next_row == ENDED else reward + rates.discount * q[next_row, greedy[next_row]]
    error = target - q[row, action] if q[row, action] > -np.inf else 0.0
    visits[row, action] += 1
    if target == -np.inf or q[row, action] == -np.inf:  # One sight of a dead end settles the matter.
        q[row, action] = -np.inf
    elif rates.power > 0:
        q[row, action] += error * float(visits[row, action]) ** -rates.power
    else:
        root = np.sqrt(1 + turns[row, action] / 2)
        q[row, action] += error / (root * np.sqrt(root))
        # Counted after the step: a step size that depended on its own error would bias the limit.
        if error != 0:
            turns[row, action] += last_error[row, action] * np.sign(error) < 0
            last_error[row, action] = error
    best, most = greedy[row], q[row, greedy[row]]
    for other in range(q.shape[1]):
        best, most = other if q[row, other] > most else best, max(most, q[row, other])
    greedy[row] = best


@_inlined
def explore(q: Floats, row: int, floor: float, draw: float) -> int:
    """One of the legal actions worth at least `floor`, all equally likely."""
    n_choices = 0
    for action in range(q.shape[1]):
        n_choices += q[row, action] >= floor
    skip, chosen = min(int(draw * n_choices), n_choices - 1), 0
    for action in range(q.shape[1]):  # No early exit: it would be mispredicted at most steps.
        skip -= q[row, action] >= floor
        chosen += skip >= 0
    return chosen


@_inlined
def first_above(totals: Floats, low: Any, high: Any, draw: float) -> Any:
    """The first index in low..high − 1 whose running total is above `draw`, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        if totals[middle] > draw:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def running_totals(starts: NDArray[np.uint32], probabilities: Floats, ends: Floats, totals: Floats) -> None:
    """Sum the probabilities along each row of a CSR table."""
    for pair in range(len(ends)):
        total = 0.0
        for entry in range(starts[pair], starts[pair + 1]):
            total += probabilities[entry]
            totals[entry] = total
        if ends[pair] == 0 and total > 0:  # Rounding must not end an episode.
            totals[starts[pair + 1] - 1] = 1.0


class Table(NamedTuple):
    """An enumerated model, laid out for drawing."""

    starts: NDArray[np.uint32]
    successors: NDArray[np.uint32]
    totals: Floats
    rewards: Floats
    start_totals: Floats
    labels: Ints
    n_blocks: int
    horizon: int  # 0 for none.


ANY_LEGAL = -np.finfo(float).max


@kernel
def walk(
    table: Table,
    tables: Tables,
    rates: Rates,
    behaviour: Floats,
    epsilon: float,
    restart: float,
    draws: Floats,
    position: Ints,
) -> None:
    """Take a step for each row of `draws`, from `position`: the state (or ENDED) and the steps to go less one.

    `behaviour` holds the running totals of each state's action probabilities, flat; if empty, act ε-greedily.
    """
    starts, successors, totals, rewards, start_totals, labels, n_blocks, horizon = table
    q, greedy = tables.q, tables.greedy
    n_states, n_actions = rewards.shape
    state, stage = position[0], position[1]
    for step in range(len(draws)):
        if state == ENDED:
            state, stage = first_above(start_totals, 0, n_states - 1, draws[step, 0]), max(horizon - 1, 0)
        row, first = stage * n_blocks + labels[state], state * n_actions
        if q[row, greedy[row]] == -np.inf:  # There is nothing to learn in a dead end.
            state = ENDED
            continue
        if len(behaviour):
            action = first_above(behaviour, first, first + n_actions - 1, draws[step, 1]) - first
        else:
            floor = ANY_LEGAL if draws[step, 4] < epsilon else q[row, greedy[row]]
            action = explore(q, row, floor, draws[step, 1])
        past = np.int64(starts[first + action + 1])
        entry = first_above(totals, np.int64(starts[first + action]), past, draws[step, 2])
        reward, next_row = rewards[state, action], ENDED
        if entry == past or (horizon > 0 and stage == 0):
            state = ENDED
        else:
            state, stage = np.int64(successors[entry]), max(stage - 1, 0)
            next_row = stage * n_blocks + labels[state]
        update(tables, rates, row, action, reward, next_row)
        if draws[step, 3] < restart:
            state = ENDED
    position[0], position[1] = state, stage


@kernel
def update_each(tables: Tables, rates: Rates, rows: Ints, actions: Ints, rewards: Floats, next_rows: Ints) -> None:
    for step in range(len(rows)):
        update(tables, rates, rows[step], actions[step], rewards[step], next_rows[step])
