"""The ranges of integer fluents, which RDDL does not declare, by interval analysis of the conditions and the cpfs.

Reference: Cousot and Cousot, Abstract Interpretation, 1977, for widening and narrowing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from abstraction import InputError
from domains.rddl.formulas.intervals import Interval, bounds
from domains.rddl.formulas.nodes import Expression, Node, is_fractional, kind_of

Ranges = dict[Node, Interval]

EVERYTHING = (-np.inf, np.inf)
_NOTHING = (np.inf, -np.inf)
_LARGEST = 2**53
_EXACT_ROUNDS = 128
_LONGEST_EPISODE = 10_000


class Counters:
    """The integer state fluents: their `starts`, the forms of their next values, and when the episode is `over`."""

    def __init__(self, starts: Ranges, steps: Mapping[Node, Sequence[Expression]], over: Expression) -> None:
        self._starts, self._steps, self._over = starts, steps, over

    def ever(self) -> Ranges:
        """Returns ranges that hold every value which any number of steps can reach."""
        ranges = self._starts
        for rounds in count():
            wider = {}
            for node, moved in self._after_a_step(ranges).items():
                low, high = _hull(moved, ranges[node])
                # An end that moves creeps at first, and later leaps.
                leap = 0 if rounds < _EXACT_ROUNDS else (high - low) * 2 ** (rounds - _EXACT_ROUNDS)
                leap = leap if leap < _LARGEST else np.inf
                wider[node] = (
                    (low - leap if low < ranges[node][0] else low),
                    (high + leap if high > ranges[node][1] else high),
                )
            if wider == ranges:
                break
            ranges = wider
        return self._after_a_step(self._after_a_step(ranges))

    def within(self, horizon: int | None) -> Ranges:
        """Returns ranges that hold every value which an episode can reach."""
        if horizon is None or horizon > _LONGEST_EPISODE:
            return dict.fromkeys(self._starts, EVERYTHING)
        ranges = self._starts
        for _ in range(horizon):
            ranges = {node: _hull(moved, ranges[node]) for node, moved in self._after_a_step(ranges).items()}
        return ranges

    def _after_a_step(self, ranges: Ranges) -> Ranges:
        going_on = narrowed(ranges, [self._over], False)
        reached = dict(self._starts)
        for node, forms in self._steps.items():
            for form in forms:
                reached[node] = _hull(reached[node], _whole(_reach(form, node, going_on)))
        return reached


def narrowed(ranges: Ranges, conditions: Iterable[Expression], truth: bool = True) -> Ranges:
    """Returns what is left of the ranges where each condition has this truth value. Compared expressions gain one."""
    ranges = dict(ranges)
    comparisons = [found for condition in conditions for found in _comparisons(condition, truth)]
    for op, small, large in comparisons * 2:  # A bound may rest on one that is stated after it.
        known = dict(ranges)
        (low, high), (_, ceiling) = bounds(small, known), bounds(large, known)
        if op == "~=":
            if not isinstance(large, Node) and not is_fractional(small):
                _confine(small, (low + (low == large), high - (high == large)), ranges)
            continue
        is_strict = op == "<"
        _confine(small, (-np.inf, np.ceil(ceiling) - 1 if is_strict and not is_fractional(small) else ceiling), ranges)
        _confine(large, (np.floor(low) + 1 if is_strict and not is_fractional(large) else low, np.inf), ranges)
    return ranges


def finite_ends(first: Interval, second: Interval) -> Interval:
    """Returns the first interval, with each end that is no bound taken from the second."""
    return tuple(one if abs(one) < _LARGEST else other for one, other in zip(first, second, strict=True))


def is_bounded(interval: Interval) -> bool:
    """Returns whether doubles hold every whole number in the interval."""
    return bool(np.abs(interval).max() < _LARGEST)


def whole_numbers(name: str, interval: Interval, section: str) -> range:
    """Returns the values of an integer fluent, or raises an error that says in which section to bound it."""
    if not is_bounded(interval):
        side = "<=" if interval[1] >= _LARGEST else ">="
        raise InputError(f"the integer fluent {name} has no bound; add {name} {side} a number to the {section}")
    return range(int(interval[0]), int(interval[1]) + 1)


def _confine(node: Expression, limits: Interval, ranges: Ranges) -> None:
    """Note that an expression lies within the limits, and what follows for the terms of a sum or a multiple."""
    if not isinstance(node, Node):
        return
    known = dict(ranges)
    low, high = bounds(node, known)
    low, high = float(np.fmax(low, limits[0])), float(np.fmin(high, limits[1]))
    low, high = ranges[node] = (low, high) if node.fractional else _whole((low, high))
    if node.op == "abs":
        _confine(node.args[0], (-high, high), ranges)
    elif node.fractional:  # Undoing its arithmetic would not undo the rounding.
        return
    elif node.op == "+":
        terms = [tuple(map(float, bounds(term, known))) for term in node.args]
        for place, term in enumerate(node.args):
            least, most = map(sum, zip(*terms[:place], *terms[place + 1 :], strict=True))
            _confine(term, (low - most, high - least), ranges)
    elif node.op == "*" and len(node.args) == 2 and isinstance(factor := node.args[0], float):
        low, high = (low, high) if factor > 0 else (high, low)
        _confine(node.args[1], (low / factor, high / factor), ranges)


def _comparisons(condition: Expression, truth: bool) -> Iterator[tuple[str, Expression, Expression]]:
    """Comparisons of integer fluents that must hold if the condition has this truth value."""
    if not isinstance(condition, Node):
        return
    if condition.op in ("not", "and" if truth else "or"):
        for arg in condition.args:
            yield from _comparisons(arg, truth != (condition.op == "not"))
    elif condition.op in ("<", "<="):
        left, right = condition.args
        yield (condition.op, left, right) if truth else ("<=" if condition.op == "<" else "<", right, left)
    elif condition.op == "==" and kind_of(condition.args[0]) == "number":
        left, right = condition.args
        yield from [("<=", left, right), ("<=", right, left)] if truth else [("~=", left, right)]


def _reach(step: Expression, fluent: Node, ranges: Ranges) -> Interval:
    """Bounds on the new values of a fluent, which take each branch only where its condition lets it be taken."""
    if step is fluent or any(low > high for low, high in ranges.values()):
        return _NOTHING
    if isinstance(step, Node) and step.op == "if":
        condition, yes, no = step.args
        taken = _reach(yes, fluent, narrowed(ranges, [condition]))
        return _hull(taken, _reach(no, fluent, narrowed(ranges, [condition], False)))
    return bounds(step, dict(ranges))


def _hull(one: Interval, other: Interval) -> Interval:
    return min(one[0], other[0]), max(one[1], other[1])


def _whole(interval: Interval) -> Interval:
    return float(np.ceil(interval[0])), float(np.floor(interval[1]))
