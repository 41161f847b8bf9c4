"""L1 distances between block distributions, in which the end of the episode counts as one more block."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from abstraction.blocks import count_blocks, in_company
from abstraction.core import Rows
from abstraction.runtime import Floats, Ints, frozen, kernel
from abstraction.tabular import MDP
from abstraction.tabular.quotient import averaging, into_blocks, pair_rows, shares

_ROUNDING = 1e-13
_ROWS_PER_CALL = 250_000


class FarPairs(NamedTuple):
    """Rows of the transition table, for one action in two states of a block, and the distance between them."""

    rows: Ints
    partners: Ints
    distances: Floats


class BlockDistributions:
    """Where each pair (state, action) leads, block by block. Pairs go by their row, s·A + a."""

    def __init__(self, mdp: MDP, labels: Ints) -> None:
        self.mdp, self.labels = mdp, labels
        self.table = into_blocks(mdp.transitions, labels)

    def distances(self, rows: Ints, partners: Ints, partner_table: sp.csr_array | None = None) -> Floats:
        """The distance from each row to its partner: another row, or a row of `partner_table`."""
        tables = (*_arrays(self.table), *_arrays(self.table if partner_table is None else partner_table))
        # Each partner is unpacked once, so that a long row with many short ones costs only their lengths.
        order = np.argsort(partners)
        rows, partners = rows.astype(np.int64, copy=False), partners.astype(np.int64, copy=False)
        own, theirs = np.zeros((2, self.table.shape[1]))
        found = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_PER_CALL):
            _measure(*tables, order[start : start + _ROWS_PER_CALL], rows, partners, own, theirs, found)
            theirs[:] = 0
        return found

    def far_pairs(self, width: float, rounds: int | None = None) -> FarPairs:
        """A pair of rows for each block and action that is wider than `width`, or not shown narrow within `rounds`.

        Most rows are cleared by their distance from the mean. Each round then compares the outermost row that is left
        with the others. Without `rounds` the answer is exact, and stops at the first round that finds a far pair.
        """
        n_actions = self.mdp.n_actions
        rows = pair_rows(np.flatnonzero(in_company(self.labels)), n_actions)
        groups = pair_rows(self.labels, n_actions)[rows]
        means = averaging(self.labels, shares(self.mdp, self.labels, None)) @ self.table
        radii = self.distances(rows, groups, means)
        found = [FarPairs(rows[:0], rows[:0], radii[:0])]
        while len(rows) and (rounds is not None or not len(found[-1].rows)):
            outermost = _largest_in_group(groups, radii)
            doubtful = radii + radii[outermost] > width
            rows, groups, radii, pivots = rows[doubtful], groups[doubtful], radii[doubtful], rows[outermost][doubtful]
            apart = self.distances(rows, pivots)
            farthest = _largest_in_group(groups, apart)
            reach = apart[farthest]
            failed = reach > (_ROUNDING if len(found) == rounds else width)
            chosen = failed & (farthest == np.arange(len(rows)))
            found.append(FarPairs(pivots[chosen], rows[chosen], apart[chosen]))
            # By the triangle inequality, a row near the pivot is within `width` of all that are left.
            left = ~failed & (apart + reach > width) & (apart > _ROUNDING)
            rows, groups, radii = rows[left], groups[left], radii[left]
        return FarPairs(*map(np.concatenate, zip(*found, strict=True)))


def _largest_in_group(groups: Ints, values: Floats) -> Ints:
    """For each entry, the position of the largest value in its group."""
    top, where = np.zeros(count_blocks(groups)), np.zeros(count_blocks(groups), np.int64)
    np.maximum.at(top, groups, values)
    positions = np.flatnonzero(values == top[groups])
    np.maximum.at(where, groups[positions], positions)
    return where[groups]


def _arrays(table: sp.csr_array) -> Rows:
    """A table's arrays as read-only views, so that the kernel has one signature."""
    starts, blocks = (part.astype(np.int32, copy=False).view(np.uint32) for part in (table.indptr, table.indices))
    return Rows(frozen(starts), frozen(blocks), frozen(table.data.view()))


@kernel
def _measure(
    starts: Ints,
    blocks: Ints,
    probabilities: Floats,
    partner_starts: Ints,
    partner_blocks: Ints,
    partner_probabilities: Floats,
    order: Ints,
    rows: Ints,
    partners: Ints,
    own: Floats,
    theirs: Floats,
    found: Floats,
) -> None:
    partner, partner_total = -1, 0.0
    for i in order:
        if partners[i] != partner:
            if partner >= 0:
                for entry in range(partner_starts[partner], partner_starts[partner + 1]):
                    theirs[partner_blocks[entry]] = 0
            partner, partner_total = partners[i], 0.0
            for entry in range(partner_starts[partner], partner_starts[partner + 1]):
                theirs[partner_blocks[entry]] += partner_probabilities[entry]
                partner_total += partner_probabilities[entry]
        row, total = rows[i], 0.0
        for entry in range(starts[row], starts[row + 1]):
            own[blocks[entry]] += probabilities[entry]
            total += probabilities[entry]
        # Both sides sum to 1 with the end, so the distance is twice the row's excess over its partner.
        excess = max(partner_total - total, 0.0)
        for entry in range(starts[row], starts[row + 1]):
            excess += max(own[blocks[entry]] - theirs[blocks[entry]], 0.0)
            own[blocks[entry]] = 0
        found[i] = 2 * excess
