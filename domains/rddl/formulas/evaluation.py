"""Exact distributions of ground expressions, on whole arrays of states.

A random node that is used once passes its distribution up the tree. One that is used more than once is fixed at each
of its values in turn, after which the expressions are independent.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from abstraction.runtime import CELLS, Limit
from domains.rddl.formulas.nodes import Expression, Node, features_read
from domains.rddl.formulas.operators import ASSOCIATIVE, OPERATORS, are_probabilities, number

OUTCOMES = Limit("MDP_TRANSFER_MAX_JOINT_OUTCOMES", 1_000_000, "joint outcomes")

Outcomes = list[tuple[Any, Any]]
"""Pairs of a value and its probability, each a scalar or an array over the states."""

_JOB = "One step of RDDL fluents that share a random intermediate fluent"


class Formula:
    """Expressions without action fluents, as a function of the features that they read."""

    def __init__(self, roots: Sequence[Expression]) -> None:
        self.roots = tuple(roots)
        self.parents = features_read(roots)

    @cached_property
    def _shared(self) -> list[Node]:
        """The random nodes that are used more than once, each after those below it."""
        uses: Counter[Node] = Counter()
        order = []

        def visit(node: Expression) -> None:
            if isinstance(node, Node) and node.is_random:
                uses[node] += 1
                if uses[node] == 1:
                    for arg in node.args:
                        visit(arg)
                    order.append(node)

        for root in self.roots:
            visit(root)
        return [node for node in order if uses[node] > 1]

    def _cases(self, columns: Sequence[Any]) -> Iterator[tuple[Any, list[Outcomes]]]:
        """For each way to fix the shared nodes, its probability and the outcomes of each root."""
        states = _States(dict(zip(self.parents, columns, strict=True)))
        pending: list[tuple[Any, dict[Node, Any]]] = [(1.0, {})]
        n_cases = 1
        while pending:
            weight, fixed = pending.pop()
            if len(fixed) == len(self._shared):
                yield weight, [states.outcomes(root, fixed) for root in self.roots]
                continue
            node = self._shared[len(fixed)]
            ways = states.outcomes(node, fixed)
            n_cases += len(ways) - 1
            OUTCOMES.enforce(n_cases, _JOB)
            pending += [(_times(weight, probability), fixed | {node: value}) for value, probability in ways]


class Expectation(Formula):
    """The mean of one expression."""

    def __call__(self, *columns: Any) -> Any:
        with np.errstate(all="ignore"):
            cases = self._cases(columns)
            return sum(
                _times(_times(weight, probability), number(v)) for weight, (ways,) in cases for v, probability in ways
            )


class NextValues(Formula):
    """The joint outcomes of the expressions, as a rule gives them. `dtypes` are those of the features written."""

    def __init__(self, roots: Sequence[Expression], dtypes: Sequence[type]) -> None:
        super().__init__(roots)
        self.dtypes = tuple(dtypes)

    def __call__(self, *columns: Any) -> Outcomes:
        with np.errstate(all="ignore"):
            if len(self.roots) > 1:
                return self._joint(columns)
            cases = self._cases(columns)
            return [(_cast(v, self.dtypes[0]), _times(weight, p)) for weight, (ways,) in cases for v, p in ways]

    def _joint(self, columns: Sequence[Any]) -> Outcomes:
        """Outcomes are multiplied out by number, so that those which several cases share are given once."""
        n_rows = len(columns[0]) if columns else 1
        numbers: dict[tuple[str, bytes], int] = {}
        values: dict[int, Any] = {}
        found: dict[tuple[int, ...], Any] = {}
        for weight, each in self._cases(columns):
            each = [_packed(ways) for ways in each]
            count = len(found) + prod(map(len, each))
            OUTCOMES.enforce(count, _JOB)
            CELLS.enforce(count * n_rows * len(each), _JOB, "Take fewer states at a time.")
            joint: Outcomes = [((), weight)]
            for ways, dtype in zip(each, self.dtypes, strict=True):
                longer = []
                for value, probability in ways:
                    value = np.asarray(_cast(value, dtype))
                    key = numbers.setdefault((value.dtype.str, value.tobytes()), len(numbers))
                    values[key] = value
                    longer += [((*keys, key), _times(so_far, probability)) for keys, so_far in joint]
                joint = longer
            for keys, probability in joint:
                found[keys] = found.get(keys, 0.0) + probability
        return [(tuple(values[key] for key in keys), probability) for keys, probability in found.items()]


class _States:
    """An array of states, and the values that expressions without draws have been found to take in them."""

    def __init__(self, columns: dict[int, Any]) -> None:
        self._columns = columns
        self._known: dict[Node, Any] = {}

    def value(self, node: Expression) -> Any:
        if not isinstance(node, Node):
            return node
        if node.op == "state":
            return self._columns[node.about]
        if node not in self._known:
            self._known[node] = OPERATORS[node.op](*[self.value(arg) for arg in node.args])
        return self._known[node]

    def outcomes(self, node: Expression, fixed: dict[Node, Any]) -> Outcomes:
        if not isinstance(node, Node) or not node.is_random:
            return [(self.value(node), 1.0)]
        if node in fixed:
            return [(fixed[node], 1.0)]
        args = [self.outcomes(arg, fixed) for arg in node.args]
        if node.op != "draw" and all(len(ways) == 1 and _is_one(ways[0][1]) for ways in args):
            return [(OPERATORS[node.op](*[ways[0][0] for ways in args]), 1.0)]
        if node.op == "if":
            return _chosen(*args)
        if node.op == "draw":
            return _merged(_drawn(node.about[0], args))
        if node.op not in ASSOCIATIVE:
            return _applied(node.op, args)
        so_far = args[0]
        for ways in args[1:]:
            if node.op == "and":  # As with "if", a draw that is never reached need not have valid probabilities.
                so_far = _chosen(so_far, ways, [(False, 1.0)])
            elif node.op == "or":
                so_far = _chosen(so_far, [(True, 1.0)], ways)
            else:
                so_far = _applied(node.op, [so_far, ways])
        return so_far


def _chosen(condition: Outcomes, then: Outcomes, otherwise: Outcomes) -> Outcomes:
    yes = sum(np.where(value, probability, 0.0) for value, probability in condition)
    no = sum(np.where(value, 0.0, probability) for value, probability in condition)
    return _merged([(v, _times(weight, p)) for weight, ways in ((yes, then), (no, otherwise)) for v, p in ways])


def _combinations(args: list[Outcomes]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    OUTCOMES.enforce(prod(map(len, args)), "One random RDDL expression")
    for choice in product(*args):
        values, probabilities = zip(*choice, strict=True)
        yield values, prod(probabilities)


def _applied(op: str, args: list[Outcomes]) -> Outcomes:
    return _merged([(OPERATORS[op](*values), probability) for values, probability in _combinations(args)])


def _drawn(values: Sequence[Any], args: list[Outcomes]) -> Outcomes:
    """Probabilities that are no distribution become NaN, which the model reports if that step is ever taken."""
    found: Outcomes = []
    for given, weight in _combinations(args):
        probabilities = np.array(np.broadcast_arrays(*given), dtype=float)
        valid = are_probabilities(probabilities)
        probabilities = np.maximum(probabilities, 0)
        probabilities = np.where(valid, probabilities / probabilities.sum(axis=0), np.nan)
        found += [
            (value, _times(weight, probability)) for value, probability in zip(values, probabilities, strict=True)
        ]
    return found


def _is_one(probability: Any) -> bool:
    return isinstance(probability, float) and probability == 1


def _times(weight: Any, amount: Any) -> Any:
    """A product in which a weight of zero wins, since a branch that is not taken may divide by zero."""
    if _is_one(weight):
        return amount
    if _is_one(amount):
        return weight
    return np.where(weight == 0, 0.0, weight * amount)


def _merged(ways: Outcomes) -> Outcomes:
    """The same distribution without impossible outcomes, and with one outcome for each value if that is shorter."""
    ways = [(value, probability) for value, probability in ways if np.any(probability)] or ways[:1]
    if len(ways) <= 2:
        return ways
    values = [np.asarray(value) for value, _ in ways]
    booleans = all(value.dtype == bool for value in values)
    distinct: Any = [False, True] if booleans else np.unique(np.concatenate([value.ravel() for value in values]))
    if len(distinct) >= len(ways) or distinct[-1] != distinct[-1]:  # A NaN equals nothing, so it cannot be gathered.
        return ways
    return [(one, sum(np.where(value == one, probability, 0.0) for value, probability in ways)) for one in distinct]


def _packed(ways: Outcomes) -> Outcomes:
    """Move each state's possible outcomes to the front, and drop the rest, before outcomes are multiplied out."""
    if len(ways) == 1:
        return ways
    arrays = np.broadcast_arrays(*[np.atleast_1d(part) for way in ways for part in way])
    values, probabilities = np.array(arrays[::2]), np.array(arrays[1::2])
    order = np.argsort(probabilities == 0, axis=0, kind="stable")[
        : np.count_nonzero(probabilities, axis=0).max(initial=1)
    ]
    if len(order) == len(ways):
        return ways
    return list(zip(np.take_along_axis(values, order, 0), np.take_along_axis(probabilities, order, 0), strict=True))


def _cast(value: Any, dtype: type) -> Any:
    """Truth values as such. Other values stay as they are, so that the model reports one that is out of range."""
    return np.asarray(value, dtype=bool) if dtype is bool else number(value) if dtype is int else value
