"""Reading a model in a few chosen states, at a cost that hardly grows with its size."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from abstraction.core.states import States, as_table
from abstraction.runtime import Bools, Floats, InputError, Ints, kernel

if TYPE_CHECKING:
    from abstraction.core.tabular import Tabular

FEW_STATES = 2048
"""A model with no more states is its own sample."""

FEW_VALUES = 256
"""A feature with very many values is sampled at about this many."""


class Payoffs(NamedTuple):
    """The expected reward, the probability of ending and the legality of each action in some states, each (n, A)."""

    rewards: Floats
    ends: Floats
    legal: Bools


class Moves(NamedTuple):
    """Outcomes that go on: the row (state · A + action) of each, its next codes (features, k), and its probability."""

    pairs: Ints
    codes: Ints
    probabilities: Floats


class Probe(ABC):
    """A model seen through some of its features. `Model.probe` makes one.

    A code is a value's position in `values`. Methods pass states to one another as arrays, one state per entry of the
    last axis, in whichever form the kind of model reads most quickly.

    Attributes:
        features: The features, in the order of the rows of codes.
        values: The values of each feature, as a range or a pandas Index.
        guards: The features of the model on which legal actions may depend.
    """

    features: tuple[str, ...]
    values: Sequence[Any]
    guards: tuple[str, ...]

    @abstractmethod
    def sample(self) -> Ints:
        """Returns states that cover each feature's range, with those where rewards and ends are most extreme."""

    @abstractmethod
    def among(self, codes: Sequence[Ints]) -> Ints:
        """Returns states for the combinations of these codes, one list per feature, that occur in the model."""

    @abstractmethod
    def codes(self, states: Ints | None = None) -> Ints:
        """Returns the codes of these states, (features, n); by default, of all the enumerated ones."""

    @abstractmethod
    def payoffs(self, states: Ints) -> Payoffs:
        """Returns what each action pays in these states."""

    @abstractmethod
    def moves(self, states: Ints, rows: Sequence[int], widest: float = np.inf) -> Moves:
        """Returns the outcomes over the features in these `rows`. Pairs with more than `widest` may be left out."""

    @abstractmethod
    def encode(self, states: States) -> Ints:
        """Returns the codes of states as users give them."""

    @abstractmethod
    def legal(self, states: States | None = None) -> Bools:
        """Returns the legal actions, (n, A), of states that have the `guards`; by default, of the enumerated ones."""


class TableProbe(Probe):
    """The probe of a table. Its states are numbers, and numeric values are in increasing order."""

    def __init__(self, table: "Tabular", features: Sequence[str]) -> None:
        self.table, self.features = table, tuple(features)
        self._codes, self.values = np.empty((len(features), table.n_states), np.int64), []
        columns = table.features
        for row, name in enumerate(features):
            self._codes[row], values = _factorised(columns[name])
            self.values.append(values)
        self.guards = () if table.available.all() else table.feature_names

    def sample(self) -> Ints:
        table = self.table
        if table.n_states <= FEW_STATES:
            return np.arange(table.n_states)
        found: list[Ints] = [np.random.default_rng(0).integers(table.n_states, size=FEW_STATES // 2)]
        for codes, size in zip(self._codes, map(len, self.values), strict=True):
            n_bins = size if size**2 <= 16 * table.n_states else min(size, FEW_VALUES)
            bins = codes if n_bins == size else codes * n_bins // size
            for numbers in [table.rewards, *[table.ends] * self._can_end]:
                found.append(_extremes(bins, n_bins, numbers, table.available).ravel())
        states = np.unique(np.concatenate(found))
        return states[states >= 0]

    def among(self, codes: Sequence[Ints]) -> Ints:
        chosen = np.ones(self.table.n_states, bool)
        for own, wanted in zip(self._codes, codes, strict=True):
            chosen &= np.isin(own, wanted, kind="table")
        return np.flatnonzero(chosen)

    def codes(self, states: Ints | None = None) -> Ints:
        return self._codes if states is None else self._codes[:, states]

    def payoffs(self, states: Ints) -> Payoffs:
        return Payoffs(self.table.rewards[states], self.table.ends[states], self.table.available[states])

    def moves(self, states: Ints, rows: Sequence[int], widest: float = np.inf) -> Moves:
        moves, n_actions = self.table.transitions, self.table.n_actions
        pairs = (states[:, None] * n_actions + np.arange(n_actions)).ravel()
        kept = np.flatnonzero(moves.indptr[pairs + 1] - moves.indptr[pairs] <= widest)
        part = moves[pairs[kept]]
        return Moves(
            np.repeat(kept, np.diff(part.indptr)), self._codes[np.array(rows, int)[:, None], part.indices], part.data
        )

    def encode(self, states: States) -> Ints:
        if (given := as_table(states, self.features)) is None:
            return self.codes(self.table.state_numbers(states))
        codes = np.empty((len(self.features), len(given)), np.int64)
        for row, name in enumerate(self.features):
            codes[row] = self.values[row].get_indexer(given[name])
            if (codes[row] < 0).any():
                stranger = given[name].iloc[int(codes[row].argmin())]
                raise InputError(f"The model has no state with {name}={stranger}; use a value that the feature takes.")
        return codes

    def legal(self, states: States | None = None) -> Bools:
        return self.table.available if states is None else self.table.legal(states)

    @cached_property
    def _can_end(self) -> bool:
        return bool(self.table.ends.any())


def _factorised(column: "pd.Series[Any]") -> tuple[Any, Any]:
    """A column's codes and values. A run of whole numbers needs no hashing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        numbers = column.to_numpy(np.int64)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < len(numbers):
            codes, seen = numbers - low, np.zeros(high - low + 1, bool)
            seen[codes] = True
            if seen.all():
                return codes, pd.RangeIndex(low, high + 1)
    return pd.factorize(column, sort=pd.api.types.is_numeric_dtype(column))


@kernel
def _extremes(bins: Ints, n_bins: int, numbers: Floats, legal: Bools) -> Ints:
    """For each bin and action, the first state with the largest number and the last with the least, or −1."""
    found = np.full((2, n_bins, numbers.shape[1]), -1)
    most, least = np.full(found.shape[1:], -np.inf), np.full(found.shape[1:], np.inf)
    for state in range(len(bins)):
        own = np.uint64(bins[state])
        for action in range(numbers.shape[1]):
            if legal[state, action]:
                number = numbers[state, action]
                if number > most[own, action]:
                    most[own, action], found[0, own, action] = number, state
                if number <= least[own, action]:
                    least[own, action], found[1, own, action] = number, state
    return found
