"""The states that a search has expanded, as a table in which the others are worth at least their true values.

A step to a state that is not yet expanded enters a chain of stand-ins, which pays the bound on each of that state's
later steps in turn. So the table is an ordinary MDP, at any discount and horizon, and any solver gives an upper bound.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from abstraction.factored.enumeration.batch import Batch, Layout
from abstraction.factored.enumeration.blocks import BlockIndex, best_liveness
from abstraction.factored.enumeration.tables import first_reached
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.runtime import Floats, Ints, SizeLimitError, limits
from abstraction.tabular import MDP

_TRANSITION_COST = 300
_JOB = "Searching this model"


class Envelope:
    """The blocks, by dead features, that have been met. The table has the `expanded` ones, and then the stand-ins.

    Attributes:
        moves: A row for each expanded block and action, and a column for each block.
    """

    def __init__(self, model: Network) -> None:
        self._layout, self._liveness = Layout(model), best_liveness(model, (), first_reached(model))[0]
        self._index = BlockIndex(self._liveness, self._layout.packing)
        self.expanded: Ints = np.empty(0, np.int64)
        self.moves = sp.csr_array((0, 0))
        self._parts = [np.empty((0, model.n_actions), kind) for kind in (float, bool, float)]
        self._chains: Ints = np.empty(0, np.int64)
        self._stand_ins: dict[tuple[float, int], int] = {}

    @property
    def n_blocks(self) -> int:
        return self._index.count

    @property
    def cost(self) -> int:
        """About how many operations it takes to find the steps so far, and to bound the rewards of their blocks."""
        return _TRANSITION_COST * self.moves.nnz + self._liveness.cost * self.n_blocks

    def blocks(self, states: Codes) -> Ints:
        """Returns the block of each state, new or not."""
        return self._index.add(self._layout.packing.pack(states)).astype(np.int64)

    def expand(self, blocks: Ints, afford: Callable[[int], None]) -> None:
        """Add the steps from these blocks. `afford` is told each `cost` in advance, and may refuse it."""
        while len(blocks):
            batch = Batch(self._layout, self._index.keys[blocks[: self._layout.batch_size]])
            afford(self.cost + _TRANSITION_COST * batch.n_transitions)
            stretches = [(self._index.add(keys), probabilities) for keys, probabilities in batch.successors()]
            successors, probabilities = map(np.concatenate, zip(*stretches, strict=True))
            starts = np.append(0, batch.counts.ravel().cumsum()).astype(np.int64)
            rows = sp.csr_array((probabilities, successors, starts), shape=(batch.counts.size, self.n_blocks))
            rows.sum_duplicates()
            wider = (self.moves.data, self.moves.indices, self.moves.indptr)
            self.moves = sp.vstack([sp.csr_array(wider, (self.moves.shape[0], self.n_blocks)), rows], format="csr")
            more = batch.rewards, batch.available, batch.ends
            self._parts = [np.vstack(pair) for pair in zip(self._parts, more, strict=True)]
            self.expanded, blocks = np.append(self.expanded, blocks[: len(batch)]), blocks[len(batch) :]

    def table(self, horizon: int | None) -> MDP:
        """Returns the optimistic table."""
        model, n_expanded = self._layout.model, len(self.expanded)
        self._bound_new_blocks()
        pays, nexts = (np.array(column) for column in zip(*self._stand_ins, strict=True))
        n_states, n_actions = n_expanded + len(pays), model.n_actions
        limits.CELLS.enforce(n_states * n_actions, _JOB)
        places = n_expanded + self._chains
        places[self.expanded] = np.arange(n_expanded)
        is_end = (nexts < 0) & (pays == 0)
        going_on = np.flatnonzero(~is_end)
        nexts = np.where(nexts < 0, np.arange(len(nexts)), nexts)[going_on]
        links = (np.ones(len(nexts)), (going_on * n_actions, n_expanded + nexts))
        known = (self.moves.data, places[self.moves.indices], self.moves.indptr)
        moves = sp.vstack(
            [
                sp.csr_array(known, (self.moves.shape[0], n_states)),
                sp.csr_array(links, (len(pays) * n_actions, n_states)),
            ],
            format="csr",
        )
        moves.sum_duplicates()
        only = np.arange(n_actions) == 0
        more = np.outer(pays, only), np.tile(only, (len(pays), 1)), np.outer(is_end, only)
        rewards, available, ends = (np.vstack(pair) for pair in zip(self._parts, more, strict=True))
        start = np.full(n_states, 1 / n_states)
        return MDP.trusted(moves, rewards, model.discount, None, model.actions, available, ends, start, horizon)

    def _bound_new_blocks(self) -> None:
        chains, known = [], dict[bytes, int]()
        for first in range(len(self._chains), self.n_blocks, self._liveness.batch_size):
            states = self._layout.packing.unpack(self._index.keys[first : first + self._liveness.batch_size])
            for bounds in np.ascontiguousarray(self._liveness.reward_bounds(states).T):
                if (key := bounds.tobytes()) not in known:
                    known[key] = self._chain(bounds)
                chains.append(known[key])
        self._chains = np.append(self._chains, np.array(chains, np.int64))

    def _chain(self, bounds: Floats) -> int:
        """The first stand-in of a chain. One is a reward and its successor, or −1 if it repeats for ever."""
        if not np.isfinite(bounds).all():
            raise SizeLimitError(
                f"{_JOB} needs a bound on each reward term, and one reads too many features to tabulate."
            )
        link = -1
        for pay in bounds[: 2 + np.flatnonzero(bounds != bounds[-1]).max(initial=-1)][::-1].tolist():
            link = self._stand_ins.setdefault((pay, link), len(self._stand_ins))
        return link
