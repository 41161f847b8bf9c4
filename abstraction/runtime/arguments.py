"""Checks of plain arguments. Each gives the value in its usual type, or raises an error that says what to give."""

import math
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral, Real

import pandas as pd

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


def checked_chance(chance: object, name: str, most: float = 1.0) -> float:
    if isinstance(chance, bool) or not isinstance(chance, Real) or not 0 <= float(chance) <= most:
        raise InputError(f"{name} is {chance!r}; give a number from 0 to {most:g}.")
    return float(chance)


def checked_discount(discount: object) -> float:
    return checked_chance(discount, "The discount")


def checked_horizon(horizon: object) -> int | None:
    return None if horizon is None else checked_count(horizon, "The horizon")


def checked_names(names: Sequence[Hashable], kind: str) -> tuple[Hashable, ...]:
    """The names of actions or features as a tuple, none of them twice."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"The {kind}s are {names!r}; give a list of names.")
    index = pd.Index(list(names), tupleize_cols=False)
    if index.has_duplicates:
        raise InputError(f"The {kind} {index[index.duplicated()][0]!r} is named twice; give each {kind} its own name.")
    return tuple(index.tolist())
