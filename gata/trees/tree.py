"""A decision tree over features, kept as a flat list of nodes with the root first.

A split tests one feature. A leaf is a context: it names the features that matter there or, in a pi_star tree, the
action to take. The test of a feature that a model lacks is false.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from abstraction import MDP, InputError
from abstraction.runtime import Bools, Ints, ShownAsTable, limits
from gata.trees.wording import Condition

STEPS_TO_GO = "steps to go"
"""Under a horizon, a pi_star tree may test this like a feature."""


def staged_states(mdp: MDP, features: Sequence[str]) -> pd.DataFrame:
    """Some features of the states. Under a horizon, a row per state for each of 1 to H steps to go."""
    table = mdp.features[list(features)]
    if mdp.horizon is None:
        return table
    limits.CELLS.enforce(mdp.horizon * mdp.n_states * (len(features) + mdp.n_actions), "A tree over all stages")
    steps, states = np.divmod(np.arange(mdp.horizon * mdp.n_states), mdp.n_states)
    return table.iloc[states].reset_index(drop=True).assign(**{STEPS_TO_GO: steps + 1})


@dataclass(frozen=True)
class Leaf:
    """A context in which only the features in `keep` matter, or in which `action` is taken."""

    keep: tuple[str, ...] = ()
    action: Hashable = None

    def __str__(self) -> str:
        if self.action is not None:
            return f"take {self.action}"
        return f"keep {', '.join(self.keep) or 'nothing'}"


@dataclass(frozen=True)
class Split:
    """A test that `feature` is among `values`, or else that it is `at_most` a number, and the nodes that follow."""

    feature: str
    values: tuple[Hashable, ...] = ()
    at_most: float | None = None
    yes: int = 0
    no: int = 0

    def passes(self, table: pd.DataFrame, rows: Ints) -> Bools:
        if self.feature not in table:
            return np.zeros(len(rows), bool)
        column = table[self.feature].iloc[rows]
        if self.at_most is None:
            return column.isin(self.values).to_numpy(bool)
        return (pd.to_numeric(column, errors="coerce") <= self.at_most).to_numpy(bool, na_value=False)


Node = Leaf | Split


@dataclass(frozen=True, repr=False)
class Tree(ShownAsTable):
    """An immutable decision tree. `print` shows it as rules, and `to_frame` as a row per leaf."""

    nodes: tuple[Node, ...]

    @property
    def leaves(self) -> dict[int, Leaf]:
        """The leaves, by their place in `nodes`."""
        return {place: node for place, node in enumerate(self.nodes) if isinstance(node, Leaf)}

    @property
    def features(self) -> tuple[str, ...]:
        """Every feature that some split tests or some leaf keeps."""
        used = (name for node in self.nodes for name in (node.keep if isinstance(node, Leaf) else [node.feature]))
        return tuple(name for name in dict.fromkeys(used) if name != STEPS_TO_GO)

    def route(self, table: pd.DataFrame) -> Iterator[tuple[int, Leaf, Ints]]:
        """Returns each leaf that some rows of `table` reach: its place, the leaf, and those rows."""
        waiting = [(0, np.arange(len(table)))]
        while waiting:
            place, rows = waiting.pop()
            if isinstance(node := self.nodes[place], Leaf):
                yield place, node, rows
            else:
                passed = node.passes(table, rows)
                branches = [(node.no, rows[~passed]), (node.yes, rows[passed])]
                waiting += [branch for branch in branches if len(branch[1])]

    def grafted(self, branches: Mapping[int, "Tree"]) -> Self:
        """Returns a copy with other trees in the places of some leaves."""
        nodes = list(self.nodes)
        for place, branch in branches.items():
            shift = len(nodes) - 1
            nodes[place], *rest = (
                replace(node, yes=node.yes + shift, no=node.no + shift) if isinstance(node, Split) else node
                for node in branch.nodes
            )
            nodes += rest
        return type(self)(tuple(nodes))

    def rules(self) -> list[tuple[str, Leaf]]:
        """Returns each leaf, after the conditions that lead to it in words, one condition for each feature."""
        rules: list[tuple[str, Leaf]] = []
        waiting: list[tuple[int, dict[str, Condition]]] = [(0, {})]
        while waiting:
            place, known = waiting.pop()
            if isinstance(node := self.nodes[place], Leaf):
                rules.append((" and ".join(condition.describe(name) for name, condition in known.items()), node))
                continue
            before = known.get(node.feature, Condition())
            for child, passed in [(node.no, False), (node.yes, True)]:
                waiting.append((child, known | {node.feature: before.after(node.values, node.at_most, passed)}))
        return rules

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per leaf: `when` it applies, and what to do `then`."""
        rows = [(when or "always", str(leaf)) for when, leaf in self.rules()]
        return pd.DataFrame(rows, columns=["when", "then"])

    def to_list(self) -> list[dict[str, Any]]:
        """Returns the nodes as plain fields, which `from_list` reads back, even after a trip through JSON."""
        return [asdict(node) for node in self.nodes]

    @classmethod
    def from_list(cls, fields: list[dict[str, Any]]) -> Self:
        nodes: list[Node] = []
        for place, given in enumerate(fields):
            node = (Split if "feature" in given else Leaf)(**{name: _hashable(part) for name, part in given.items()})
            if isinstance(node, Split) and not all(
                child in range(place + 1, len(fields)) for child in (node.yes, node.no)
            ):
                raise InputError(f"Node {place} of the tree does not lead to later nodes; fit the tree again.")
            nodes.append(node)
        if not nodes:
            raise InputError("The tree has no nodes; fit it again.")
        return cls(tuple(nodes))

    def __str__(self) -> str:
        lines = (f"if {when}: {leaf}" if when else f"always: {leaf}" for when, leaf in self.rules())
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"Tree({len(self.leaves):,} leaves over {list(self.features)})"


def _hashable(part: Any) -> Any:
    """JSON turns tuples into lists."""
    return tuple(map(_hashable, part)) if isinstance(part, list | tuple) else part
