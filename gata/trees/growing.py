"""Grow a tree over a table of states.

At each node the features that are irrelevant among its states are dropped, and never tested below it. The test chosen
is the one that sets apart a context in which most blocks merge when one more feature is dropped. In a tree of actions,
where there is no such context, it is the test that best separates the acceptable actions.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from abstraction.blocks import Constraints, combined, count_blocks, first_members, one_block, renumbered
from abstraction.runtime import Bools, Ints, report
from gata.trees.tree import Leaf, Node, Split, Tree

_LEAST_SAVING = 0.02  # A context must merge this share of all blocks. Smaller ones are mostly coincidence, and clutter.


@dataclass(frozen=True, eq=False)
class _Context:
    """The rows of `table` that reach a node. Rows of different `tasks` never share a block."""

    table: pd.DataFrame
    rows: Ints
    codes: dict[str, Ints]
    tasks: Ints
    constraints: Constraints

    def narrowed(self) -> "_Context":
        return replace(
            self, codes={name: self.codes[name] for name in self.constraints.features_needed(self.codes, self.tasks)}
        )

    def part(self, chosen: Bools) -> "_Context":
        states = np.flatnonzero(chosen)
        codes = {name: renumbered(column[states]) for name, column in self.codes.items()}
        part = _Context(
            self.table, self.rows[states], codes, renumbered(self.tasks[states]), self.constraints.among(states)
        )
        return part.narrowed()

    def labels(self, without: str | None = None) -> Ints:
        return reduce(combined, (column for name, column in self.codes.items() if name != without), self.tasks)

    @cached_property
    def n_blocks(self) -> int:
        return count_blocks(self.labels())

    def values(self, feature: str) -> "pd.Series[Any]":
        """The feature's value for each of its codes."""
        return self.table[feature].iloc[self.rows[first_members(self.codes[feature])]]


def relevance_tree(table: pd.DataFrame, tasks: Ints, constraints: Constraints) -> Tree:
    """A tree whose leaves keep the features that `constraints` need there, in each task."""
    root = _root(table, tasks, constraints)
    least = _LEAST_SAVING * root.n_blocks

    def grow(context: _Context, patience: int) -> tuple[Tree, int]:
        """The tree and its number of blocks. `patience` is how many more tests may pass before one merges blocks."""
        leaf = Tree((Leaf(tuple(context.codes)),)), context.n_blocks
        if (split := _context_test(context, least)) is not None:
            patience = 2
        elif not patience or (split := _context_test(context, least, partly=True)) is None:
            return leaf
        passed = split.passes(table, context.rows)
        (yes, n_yes), (no, n_no) = (grow(context.part(side), patience - 1) for side in (passed, ~passed))
        if n_yes + n_no > context.n_blocks - least:
            return leaf
        return Tree((replace(split, yes=1, no=2), Leaf(), Leaf())).grafted({1: yes, 2: no}), n_yes + n_no

    return grow(root, 2)[0]


def action_tree(table: pd.DataFrame, acceptable: Bools, actions: Sequence[Hashable]) -> Tree:
    """A tree whose leaves hold an action that is acceptable in all their rows. The rows must be distinct."""
    root = _root(table, one_block(len(table)), Constraints.common_action(acceptable[None]))
    nodes: list[Node] = [Leaf()]
    waiting, placed = [(0, root)], 0
    while waiting:
        place, context = waiting.pop()
        if not context.codes:
            nodes[place] = Leaf(action=actions[int(acceptable[context.rows].all(axis=0).argmax())])
            report("Growing the tree", placed := placed + len(context.rows), len(table))
            continue
        split = _context_test(context, _LEAST_SAVING * root.n_blocks) or _purest_test(context)
        passed = split.passes(table, context.rows)
        nodes[place] = replace(split, yes=len(nodes), no=len(nodes) + 1)
        waiting += [(len(nodes), context.part(passed)), (len(nodes) + 1, context.part(~passed))]
        nodes += [Leaf(), Leaf()]
    return Tree(tuple(nodes))


def codes_with_gaps(table: pd.DataFrame) -> dict[str, Ints]:
    """Codes for each column. A feature that some source lacks has one more code there."""
    return {name: pd.factorize(table[name], use_na_sentinel=False)[0] for name in table.columns}


def _root(table: pd.DataFrame, tasks: Ints, constraints: Constraints) -> _Context:
    return _Context(table, np.arange(len(table)), codes_with_gaps(table), tasks, constraints).narrowed()


def _context_test(context: _Context, least: float, partly: bool = False) -> Split | None:
    """The test under which dropping a feature merges most blocks, if at least `least`.

    Only values under which the feature is irrelevant throughout are listed, so that a value which no source had keeps
    the feature. With `partly`, one value is tested, and later tests must narrow the context further.
    """
    best, fine = None, first_members(context.labels())
    for dropped in context.codes:
        labels = context.labels(without=dropped)
        broken, coarse = context.constraints.broken(labels), first_members(labels)
        for tested, codes in context.codes.items():
            if tested == dropped:
                continue
            savings = _tally(codes, fine[~broken[labels[fine]]]) - _tally(codes, coarse[~broken])
            values = context.values(tested)
            chosen = np.arange(len(savings)) == savings.argmax() if partly else _tally(codes, coarse[broken]) == 0
            chosen &= (savings > 0) & values.notna().to_numpy()
            if (saving := savings[chosen].sum()) >= least and not chosen.all():
                best, least = Split(tested, tuple(values[chosen].tolist())), saving + 1
    return best


def _tally(codes: Ints, states: Ints) -> Ints:
    """How many of `states` have each code."""
    return np.bincount(codes[states], minlength=count_blocks(codes))


def _purest_test(context: _Context) -> Split:
    """The test whose two sides agree most on their acceptable actions, by the Gini measure."""
    acceptable, candidates = context.constraints.acceptable[0], []
    for name, codes in context.codes.items():
        values = context.values(name)
        counts = np.column_stack([np.bincount(codes), *(np.bincount(codes, column) for column in acceptable.T)])
        total, known = counts.sum(axis=0), np.flatnonzero(values.notna())
        # An order carries over to a larger task, where single values do not.
        if ordered := values.dtype.kind in "iuf" and len(values) > 2:
            known = known[np.argsort(values.iloc[known].to_numpy())][: len(values) - 1]
        yes = counts[known].cumsum(axis=0) if ordered else counts[known]
        purity = sum((side[:, 1:] ** 2).sum(axis=1) / side[:, 0] for side in (yes, total - yes))
        (value,) = values.iloc[[known[np.argmax(purity)]]].tolist()
        candidates.append((np.max(purity), Split(name, at_most=value) if ordered else Split(name, (value,))))
    return max(candidates, key=lambda candidate: candidate[0])[1]
