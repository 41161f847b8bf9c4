"""Choose how to compute E[V(next state)] for every action, one rule at a time.

A move sums out the next values that a rule writes and brings in its parents, so the array in hand has an axis for each
next value still to sum out and for each parent met so far. All actions take their moves in one order of features, and
share the work until their rules first differ. If the array would grow too large, some parents are fixed to one value
at a time ("sliced"). Nothing here changes the answer, only its cost.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from math import prod

import numpy as np

from abstraction.factored.modelling.factors import ROWS, Factor
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.outcomes import Outcomes
from abstraction.factored.modelling.space import Scope, Space
from abstraction.factored.planning.tensors import union
from abstraction.runtime import Limit

WORK = Limit("MDP_TRANSFER_MAX_CONTRACTION", 10**11, "multiplications for each backup")

LARGEST_ARRAY = 2**24
"""The most cells of an array in hand, unless the answer itself needs more."""


@dataclass(frozen=True, eq=False)
class Move:
    """Independent factors taken at once, with at most `width` outcomes a row. With none, a feature stays put."""

    space: Space
    factors: tuple[Factor, ...]
    writes: Scope
    parents: Scope
    width: int

    @cached_property
    def outcomes(self) -> Outcomes:
        grid = self.space.grid(self.parents)
        if not self.factors:
            return Outcomes(grid[None], np.ones(grid.shape))
        return reduce(Outcomes.joined, (factor.marginal(self.writes, self.parents, grid) for factor in self.factors))


@dataclass
class Node:
    """What some actions have in common up to here: the moves that follow, or at a leaf the actions themselves."""

    branches: dict[Move, "Node"] = field(default_factory=dict)
    actions: list[int] = field(default_factory=list)


class Schedule:
    """The tree of moves for values that depend on the features `kept`, the features to slice, and the cost."""

    def __init__(self, model: Network, kept: Scope) -> None:
        self.space, self.kept = model.space, kept
        ROWS.enforce(self.space.count(kept), "A value for each block")
        separate = _moves_by_action(model, kept)
        self.sliced: Scope = ()
        options = [separate] if (joined := _with_sparse_moves_joined(separate)) == separate else [separate, joined]
        self.root = min((self._tree(moves) for moves in options), key=lambda root: self._measure(root, ())[0])
        self.scopes = [union([kept, *(move.parents for move in moves)]) for moves in separate]
        """The features on which each action's expectation depends."""
        largest = max(map(self.space.count, set(self.scopes)))
        ROWS.enforce(largest, "An expectation over these features")
        self.cost, self.peak = self._measure(self.root, ())
        WORK.enforce(self.cost, "Contracting this model")
        while self.peak > max(LARGEST_ARRAY, largest):
            wider = ((*self.sliced, feature) for feature in union(self.scopes) if feature not in self.sliced)
            (self.cost, self.peak), self.sliced = min(
                ((self._measure(self.root, sliced), sliced) for sliced in wider),
                key=lambda option: (option[0][1] >= self.peak, option[0]),
            )
        WORK.enforce(self.cost, "Contracting this model")

    def _tree(self, moves_by_action: list[list[Move]]) -> Node:
        rank = {feature: place for place, feature in enumerate(_order(self.space, self.kept, moves_by_action))}
        root = Node()
        for action, moves in enumerate(moves_by_action):
            node = root
            for move in sorted(moves, key=lambda move: min(rank[feature] for feature in move.writes)):
                node = node.branches.setdefault(move, Node())
            node.actions.append(action)
        return root

    def _measure(self, root: Node, sliced: Scope) -> tuple[int, int]:
        """The multiplications in one backup, and the cells of the largest array in hand."""

        def sizes(node: Node, ahead: int, met: frozenset[int]) -> Iterator[tuple[int, int]]:
            for move, child in node.branches.items():
                rest, parents = ahead // self.space.count(move.writes), met.union(move.parents).difference(sliced)
                yield move.width, rest * self.space.count(parents)
                yield from sizes(child, rest, parents)

        steps = list(sizes(root, self.space.count(self.kept), frozenset()))
        work = sum(width * cells + 2000 for width, cells in steps)  # A call costs as much as this many cells.
        return self.space.count(sliced) * work, max((cells for _, cells in steps), default=1)


def _moves_by_action(model: Network, kept: Scope) -> list[list[Move]]:
    space = model.space
    by_action: list[list[Move]] = [[] for _ in model.actions]
    unwritten = {feature: np.ones(model.n_actions, bool) for feature in kept}
    for factor in model.factors:
        if writes := tuple(feature for feature in factor.writes if feature in unwritten):
            ROWS.enforce(factor.n_rows, f"Tabulating {factor.subject}")
            move = Move(space, (factor,), writes, factor.parents, min(factor.width, space.count(writes)))
            for action in np.flatnonzero(factor.actions):
                by_action[action].append(move)
            for feature in writes:
                unwritten[feature] &= ~factor.actions
    for feature, actions in unwritten.items():
        move = Move(space, (), (feature,), (feature,), 1)
        for action in np.flatnonzero(actions):
            by_action[action].append(move)
    return by_action


def _with_sparse_moves_joined(by_action: list[list[Move]]) -> list[list[Move]]:
    """Rules with few outcomes among many values are cheaper together: on a grid, x and y in turn cost its side more."""
    joined: dict[tuple[Move, ...], Move] = {}
    result = []
    for moves in by_action:
        sparse = tuple(move for move in moves if move.factors and move.space.count(move.writes) > 2 * move.width)
        parents, width = union(move.parents for move in sparse), prod(move.width for move in sparse)
        if len(sparse) > 1 and ROWS.allows(sparse[0].space.count(parents) * width):
            factors, writes = sum((move.factors for move in sparse), ()), sum((move.writes for move in sparse), ())
            together = joined.setdefault(sparse, Move(sparse[0].space, factors, writes, parents, width))
            result.append([together, *(move for move in moves if move not in sparse)])
        else:
            result.append(moves)
    return result


def _order(space: Space, kept: Scope, moves_by_action: list[list[Move]]) -> Scope:
    """An order of the features that keeps the arrays small, by beam search. Larger models repay a wider beam."""
    writers: dict[int, set[Move]] = {feature: set() for feature in kept}
    for move in {move for moves in moves_by_action for move in moves}:
        for feature in move.writes:
            writers[feature].add(move)
    parents = {feature: frozenset(union(move.parents for move in moves)) for feature, moves in writers.items()}
    beam_width = min(1000, 1 + space.count(kept) // 2048)
    # For each set of features done: the cost so far, their order, the parents met, the cells, and the branches.
    beam: list[tuple[int, Scope, frozenset[int], int, int]] = [(0, (), frozenset(), space.count(kept), 1)]
    for _ in kept:
        best: dict[frozenset[int], tuple[int, Scope, frozenset[int], int, int]] = {}
        for cost, order, met, cells, branches in beam:
            for feature in set(kept).difference(order):
                after = cells // space.sizes[feature] * space.count(parents[feature] - met)
                entry = (cost + after * branches, (*order, feature), met | parents[feature], after)
                if (done := frozenset(entry[1])) not in best or entry[0] < best[done][0]:
                    best[done] = (*entry, branches + len(writers[feature]) - 1)
        beam = sorted(best.values(), key=lambda entry: (entry[0] + 2 * entry[3] * entry[4], entry[1]))[:beam_width]
    return beam[0][1]
