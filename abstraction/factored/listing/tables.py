"""List the states of a factored model, with or without their transitions.

The number of transitions is counted before they are written, and estimated from a sample of the states still to come,
so that a model past a limit is refused before it takes the time or the memory.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.factored.listing.batch import Batch, Layout
from abstraction.factored.listing.keys import KeyIndex
from abstraction.factored.listing.sizes import Allowance, estimated_transitions, probe, sampled
from abstraction.factored.modelling.space import Codes
from abstraction.runtime.arrays import Floats, Ints
from abstraction.runtime.progress import report
from abstraction.tabular.mdp import MDP

if TYPE_CHECKING:
    from abstraction.factored.modelling.model import FactoredMDP

_PROBE_AFTER = 1_000_000
"""A search that has found this many transitions may be a long one, so it is worth a look ahead."""


def all_states(model: "FactoredMDP") -> Codes:
    """The codes of every state."""
    Allowance(model, with_table=False).enforce(model.n_states)
    return model.space.grid(model.space.everything)


def table_of_all(model: "FactoredMDP") -> MDP:
    allowance, n_states = Allowance(model, with_table=True), model.n_states
    allowance.enforce(n_states)
    layout, rows = Layout(model), _Rows()
    if n_states > layout.batch_size:
        allowance.enforce(n_states, estimated_transitions(model))
    for first in range(0, n_states, layout.batch_size):
        report("Listing states", first, n_states)
        batch = Batch(layout, np.arange(first, min(first + layout.batch_size, n_states)).reshape(-1, 1))
        allowance.enforce(n_states, rows.n_transitions + batch.n_transitions)
        rows.add(batch, [(keys[:, 0].astype(np.int32), chances) for keys, chances in batch.successors()])
    return rows.table(model, all_states(model), model.start.over_all_states())


def reachable_states(model: "FactoredMDP") -> Codes:
    """The codes of the reachable states, in order."""
    layout = Layout(model)
    keys = _search(layout, Allowance(model, with_table=False), None)
    return layout.packing.unpack(keys[np.lexsort(keys.T[::-1])])


def table_of_reachable(model: "FactoredMDP", budget: int | None = None) -> MDP:
    layout, rows = Layout(model), _Rows()
    keys = _search(layout, Allowance(model, with_table=True, budget=budget), rows)
    order = np.lexsort(keys.T[::-1])
    start, (_, chances) = np.zeros(len(keys)), model.start.support(model.space.everything)
    start[: len(chances)] = chances  # The search numbered the start states first.
    return rows.table(model, layout.packing.unpack(keys[order]), start[order], order)


def _search(layout: Layout, allowance: Allowance, rows: "_Rows | None") -> Codes:
    """The keys of the reachable states, breadth first. Their transitions go to `rows`, if it is given."""
    model, index = layout.model, KeyIndex(len(layout.packing.words))
    index.add(layout.packing.pack(model.start.support(model.space.everything)[0]))
    done, n_transitions, n_states, probed = 0, 0, model.n_states, False
    job = "Listing just the states found so far"
    while done < index.count and (rows is not None or index.count < n_states):
        report("Listing reachable states", done)
        if len(waiting := index.keys[done:]) > layout.batch_size:
            sample = waiting[sampled(len(waiting))]
            to_come = Batch(layout, sample).n_transitions * len(waiting) // len(sample)
            allowance.enforce(index.count, n_transitions + to_come, job)
        batch = Batch(layout, waiting[: layout.batch_size])
        done, n_transitions = done + len(batch.counts), n_transitions + batch.n_transitions
        # The successors of one pair are distinct states.
        allowance.enforce(max(index.count, int(batch.counts.max())), n_transitions, job)
        if rows is not None and n_transitions > _PROBE_AFTER and not probed:
            probe(layout, allowance, n_transitions // done)
            probed = True
        stretches = []
        for keys, chances in batch.successors():
            stretches.append((index.add(keys), chances))
            allowance.enforce(index.count, job=job)
        if rows is not None:
            rows.add(batch, stretches)
    return index.keys


class _Rows:
    """The parts of a table, gathered batch by batch."""

    def __init__(self) -> None:
        names = ("available", "rewards", "ends", "counts", "successors", "chances")
        self._parts: dict[str, list[NDArray[Any]]] = {name: [] for name in names}
        self.n_transitions = 0

    def add(self, batch: Batch, stretches: list[tuple[NDArray[np.int32], Floats]]) -> None:
        for name in ("available", "rewards", "ends"):
            self._parts[name].append(np.ascontiguousarray(getattr(batch, name)))
        self._parts["counts"].append(batch.counts.ravel().astype(np.int32))
        self._parts["successors"] += [successors for successors, _ in stretches]
        self._parts["chances"] += [chances for _, chances in stretches]
        self.n_transitions += batch.n_transitions

    def table(self, model: "FactoredMDP", codes: Codes, start: Floats, order: Ints | None = None) -> MDP:
        """The MDP, with its states in `order` if that is not the order in which they were added."""
        available, rewards, ends, counts, successors, chances = (
            np.concatenate(self._parts.pop(name)) for name in list(self._parts)
        )
        starts = np.zeros(len(counts) + 1, np.int32 if self.n_transitions < 2**31 else np.int64)
        np.cumsum(counts, out=starts[1:])
        if order is not None:
            successors = np.argsort(order).astype(np.int32)[successors]
        moves = sp.csr_array((chances, successors, starts), shape=(len(counts), len(start)))
        if order is not None:
            moves = moves[(order[:, None] * model.n_actions + np.arange(model.n_actions)).ravel()]
            available, rewards, ends = available[order], rewards[order], ends[order]
        features = model.space.decode(codes)
        return MDP.trusted(
            moves, rewards, model.discount, features, model.actions, available, ends, start, model.horizon
        )
