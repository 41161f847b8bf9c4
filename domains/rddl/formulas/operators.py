"""What each operator computes, on scalars and arrays alike. Numbers are floats, and objects are strings."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np


def number(value: Any) -> Any:
    """As floats, since NumPy adds Booleans with `or`."""
    return np.asarray(value, dtype=float)


def are_probabilities(probabilities: Any) -> Any:
    """Whether each column is a distribution. Instance files round, so we allow what pyRDDLGym's simulator does."""
    return (probabilities.min(axis=0) >= -2e-5) & (np.abs(probabilities.sum(axis=0) - 1) <= 2e-5)


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(number, values))


def _repeated(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: reduce(function, map(number, values))


def _gamma(value: Any, logarithm: bool = False) -> Any:
    from scipy.special import gamma, gammaln

    return gammaln(value) if logarithm else gamma(value)


_UNARY: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ["abs", "round", "floor", "ceil", "exp", "sqrt"]},
    **{name: getattr(np, name) for name in ["cos", "sin", "tan", "cosh", "sinh", "tanh", "acos", "asin", "atan"]},
    "sgn": np.sign,
    "ln": np.log,
    "gamma": _gamma,
    "lngamma": lambda x: _gamma(x, logarithm=True),
}
_BINARY: dict[str, Callable[..., Any]] = {
    "div": np.floor_divide,
    "mod": np.mod,
    "fmod": np.mod,
    "pow": np.power,
    "log": lambda x, base: np.log(x) / np.log(base),
    "hypot": np.hypot,
}

FUNCTION_ARITY = dict.fromkeys(_UNARY, 1) | dict.fromkeys([*_BINARY, "min", "max"], 2)

OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: _numeric(function) for name, function in (_UNARY | _BINARY).items()},
    "+": _repeated(np.add),
    "*": _repeated(np.multiply),
    "min": _repeated(np.minimum),
    "max": _repeated(np.maximum),
    "/": _numeric(np.divide),
    "<": _numeric(np.less),
    "<=": _numeric(np.less_equal),
    "==": lambda left, right: np.asarray(left == right),
    "not": np.logical_not,
    "and": lambda *values: reduce(np.logical_and, values),
    "or": lambda *values: reduce(np.logical_or, values),
    "if": np.where,
}

ASSOCIATIVE = {"+", "*", "min", "max", "and", "or"}
BOOLEAN = {"<", "<=", "==", "not", "and", "or"}
WHOLE = {"floor", "ceil", "round", "sgn", "div", "draw"}
KEEPS_WHOLE = {"+", "*", "min", "max", "if", "abs", "mod", "pow"}
