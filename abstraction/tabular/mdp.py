"""The tabular MDP: listed states, a sparse transition table, legal actions and episode ends."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from abstraction.model import Model, States
from abstraction.runtime import limits
from abstraction.runtime.arguments import checked_discount, checked_horizon, checked_names
from abstraction.runtime.arrays import Bools, Floats, Ints, frozen
from abstraction.runtime.errors import InputError, SizeLimitError
from abstraction.runtime.notebook import ShownAsTable
from abstraction.tabular import validation
from abstraction.tabular.states import StateFinder, describe_state

_PARTS = ("transitions", "rewards", "discount", "features", "actions", "available", "ends", "start", "horizon")


class Rows(NamedTuple):
    """A CSR table as kernels take it. Unsigned indices spare numba its test for negative ones."""

    starts: NDArray[np.uint32]
    successors: NDArray[np.uint32]
    chances: Floats


class MDP(ShownAsTable, Model):
    """An immutable MDP over listed states.

    Args:
        transitions: SciPy sparse of shape (S·A, S) with row s·A + a, or dense (S, A, S).
        rewards: The expected reward of each state and action, (S, A).
        discount: From 0 to 1. At 1 the model needs a horizon or finite optimal values.
        features: A DataFrame with a row per state and a column per feature. By default the one feature "state".
        actions: The actions' names. By default their numbers.
        available: Which actions are legal, (S, A). An illegal pair is stored with no successors, reward or end.
        ends: The chance that a step ends the episode, (S, A). A legal row of `transitions` sums to 1 − ends.
        start: The start distribution (S,), a state's number, or a dict of its feature values. By default uniform.
        horizon: The number of steps in an episode, or None for no limit.
    """

    transitions: sp.csr_array
    rewards: Floats
    available: Bools
    ends: Floats
    start: Floats
    _features: pd.DataFrame

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        discount: float,
        features: Any = None,
        actions: Sequence[Hashable] | None = None,
        available: ArrayLike | None = None,
        ends: ArrayLike | None = None,
        start: States | None = None,
        horizon: int | None = None,
    ) -> None:
        discount, horizon = checked_discount(discount), checked_horizon(horizon)
        pays = validation.reward_array(rewards)
        n_states, n_actions = pays.shape
        limits.STATES.enforce(n_states, "This model")
        names = tuple(range(n_actions)) if actions is None else checked_names(actions, "action")
        if len(names) != n_actions:
            raise InputError(f"There are {len(names)} action names for {n_actions} actions; give one name for each.")
        table = _numbered(n_states) if features is None else validation.feature_table(features, n_states)

        def describe(row: int) -> str:
            return f"action {names[row % n_actions]!r} in {describe_state(table, row // n_actions)}"

        legal = validation.legal_pairs(available, table, pays.shape)
        pays[~legal] = 0
        validation.check_rewards(pays, describe)
        ending = validation.end_chances(ends, legal, describe)
        moves = validation.transition_table(transitions, legal, ending, describe)
        first = validation.start_distribution(start, table)
        self._store(moves, pays, discount, table, names, legal, ending, first, horizon)

    @classmethod
    def trusted(
        cls,
        transitions: sp.csr_array,
        rewards: Floats,
        discount: float,
        features: pd.DataFrame | None,
        actions: tuple[Hashable, ...],
        available: Bools,
        ends: Floats,
        start: Floats,
        horizon: int | None,
    ) -> Self:
        """Wrap parts that are valid by construction, with no check and no copy. The arrays become read-only."""
        model = cls.__new__(cls)
        table = _numbered(len(rewards)) if features is None else features
        model._store(transitions, rewards, discount, table, actions, available, ends, start, horizon)
        return model

    def _store(self, transitions: sp.csr_array, *others: Any) -> None:
        if max(transitions.nnz, *transitions.shape) >= 2**31:
            raise SizeLimitError(
                "A table holds fewer than 2^31 rows and transitions; write this model as a FactoredMDP."
            )
        transitions.sort_indices()
        # One index type for all models, so that each kernel compiles once.
        transitions.indptr = frozen(transitions.indptr.astype(np.int32, copy=False))
        transitions.indices = frozen(transitions.indices.astype(np.int32, copy=False))
        frozen(transitions.data)
        for name, part in zip(_PARTS, (transitions, *others), strict=True):
            stored = frozen(np.ascontiguousarray(part)) if isinstance(part, np.ndarray) else part
            self.__dict__["_features" if name == "features" else name] = stored

    @property
    def features(self) -> pd.DataFrame:
        """A row per state and a column per feature."""
        return self._features.copy(deep=False)

    @property
    def n_states(self) -> int:
        return len(self.rewards)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self._features.columns)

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

    def replace(self, **changes: Any) -> Self:
        if strangers := changes.keys() - set(_PARTS):
            raise InputError(f"An MDP has no {min(strangers)!r} to replace; choose from {', '.join(_PARTS)}.")
        parts = {name: getattr(self, name) for name in _PARTS} | changes
        if changes.keys() - {"discount", "horizon"}:
            return type(self)(**parts)
        parts.update(discount=checked_discount(parts["discount"]), horizon=checked_horizon(parts["horizon"]))
        return self.trusted(**parts)

    def state_numbers(self, states: States) -> Ints:
        """The numbers of states given by their feature values (a DataFrame or a dict) or by number."""
        return self._finder.numbers(states)

    @cached_property
    def _finder(self) -> StateFinder:
        return StateFinder(self._features)

    def describe_state(self, state: int) -> str:
        """A state as it appears in messages."""
        return describe_state(self._features, state)

    def to_frame(self) -> pd.DataFrame:
        """A row per outcome: features, action, next features, probability, expected reward, `terminated`, `start`."""
        moves, ending = self.transitions.tocoo(), np.flatnonzero(self.ends)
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
        }
        parts = [
            self._features.iloc[pairs // self.n_actions],
            self.action_names(pairs % self.n_actions).to_frame(),
            self._features.iloc[successors].add_prefix("next_"),
            pd.DataFrame(numbers),
        ]
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    def action_names(self, numbers: Ints) -> "pd.Series[Any]":
        """The names of the actions with these numbers, as a column called "action"."""
        return pd.Series(list(self.actions), name="action").iloc[numbers].reset_index(drop=True)

    def _table_size(self) -> int:
        return self.transitions.nnz

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An MDP is immutable; use replace({name}=...) for a changed copy.")

    def __reduce__(self) -> tuple[Any, ...]:
        return self.trusted, tuple(getattr(self, name) for name in _PARTS)

    def __repr__(self) -> str:
        horizon = "" if self.horizon is None else f", horizon={self.horizon}"
        return f"MDP({self.n_states:,} states, {self.n_actions} actions, discount={self.discount:g}{horizon})"


def _numbered(n_states: int) -> pd.DataFrame:
    return pd.DataFrame({"state": np.arange(n_states)}, copy=False)
