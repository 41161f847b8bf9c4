"""Named features and the product of their values.

Users speak of values; algorithms work on codes, a value's position in its feature. States are a row of codes per
feature, so nothing here needs a state's number, which may pass 64 bits.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abstraction.core import States, as_table, checked_state_numbers, one_state
from abstraction.runtime import InputError, checked_names, unknown

Codes = NDArray[np.int64]
Scope = tuple[int, ...]
"""The numbers of some features."""

LARGEST_NUMBER = 2**62


class Feature:
    """A name and its values. A `range` is never enumerated."""

    def __init__(self, name: str, values: Iterable[Any]) -> None:
        if not isinstance(name, str):
            raise InputError(f"The feature name {name!r} is not a string; name features with strings.")
        if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
            raise InputError(f"The feature {name!r} has the values {values!r}; give a list or a range.")
        self.name = name
        self.values: Sequence[Any] = values if isinstance(values, range) else tuple(values)
        if not self.values or self.values[LARGEST_NUMBER:]:
            raise InputError(f"The feature {name!r} must have from 1 to 2^62 values.")
        self.size = len(self.values)
        self._run = self.values if isinstance(self.values, range) else None
        if self._run is None:
            self._index = pd.Index(list(self.values), tupleize_cols=False)
            if self._index.has_duplicates or self._index.hasnans:
                raise InputError(f"The feature {name!r} has a repeated or missing value; list each value once.")
            self._codes = {value: code for code, value in enumerate(self.values)}
            self._array = self._index.to_numpy(str if self._index.inferred_type == "string" else None)
            if self._array.dtype.kind in "bi" and (np.diff(self._array.astype(np.int64)) == 1).all():
                self._run = range(int(self._array[0]), int(self._array[-1]) + 1)

    def decode(self, codes: Codes) -> NDArray[Any]:
        """A new array of the values with these codes."""
        if isinstance(self.values, range):
            return (codes if self.values.step == 1 else codes * self.values.step) + self.values.start
        return self._array[codes]

    def encode(self, values: Any) -> Codes:
        """The code of each value, or −1 where the feature has no such value."""
        if isinstance(values, tuple):  # A tuple is one value, which NumPy would spread.
            values = np.fromiter([values], object, 1)
        array = np.atleast_1d(np.asarray(values))
        if self._run is None and array.size <= 32:  # For so few, building an index costs more than it saves.
            return np.array([self._codes.get(value, -1) for value in array.tolist()], np.int64)
        if self._run is None:
            return self._index.get_indexer(pd.Index(array, tupleize_cols=False)).astype(np.int64)
        if array.dtype.kind == "O":
            array = np.array(
                [value if isinstance(value, int | float | np.number | np.bool_) else np.nan for value in array]
            )
        if array.dtype.kind not in "biuf":
            return np.full(array.shape, -1)
        with np.errstate(invalid="ignore"):
            whole = array.astype(np.int64, copy=False)
        codes = whole - self._run.start
        if self._run.step != 1:
            codes = np.where(codes % self._run.step, -1, codes // self._run.step)
        codes[(codes < 0) | (codes >= self.size) | (whole != array)] = -1
        return codes

    def known_codes(self, values: Any) -> Codes:
        """The code of each value, all of which must be the feature's."""
        codes = self.encode(values)
        if (codes < 0).any():
            stranger = values if isinstance(values, tuple) else np.atleast_1d(values).tolist()[int(codes.argmin())]
            raise InputError(f"The feature {self.name!r} has no value {stranger!r}; choose from {self.choices()}.")
        return codes

    def code(self, value: Any) -> int:
        """The code of one value, which for plain values needs no array."""
        if isinstance(value, int) and self._run is not None and value in self._run:
            return self._run.index(value)
        return int(self.known_codes(value)[0])

    def choices(self) -> str:
        """The values as they appear in messages."""
        if isinstance(self.values, range):
            return repr(self.values)
        return ", ".join([*map(repr, self.values[:12]), *["..."] * (self.size > 12)])


