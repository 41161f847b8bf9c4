"""Split blocks by columns of numbers, with no rounding.

Blocks are first split at the gaps between sorted values, which never parts two states that differ only by noise. A
block that is still too wide is then cut from its lowest value upwards, so closeness never chains. Both steps look at
values alone, so the order of the states does not matter. A column costs at most one sort.
"""

from collections.abc import Callable, Iterable

import numpy as np

from abstraction.partitions.blocks.labels import count_blocks, in_company, renumbered
from abstraction.runtime.arrays import Bools, Floats, Ints
from abstraction.runtime.compiled import kernel

Columns = Callable[[], Iterable[Floats]]
"""Gives columns with a number per state, as often as it is called: a long horizon has too many to hold at once."""


def group(labels: Ints, columns: Columns, width: float) -> Ints:
    """Split blocks until, in every column, any two states of a block differ by at most `width`."""
    blocks = _OpenBlocks(labels)
    # A later column can open gaps in an earlier one, hence the second pass.
    for at_gaps in (True, True, False):
        if blocks.split(columns(), width, at_gaps):
            break
    return blocks.labels()


def separate(labels: Ints, columns: Iterable[Floats], gap: float) -> Ints:
    """Split blocks only where consecutive values differ by more than `gap`."""
    blocks = _OpenBlocks(labels)
    blocks.split(columns, gap, at_gaps=True)
    return blocks.labels()


def too_wide(labels: Ints, values: Floats, width: float) -> Bools:
    """Whether each block holds two values more than `width` apart. Equal infinities are not apart."""
    low = np.full(count_blocks(labels), np.inf)
    high = -low
    np.minimum.at(low, labels, values)
    np.maximum.at(high, labels, values)
    with np.errstate(invalid="ignore"):
        return high - low > width


class _OpenBlocks:
    """The states that still share a block, and their blocks. A state on its own needs no more work."""

    def __init__(self, labels: Ints) -> None:
        self.n_states = len(labels)
        self.states: Ints = np.arange(len(labels))
        self.blocks = labels.astype(np.int64)
        self._drop_lone_states()

    def split(self, columns: Iterable[Floats], width: float, at_gaps: bool) -> bool:
        """Split by each column in turn, and say whether every block is now known to be narrow."""
        narrow = True
        for column in columns:
            if not len(self.states):
                return True
            values = np.array(column, float) if len(self.states) == self.n_states else column[self.states]
            wide = too_wide(self.blocks, values, width)
            if wide.any():
                order = np.argsort(values)
                _cut(self.blocks, values, order, float(width), at_gaps, np.full(len(wide), -1), np.empty(len(wide)))
                self._drop_lone_states()
                narrow = False
        return narrow

    def labels(self) -> Ints:
        codes = np.arange(self.n_states)
        if not len(self.states):
            return codes
        codes[self.states] = self.n_states + self.blocks
        return renumbered(codes)

    def _drop_lone_states(self) -> None:
        shared = in_company(self.blocks)
        if not shared.all():
            self.states, self.blocks = self.states[shared], renumbered(self.blocks[shared])


@kernel
def _cut(blocks: Ints, values: Floats, order: Ints, width: float, at_gaps: bool, part: Ints, anchor: Floats) -> None:
    """Walk up the values, starting a new part of a block when its anchor is more than `width` behind."""
    count = len(part)
    for i in order:
        block, value = blocks[i], values[i]
        if part[block] < 0:
            part[block], anchor[block] = block, value
        elif value > anchor[block] + width:
            part[block], anchor[block] = count, value
            count += 1
        elif at_gaps:
            anchor[block] = value
        blocks[i] = part[block]
