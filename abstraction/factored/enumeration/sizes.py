"""How large an enumeration is or will be, so that one past a limit is refused before it takes time or memory."""

import os
from collections.abc import Callable, Hashable, Sequence
from math import inf
from typing import Any, TypeVar, cast

import numpy as np

from abstraction.factored.enumeration.batch import Batch, Layout
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.runtime import Floats, SizeLimitError, limits

SMALL_TABLE = 200_000
"""A table of up to this many transitions takes no longer to build than to think about."""

QUICK_TABLE = 20_000_000
"""A table of up to this many transitions is built in preference to any other route."""

_Result = TypeVar("_Result")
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

    def enforce_at_this_rate(self, n_states: int, n_seen: int, n_transitions: int) -> None:
        """Refuse a search that is heading past a limit. The budget is low, so a guess must be twice as high."""
        job = "At the rate at which its states are growing, enumerating this model"
        limits.STATES.enforce(n_seen, job, self._advice)
        limits.TRANSITIONS.enforce(n_transitions, job, self._advice)
        self.enforce(n_states, n_transitions // 2, job)


class Attempts:
    """What a model has enumerated, and what it was refused, since finding that out may have taken seconds."""

    def __init__(self) -> None:
        self.results: dict[Hashable, Any] = {}
        self._refusals: dict[Hashable, tuple[float, str]] = {}

    def result(self, job: Hashable, attempt: Callable[[Any], _Result], budget: int | None = None) -> _Result:
        """Returns `attempt(budget)` or what it gave before. It is not tried again where it is bound to be refused."""
        if job not in self.results:
            too_small, message = self._refusals.get(_under_the_limits(job), (-1, ""))
            if (budget or inf) <= too_small:
                raise SizeLimitError(message)
            try:
                self.results[job] = attempt(budget)
            except SizeLimitError as error:
                self.refuse(job, budget, error)
                raise
        return cast(_Result, self.results[job])

    def refuse(self, job: Hashable, budget: int | None, error: SizeLimitError) -> None:
        """Note that a job is past this budget, or with none, past a limit."""
        self._refusals[_under_the_limits(job)] = budget or inf, str(error)


def _under_the_limits(job: Hashable) -> Hashable:
    return job, frozenset(setting for setting in os.environ.items() if setting[0].startswith("MDP_TRANSFER_MAX_"))


def sampled(count: int) -> Codes:
    """A fixed sample of the numbers below `count`."""
    return np.arange(count) if count <= _SAMPLE else np.random.default_rng(0).integers(count, size=_SAMPLE)


def estimated_transitions(model: Network) -> int:
    """About how many transitions the table over all states has. The states must be few enough to number."""
    return extrapolated(Layout(model), sampled(model.n_states)[:, None], model.n_states)


def transition_counts(layout: Layout, keys: Codes) -> Floats:
    """Returns how many transitions each of these states has, without writing any."""
    counts, done = np.empty(len(keys)), 0
    while done < len(keys):
        batch = Batch(layout, keys[done : done + layout.batch_size])
        counts[done : done + len(batch)] = batch.counts.sum(axis=1)
        done += len(batch)
    return counts


def extrapolated(layout: Layout, sample: Codes, n_states: int) -> int:
    """About how many transitions `n_states` states have, from the keys of a sample of them."""
    # One state with very many successors may be the only such state, so the largest few count just once.
    totals = sorted(transition_counts(layout, sample).tolist())
    usual = totals[:-4] if len(sample) < n_states else totals
    return int(sum(totals) + sum(usual) / len(usual) * (n_states - len(totals)))


def final_size(layers: Sequence[int], n_found: int) -> int:
    """Returns about how many states a breadth-first search will find, from the sizes of its three or more layers.

    The layers' growth is taken to slow as it did last, and by at least a tenth a layer. As a guess may be wrong, it is
    at most 8 times the number found.
    """
    growth = layers[-1] / layers[-2]
    slowing = min(0.9, growth / (layers[-2] / layers[-3]))
    to_come = layers[-1] * np.cumprod(growth * slowing ** np.arange(1, 33)).sum()
    return int(np.clip(sum(layers) + to_come, n_found, 8 * n_found))
