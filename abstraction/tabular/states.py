"""Tables of states: a row per state and a column per named feature."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from abstraction.model import States
from abstraction.runtime.arrays import Ints
from abstraction.runtime.errors import InputError


def describe_state(features: pd.DataFrame, state: int) -> str:
    """A state as it appears in messages, such as "state 3 (x=0, y=1)"."""
    if list(features.columns) == ["state"] and features.iloc[state, 0] == state:
        return f"state {state}"
    return f"state {state} ({_describe_row(features, state)})"


def as_table(states: Any, needed: Sequence[str]) -> pd.DataFrame | None:
    """The `needed` columns of states given by their feature values, or None if they are given by number."""
    if isinstance(states, pd.Series) and not pd.api.types.is_numeric_dtype(states.index):
        states = {str(name): value for name, value in states.items()}
    if isinstance(states, Mapping):
        single = not any(isinstance(value, list | np.ndarray | pd.Series | range) for value in states.values())
        states = [states] if single else _from_columns(states)
    if isinstance(states, list) and states and isinstance(states[0], Mapping):
        states = pd.DataFrame(states)
    if not isinstance(states, pd.DataFrame):
        return None
    if missing := [name for name in needed if name not in states.columns]:
        raise InputError(f"The states lack the feature {missing[0]!r}; give values for {', '.join(needed)}.")
    return states[list(needed)]


def find_states(features: pd.DataFrame, states: States) -> Ints:
    """The row of `features` that holds each of `states`. Other columns of `states` are ignored."""
    table = as_table(states, list(features.columns))
    if table is None:
        return _checked_numbers(states, len(features))
    if features.columns.empty:
        return np.zeros(len(table), np.int64)
    found = pd.MultiIndex.from_frame(features).get_indexer(pd.MultiIndex.from_frame(table))
    if (found < 0).any():
        stranger = _describe_row(table, int(np.argmin(found)))
        raise InputError(f"The model has no state with {stranger}; use values that its features take together.")
    return found


def _from_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(dict(columns))
    except ValueError as error:
        raise InputError(f"The states do not form a table ({error}); give each feature one value per state.") from None


def _checked_numbers(states: Any, n_states: int) -> Ints:
    numbers = np.atleast_1d(np.asarray(states))
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise InputError("Give states by number, or as a DataFrame or dict with a value for each feature.")
    if (outside := numbers[(numbers < 0) | (numbers >= n_states)]).size:
        raise InputError(f"There is no state {outside[0]}; the states are numbered from 0 to {n_states - 1}.")
    return numbers.astype(np.int64)


def _describe_row(table: pd.DataFrame, row: int) -> str:
    shown = [f"{name}={table[name].iloc[row]}" for name in table.columns[:12]]
    return ", ".join(shown + ["..."] * (len(table.columns) > 12))
