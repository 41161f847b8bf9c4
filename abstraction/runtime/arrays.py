"""Names for the kinds of array that cross function boundaries."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]
"""A table of whole numbers as a structured array, which needs no pandas until someone reads it as a DataFrame."""

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make an array that we own read-only, and return it."""
    array.flags.writeable = False
    return array


def records(**columns: Ints) -> Records:
    """Returns a table of these columns."""
    return np.rec.fromarrays(list(columns.values()), names=list(columns))  # type: ignore[call-overload,no-any-return]


def is_records(table: object) -> bool:
    """Returns whether this is a table such as `records` gives."""
    if not isinstance(table, np.ndarray) or table.ndim != 1 or not table.dtype.names:
        return False
    return all(table.dtype[name] == np.int64 for name in table.dtype.names)
