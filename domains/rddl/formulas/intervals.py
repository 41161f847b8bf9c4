"""Bounds on an expression, given bounds on the fluents in it. They always hold, and need not be tight."""

from functools import reduce
from typing import Any

import numpy as np

from domains.rddl.formulas.nodes import Expression, Node
from domains.rddl.formulas.operators import OPERATORS, number

Interval = tuple[Any, Any]

_RISING = {"+", "min", "max", "and", "or", "floor", "ceil", "round", "sgn", "exp"}


def bounds(expression: Expression, known: dict[Node, Interval]) -> Interval:
    """The least and the most that the expression can be, as scalars or arrays. `known` gains the nodes that are met."""
    if not isinstance(expression, Node):
        return (-np.inf, np.inf) if isinstance(expression, str) else (float(expression), float(expression))
    if expression not in known:
        with np.errstate(all="ignore"):
            low, high = _bounds(expression, known)
        known[expression] = np.fmax(number(low), -np.inf), np.fmin(number(high), np.inf)  # NaN says nothing.
    return known[expression]


def _bounds(node: Node, known: dict[Node, Interval]) -> Interval:
    if node.op in ("draw", "action") and node.kind != "object":
        values = node.about[0] if node.op == "draw" else node.about
        return min(values), max(values)
    if node.op == "state" or node.kind == "object":
        return (0, 1) if node.kind == "bool" else (-np.inf, np.inf)
    if node.op == "==" and node.args[0] in known and isinstance(name := node.args[1], str):
        fluent = node.args[0]  # An action fluent with enum values is known by the positions of those values.
        if isinstance(fluent, Node) and fluent.op == "action" and name in fluent.about:
            return _equal(known[fluent], (fluent.about.index(name),) * 2)
    args = [bounds(arg, known) for arg in node.args]
    lows, highs = zip(*args, strict=True)
    if node.op in _RISING:
        return OPERATORS[node.op](*lows), OPERATORS[node.op](*highs)
    match node.op:
        case "*":
            return reduce(_product, args)
        case "not":
            return _equal(args[0], (0, 0))
        case "==" if any(isinstance(arg, Node) and arg.kind == "object" for arg in node.args):
            return 0, 1
        case "==":
            return _equal(*args)
        case "<" | "<=":
            return OPERATORS[node.op](highs[0], lows[1]), OPERATORS[node.op](lows[0], highs[1])
        case "if":
            never, maybe_not = _equal(args[0], (0, 0))
            low = np.minimum(np.where(never, np.inf, lows[1]), np.where(maybe_not, lows[2], np.inf))
            return low, np.maximum(np.where(never, -np.inf, highs[1]), np.where(maybe_not, highs[2], -np.inf))
        case "abs":
            return 0, np.maximum(np.abs(lows[0]), np.abs(highs[0]))
        case "mod" if np.all(lows[1] > 0):
            return 0, highs[1] - (not node.fractional)
        case "/" | "div" if np.all(lows[1] > 0) and np.all(np.isfinite(highs[1])):
            corners = [OPERATORS[node.op](x, y) for x in args[0] for y in args[1]]
            return reduce(np.minimum, corners), reduce(np.maximum, corners)
    return -np.inf, np.inf


def _equal(left: Interval, right: Interval) -> Interval:
    """Whether the two must be equal, and whether they may be."""
    return (left[0] == right[1]) & (left[1] == right[0]), (left[0] <= right[1]) & (right[0] <= left[1])


def _product(left: Interval, right: Interval) -> Interval:
    corners = [np.where((x == 0) | (y == 0), 0, x * y) for x in left for y in right]
    return reduce(np.minimum, corners), reduce(np.maximum, corners)
