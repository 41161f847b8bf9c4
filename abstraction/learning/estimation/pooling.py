"""An estimate's projection onto some features: the steps of the states that agree on them are counted together."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from abstraction.blocks import by_features, first_members
from abstraction.core import BaseAbstraction, Lifted, Refinement, Result, States, Tabulated, as_table, by_name
from abstraction.learning.estimation.binning import in_bins
from abstraction.learning.estimation.table import counted_table
from abstraction.runtime import Ints, frozen
from abstraction.tabular import MDP

if TYPE_CHECKING:
    from abstraction.learning.estimation.estimate import Estimate


class Pooling(BaseAbstraction):
    """A block offers the actions that were tried in any of its states. It is `exact` as far as the tests can tell."""

    ground: "Estimate"
    features: tuple[str, ...]

    def __init__(self, ground: "Estimate", features: tuple[str, ...]) -> None:
        self.ground, self.features = ground, features

    @cached_property
    def exact(self) -> bool:  # type: ignore[override]
        return self.features == self.ground.feature_names or self.ground.structure(self.features) == self.features

    @cached_property
    def labels(self) -> Ints:
        if self.features == self.ground.feature_names:
            return frozen(np.arange(self.ground.n_states))
        return frozen(by_features(self.ground.features[list(self.features)]))

    @cached_property
    def members(self) -> Ints:
        """Returns the first state of each block."""
        return first_members(self.labels)

    @cached_property
    def estimate(self) -> "Estimate":
        """Returns the pooled counts."""
        if self.features == self.ground.feature_names:
            return self.ground
        return self.ground.merged(self.labels, self.ground.features[list(self.features)])

    @property
    def mdp(self) -> MDP:
        return self.estimate.mdp

    @property
    def n_states(self) -> int:
        return len(self.members)

    def blocks(self, states: States) -> Ints:
        if by_name(states) is None:
            return self.labels[self.ground.state_numbers(states)]
        return self.estimate.state_numbers(states)

    def seen(self, policy: Any) -> tuple[MDP, Any]:
        """Returns a table of the blocks in which a policy that reads no other feature has values, and the policy there.

        A result may take an action that was never tried in a block, so that is made legal, and as bad as can be.
        """
        if not isinstance(policy, Result):
            return self.mdp, policy
        if policy.probabilities is not None and self.estimate is self.ground:
            return self._lenient, policy
        own = policy.on(self.mdp)
        stages = np.array([own.policy_at(steps + 1) for steps in range(self.mdp.horizon or 1)])
        table = self.mdp if self.mdp.available[np.arange(self.n_states), stages].all() else self._lenient
        return table, Tabulated(table, stages)

    def needed_features(self) -> tuple[str, ...]:
        return self.features

    def refinement_for_residuals(self, result: Result, width: float = 0.0) -> Refinement:
        return self.refinement_for_structure()

    def refinement_for_structure(self) -> Refinement:
        # Sampling noise gives every feature residuals, so only those that passed a test are candidates.
        return Refinement(tuple(name for name in self.ground.structure(self.features) if name not in self.features))

    @cached_property
    def _lenient(self) -> MDP:
        return counted_table(self.estimate, untried_are_legal=True)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self.estimate.features)

    def _act(self, lifted: Lifted, states: States, steps_to_go: int | None) -> Ints:
        """In a block that the log never saw, the action is the one that the policy takes most."""
        policy, named = (
            lifted.abstract_result.policy_at(steps_to_go),
            by_name(states := in_bins(states, self.ground.bins)),
        )
        if named is None or not self.features:
            return policy[self.blocks(states)]
        if not all(name in named for name in self.features):
            return self.mdp.look_up(policy, states)
        blocks = self._index.get_indexer(pd.MultiIndex.from_frame(pd.DataFrame(as_table(states, self.features))))
        return np.where(blocks < 0, np.bincount(policy).argmax() if (blocks < 0).any() else 0, policy[blocks])
