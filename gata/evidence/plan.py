"""A plan for a target that is itself an estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from abstraction import Model
from abstraction.learning import Estimate, Intervals, cautious_policy, intervals
from gata.repair.plan import Plan


@dataclass(frozen=True, eq=False, repr=False)
class EstimatedPlan(Plan):
    """A plan on the pooled counts of its features, which is wary of pairs that were seldom seen.

    `start_value` and `loss_bound` hold for the estimate only. The intervals say what the counts leave open of the
    world behind it, if the tests missed no feature. They take 99 solves, and are found on first use.
    """

    @property
    def interval(self) -> tuple[float, float]:
        """Returns a 95% interval for what the policy earns from the start."""
        return self._intervals.start_value

    @property
    def loss_interval(self) -> tuple[float, float]:
        """Returns a 95% interval for what it loses from the start."""
        return self._intervals.start_loss

    @property
    def caveat(self) -> str:
        """Returns what the bound is worth, in words."""
        low, high = self.loss_interval
        return (
            f"The bound holds for the estimate only; its {self.model.n_steps:,} steps allow a loss from the start of "
            f"{low:.3g} to {high:.3g} (95%)."
        )

    @cached_property
    def _intervals(self) -> Intervals:
        def within(model: Model) -> Intervals:
            pooling = cast(Estimate, model).pooled(self.features)
            return intervals(pooling.estimate, [self.on(pooling.mdp)])[0]

        whole, rest = within(self.model), self.model.without_exogenous().mdp
        return whole if rest is self.model else whole._replace(start_loss=within(rest).start_loss)

    def details(self) -> dict[str, Any]:
        return super().details() | {"steps": self.model.n_steps}

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.caveat}"


def with_caution(plan: Plan, tol: float | None) -> EstimatedPlan:
    """Returns the cautious plan on the features of a plan for an estimate."""
    part = plan.model.without_exogenous()
    pooling = cast(Estimate, part.mdp).project(plan.features)
    policy = pooling.lift(cautious_policy(pooling.estimate, tol))
    bound = part.mdp.true_loss(policy)[0] + plan.loss_bound * pooling.exact
    return EstimatedPlan(part.restore(policy), plan.features, plan.added, plan.n_states, bound, status=plan.status)
