"""What a table holds, and how its states are looked up and sampled. `MDP` adds the constructor and the algorithms."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from abstraction.blocks import column_names
from abstraction.core.model import Model, Seed, Step
from abstraction.core.states import StateFinder, States, describe_state
from abstraction.runtime import Bools, Floats, InputError, Ints, Records, ShownAsTable, add_work, checked_count, pd


class Rows(NamedTuple):
    """A CSR table as kernels take it. Unsigned indices spare numba its test for negative ones."""

    starts: NDArray[np.uint32]
    successors: NDArray[np.uint32]
    probabilities: Floats


class Tabular(ShownAsTable, Model):
    """The arrays of an `MDP`, which is all that the solvers read. Its sampled states are numbers."""

    transitions: sp.csr_array
    rewards: Floats
    available: Bools
    ends: Floats
    start: Floats
    _columns: pd.DataFrame | Records

    @cached_property
    def _features(self) -> pd.DataFrame:
        return pd.DataFrame(self._columns)

    def _state_columns(self) -> pd.DataFrame | Records:
        return self._columns

    @property
    def features(self) -> pd.DataFrame:
        """A row per state and a column per feature."""
        return self._features.copy(deep=pd.__version__.startswith("2."))  # Later versions copy on write.

    @property
    def n_states(self) -> int:
        return len(self.rewards)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return column_names(self._columns)

    @cached_property
    def rows(self) -> Rows:
        """The transition table as read-only arrays for kernels."""
        table = self.transitions
        return Rows(table.indptr.view(np.uint32), table.indices.view(np.uint32), table.data)

    @cached_property
    def reward_scale(self) -> float:
        """The largest size of a reward, or 1 if nothing pays. Tolerances are shares of it."""
        return float(max(self.rewards.max(), -self.rewards.min())) or 1.0

    def listed(self) -> Self:
        return self

    def states(self, states: States | None = None) -> pd.DataFrame:
        if states is None:
            return self.features
        return self._features.iloc[self.state_numbers(states)].reset_index(drop=True)

    def state_numbers(self, states: States) -> Ints:
        return self._finder.numbers(states)

    def look_up(self, entries: Ints, states: States) -> Ints:
        """Returns these states' entries in an array over all states. They need only the features that decide them."""
        return self._finder.look_up(entries, states)

    def sample_start(self, n: int = 1, seed: Seed = None) -> Ints:
        return np.random.default_rng(seed).choice(self.n_states, checked_count(n, "n"), p=self.start)

    def legal(self, states: States) -> Bools:
        return self.available[self.state_numbers(states)]

    def is_terminal(self, states: States) -> Bools:
        return self._terminal[self.state_numbers(states)]

    @cached_property
    def _terminal(self) -> Bools:
        moves, terminal = self.transitions.tocoo(), np.asarray(~self.rewards.any(axis=1))
        origins = moves.row // self.n_actions
        terminal[origins[(moves.col != origins) & (moves.data > 0)]] = False
        return terminal

    def step(self, states: States, actions: ArrayLike, seed: Seed = None) -> Step:
        nexts, rng = self.state_numbers(states).astype(np.int64), np.random.default_rng(seed)
        chosen = self._actions_for(actions, len(nexts))
        if not (legal := self.available[nexts, chosen]).all():
            action, state = self.actions[chosen[legal.argmin()]], self.describe_state(nexts[legal.argmin()])
            raise InputError(f"Action {action!r} is illegal in {state}; take a legal one.")
        rows = nexts * self.n_actions + chosen
        first, stop = self.transitions.indptr[rows], self.transitions.indptr[rows + 1]
        ended = (first == stop) | (rng.random(len(rows)) < self.ends.ravel()[rows])
        first, stop, totals = first[~ended], stop[~ended], self._running_totals
        entries = totals.searchsorted(rng.uniform(totals[first], totals[stop]), "right") - 1
        nexts[~ended] = self.transitions.indices[np.clip(entries, first, stop - 1)]
        add_work(steps=len(rows))
        return Step(nexts, self.rewards.ravel()[rows], ended)

    def described_by(self) -> object:
        arrays = *self.rows, self.rewards, self.available, self.ends, self.start
        return self.discount, self.horizon, self.actions, self._features, arrays

    def is_same_task(self, other: Model) -> bool:
        if other is self or not isinstance(other, Tabular):
            return other is self
        parts = [(m.discount, m.horizon, m.rewards, m.available, m.start, *m.rows) for m in (self, other)]
        return self.actions == other.actions and all(map(np.array_equal, *parts))

    def describe_state(self, state: int) -> str:
        """A state as it appears in messages."""
        return describe_state(self._features, state)

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per outcome: features, action, next features, probability, expected reward, `terminated`,
        `start`, `discount`, and `horizon` if there is one.
        """
        moves, ending = self.transitions.tocoo(), np.flatnonzero(self.ends)
        if not np.array_equal(pd.unique(self.available.nonzero()[1]), range(self.n_actions)):
            # Actions are read back in order of appearance, so the first state lists its illegal ones at probability 0.
            ending = np.union1d(ending, np.flatnonzero(~self.available[0]))
        pairs = np.concatenate([moves.row, ending])
        order = np.argsort(pairs, kind="stable")
        pairs = pairs[order]
        # An ending outcome has no next state, so it repeats the state that it leaves.
        successors = np.concatenate([moves.col, ending // self.n_actions])[order]
        numbers = {
            "probability": np.concatenate([moves.data, self.ends.ravel()[ending]])[order],
            "reward": self.rewards.ravel()[pairs],
            "terminated": order >= moves.nnz,
            "start": self.start[pairs // self.n_actions],
            "discount": self.discount,
            **({} if self.horizon is None else {"horizon": self.horizon}),
        }
        parts = [
            self._features.iloc[pairs // self.n_actions],
            self.action_names(pairs % self.n_actions).to_frame(),
            self._features.iloc[successors].add_prefix("next_"),
            pd.DataFrame(numbers),
        ]
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    @cached_property
    def _finder(self) -> StateFinder:
        return StateFinder(self._features)

    @cached_property
    def _running_totals(self) -> Floats:
        return np.append(0.0, self.transitions.data.cumsum())

    def _table_size(self) -> int:
        return self.transitions.nnz
