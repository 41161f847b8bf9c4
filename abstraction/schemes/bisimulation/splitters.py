"""Partition refinement by splitters, in O(m log n) steps for m transitions, plus sorting.

A splitter is a block. Every pair (state, action) has a probability of entering it, and blocks are split at the gaps
between those probabilities. When a block splits, its largest part keeps its number and the others get new numbers. Each
new number is used once as a splitter; the probability of entering the largest part follows by subtraction. So a state
is in at most log₂ n splitters, and the list of splitters still to do is just the numbers from `splitter` on.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from abstraction.blocks import count_blocks, in_company, renumbered
from abstraction.core import TOLERANCE
from abstraction.runtime import Bools, Floats, Ints, interruptibly, kernel, report
from abstraction.tabular import MDP

# A refinable partition is one uint32 array, so that a call passes one reference. These are its rows.
# For an element: its BLOCK, and its PLACE in ORDER, which lists the elements block by block.
# For a block: its range START to STOP in ORDER, how many at its front are MARKED, and the PARENT that it split from.
# TOUCHED lists the blocks with marks, and COUNT holds the number of blocks in its first cell.
BLOCK, PLACE, ORDER, START, STOP, MARKED, PARENT, TOUCHED, COUNT = range(9)

_RARE_SHARE = 1e-6  # Probabilities differ if they do by this share of their size, and by more than noise.
_NOISE = 1e-14
_Gap = tuple[float, float]  # The widest gap that parts nothing: as it is, and as a share.

_STEPS_PER_CALL = 2_000_000
_signed = cast(Callable[[Any], int], np.int64)  # One type for all arguments, or `_split` compiles several times.


class Refined(NamedTuple):
    """A stable partition. `slack` bounds the L1 distance between block distributions that were taken as equal."""

    labels: Ints
    pair_classes: Ints | None
    slack: float


class _Work(NamedTuple):
    """The transitions by successor, and scratch arrays, which take memory only as far as they are used."""

    starts: Ints
    pairs: Ints
    probabilities: Floats
    mass: Floats  # Each pair's probability of entering the splitter.
    touched: Ints  # The elements with some mass.
    keys: Floats  # The masses by place in ORDER, for sorting.
    spread: Floats  # One cell: the widest range of masses that was left together.


def probability_column(probabilities: Floats) -> tuple[Floats, Floats]:
    """Probabilities with the radii within which rare ones are equal."""
    return probabilities, (_RARE_SHARE * probabilities + _NOISE) / 2


def has_rare_moves(mdp: MDP) -> bool:
    """Whether some probability is so small that the absolute tolerance would hide a fair share of it."""
    rarest = min(mdp.transitions.data.min(initial=1.0), mdp.ends.min(initial=1.0, where=mdp.ends > 0))
    return bool(rarest * _RARE_SHARE < TOLERANCE)


def refine(mdp: MDP, labels: Ints, gap: float, pair_classes: Ints | None = None, exact: bool = True) -> Refined:
    """Split blocks until no splitter shows a gap above `gap`. The caller has already compared the ends.

    Without `pair_classes`, states are compared action by action. With them, pairs are split into classes too, and
    states are compared by their sets of classes. Pairs in class 0 are ignored. If `exact`, rare moves are compared at
    their own scale.
    """
    n_states, n_actions = mdp.rewards.shape
    if count_blocks(labels) == n_states:
        return Refined(labels, pair_classes, 0.0)
    n_pairs, spread = n_states * n_actions, np.zeros(1)
    scratch = np.zeros(n_pairs), np.empty(n_pairs, np.uint32), np.empty(n_pairs)
    work = _Work(*_entering(mdp, in_company(labels)), *scratch, spread)
    states = _refinable(_largest_first(labels))
    gaps = float(gap), _RARE_SHARE if exact else np.inf
    step: Callable[..., tuple[int, bool]] = _refine_by_action
    others: list[Any] = [np.zeros(n_actions, np.int64)]
    if pair_classes is not None:
        classes = _refinable(pair_classes)
        step, others = _refine_by_class, [classes, np.zeros(n_states), np.ones(1, np.int64)]
        pair_classes = classes[BLOCK, :-1]
    # A rare move is lost in a subtraction from 1, so then every block is a splitter, again until none splits.
    again, count = exact and has_rare_moves(mdp), 0
    while not count or (again and count < states[COUNT, 0] < n_states):
        splitter, finished, count = int(not again), False, int(states[COUNT, 0])
        while not finished:
            splitter, finished = step(states, splitter, work, gaps, *others)
            report("Refining blocks", splitter)
    del work, scratch
    # Two rows meet at most 2·length·(log n + 1) splitters, and each one's difference enters two blocks.
    slack = spread[0] * 4 * int(np.diff(mdp.transitions.indptr).max()) * (math.log2(n_states) + 1)
    return Refined(renumbered(states[BLOCK, :-1]), pair_classes, slack)


def _largest_first(labels: Ints) -> Ints:
    """Give the largest block the number 0, which is never a splitter."""
    sizes = np.bincount(labels)
    swapped = np.arange(len(sizes), dtype=np.uint32)
    swapped[0], swapped[sizes.argmax()] = sizes.argmax(), 0
    return swapped[labels]


def _refinable(labels: Ints) -> Ints:
    sizes = np.bincount(labels)
    blocks = np.zeros((COUNT + 1, len(labels) + 1), np.uint32)
    blocks[BLOCK, :-1] = labels
    blocks[START, : len(sizes)] = blocks[STOP, : len(sizes)] = np.cumsum(sizes) - sizes
    blocks[PARENT, : len(sizes)] = np.arange(len(sizes))
    blocks[COUNT, 0] = len(sizes)
    _lay_out(blocks)
    return blocks


def _entering(mdp: MDP, wanted: Bools) -> tuple[Ints, Ints, Floats]:
    """By successor, at least the wanted states' transitions: where its entries start, their pairs and probabilities."""
    table = mdp.transitions
    if wanted.mean() < 0.5:  # Otherwise the copy costs more than it saves.
        rows = np.flatnonzero(np.repeat(wanted, mdp.n_actions))
        columns = interruptibly(lambda: table[rows].tocsc(), table.nnz)
        return columns.indptr.astype(np.uint32), rows.astype(np.uint32)[columns.indices], columns.data
    columns = interruptibly(table.tocsc, table.nnz)
    return columns.indptr.view(np.uint32), columns.indices.view(np.uint32), columns.data


