"""The ranges of integer fluents, which RDDL does not declare. They come from stated bounds and from the cpfs."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count

import numpy as np

from abstraction import InputError
from domains.rddl.formulas.intervals import Interval, bounds
from domains.rddl.formulas.nodes import Expression, Node

Ranges = dict[Node, Interval]

_EVERYTHING = (-np.inf, np.inf)
_LARGEST = 2**53
_EXACT_ROUNDS = 128


def narrowed(ranges: Ranges, conditions: Iterable[Expression], truth: bool = True) -> Ranges:
    """What is left of the ranges where each of the conditions has this truth value."""
    ranges = dict(ranges)
    comparisons = [found for condition in conditions for found in _comparisons(condition, truth)]
    for op, small, large in comparisons * 2:  # A bound may rest on one that is stated after it.
        if small not in ranges and large not in ranges:
            continue
        floor, ceiling = bounds(small, dict(ranges))[0], bounds(large, dict(ranges))[1]
        if op == "<":
            floor, ceiling = np.floor(floor) + 1, np.ceil(ceiling) - 1
        if op == "~=":
            if isinstance(small, Node) and not isinstance(large, Node):
                low, high = ranges[small]
                ranges[small] = low + (low == large), high - (high == large)
            continue
        if isinstance(small, Node) and small in ranges:
            ranges[small] = _within(ranges[small], (-np.inf, ceiling))
        if isinstance(large, Node) and large in ranges:
            ranges[large] = _within(ranges[large], (floor, np.inf))
    return ranges


def state_ranges(
    starts: Mapping[Node, float], steps: Mapping[Node, Expression], invariants: Iterable[Expression]
) -> Ranges:
    """Ranges that hold every value which the integer state fluents can reach while the invariants hold."""
    stated = narrowed(dict.fromkeys(starts, _EVERYTHING), invariants)

    def after_a_step(ranges: Ranges) -> Ranges:
        reached = {node: _within(_reach(steps[node], ranges), stated[node]) for node in starts}
        return {node: _hull(reached[node], (start, start)) for node, start in starts.items()}

    ranges: Ranges = {node: (start, start) for node, start in starts.items()}
    for rounds in count():
        wider = {}
        for node, moved in after_a_step(ranges).items():
            (low, high), (least, most) = _hull(moved, ranges[node]), stated[node]
            # An end that moves goes straight to its stated bound. Without one it creeps at first, and later leaps.
            leap = 0 if rounds < _EXACT_ROUNDS else (high - low) * 2 ** (rounds - _EXACT_ROUNDS)
            if low < ranges[node][0]:
                low = least if least > -np.inf or leap > _LARGEST else low - leap
            if high > ranges[node][1]:
                high = most if most < np.inf or leap > _LARGEST else high + leap
            wider[node] = low, high
        if wider == ranges:
            break
        ranges = wider
    return after_a_step(after_a_step(ranges))


def whole_numbers(name: str, interval: Interval, section: str) -> range:
    """The values of an integer fluent, or an error that says in which section to bound it."""
    if not np.abs(interval).max() < _LARGEST:
        side = "<=" if interval[1] >= _LARGEST else ">="
        raise InputError(f"the integer fluent {name} has no bound; add {name} {side} a number to the {section}")
    return range(int(interval[0]), int(interval[1]) + 1)


def _comparisons(condition: Expression, truth: bool) -> Iterator[tuple[str, Expression, Expression]]:
    """Comparisons that must hold if the condition has this truth value."""
    if not isinstance(condition, Node):
        return
    if condition.op in ("not", "and" if truth else "or"):
        for arg in condition.args:
            yield from _comparisons(arg, truth != (condition.op == "not"))
    elif condition.op in ("<", "<="):
        left, right = condition.args
        yield (condition.op, left, right) if truth else ("<=" if condition.op == "<" else "<", right, left)
    elif condition.op == "==":
        left, right = condition.args
        yield from [("<=", left, right), ("<=", right, left)] if truth else [("~=", left, right)]


def _reach(step: Expression, ranges: Ranges) -> Interval:
    """Bounds on a next value that take each branch only where its condition lets it be taken."""
    if any(low > high for low, high in ranges.values()):
        return np.inf, -np.inf
    if isinstance(step, Node) and step.op == "if":
        condition, yes, no = step.args
        return _hull(_reach(yes, narrowed(ranges, [condition])), _reach(no, narrowed(ranges, [condition], False)))
    return bounds(step, dict(ranges))


def _hull(one: Interval, other: Interval) -> Interval:
    return min(one[0], other[0]), max(one[1], other[1])


def _within(interval: Interval, limits: Interval) -> Interval:
    return float(np.ceil(max(interval[0], limits[0]))), float(np.floor(min(interval[1], limits[1])))
