"""How large an enumeration is or will be, so that one past a limit is refused before it takes time or memory."""

import numpy as np

from abstraction.factored.enumeration.batch import Batch, Layout
from abstraction.factored.enumeration.keys import KeyIndex
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.runtime import SizeLimitError, limits, report

_SAMPLE = 256
SO_FAR = "Enumerating just the states found so far"


class Allowance:
    """The limits on enumerating a model, with or without their table. `budget` lowers that on transitions."""

    def __init__(self, model: Network, with_table: bool, budget: int | None = None) -> None:
        self._cells_per_state = max(1, len(model.feature_names), model.n_actions * with_table)
        self._budget = limits.TRANSITIONS.value if budget is None else min(budget, limits.TRANSITIONS.value)
        self._advice = (
            f"It has {len(model.feature_names)} features and {model.n_actions} actions. "
            "It can still be sampled, or projected onto fewer features, as GATA does."
        )

    def enforce(self, n_states: int, n_transitions: int = 0, job: str = "Enumerating this model") -> None:
        limits.STATES.enforce(n_states, job, self._advice)
        limits.CELLS.enforce(n_states * self._cells_per_state, job, self._advice)
        limits.TRANSITIONS.enforce(n_transitions, job, self._advice)
        if n_transitions > self._budget:
            raise SizeLimitError(f"{job} takes more than its budget of {self._budget:,} transitions.")

    def most_states(self, transitions_per_state: int) -> int:
        by_table = min(limits.CELLS.value // self._cells_per_state, self._budget // max(1, transitions_per_state))
        return min(limits.STATES.value, by_table)


def sampled(count: int) -> Codes:
    """A fixed sample of the numbers below `count`."""
    return np.arange(count) if count <= _SAMPLE else np.random.default_rng(0).integers(count, size=_SAMPLE)


def estimated_transitions(model: Network) -> int:
    """About how many transitions the table over all states has. The states must be few enough to number."""
    return extrapolated(Layout(model), sampled(model.n_states)[:, None], model.n_states)


def extrapolated(layout: Layout, sample: Codes, n_states: int) -> int:
    """About how many transitions `n_states` states have, from the keys of a sample of them."""
    totals: list[float] = []
    while len(totals) < len(sample):
        totals += Batch(layout, sample[len(totals) :]).counts.sum(axis=1).tolist()
    # One state with very many successors may be the only such state, so the largest few count just once.
    totals.sort()
    usual = totals[:-4] if len(sample) < n_states else totals
    return int(sum(totals) + sum(usual) / len(usual) * (n_states - len(totals)))


def scout(layout: Layout, found: Codes, done: int, allowance: Allowance, transitions_per_state: int) -> None:
    """Refuse a model if a dash ahead of the search, which keeps no table, finds too many states.

    The search has visited the first `done` of the keys `found`. The dash visits others at random, which finds new ones
    sooner, and skips actions that repeat another. It gives up once it is no longer much quicker than the search.
    """
    most = allowance.most_states(transitions_per_state)
    if layout.model.n_states <= most:
        return
    quick, index, rng = Layout(layout.model, distinct=True), KeyIndex(found.shape[1]), np.random.default_rng(0)
    index.add(found)
    waiting, spent = np.arange(len(found)) >= done, 0
    while waiting.any() and 1.5 * spent <= (index.count - len(found)) * transitions_per_state:
        report("Looking ahead for reachable states", index.count)
        picks = np.unique(rng.integers(index.count, size=min(quick.batch_size, index.count // 8 + 16)))
        picks = picks[waiting[picks]] if waiting[picks].any() else np.flatnonzero(waiting)[: len(picks)]
        batch = Batch(quick, index.keys[picks])
        allowance.enforce(int(batch.counts.max()), batch.n_transitions, SO_FAR)
        for keys, _ in batch.successors():
            index.add(keys)
            allowance.enforce(index.count, job=SO_FAR)
        waiting[picks[: len(batch)]] = False
        waiting = np.append(waiting, np.ones(index.count - len(waiting), bool))
        spent += batch.n_transitions
        if index.count > most:
            allowance.enforce(index.count, extrapolated(layout, index.keys[sampled(index.count)], index.count), SO_FAR)


QUICK_TABLE = 20_000_000
"""A table of up to this many transitions is built in preference to any other route."""