class Space:
    """All combinations of the features' values, numbered with the first feature changing slowest."""

    def __init__(self, features: Mapping[str, Iterable[Any]]) -> None:
        if not isinstance(features, Mapping):
            raise InputError('Give `features` as a dict of names and values, such as {"x": range(5)}.')
        self.features = tuple(Feature(name, values) for name, values in features.items())
        self.names = tuple(features)
        self.sizes = tuple(feature.size for feature in self.features)
        self.everything: Scope = tuple(range(len(self.names)))
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def scope(self, names: str | Iterable[str]) -> Scope:
        """The numbers of the named features, in the order given."""
        listed = [names] if isinstance(names, str) else list(names)
        for name in listed:
            if name not in self._numbers:
                raise unknown("feature", name, self.names)
        if len(set(listed)) < len(listed):
            checked_names(listed, "feature")
        return tuple(self._numbers[name] for name in listed)

    def named(self, scope: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.names[feature] for feature in scope)

    def shape(self, scope: Iterable[int]) -> tuple[int, ...]:
        return tuple(self.sizes[feature] for feature in scope)

    def count(self, scope: Iterable[int]) -> int:
        """How many combinations of values these features have."""
        return prod(self.shape(scope))

    def unravel(self, scope: Scope, numbers: Codes) -> Codes:
        """The codes of the combinations with these numbers, a row per feature of `scope`."""
        codes = np.empty((len(scope), len(numbers)), np.int64)
        for row in reversed(range(len(scope))):
            quotients = numbers // self.sizes[scope[row]]
            np.subtract(numbers, quotients * self.sizes[scope[row]], out=codes[row])
            numbers = quotients
        return codes

    def ravel(self, scope: Scope, codes: Codes) -> Codes:
        """The number of each combination, the inverse of `unravel`."""
        numbers = np.zeros(codes.shape[1], np.int64)
        for feature, row in zip(scope, codes, strict=True):
            numbers *= self.sizes[feature]
            numbers += row
        return numbers

    def grid(self, scope: Scope) -> Codes:
        """The codes of all combinations, in order."""
        codes = np.empty((len(scope), self.count(scope)), np.int64)
        for row, size in enumerate(self.shape(scope)):
            codes[row].reshape(self.count(scope[:row]), size, -1)[:] = np.arange(size)[:, None]
        return codes

    def encode(self, states: States, scope: Scope | None = None) -> Codes:
        """The codes in `scope` of states given by their values, or by their number in the whole product."""
        scope = self.everything if scope is None else scope
        if (values := one_state(states, self.named(scope))) is not None:
            codes = [self.features[feature].code(value) for feature, value in zip(scope, values, strict=True)]
            return np.array(codes, np.int64).reshape(len(scope), 1)
        table = as_table(states, self.named(scope))
        if table is None:
            numbers = checked_state_numbers(states, min(self.count(self.everything), LARGEST_NUMBER))
            return self.unravel(self.everything, numbers)[list(scope)]
        rows = [self.features[feature].known_codes(table[self.names[feature]].to_numpy()) for feature in scope]
        return np.array(rows, np.int64).reshape(len(scope), len(table))

    def values(self, scope: Scope, codes: Codes) -> list[NDArray[Any]]:
        """An array of values for each row of codes."""
        return [self.features[feature].decode(row) for feature, row in zip(scope, codes, strict=True)]

    def decode(self, codes: Codes, scope: Scope | None = None) -> pd.DataFrame:
        """A row per state and a column per feature."""
        scope = self.everything if scope is None else scope
        columns = dict(zip(self.named(scope), self.values(scope, codes), strict=True))
        return pd.DataFrame(columns, index=pd.RangeIndex(codes.shape[1]), copy=False)

    def describe(self, scope: Scope, codes: Codes) -> str:
        """One combination as it appears in messages, such as "x=0, y=1"."""
        pairs = zip(scope, codes.tolist(), strict=True)
        return ", ".join(f"{self.names[feature]}={self.features[feature].values[code]}" for feature, code in pairs)
