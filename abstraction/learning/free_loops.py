"""Loops that pay nothing, at discount 1 without a horizon.

Any value is a fixed point of the update round such a loop, so it would keep its largest overestimate for ever, and the
greedy policy would never leave. But staying is worth just as much as the loop's best way out, or 0 if that is more.
"""

import numpy as np
import scipy.sparse as sp

from abstraction.blocks import throughout
from abstraction.learning.blocks import Blocks, TabularBlocks
from abstraction.planning.methods.table import Table
from abstraction.planning.undiscounted.loops import Graph, Loops, find_loops, proper_rows
from abstraction.runtime import Floats, Ints


class FreeLoops:
    """The loops that pay nothing in `moves`, a table of where each block and action may lead."""

    def __init__(self, moves: Table, loops: Loops) -> None:
        self._moves, self._loops = moves, loops

    def correct(self, q: Floats, greedy: Ints) -> None:
        """Lower each loop's values to its best way out. If `greedy` would still wait for it for ever, lead it there."""
        labels, inside = self._loops.labels, self._loops.inside.reshape(q.shape)
        ways_out, blocks = np.where(inside, -np.inf, q), np.arange(len(q))
        best = np.zeros(len(q))
        np.maximum.at(best, labels, ways_out.max(axis=1))
        worth = best[labels, None]
        np.minimum(q, worth, out=q, where=inside)
        np.copyto(greedy, q.argmax(axis=1), where=q.max(axis=1) > q[blocks, greedy])

        hopeful = inside & (q > 0) & (np.arange(q.shape[1]) == greedy[:, None])
        trapped = find_loops(self._moves, hopeful.ravel()).inside.reshape(q.shape).any(axis=1)
        if trapped.any():
            led = np.isin(labels, labels[trapped])[:, None]
            staying, exits = led & inside, led & (ways_out == worth)
            routes = Graph(self._moves, np.flatnonzero(staying | exits)).routes(exits.ravel())
            np.copyto(q, worth, where=staying)
            np.copyto(greedy, routes % q.shape[1], where=routes >= 0)


def dead_blocks(blocks: Blocks) -> Ints:
    """The blocks whose states are all dead ends. Sampling would spend the run on lowering their values."""
    if blocks.model.residuals_certify or not isinstance(blocks, TabularBlocks):
        return np.empty(0, np.int64)
    table = Table.of(blocks.mdp)
    proper = proper_rows(table, find_loops(table, table.rewards == 0).inside | (table.ends > 0))
    return np.flatnonzero(np.bincount(blocks.labels[table.owners()], proper) == 0)


def free_loops(blocks: Blocks) -> FreeLoops | None:
    """The loops of these blocks, or None if there is none to correct."""
    if blocks.model.discount < 1 or blocks.model.horizon or not isinstance(blocks, TabularBlocks):
        return None
    mdp, labels, (n_blocks, n_actions) = blocks.mdp, blocks.labels, blocks.legal.shape
    free = throughout(labels, mdp.available & (mdp.rewards == 0) & (mdp.ends == 0))
    if not free.any():
        return None
    steps, pairs = mdp.transitions.tocoo(), (labels[:, None] * n_actions + np.arange(n_actions)).ravel()
    probabilities = steps.data / np.bincount(labels)[pairs[steps.row] // n_actions]
    links = sp.csr_array((probabilities, (pairs[steps.row], labels[steps.col])), shape=(free.size, n_blocks))
    # Only the graph matters: no row that pays or ends is ever allowed in a loop.
    moves = Table.from_rows(np.arange(n_blocks + 1) * n_actions, links, np.zeros(free.size), np.zeros(free.size), 1.0)
    loops = find_loops(moves, free.ravel())
    return FreeLoops(moves, loops) if loops.inside.any() else None
