"""Enumerate the states of a factored model, with or without their transitions.

The number of transitions is counted before they are written, and estimated from a sample of the states still to come,
so that a model past a limit is refused before it takes the time or the memory.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.factored.enumeration.batch import Batch, Layout
from abstraction.factored.enumeration.keys import KeyIndex
from abstraction.factored.enumeration.sizes import (
    SO_FAR,
    Allowance,
    estimated_transitions,
    extrapolated,
    sampled,
    scout,
)
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.runtime import Floats, InputError, Ints, limits, report
from abstraction.tabular import MDP

_PAIRS_PER_CALL = 2000
_SCOUT_AFTER = 8_000_000
"""A search that has found this many transitions may be a long one, so it is worth a look ahead."""


def all_states(model: Network) -> Codes:
    """The codes of every state."""
    Allowance(model, with_table=False).enforce(model.n_states)
    return model.space.grid(model.space.everything)


def table_of_all(model: Network, budget: int | None = None) -> MDP:
    allowance, n_states = Allowance(model, with_table=True, budget=budget), model.n_states
    allowance.enforce(n_states)
    layout, rows = Layout(model), _Rows()
    if n_states > layout.batch_size:
        allowance.enforce(n_states, estimated_transitions(model))
    first = 0
    while first < n_states:
        report("Enumerating states", first, n_states)
        batch = Batch(layout, np.arange(first, min(first + layout.batch_size, n_states)).reshape(-1, 1))
        allowance.enforce(n_states, rows.n_transitions + batch.n_transitions)
        rows.add(batch, [(keys[:, 0].astype(np.int32), probabilities) for keys, probabilities in batch.successors()])
        first += len(batch)
    return rows.table(model, all_states(model), model.start.over_all_states())


def reachable_states(model: Network) -> Codes:
    """The codes of the reachable states, in order."""
    layout = Layout(model)
    index = _started(layout)
    for _ in _search(layout, index, Allowance(model, with_table=False), None):
        pass
    keys = index.keys
    return layout.packing.unpack(keys[np.lexsort(keys.T[::-1])])


def table_of_reachable(model: Network, budget: int | None = None) -> MDP:
    layout, rows = Layout(model), _Rows()
    index = _started(layout)
    # A long chain takes a batch for each state. Once that has cost as much as enumerating all states, do that.
    patience = 100 + model.n_states * model.n_actions // _PAIRS_PER_CALL
    for n_batches, _ in enumerate(_search(layout, index, Allowance(model, with_table=True, budget=budget), rows)):
        if n_batches == patience:
            with suppress(InputError):  # The rules need not be valid in unreachable states.
                return _reachable_part(table_of_all(model, budget))
    keys = index.keys
    order = np.lexsort(keys.T[::-1])
    start, (_, probabilities) = np.zeros(len(keys)), model.start.support(model.space.everything)
    start[: len(probabilities)] = probabilities  # The search numbered the start states first.
    return rows.table(model, layout.packing.unpack(keys[order]), start[order], order)


def _reachable_part(mdp: MDP) -> MDP:
    from scipy.sparse.csgraph import dijkstra

    moves, n_actions = mdp.transitions, mdp.n_actions
    graph = sp.csr_array((moves.data, moves.indices, moves.indptr[::n_actions]), (mdp.n_states,) * 2, copy=True)
    kept = np.isfinite(dijkstra(graph, indices=np.flatnonzero(mdp.start), min_only=True))
    parts = {name: getattr(mdp, name)[kept] for name in ("rewards", "available", "ends", "start")}
    features = mdp.features[kept].reset_index(drop=True)
    return mdp.replace(transitions=moves[np.repeat(kept, n_actions)][:, kept], features=features, **parts)


def _started(layout: Layout) -> KeyIndex:
    index = KeyIndex(len(layout.packing.words))
    index.add(layout.packing.pack(layout.model.start.support(layout.model.space.everything)[0]))
    return index


def _search(layout: Layout, index: KeyIndex, allowance: Allowance, rows: "_Rows | None") -> Iterator[None]:
    """Add the reachable states to `index`, breadth first, pausing after each batch. Transitions go to `rows`."""
    model = layout.model
    done, n_transitions, n_states, next_look = 0, 0, model.n_states, _SCOUT_AFTER
    # Without a table, a search stops once it has every combination, so its transitions are no guide to its cost.
    looks_ahead = rows is not None or not limits.STATES.allows(n_states)
    while done < index.count and (rows is not None or index.count < n_states):
        report("Enumerating reachable states", done)
        if len(waiting := index.keys[done:]) > layout.batch_size:
            to_come = extrapolated(layout, waiting[sampled(len(waiting))], len(waiting))
            allowance.enforce(index.count, n_transitions + to_come, SO_FAR)
        batch = Batch(layout, waiting[: layout.batch_size])
        done, n_transitions = done + len(batch), n_transitions + batch.n_transitions
        # The successors of one pair are distinct states.
        allowance.enforce(max(index.count, int(batch.counts.max())), n_transitions, SO_FAR)
        if looks_ahead and n_transitions > next_look:
            scout(layout, index.keys, done - len(batch), allowance, n_transitions // done)
            next_look = 8 * n_transitions
        stretches = []
        for keys, probabilities in batch.successors():
            stretches.append((index.add(keys), probabilities))
            allowance.enforce(index.count, job=SO_FAR)
        if rows is not None:
            rows.add(batch, stretches)
        yield


class _Rows:
    """The parts of a table, gathered batch by batch."""

    def __init__(self) -> None:
        names = ("available", "rewards", "ends", "counts", "successors", "probabilities")
        self._parts: dict[str, list[NDArray[Any]]] = {name: [] for name in names}
        self.n_transitions = 0

    def add(self, batch: Batch, stretches: list[tuple[NDArray[np.int32], Floats]]) -> None:
        for name in ("available", "rewards", "ends"):
            self._parts[name].append(np.ascontiguousarray(getattr(batch, name)))
        self._parts["counts"].append(batch.counts.ravel().astype(np.int32))
        self._parts["successors"] += [successors for successors, _ in stretches]
        self._parts["probabilities"] += [probabilities for _, probabilities in stretches]
        self.n_transitions += batch.n_transitions

    def table(self, model: Network, codes: Codes, start: Floats, order: Ints | None = None) -> MDP:
        """The MDP, with its states in `order` if that is not the order in which they were added."""
        parts: list[Any] = [np.concatenate(self._parts.pop(name)) for name in list(self._parts)]
        available, rewards, ends, counts, successors, probabilities = parts
        starts = np.zeros(len(counts) + 1, np.int32 if self.n_transitions < 2**31 else np.int64)
        np.cumsum(counts, out=starts[1:])
        if order is not None:
            successors = np.argsort(order).astype(np.int32)[successors]
        entries: Any = (probabilities, successors, starts)
        moves = sp.csr_array(entries, shape=(len(counts), len(start)))
        if order is not None:
            moves = moves[(order[:, None] * model.n_actions + np.arange(model.n_actions)).ravel()]
            available, rewards, ends = available[order], rewards[order], ends[order]
        features = model.space.decode(codes)
        return MDP.trusted(
            moves, rewards, model.discount, features, model.actions, available, ends, start, model.horizon
        )
