"""The features that one source needs under a scheme.

A factored source is first cut down to the ancestors of its rewards, legal actions and ends. That is a bisimulation, so
it changes no class, and distractors cost nothing. If even what is left is too large to enumerate, the features are
those with which the source's own optimal policy can be certified. An estimate is cut down by tests on its steps.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from abstraction import MDP, Model, Scheme, SizeLimitError
from abstraction.blocks import Constraints, feature_codes
from abstraction.learning import Estimate
from abstraction.runtime import add_work
from abstraction.schemes import Problem, ValueScheme
from abstraction.tabular import listed
from gata.discovery.learning import Learning
from gata.discovery.sufficient import SufficientFeatures
from gata.evidence.findings import Finding
from gata.evidence.narrowing import supported_features, tested_counts


@dataclass(frozen=True, eq=False)
class Source:
    """A source model, and how it is to be abstracted. It is solved or learned at most once for its features."""

    model: Model
    scheme: Scheme
    epsilon: float = 0.0
    learn: Learning | None = None

    @cached_property
    def problem(self) -> Problem:
        """The source's table, without the features that its structure already rules out."""
        model = self._counts.mdp if self.model.n_steps else self.model
        if model.declares_structure and self.scheme.respects_bisimulation:
            model = model.reduced(model.structure()).mdp
        # One member of each block may need fewer features than all do, so dead features go only if they must.
        mdp = listed(self.scheme.reduction(model).mdp)
        if mdp.derived_features:  # Of two equally good features the earlier stays, and these were made to carry over.
            mdp = mdp.replace(features=mdp.features[list(dict.fromkeys([*mdp.derived_features, *mdp.feature_names]))])
        return Problem(mdp)

    @cached_property
    def _counts(self) -> Estimate:
        add_work(steps=self.model.n_steps)  # Somebody had to take them, so discovery pays for them.
        return tested_counts(cast(Estimate, self.model))

    @property
    def findings(self) -> list[Finding]:
        """What tests found of each feature, if the source is an estimate."""
        if not self.model.n_steps:
            return []
        return [Finding.from_plain(*row) for row in cast(Estimate, self.model).evidence().itertuples(index=False)]

    @property
    def mdp(self) -> MDP:
        return self.problem.mdp

    @cached_property
    def constraints(self) -> Constraints:
        """What the scheme asks of a block of `mdp`."""
        return self.value_constraints if self.learn else self.scheme.constraints(self.problem, self.epsilon)

    @cached_property
    def value_constraints(self) -> Constraints:
        """What solved or learned values ask of a block. With ties that is a common optimal action, not equal sets."""
        intervals = self.learn.intervals(self.mdp) if self.learn else None
        return cast(ValueScheme, self.scheme).value_constraints(self.problem, self.epsilon, intervals)

    def features(self, prefer: Collection[str] = ()) -> tuple[str, ...]:
        """The relevant features, with none to spare. Where there is a choice, those in `prefer` are kept."""
        if self.learn:
            return self.constraints.features_needed(feature_codes(self.mdp.features), prefer=prefer)
        if self.model.n_steps:
            return supported_features(self._counts, self.scheme, self.epsilon, prefer)
        try:
            problem = self.problem
        except SizeLimitError:
            if not (self.model.declares_structure and self.scheme.respects_bisimulation):
                raise
            return SufficientFeatures(self.model).under(self.scheme, self.epsilon, prefer)
        return self.scheme.relevant_features(problem, self.epsilon, prefer)