@kernel
def _lay_out(blocks: Ints) -> None:
    for element in range(blocks.shape[1] - 1):
        block = blocks[BLOCK, element]
        place = blocks[STOP, block]
        blocks[ORDER, place], blocks[PLACE, element], blocks[STOP, block] = element, place, place + 1


@kernel
def _refine_by_action(states: Ints, splitter: int, work: _Work, gap: _Gap, counts: Ints) -> tuple[int, bool]:
    """Use splitters for a while. `mass` and `touched` have a stretch of S cells for each action."""
    starts, pairs, probabilities, mass, touched, keys, spread = work
    n_states, n_actions, steps = states.shape[1] - 1, np.uint32(len(counts)), 0
    while splitter < states[COUNT, 0] < n_states:
        if steps > _STEPS_PER_CALL:
            return splitter, False
        for place in range(states[START, splitter], states[STOP, splitter]):
            successor = states[ORDER, place]
            for entry in range(starts[successor], starts[successor + 1]):
                state, action = np.uint32(pairs[entry] // n_actions), np.uint32(pairs[entry] % n_actions)
                cell = np.uint32(action * n_states + state)
                if mass[cell] == 0:
                    touched[action * n_states + counts[action]] = state
                    counts[action] += 1
                mass[cell] += probabilities[entry]
                steps += 1
        for column in range(len(counts)):
            if counts[column]:
                spread[0] = max(spread[0], _split(states, touched, mass, column * n_states, counts[column], keys, gap))
                counts[column] = 0
        splitter, steps = splitter + 1, steps + len(counts)
    return splitter, True


@kernel
def _refine_by_class(
    states: Ints, splitter: int, work: _Work, gap: _Gap, classes: Ints, offers: Floats, next_class: Ints
) -> tuple[int, bool]:
    """Use splitters for a while. A splitter splits classes of pairs, and each new class splits blocks of states."""
    starts, pairs, probabilities, mass, touched, keys, spread = work
    n_states, steps, offset = len(offers), 0, _signed(0)
    n_actions = np.uint32(len(mass) // n_states)
    while steps < _STEPS_PER_CALL:
        count = _signed(0)
        if next_class[0] < classes[COUNT, 0]:
            # A state with a pair in the new class may or may not keep one in the class that it split from.
            new = next_class[0]
            parent = classes[PARENT, new]
            for place in range(classes[START, new], classes[STOP, new]):
                state = np.uint32(classes[ORDER, place] // n_actions)
                if offers[state] == 0:
                    keeps = False
                    for pair in range(state * n_actions, state * n_actions + n_actions):
                        keeps |= classes[BLOCK, pair] == parent
                    touched[count], offers[state] = state, 2.0 if keeps else 1.0
                    count += 1
            # Mostly a whole block has changed alike, and seeing that is cheaper than a call.
            block, offer = states[BLOCK, touched[0]], offers[touched[0]]
            alike = count == states[STOP, block] - states[START, block]
            for i in range(count):
                alike &= states[BLOCK, touched[i]] == block and offers[touched[i]] == offer
            if alike:
                for i in range(count):
                    offers[touched[i]] = 0
            else:
                _split(states, touched, offers, offset, count, keys, (0.5, np.inf))
            next_class[0] += 1
        elif splitter < states[COUNT, 0] < n_states:
            for place in range(states[START, splitter], states[STOP, splitter]):
                successor = states[ORDER, place]
                for entry in range(starts[successor], starts[successor + 1]):
                    row = pairs[entry]
                    if mass[row] == 0:
                        if classes[BLOCK, row] == 0:
                            continue
                        touched[count] = row
                        count += 1
                    mass[row] += probabilities[entry]
            spread[0] = max(spread[0], _split(classes, touched, mass, offset, count, keys, gap))
            splitter += 1
        else:
            return splitter, True
        steps += 2 * count + 1
    return splitter, False


@kernel
def _split(blocks: Ints, touched: Ints, mass: Floats, offset: int, count: int, keys: Floats, gaps: _Gap) -> float:
    """Split by the masses of `count` touched elements, which are reset to 0 like all others. Both start at `offset`.

    Returns the widest range of masses that was left together.
    """
    n_touched, spread, (gap, share) = 0, 0.0, gaps
    for i in range(offset, offset + count):
        element = touched[i]
        block, key = blocks[BLOCK, element], mass[offset + element]
        mass[offset + element] = 0
        start, marked = blocks[START, block], blocks[MARKED, block]
        if blocks[STOP, block] - start > 1:
            if marked == 0:
                blocks[TOUCHED, n_touched] = block
                n_touched += 1
            front, place = start + marked, blocks[PLACE, element]
            other = blocks[ORDER, front]
            blocks[ORDER, place], blocks[PLACE, other] = other, place
            blocks[ORDER, front], blocks[PLACE, element], keys[front] = element, front, key
            blocks[MARKED, block] = marked + 1
    for i in range(n_touched):
        block = blocks[TOUCHED, i]
        start, stop = _signed(blocks[START, block]), _signed(blocks[STOP, block])
        unmarked = start + blocks[MARKED, block]
        blocks[MARKED, block] = 0
        low = high = keys[start]
        for place in range(start + 1, unmarked):
            low, high = min(low, keys[place]), max(high, keys[place])
        if high - low > min(gap, share * low + _NOISE) or (unmarked < stop and low <= gap):
            _sort_down(blocks, keys, start, unmarked)
        else:
            keys[start], keys[unmarked - 1] = high, low  # One part: only its ends matter.
        if unmarked < stop:
            keys[unmarked] = 0  # Stands for all the unmarked elements.

        # The first pass finds the largest part, and the second gives the others new numbers.
        last, largest, largest_size = min(unmarked, stop - 1), start, 0
        for numbering in range(2):
            first = start
            for place in range(start, last + 1):
                if place == last or keys[place] - keys[place + 1] > min(gap, share * keys[place] + _NOISE):
                    end = stop if place == last else place + 1
                    if not numbering:
                        spread = max(spread, keys[first] - keys[place])
                        if end - first > largest_size:
                            largest, largest_size = first, end - first
                    elif first != largest:
                        new = blocks[COUNT, 0]
                        blocks[COUNT, 0] = new + 1
                        blocks[START, new], blocks[STOP, new], blocks[PARENT, new] = first, end, block
                        for member in range(first, end):
                            blocks[BLOCK, blocks[ORDER, member]] = new
                    first = end
        blocks[START, block], blocks[STOP, block] = largest, largest + largest_size
    return spread


@kernel
def _sort_down(blocks: Ints, keys: Floats, start: int, stop: int) -> None:
    """Shell's sort of a range of ORDER by falling keys: short to compile, and quick on small ranges and on ties."""
    stride = stop - start
    while stride > 1:
        stride = (stride * 4 // 11) | 1
        for i in range(start + stride, stop):
            key, element, place = keys[i], blocks[ORDER, i], i
            while place - stride >= start and keys[place - stride] < key:
                keys[place], blocks[ORDER, place] = keys[place - stride], blocks[ORDER, place - stride]
                place -= stride
            keys[place], blocks[ORDER, place] = key, element
    for place in range(start, stop):
        blocks[PLACE, blocks[ORDER, place]] = place
