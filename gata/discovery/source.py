"""The features that one source needs under a scheme.

A factored source is first cut down to the ancestors of its rewards, legal actions and ends. That is a bisimulation, so
it changes no class, and distractors cost nothing. Only what is left is listed. If even that is too large, the features
are those with which the source's own optimal policy can be certified.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abstraction.factored import FactoredMDP, ProjectedResult
from abstraction.factored.projection.projection import exact_projection
from abstraction.model import Model
from abstraction.partitions import abstract, check, minimal_features
from abstraction.partitions.blocks.labels import one_block
from abstraction.partitions.features import feature_codes, fewest_features
from abstraction.planning import precise, value_tolerance
from abstraction.runtime import limits
from abstraction.runtime.errors import SizeLimitError
from abstraction.tabular.mdp import MDP
from gata.demands import VALUE_SCHEMES, Demands
from gata.discovery.learning import Learning
from gata.repair.goal import Goal
from gata.repair.loop import solve_reduced
from gata.repair.reductions import FeatureSet
from gata.stages import stages


@dataclass(frozen=True, eq=False)
class Source:
    """A source model, and how it is to be abstracted. It is solved or learned at most once for its features."""

    model: Model
    scheme: str
    epsilon: float = 0.0
    learn: Learning | None = None

    @cached_property
    def mdp(self) -> MDP:
        """The listed source, without the features that its structure already rules out."""
        model = self.model
        if isinstance(model, FactoredMDP):
            model = exact_projection(model).mdp
        return model.listed()

    @cached_property
    def demands(self) -> Demands:
        """What the scheme asks of a block of `mdp`."""
        if self.scheme in VALUE_SCHEMES and (self.epsilon or self.learn):
            return self.value_demands
        return Demands.close(abstract(self.mdp, self.scheme, epsilon=self.epsilon).labels[None])

    @cached_property
    def value_demands(self) -> Demands:
        """The demands that optimal values make. With ties they ask for a common optimal action, not for equal sets."""
        mdp = self.mdp
        limits.CELLS.enforce(4 * (mdp.horizon or 1) * mdp.rewards.size, "Comparing the values of this source")
        if self.learn:
            (low, high), width = self.learn.intervals(mdp), self.epsilon
        else:
            best = precise(mdp)
            low = high = np.array([stage.q for stage in stages(best)])
            width = self.epsilon + value_tolerance(mdp, best)
        return Demands.of_values(self.scheme, low - width / 2, high + width / 2, mdp.available)

    def features(self, prefer: Collection[str] = ()) -> tuple[str, ...]:
        """The relevant features, with none to spare. Where there is a choice, those in `prefer` are kept."""
        try:
            mdp = self.mdp
        except SizeLimitError:
            if self.learn or not isinstance(self.model, FactoredMDP):
                raise
            return self._features_without_listing(self.model, prefer)
        codes = feature_codes(mdp.features)
        needed = self.demands.features_needed(codes, prefer=prefer)
        if self.scheme != "model" or not self.epsilon:
            return needed
        # The approximate blocks need not follow the features, so test the projections themselves.
        exact = minimal_features(mdp, abstract(mdp, "model").labels, prefer)
        kept, before = min(needed, exact, key=len), None
        while kept != before:  # Dropping a feature may free its parents.
            before, left = kept, {name: codes[name] for name in kept}
            kept = fewest_features(
                left, lambda labels: bool(check(mdp, labels, "model", self.epsilon)), one_block(mdp.n_states), prefer
            )
        return kept

    def _features_without_listing(self, model: FactoredMDP, prefer: Collection[str]) -> tuple[str, ...]:
        if self.scheme not in VALUE_SCHEMES:
            return model.structure()
        plan = solve_reduced(model, FeatureSet(()), Goal())[1]
        if not isinstance(plan.lifted, ProjectedResult):
            return plan.features
        if self.scheme == "q_star":  # Q* is V* plus the residuals, so it depends on what they depend on.
            return (*plan.features, *plan.lifted.suspects)
        small = Source(plan.lifted.abstraction.mdp, self.scheme, self.epsilon)
        try:
            return small.demands.features_needed(feature_codes(small.mdp.features), prefer=prefer)
        except SizeLimitError:
            return plan.features
