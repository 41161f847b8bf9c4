"""All rules and terms of a model as ordered decision diagrams, in one graph that many states can cross at once.

A literal says that a feature may have some value, and literal 0 that the episode may still be going on. Marks flow
along each edge whose literal holds: from a source, through the tests of a diagram, to its leaves. Each test marks its
feature as read, and each leaf of a rule marks the literals that may hold next. A part too large to tabulate reads all
its parents and may give anything.

Reference: Bryant, Graph-Based Algorithms for Boolean Function Manipulation, 1986.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abstraction.factored.modelling.factors import Factor, Local, Piece
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Scope
from abstraction.runtime import Floats, InputError, Ints, kernel

Bits = NDArray[np.uint64]
"""A row per node or literal, and a bit per state."""

GOING_ON = 0
_MOST_VALUES = 256
_MOST_ROWS = 2**14
_MOST_CELLS = 2**20
_ROWS_IN_ALL = 2**20


class Leaves(NamedTuple):
    """The nodes at which a term's diagram ends, and the term's value at each."""

    nodes: Ints
    values: Floats


class Diagrams:
    """The graph. Its first nodes are the next literals; then come `read`, `written` and `roots`.

    Attributes:
        literals: The first literal of each feature, and the number of literals. A very long feature has just one.
        read: The nodes that say which features were tested.
        written: The sources of the rules for each feature.
        roots: The source of the terms, which also reads the features that are `kept`.
        rewards: The leaves of each reward term; likewise `conditions` and `ends`.
    """

    def __init__(self, model: Network, kept: Scope, ranks: Ints) -> None:
        self._space, self._ranks = model.space, ranks
        self.is_tracked = np.array([size <= _MOST_VALUES for size in model.space.sizes], bool)
        self.literals: Ints = np.cumsum([1, *np.where(self.is_tracked, model.space.sizes, 1)])
        n_literals, n_features = int(self.literals[-1]), len(model.space.sizes)
        self.read = slice(n_literals, n_literals + n_features)
        self.written = slice(self.read.stop, self.read.stop + n_features)
        self.roots, self.n_nodes = self.written.stop, self.written.stop + 1
        self._edges: list[tuple[int, int, int]] = []
        parts: list[Local[Any]] = sorted(model.factors + model.terms, key=lambda part: part.n_rows)
        affordable = np.cumsum([min(part.n_rows, _ROWS_IN_ALL + 1) for part in parts]) <= _ROWS_IN_ALL
        self._small = {part for part, fits in zip(parts, affordable, strict=True) if fits and part.n_rows <= _MOST_ROWS}
        self._link([self.roots], self._node(kept))
        self.rewards, self.conditions, self.ends = (
            [self._add_term(term) for term in terms]
            for terms in (model.reward_terms, model.legal_terms, model.end_terms)
        )
        stays = np.ones((n_features, model.n_actions), bool)
        for factor in model.factors:
            stays[list(factor.writes)] &= ~factor.actions
            self._add_rule(factor)
        for feature in np.flatnonzero(stays.any(axis=1)).tolist():
            self._link([self.written.start + feature], node := self._node([feature]))
            self._edges += [(node, literal, literal) for literal in self._literals_of(feature)]
        # Every node was made after those below it, and the sources go first.
        edges = np.array(vars(self).pop("_edges"), np.int64)
        self.edges = edges[np.lexsort([-edges[:, 0], edges[:, 0] > self.roots])]
        del self._small

    def marks(self, holding: Bits, written: Bits) -> Bits:
        """Returns the marks of all nodes, given the literals that hold and the features whose rules to follow."""
        marks = np.zeros((self.n_nodes, holding.shape[1]), np.uint64)
        marks[self.written], marks[self.roots] = written, holding[GOING_ON]
        _spread(self.edges, holding, marks)
        return marks

    def _add_term(self, term: Piece) -> Leaves:
        table, suspects = self._table(term)
        if table is None:
            values, rows = np.array([np.inf if term.role == "rewards" else 0.5]), None
        else:
            values, rows = np.unique(table, return_inverse=True)
        nodes = np.array([self._node() for _ in values])
        self._add_tests([self.roots], term.parents, nodes if rows is None else nodes[rows], suspects)
        return Leaves(nodes, values)

    def _add_rule(self, factor: Factor) -> None:
        space, sources = self._space, [self.written.start + feature for feature in factor.writes]
        n_columns = space.count(factor.writes)
        fits = self.is_tracked[list(factor.writes)].all() and factor.n_rows * n_columns <= _MOST_CELLS
        table, suspects = self._table(factor) if fits else (None, factor.parents)
        if table is None:
            leaves = [self._leaf(literal for feature in factor.writes for literal in self._literals_of(feature))]
        else:
            columns = space.ravel(factor.writes, table.codes.reshape(len(factor.writes), -1))
            cells = np.tile(np.arange(factor.n_rows), len(table.probabilities)) * n_columns + columns
            dense = np.bincount(cells, table.probabilities.ravel(), factor.n_rows * n_columns).reshape(-1, n_columns)
            firsts, known, leaves = self.literals[list(factor.writes), None], dict[bytes, int](), []
            for row in dense:
                if (key := row.tobytes()) not in known:
                    known[key] = self._leaf(
                        set((firsts + space.unravel(factor.writes, row.nonzero()[0])).ravel().tolist())
                    )
                leaves.append(known[key])
        self._add_tests(sources, factor.parents, np.array(leaves), suspects)

    def _table(self, part: Local[Any]) -> tuple[Any, Scope]:
        """The part's table or None, and the parents that count as read whatever their values."""
        if part not in self._small or not self.is_tracked[list(part.parents)].all():
            return None, part.parents
        grid = self._space.grid(part.parents)
        try:
            return part.given(grid, lambda: np.ones(1, bool)), ()
        except InputError:  # A state in which it is invalid must not hide behind one in which it is valid.
            try:
                return part.unchecked(grid), part.parents
            except InputError:
                return None, part.parents

    def _add_tests(self, sources: Sequence[int], parents: Scope, leaves: Ints, suspects: Scope) -> None:
        """Add the diagram that leads to a leaf for each combination of the parents, or to the only leaf."""
        nodes = leaves.tolist()
        if len(nodes) > 1:
            axes = np.argsort(self._ranks[list(parents)])
            nodes = leaves.reshape(self._space.shape(parents)).transpose(axes).ravel().tolist()
            for feature in (parents[axis] for axis in axes[::-1]):
                branches = list(zip(*[iter(nodes)] * self._space.sizes[feature], strict=True))
                tests = {children: self._test(feature, children) for children in dict.fromkeys(branches)}
                nodes = [tests[children] for children in branches]
        self._link(sources, nodes[0])
        if suspects:
            self._link(sources, self._node(suspects))

    def _test(self, feature: int, children: tuple[int, ...]) -> int:
        if len(set(children)) == 1:
            return children[0]
        node = self._node([feature])
        self._edges += [(node, *edge) for edge in zip(self._literals_of(feature), children, strict=True)]
        return node

    def _leaf(self, literals: Iterable[int]) -> int:
        node = self._node()
        self._edges += [(node, GOING_ON, literal) for literal in literals]
        return node

    def _node(self, reading: Iterable[int] = ()) -> int:
        self._edges += [(self.n_nodes, GOING_ON, self.read.start + feature) for feature in reading]
        self.n_nodes += 1
        return self.n_nodes - 1

    def _link(self, sources: Sequence[int], node: int) -> None:
        self._edges += [(source, GOING_ON, node) for source in sources]

    def _literals_of(self, feature: int) -> range:
        return range(self.literals[feature], self.literals[feature + 1])


@kernel
def _spread(edges: Ints, holding: Bits, marks: Bits) -> None:
    for edge in range(len(edges)):
        source, literal, target = marks[edges[edge, 0]], holding[edges[edge, 1]], marks[edges[edge, 2]]
        for word in range(len(target)):
            target[word] |= source[word] & literal[word]
