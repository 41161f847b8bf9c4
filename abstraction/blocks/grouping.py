"""Split blocks by columns of numbers, with no rounding.

Blocks are first split at the gaps between sorted values, which never parts two states that differ only by noise. A
block that is still too wide is then cut from its lowest value upwards, so closeness never chains. Both steps look at
values alone, so the order of the states does not matter. Each pass over a column costs at most one sort.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from abstraction.blocks.labels import count_blocks, renumbered
from abstraction.runtime import Bools, Floats, Ints, kernel

Column = Floats | tuple[Floats, Floats]
"""A number for each state; or a number and a radius, where distances count only from the edge of that interval."""

Columns = Callable[[], Iterable[Column]]
"""Gives columns, as often as it is called: a long horizon has too many to hold at once.

Numbers with radii may come stacked, as two arrays (columns, S).
"""

_BUCKETS = 1024


def group(labels: Ints, columns: Columns, width: float) -> Ints:
    """Split blocks until, in every column, any two states of a block differ by at most `width`."""
    blocks = _OpenBlocks(labels)
    if not blocks.split(columns(), float(width), at_gaps=True):
        blocks.split(columns(), float(width), at_gaps=False)
    return blocks.labels()


def separate(labels: Ints, columns: Iterable[Column], gap: float) -> Ints:
    """Split blocks only where consecutive values differ by more than `gap`."""
    blocks = _OpenBlocks(labels)
    blocks.split(columns, float(gap), at_gaps=True)
    return blocks.labels()


def too_wide(labels: Ints, column: Column, width: float) -> Bools:
    """Whether each block holds two values more than `width` apart. Equal infinities are not apart."""
    low, high = _ranges(np.require(labels, np.int64, ["C", "W"]), count_blocks(labels), *edges(column))
    return high > low + width


def edges(column: Column, states: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
    """The lower and the upper ends of these states' intervals."""
    if isinstance(column, tuple):
        values, radii = column[0][states], column[1][states]
        return values - radii, values + radii
    values = np.require(column[states], float, ["C", "W"])
    return values, values


class _OpenBlocks:
    """The states that still share a block, and their blocks. A state on its own needs no more work."""

    def __init__(self, labels: Ints) -> None:
        self.n_states = len(labels)
        self.states: Ints | slice = slice(None)
        self.blocks, self.count = labels.astype(np.int64), 0
        self._drop_lone_states()

    def split(self, columns: Iterable[Column], width: float, at_gaps: bool) -> bool:
        """Split by each column in turn, and say whether every block is now narrow."""
        narrow = True
        for column in self._unstacked(columns, width):
            if not self.count:
                return True
            values, tops = edges(column, self.states)
            low, high = _ranges(self.blocks, self.count, values, tops)
            if not (high > low + width).any():
                continue
            if self.count * _BUCKETS <= len(values) and np.isfinite(low).all():
                low, high = self._split_by_buckets(values, tops, high > low + width, width)
            if (wide := high > low + width).any():
                order = np.argsort(values) if wide.all() else _sorted_subset(values, wide[self.blocks])
                narrow &= _cut(self.blocks, values, tops, order, width, at_gaps, np.full(len(wide), -1), low, high)
            del values, tops
            self._drop_lone_states()
        return narrow

    def labels(self) -> Ints:
        if isinstance(self.states, slice):
            return renumbered(self.blocks)
        codes = np.arange(self.n_states)
        if not self.count:
            return codes
        codes[self.states] = self.n_states + self.blocks
        return renumbered(codes)

    def _unstacked(self, columns: Iterable[Column], width: float) -> Iterator[Column]:
        """Where columns are short, one test of a whole stack drops those in which every block is narrow."""
        for column in columns:
            if not isinstance(column, tuple) or column[0].ndim == 1:
                yield column
            elif self.n_states > _BUCKETS or not self.count:
                yield from zip(*column, strict=True)
            else:
                values, radii = column
                blocks = self.blocks + self.count * np.arange(len(values))[:, None]
                wide = too_wide(blocks.ravel(), (values[:, self.states].ravel(), radii[:, self.states].ravel()), width)
                yield from ((values[i], radii[i]) for i in np.unique(np.flatnonzero(wide) // self.count))

    def _split_by_buckets(self, values: Floats, tops: Floats, wide: Bools, gap: float) -> tuple[Floats, Floats]:
        """Split at the gaps that a histogram shows, and return the new ranges. With few values, no sort is left."""
        low, high = _ranges(self.blocks, self.count, values, values)
        scales = np.divide(_BUCKETS - 1, high - low, out=np.zeros(len(low)), where=wide & (high > low + 1e-300))
        _into_buckets(self.blocks, values, low, scales)
        lows, highs = _ranges(self.blocks, self.count * _BUCKETS, tops, values)
        filled = np.flatnonzero(lows <= highs)
        lows, highs = lows[filled], highs[filled]
        opens = np.append(True, (lows[1:] > highs[:-1] + gap) | (np.diff(filled // _BUCKETS) > 0))
        parts = np.zeros(self.count * _BUCKETS, np.int64)
        parts[filled] = np.cumsum(opens) - 1
        self.blocks = parts[self.blocks]
        return _ranges(self.blocks, int(opens.sum()), values, tops)

    def _drop_lone_states(self) -> None:
        is_shared = np.bincount(self.blocks) > 1
        self.count = int(is_shared.sum())
        if self.count < len(is_shared):
            kept = np.flatnonzero(is_shared[self.blocks])
            self.states = kept if isinstance(self.states, slice) else self.states[kept]
            self.blocks = (np.cumsum(is_shared) - 1)[self.blocks[kept]]


def _sorted_subset(values: Floats, wanted: Bools) -> Ints:
    positions = np.flatnonzero(wanted)
    return positions[np.argsort(values[positions])]


def _ranges(blocks: Ints, count: int, values: Floats, tops: Floats) -> tuple[Floats, Floats]:
    """The least of `tops` and the largest of `values` in each block."""
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    _widen(blocks, values, tops, low, high)
    return low, high


@kernel
def _widen(blocks: Ints, values: Floats, tops: Floats, low: Floats, high: Floats) -> None:
    for i in range(len(blocks)):
        if tops[i] < low[blocks[i]]:
            low[blocks[i]] = tops[i]
        if values[i] > high[blocks[i]]:
            high[blocks[i]] = values[i]


@kernel
def _into_buckets(blocks: Ints, values: Floats, low: Floats, scales: Floats) -> None:
    for i in range(len(blocks)):
        blocks[i] = blocks[i] * _BUCKETS + int((values[i] - low[blocks[i]]) * scales[blocks[i]])


@kernel
def _cut(
    blocks: Ints,
    values: Floats,
    tops: Floats,
    order: Ints,
    width: float,
    at_gaps: bool,
    part: Ints,
    lowest: Floats,
    last: Floats,
) -> bool:
    """Walk up the values. A block's next part starts `width` past its last value, or else past its part's lowest.

    Returns whether all the parts are narrow.
    """
    count, narrow = len(part), True
    for i in order:
        block, value = blocks[i], values[i]
        if part[block] < 0:
            part[block], last[block] = block, -np.inf
        elif value > lowest[block] + width:
            if at_gaps and value <= last[block] + width:
                narrow = False
            else:
                part[block], lowest[block] = count, np.inf
                count += 1
        blocks[i], lowest[block], last[block] = part[block], min(lowest[block], tops[i]), max(last[block], tops[i])
    return narrow
