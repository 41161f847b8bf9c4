"""A lower bound on the transitions of a dense model, found far sooner than its table would reach it.

Counting a state's transitions costs little, however many they are, so the states that are merely found give a bound.
Breadth-first order finds new ones slowly, because neighbours in its queue share most of their successors. A scout
instead expands states at random, the more likely the more transitions they have.
"""

from collections.abc import Iterator

import numpy as np

from abstraction.factored.enumeration.batch import Batch, Layout
from abstraction.factored.enumeration.blocks import Index
from abstraction.factored.enumeration.sizes import transition_counts
from abstraction.factored.modelling.space import Codes

_LEAST_GAIN = 4
_TRANSITIONS_PER_ROUND = 2**18


def lower_bounds(layout: Layout, index: Index, seeds: Codes) -> Iterator[tuple[int, int]]:
    """Yields growing numbers of distinct states that `seeds` reach, and of their transitions. `index` must be empty.

    It stops after a round whose work passes a quarter of the transitions found, so a model that fits loses little.
    """
    rng, counts, turns, written = np.random.default_rng(0), np.empty(0), np.empty(0), 0
    work_per_state = len(layout.model.feature_names) + layout.model.n_actions
    index.add(seeds)
    while True:
        fresh = transition_counts(layout, index.keys[len(counts) :])
        counts = np.append(counts, fresh)
        yield index.count, int(counts.sum())
        if fresh.sum() < _LEAST_GAIN * (written + len(fresh) * work_per_state):
            return
        # Exponential waiting times put the states in the order of a weighted sample.
        waits = rng.exponential(size=len(fresh)) / np.maximum(fresh, 1)
        turns = np.append(turns, np.where((fresh > 0) & (fresh <= _TRANSITIONS_PER_ROUND), waits, np.inf))
        soonest = np.argpartition(turns, min(layout.batch_size, len(turns)) - 1)[: layout.batch_size]
        soonest = soonest[np.argsort(turns[soonest])]
        chosen = soonest[np.isfinite(turns[soonest]) & (counts[soonest].cumsum() <= _TRANSITIONS_PER_ROUND)]
        if not len(chosen):
            return
        batch = Batch(layout, index.keys[chosen])
        for keys, _ in batch.successors():
            index.add(keys)
        turns[chosen[: len(batch)]], written = np.inf, batch.n_transitions
