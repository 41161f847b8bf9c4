"""Tables of states: a row per state and a column per named feature."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any, Union

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from abstraction.blocks import by_features, first_members
from abstraction.runtime import InputError, Ints, Records, pd

States = Union["pd.DataFrame", Mapping[str, Any], ArrayLike]
"""States as users give them: a table or mapping of feature values, or the numbers of enumerated states."""


def describe_state(features: pd.DataFrame | Records, state: int) -> str:
    """A state as it appears in messages, such as "state 3 (x=0, y=1)"."""
    table = pd.DataFrame(features)
    if list(table.columns) == ["state"] and table.iloc[state, 0] == state:
        return f"state {state}"
    return f"state {state} ({_describe_row(table, state)})"


def one_state(states: Any, needed: Sequence[str]) -> tuple[Any, ...] | None:
    """The `needed` values if `states` is a dict of one state that has them all. Acting step by step needs no table."""
    if isinstance(states, Mapping) and _is_single(states) and all(name in states for name in needed):
        return tuple(states[name] for name in needed)
    return None


def as_table(states: Any, needed: Sequence[str]) -> pd.DataFrame | None:
    """The `needed` columns of states given by their feature values, or None if they are given by number."""
    if (named := by_name(states)) is None:
        return None
    if missing := [name for name in needed if name not in named]:
        raise InputError(f"The states lack the feature {missing[0]!r}; give values for {', '.join(needed)}.")
    return (named if isinstance(named, pd.DataFrame) else pd.DataFrame([named]))[list(needed)]


def by_name(states: Any) -> pd.DataFrame | Mapping[str, Any] | None:
    """States given by their feature values, as a table or as a mapping for just one; None if given by number."""
    if isinstance(states, pd.Series) and not pd.api.types.is_numeric_dtype(states.index):
        states = {str(name): value for name, value in states.items()}
    if isinstance(states, Mapping):
        return states if _is_single(states) else _from_columns(states)
    if isinstance(states, list) and states and isinstance(states[0], Mapping):
        return pd.DataFrame(states)
    return states if isinstance(states, pd.DataFrame) else None


def only(states: States, features: Sequence[str]) -> States:
    """The states without their other features, if they have all of these; otherwise as they are."""
    named = by_name(states)
    if named is None or not all(name in named for name in features):
        return states
    return named[list(features)] if isinstance(named, pd.DataFrame) else {name: named[name] for name in features}


class StateFinder:
    """Finds states among the rows of `features`. The index is built on first use, and kept."""

    def __init__(self, features: pd.DataFrame) -> None:
        self._features, self._names = features, list(features.columns)
        self._parts: dict[tuple[str, ...], tuple[StateFinder, sp.csr_array]] = {}

    def numbers(self, states: States) -> Ints:
        """The row that holds each of `states`. Their other columns are ignored."""
        if self._names and (values := one_state(states, self._names)) is not None:
            with suppress(KeyError, TypeError, pd.errors.InvalidIndexError):  # The way below names the fault.
                if isinstance(row := self._index.get_loc(values), Integral):
                    return np.array([row], np.int64)
        table = as_table(states, self._names)
        if table is None:
            return checked_state_numbers(states, len(self._features))
        if not self._names:
            return np.zeros(len(table), np.int64)
        found = self._index.get_indexer(pd.MultiIndex.from_frame(table))
        if (found < 0).any():
            stranger = _describe_row(table, int(np.argmin(found)))
            raise InputError(f"The model has no state with {stranger}; use values that its features take together.")
        return found

    def look_up(self, entries: Ints, states: States) -> Ints:
        """The entry of each state's row. The states may lack any feature that would not change their entries."""
        named = by_name(states)
        if named is None or all(name in named for name in self._names):
            return entries[self.numbers(states)]
        finder, members = self._part(tuple(name for name in self._names if name in named))
        groups, which = np.unique(finder.numbers(named), return_inverse=True)
        matches = members[groups]
        firsts = matches.indices[matches.indptr[:-1]]
        leaders = np.repeat(firsts, np.diff(matches.indptr))
        if (differs := entries[matches.indices] != entries[leaders]).any():
            rows = self._features.iloc[[leaders[differs.argmax()], matches.indices[differs.argmax()]]]
            missing = ", ".join(repr(name) for name in self._names if rows[name].nunique() > 1)
            raise InputError(f"The states lack the feature {missing}, on which the answer depends; give its values.")
        return entries[firsts][which]

    def _part(self, names: tuple[str, ...]) -> tuple[StateFinder, sp.csr_array]:
        """A finder of the combinations of some features, and the rows that have each combination."""
        if names not in self._parts:
            table = self._features[list(names)]
            labels = by_features(table)
            members = sp.csr_array((np.ones(len(labels), bool), (labels, np.arange(len(labels)))))
            self._parts[names] = StateFinder(table.iloc[first_members(labels)]), members
        return self._parts[names]

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self._features)


def _is_single(states: Mapping[str, Any]) -> bool:
    columns = (list, range, np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
    return not any(isinstance(value, columns) for value in states.values())


def _from_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(dict(columns))
    except ValueError as error:
        raise InputError(f"The states do not form a table ({error}); give each feature one value per state.") from None


def checked_state_numbers(states: Any, n_states: int) -> NDArray[np.int64]:
    """States given by number, as an array."""
    numbers = np.atleast_1d(np.asarray(states))
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise InputError("Give states by number, or as a DataFrame or dict with a value for each feature.")
    if (outside := numbers[(numbers < 0) | (numbers >= n_states)]).size:
        raise InputError(f"There is no state {outside[0]}; the states are numbered from 0 to {n_states - 1}.")
    return numbers.astype(np.int64)


def _describe_row(table: pd.DataFrame, row: int) -> str:
    shown = [f"{name}={table[name].iloc[row]}" for name in table.columns[:12]]
    return ", ".join(shown + ["..."] * (len(table.columns) > 12))
