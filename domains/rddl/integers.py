"""The ranges of integer fluents, which RDDL does not declare."""

from collections.abc import Iterable, Mapping

import numpy as np

from abstraction.runtime.errors import InputError
from domains.rddl.formulas.intervals import Interval, bounds
from domains.rddl.formulas.nodes import Expression, Node, parts

_EVERYTHING = (-np.inf, np.inf)


def stated_ranges(conditions: Iterable[Expression], known: Mapping[Node, Interval]) -> dict[Node, Interval]:
    """`known`, narrowed by each condition of the form fluent ≤ bound or bound ≤ fluent."""
    ranges = dict(known)
    comparisons = [
        part
        for condition in conditions
        for part in parts(condition, "and")
        if isinstance(part, Node) and part.op in ("<", "<=")
    ]
    for comparison in comparisons * 2:  # A bound may rest on one that is stated after it.
        small, large = comparison.args
        floor, ceiling = bounds(small, dict(ranges))[0], bounds(large, dict(ranges))[1]
        if comparison.op == "<":
            floor, ceiling = np.floor(floor) + 1, np.ceil(ceiling) - 1
        if isinstance(small, Node) and small in known:
            ranges[small] = _within(ranges[small], (-np.inf, ceiling))
        if isinstance(large, Node) and large in known:
            ranges[large] = _within(ranges[large], (floor, np.inf))
    return ranges


def state_ranges(
    starts: Mapping[Node, float], steps: Mapping[Node, Expression], invariants: Iterable[Expression]
) -> dict[Node, Interval]:
    """Ranges that hold every value which the integer state fluents can reach while the invariants hold."""
    stated = stated_ranges(invariants, dict.fromkeys(starts, _EVERYTHING))

    def after_a_step(ranges: dict[Node, Interval]) -> dict[Node, Interval]:
        known = dict(ranges)
        reached = {node: _within(bounds(steps[node], known), stated[node]) for node in starts}
        return {node: (min(low, starts[node]), max(high, starts[node])) for node, (low, high) in reached.items()}

    ranges: dict[Node, Interval] = {node: (start, start) for node, start in starts.items()}
    while True:  # An end that moves at all goes straight to its stated bound, so that this stops.
        moved = after_a_step(ranges)
        wider = {
            node: (stated[node][0] if moved[node][0] < low else low, stated[node][1] if moved[node][1] > high else high)
            for node, (low, high) in ranges.items()
        }
        if wider == ranges:
            return after_a_step(after_a_step(ranges))
        ranges = wider


def whole_numbers(name: str, interval: Interval, section: str) -> range:
    """The values of an integer fluent, or an error that says in which section to bound it."""
    if not np.abs(interval).max() < 2**53:
        side = "<=" if interval[1] >= 2**53 else ">="
        raise InputError(f"the integer fluent {name} is unbounded; add {name} {side} a number to the {section}")
    return range(int(interval[0]), int(interval[1]) + 1)


def _within(interval: Interval, limits: Interval) -> Interval:
    return float(np.ceil(max(interval[0], limits[0]))), float(np.floor(min(interval[1], limits[1])))
