"""Ways to reduce a target that repair can refine: a set of features, or a tree with a set in each leaf."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from abstraction import Abstraction, BaseAbstraction, Model
from abstraction.blocks import combined, count_blocks, feature_codes, one_block
from abstraction.runtime import Bools
from gata.trees.tree import Leaf, Tree


@dataclass(frozen=True)
class FeatureSet:
    """Keep the same features everywhere."""

    features: tuple[str, ...]

    def apply(self, target: Model) -> BaseAbstraction:
        return target.project(self.features)

    def keeps_all(self, target: Model) -> bool:
        return len(self.features) == len(target.feature_names)

    def adding(self, feature: str, target: Model, where: Bools | None) -> Self:
        return replace(self, features=(*self.features, feature))


@dataclass(frozen=True)
class Contexts:
    """Keep in each state the features of its leaf."""

    tree: Tree

    @property
    def features(self) -> tuple[str, ...]:
        return self.tree.features

    def apply(self, target: Model) -> Abstraction:
        mdp = target.listed()
        codes, labels, n_blocks = feature_codes(mdp.features), one_block(mdp.n_states), 0
        for _, leaf, states in self.tree.route(mdp.features):
            blocks = one_block(len(states))
            for name in leaf.keep:
                blocks = combined(blocks, codes[name][states]) if name in codes else blocks
            labels[states] = n_blocks + blocks
            n_blocks += count_blocks(blocks)
        return Abstraction(mdp, labels)

    def keeps_all(self, target: Model) -> bool:
        return False

    def adding(self, feature: str, target: Model, where: Bools | None) -> Self:
        """Keep `feature` in the leaves of the states in `where`, and only there."""
        leaves: dict[int, Leaf] = {
            place: leaf
            for place, leaf, states in self.tree.route(target.listed().features)
            if feature not in leaf.keep and (where is None or np.any(where[states]))
        }
        branches = {place: Tree((replace(leaf, keep=(*leaf.keep, feature)),)) for place, leaf in leaves.items()}
        return replace(self, tree=self.tree.grafted(branches))
