"""Reading a model in a few chosen states, at a cost that hardly grows with its size."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from abstraction.core.states import States, as_table
from abstraction.runtime import Bools, Floats, InputError, Ints, kernel, pd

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
    """The outcomes that go on from some states. A table gives its own arrays, so that nothing is copied.

    Attributes:
        probabilities: A row for each state and action, as in a table, and a column for each outcome.
        states: The number that each of the states has in `probabilities`.
        codes: The codes of each outcome, (features, columns).
    """

    probabilities: sp.csr_array
    states: Ints
    codes: Ints


class Probe(ABC):
    """A model seen through some of its features. `Model.probe` makes one.

    A code is a value's position in `values`. Methods pass states to one another as arrays, one state per entry of the
    last axis, in whichever form the kind of model reads most quickly.

    Attributes:
        features: The features, in the order of the rows of codes.
        values: The values of each feature, as a range or a pandas Index.
        guards: The features of the model on which legal actions may depend.
        lists_outcomes: Whether joint outcomes are at hand. If not, each feature that is read multiplies their number.
    """

    features: tuple[str, ...]
    values: Sequence[Any]
    guards: tuple[str, ...]
    lists_outcomes = False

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
    def moves(self, states: Ints, rows: slice = slice(None), widest: float = np.inf) -> Moves:
        """Returns the outcomes over the features in these `rows`. Pairs with more than `widest` may be left out."""

    @abstractmethod
    def encode(self, states: States) -> Ints:
        """Returns the codes of states as users give them."""

    @abstractmethod
    def legal(self, states: States | None = None) -> Bools:
        """Returns the legal actions, (n, A), of states that have the `guards`; by default, of the enumerated ones."""


class TableProbe(Probe):
    """The probe of a table. Its states are numbers, and numeric values are in increasing order."""

    lists_outcomes = True

    def __init__(self, table: "Tabular", features: Sequence[str]) -> None:
        self.table, self.features = table, tuple(features)
        self._codes, self.values = np.empty((len(features), table.n_states), np.int64), []
        for row, name in enumerate(features):
            self.values.append(_factorised(table._features[name], self._codes[row]))
        self.guards = () if table.available.all() else table.feature_names

    def sample(self) -> Ints:
        table = self.table
        if table.n_states <= FEW_STATES:
            return np.arange(table.n_states)
        # A quadratic Weyl sequence has no period that a grid could share, and costs less than seeding a generator.
        drawn = (np.arange(1, FEW_STATES // 2) ** 2 * (2**0.5 * table.n_states)).astype(np.int64) % table.n_states
        chosen = np.zeros(table.n_states, bool)
        chosen[drawn] = True
        # Often most states pay one usual reward. The first and last of those in a bin stand for them all.
        usual = table.rewards[drawn[0], 0]
        is_common = not self.guards and (table.rewards.take(drawn, 0) == usual).mean() > 0.9
        is_unusual = _any_action(table.rewards != usual) if is_common else np.ones(table.n_states, bool)
        paying, ending = np.flatnonzero(is_unusual), np.flatnonzero(_any_action(table.ends > 0))
        for codes, size in zip(self._codes, map(len, self.values), strict=True):
            n_bins = size if size**2 <= 16 * table.n_states else min(size, FEW_VALUES)
            bins = codes if n_bins == size else codes * n_bins // size
            if is_common:
                _mark_outermost(is_unusual, bins, n_bins, chosen)
            for states, numbers in [(paying, table.rewards), (ending, table.ends)]:
                _mark_extremes(states, bins, n_bins, numbers, table.available, chosen)
        return np.flatnonzero(chosen)

    def among(self, codes: Sequence[Ints]) -> Ints:
        chosen = np.ones(self.table.n_states, bool)
        for own, wanted in zip(self._codes, codes, strict=True):
            chosen &= np.isin(own, wanted, kind="table")
        return np.flatnonzero(chosen)

    def codes(self, states: Ints | None = None) -> Ints:
        return self._codes if states is None else self._codes.take(states, axis=1)

    def payoffs(self, states: Ints) -> Payoffs:
        table = self.table
        return Payoffs(table.rewards.take(states, 0), table.ends.take(states, 0), table.available.take(states, 0))

    def moves(self, states: Ints, rows: slice = slice(None), widest: float = np.inf) -> Moves:
        return Moves(self.table.transitions, states, self._codes[rows])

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


def _factorised(column: "pd.Series[Any]", codes: Ints) -> Any:
    """A column's values, with its codes written to `codes`. A run of whole numbers needs no hashing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        low, count = _run(np.ascontiguousarray(column.to_numpy(np.int64)), codes)
        if count:
            return pd.RangeIndex.from_range(range(low, low + count))
    codes[:], values = pd.factorize(column, sort=pd.api.types.is_numeric_dtype(column))
    return values


@kernel
def _run(numbers: Ints, codes: Ints) -> tuple[int, int]:
    """The least number, and how many values there are if none is skipped, or else 0. `codes` count from the least."""
    low = high = numbers[0]
    for state in range(len(numbers)):
        low, high = min(low, numbers[state]), max(high, numbers[state])
    if high // 2 - low // 2 > len(numbers):
        return low, 0
    seen = np.zeros(high - low + 1, np.bool_)
    for state in range(len(numbers)):
        codes[state] = code = numbers[state] - low
        seen[np.uint64(code)] = True
    return low, len(seen) if seen.all() else 0


def _any_action(holds: Bools) -> Bools:
    """`holds.any(axis=1)`, but many times quicker where few entries are true."""
    found = np.zeros(len(holds), bool)
    found[np.flatnonzero(holds) // holds.shape[1]] = True
    return found


@kernel
def _mark_outermost(skipped: Bools, bins: Ints, n_bins: int, chosen: Bools) -> None:
    """In each bin, choose the first and the last of the states that are not skipped."""
    last = np.full(n_bins, -1)
    for state in range(len(bins)):
        if not skipped[state]:
            own = np.uint64(bins[state])
            if last[own] < 0:
                chosen[state] = True
            last[own] = state
    for state in last:
        if state >= 0:
            chosen[state] = True


@kernel
def _mark_extremes(states: Ints, bins: Ints, n_bins: int, numbers: Floats, legal: Bools, chosen: Bools) -> None:
    """For each bin and action, choose the first of `states` with the largest number, and the last with the least."""
    found = np.full((2, n_bins, numbers.shape[1]), -1)
    most, least = np.full(found.shape[1:], -np.inf), np.full(found.shape[1:], np.inf)
    for state in states:
        row = np.uint64(state)
        own = np.uint64(bins[row])
        for action in range(numbers.shape[1]):
            number = numbers[row, action]
            if number > most[own, action] and legal[row, action]:
                most[own, action], found[0, own, action] = number, state
            if number <= least[own, action] and legal[row, action]:
                least[own, action], found[1, own, action] = number, state
    for state in found.ravel():
        if state >= 0:
            chosen[state] = True
