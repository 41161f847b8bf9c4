"""End components that pay nothing, and dead ends, at discount 1 without a horizon.

Any value is a fixed point of the update round such a component, so it would keep its largest overestimate, and the
greedy policy would never leave. But staying is worth just as much as its best way out, or 0 if that is more.
"""

import numpy as np
import scipy.sparse as sp

from abstraction.blocks import throughout
from abstraction.learning.blocks import Blocks, TabularBlocks
from abstraction.planning.methods.table import Table, table_from, table_of
from abstraction.planning.undiscounted.end_components import EndComponents, end_components, proper_rows, routes
from abstraction.runtime import Floats, Ints


class FreeComponents:
    """The end components that pay nothing in `moves`, a table of where each block and action may lead."""

    def __init__(self, moves: Table, parts: EndComponents) -> None:
        self._moves, self._parts = moves, parts

    def correct(self, q: Floats, greedy: Ints) -> None:
        """Lower each one's values to its best way out. If `greedy` would still wait for it for ever, lead it there."""
        labels, inside = self._parts.labels, self._parts.inside.reshape(q.shape)
        ways_out, blocks = np.where(inside, -np.inf, q), np.arange(len(q))
        best = np.zeros(len(q))
        np.maximum.at(best, labels, ways_out.max(axis=1))
        worth = best[labels, None]
        np.minimum(q, worth, out=q, where=inside)
        np.copyto(greedy, q.argmax(axis=1), where=q.max(axis=1) > q[blocks, greedy])

        hopeful = inside & (q > 0) & (np.arange(q.shape[1]) == greedy[:, None])
        trapped = end_components(self._moves, hopeful.ravel()).inside.reshape(q.shape).any(axis=1)
        if trapped.any():
            led = np.isin(labels, labels[trapped])[:, None]
            staying, exits = led & inside, led & (ways_out == worth)
            rows = routes(self._moves, (staying | exits).ravel(), exits.ravel())
            np.copyto(q, worth, where=staying)
            np.copyto(greedy, rows % q.shape[1], where=rows >= 0)


def dead_blocks(blocks: Blocks) -> Ints:
    """The blocks whose states are all dead ends. Sampling would spend the run on lowering their values."""
    if blocks.model.residuals_certify or not isinstance(blocks, TabularBlocks):
        return np.empty(0, np.int64)
    table = table_of(blocks.mdp)
    proper = proper_rows(table, end_components(table, table.rewards == 0).inside | (table.ends > 0))
    return np.flatnonzero(np.bincount(blocks.labels[table.owners()], proper) == 0)


def free_components(blocks: Blocks) -> FreeComponents | None:
    """The free end components of these blocks, or None if there is none to correct."""
    if blocks.model.discount < 1 or blocks.model.horizon or not isinstance(blocks, TabularBlocks):
        return None
    mdp, labels, (n_blocks, n_actions) = blocks.mdp, blocks.labels, blocks.legal.shape
    free = throughout(labels, mdp.available & (mdp.rewards == 0) & (mdp.ends == 0))
    if not free.any():
        return None
    steps, pairs = mdp.transitions.tocoo(), (labels[:, None] * n_actions + np.arange(n_actions)).ravel()
    probabilities = steps.data / np.bincount(labels)[pairs[steps.row] // n_actions]
    links = sp.csr_array((probabilities, (pairs[steps.row], labels[steps.col])), shape=(free.size, n_blocks))
    # Only the graph matters: no row that pays or ends is ever allowed in a component.
    first, zeros = np.arange(n_blocks + 1) * n_actions, np.zeros(free.size)
    moves = table_from((first, links.indptr, links.indices), (links.data, zeros, zeros), 1.0)
    parts = end_components(moves, free.ravel())
    return FreeComponents(moves, parts) if parts.inside.any() else None
