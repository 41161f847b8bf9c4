"""Checks of plain arguments. Each gives the value in its usual type, or raises an error that says what to give."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from abstraction.runtime.arrays import Floats
from abstraction.runtime.errors import InputError


def checked_count(count: object, what: str, least: int = 1) -> int:
    """`count` as an int, or an error that starts with `what`."""
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"{what} is {count!r}; give a whole number of at least {least}.")
    return int(count)


def checked_amount(amount: object, name: str) -> float:
    if isinstance(amount, bool) or not isinstance(amount, Real) or not 0 <= float(amount) < math.inf:
        raise InputError(f"`{name}` is {amount!r}; give a finite number of at least 0.")
    return float(amount)


def checked_probability(probability: object, name: str, most: float = 1.0) -> float:
    if isinstance(probability, bool) or not isinstance(probability, Real) or not 0 <= float(probability) <= most:
        raise InputError(f"{name} is {probability!r}; give a number from 0 to {most:g}.")
    return float(probability)


def checked_discount(discount: object) -> float:
    return checked_probability(discount, "The discount")


def checked_horizon(horizon: object) -> int | None:
    return None if horizon is None else checked_count(horizon, "The horizon")


def checked_names(names: Sequence[Hashable], kind: str) -> tuple[Hashable, ...]:
    """The names of actions or features as a tuple, none of them twice."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"The {kind}s are {names!r}; give a list of names.")
    counts = Counter(name.item() if isinstance(name, np.number | np.bool_ | np.str_) else name for name in names)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"The {kind} {repeated[0]!r} is named twice; give each {kind} its own name.")
    return tuple(counts)


def as_floats(values: Any, name: str) -> Floats:
    """A float copy of `values` in C order."""
    try:
        return np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` is not an array of numbers ({error}); give a rectangular numeric array.") from None


def per_pair(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
    array = as_floats(values, name)
    if array.shape != shape:
        raise InputError(f"`{name}` has shape {array.shape}; give {shape}, one entry per state and action.")
    return array
