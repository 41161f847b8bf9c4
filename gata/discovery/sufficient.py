"""The features that suffice for each scheme, in a model too large to enumerate.

The structure suffices for every scheme that respects bisimulation. The classes of optimal values need less: repair from
no features at all finds those on which an optimal policy can be certified. The sets may not be minimal.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from abstraction import SCHEMES, Model, Scheme, SizeLimitError
from abstraction.schemes import Problem
from abstraction.tabular import listed
from gata.repair.goal import Goal
from gata.repair.loop import plan_on
from gata.repair.plan import Plan


@dataclass(frozen=True, eq=False)
class SufficientFeatures:
    """The features that suffice in `model`, as far as plans of at most `max_states` states can show."""

    model: Model
    max_states: int | None = None

    @cached_property
    def plan(self) -> Plan | None:
        """The best plan that repair finds, or None if it finds none within the limits."""
        try:
            return plan_on(self.model, (), Goal(max_states=self.max_states))
        except SizeLimitError:
            return None

    def under(self, scheme: Scheme, epsilon: float = 0.0, prefer: Collection[str] = ()) -> tuple[str, ...]:
        """Returns features whose projection is in the scheme's class. The scheme must respect bisimulation."""
        if not scheme.needs_solution or self.plan is None or self.plan.status != "ok":
            return self.model.structure()
        part = self.model.without_exogenous()
        blocks, needed = part.mdp.project(self.plan.features), set(self.plan.features)
        if scheme is SCHEMES["q_star"] and not blocks.exact:  # Q* is V* plus the residuals.
            needed.update(blocks.refinement_for_residuals(blocks.mdp.solve()).features)
        elif scheme in (SCHEMES["a_star"], SCHEMES["pi_star"]):
            with suppress(SizeLimitError):
                needed = set(scheme.relevant_features(Problem(listed(blocks.mdp)), epsilon, prefer))
        elif not blocks.exact:  # Nothing is known of what another scheme reads off the solution.
            return self.model.structure()
        if scheme is not SCHEMES["pi_star"]:  # An exogenous reward changes the values, though not the actions.
            needed.update(part.offset_features)
        return tuple(name for name in self.model.feature_names if name in needed)
