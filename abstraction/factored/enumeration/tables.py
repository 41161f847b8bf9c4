"""Enumerate the states of a factored model, with or without their transitions.

The number of transitions is counted before they are written, and estimated from a sample of the states still to come,
so that a model past a limit is refused before it takes the time or the memory.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.factored.enumeration.batch import Batch, Layout
from abstraction.factored.enumeration.blocks import BlockIndex, Index
from abstraction.factored.enumeration.keys import KeyIndex
from abstraction.factored.enumeration.scouting import lower_bounds
from abstraction.factored.enumeration.sizes import (
    SMALL_TABLE,
    SO_FAR,
    Allowance,
    estimated_transitions,
    extrapolated,
    final_size,
    sampled,
)
from abstraction.factored.liveness.analysis import Liveness
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.runtime import Floats, InputError, Ints, SizeLimitError, limits, report
from abstraction.tabular import MDP

_PAIRS_PER_CALL = 2000
_ENOUGH_TO_TELL = 8192
_EXTRAPOLATE_AFTER = 2_000_000
"""A search that has found this many transitions may be a long one, so it is worth asking where it is heading."""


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
    """Returns the codes of the reachable states, in order."""
    layout = Layout(model)
    index = KeyIndex(len(layout.packing.words))
    for _ in _search(layout, index, Allowance(model, with_table=False), None):
        pass
    keys = index.keys
    return layout.packing.unpack(keys[np.lexsort(keys.T[::-1])])


def first_reached(model: Network) -> Codes:
    """Returns the keys of the states that a few dozen batches reach, within the transitions of a small table."""
    layout = Layout(model, distinct=True)
    index = KeyIndex(len(layout.packing.words))
    with suppress(SizeLimitError):
        for _ in islice(_search(layout, index, Allowance(model, with_table=False, budget=SMALL_TABLE), None), 32):
            if index.count > _ENOUGH_TO_TELL:
                break
    return index.keys[:_ENOUGH_TO_TELL]


def table_of_reachable(model: Network, budget: int | None = None, liveness: Liveness | None = None) -> MDP:
    """Returns the table over the reachable states; with `liveness`, over one member of each block of them."""
    layout, rows = Layout(model), _Rows()
    index = BlockIndex(liveness, layout.packing) if liveness else KeyIndex(len(layout.packing.words))
    # A long chain takes a batch for each state. Once that has cost as much as enumerating all states, do that.
    patience = 100 + model.n_states * model.n_actions // _PAIRS_PER_CALL
    for n_batches, _ in enumerate(_search(layout, index, Allowance(model, with_table=True, budget=budget), rows)):
        if n_batches == patience and not liveness:
            with suppress(InputError):  # The rules need not be valid in unreachable states.
                return _reachable_part(table_of_all(model, budget))
    keys = index.keys
    order = np.lexsort(keys.T[::-1])
    starts, probabilities = model.start.support(model.space.everything)
    start = np.bincount(index.add(layout.packing.pack(starts)), probabilities, len(keys)).astype(np.float64)
    return rows.table(model, layout.packing.unpack(keys[order]), start[order], order, merging=bool(liveness))


def _reachable_part(mdp: MDP) -> MDP:
    from scipy.sparse.csgraph import dijkstra

    moves, n_actions = mdp.transitions, mdp.n_actions
    graph = sp.csr_array((moves.data, moves.indices, moves.indptr[::n_actions]), (mdp.n_states,) * 2, copy=True)
    kept = np.isfinite(dijkstra(graph, indices=np.flatnonzero(mdp.start), min_only=True))
    parts = {name: getattr(mdp, name)[kept] for name in ("rewards", "available", "ends", "start")}
    features = mdp.features[kept].reset_index(drop=True)
    return mdp.replace(transitions=moves[np.repeat(kept, n_actions)][:, kept], features=features, **parts)


def _search(layout: Layout, index: Index, allowance: Allowance, rows: "_Rows | None") -> Iterator[None]:
    """Add the reachable states to `index`, breadth first, pausing after each batch. Transitions go to `rows`."""
    model = layout.model
    allowance.enforce(n_starts := model.start.count(model.space.everything), n_starts, "Enumerating the start")
    index.add(layout.packing.pack(model.start.support(model.space.everything)[0]))
    done, n_transitions, n_states, layer_end, layers = 0, 0, model.n_states, 0, list[int]()
    # Without a table, a search stops once it has every combination, so its transitions are no guide to its cost.
    is_costly = rows is not None or not limits.STATES.allows(n_states)
    may_scout = is_costly

    def look_ahead() -> None:
        nonlocal may_scout
        in_sight = n_transitions * index.count // max(done, 1)
        if len(waiting := index.keys[done:]) > layout.batch_size:
            in_sight = n_transitions + extrapolated(layout, waiting[sampled(len(waiting))], len(waiting))
            allowance.enforce(index.count, in_sight, SO_FAR)
        if is_costly and n_transitions > _EXTRAPOLATE_AFTER and len(layers) > 2:
            more = min(final_size(layers, index.count), n_states) / index.count
            n_seen = min(int(more * index.n_seen), n_states)
            allowance.enforce_at_this_rate(int(more * index.count), n_seen, int(more * in_sight))
        if may_scout and in_sight > _EXTRAPOLATE_AFTER and len(waiting):
            may_scout = False
            for bounds in lower_bounds(layout, index.emptied(), waiting[sampled(len(waiting))]):
                allowance.enforce(*bounds, SO_FAR)

    while done < index.count and (rows is not None or index.count < n_states):
        report("Enumerating reachable states", done)
        if done == layer_end:
            layer_end = index.count
            layers.append(layer_end - done)
        look_ahead()
        batch = Batch(layout, index.keys[done : min(done + layout.batch_size, layer_end)])
        done, n_transitions = done + len(batch), n_transitions + batch.n_transitions
        # The successors of one pair are distinct states.
        allowance.enforce(max(index.count, int(batch.counts.max())), n_transitions, SO_FAR)
        stretches: list[tuple[NDArray[np.int32], Floats]] = []
        for keys, probabilities in batch.successors():
            if len(stretches) == 1 and is_costly:  # The first stretch of a long batch may already tell.
                look_ahead()
            stretches.append((index.add(keys), probabilities))
            allowance.enforce(index.count, job=SO_FAR)
            limits.STATES.enforce(index.n_seen, SO_FAR)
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

    def table(
        self, model: Network, codes: Codes, start: Floats, order: Ints | None = None, merging: bool = False
    ) -> MDP:
        """The MDP, with its states in `order` if that is not the order in which they were added.

        With `merging`, several successors of a pair may have one number.
        """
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
        if merging:
            moves.sum_duplicates()
        features = model.space.decode(codes)
        return MDP.trusted(
            moves, rewards, model.discount, features, model.actions, available, ends, start, model.horizon
        )
