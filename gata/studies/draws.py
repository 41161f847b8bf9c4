"""What the trials of both studies share: drawing tasks, and judging a plan."""

from collections.abc import Callable

from abstraction.factored import ProjectedResult
from abstraction.model import Family, Model, checked_model
from abstraction.result import Result
from abstraction.runtime.errors import InputError, UnboundedValueError
from abstraction.speedup import draw_seeds
from abstraction.verbs import true_loss
from gata.learned import LearnedFeatures
from gata.repair.goal import Goal
from gata.repair.plan import Plan


def check_families(*families: object) -> None:
    for family in families:
        if family is not None and not callable(family):
            raise InputError(
                f"A family is a function from a seed to a model, not a {type(family).__name__}; "
                'give one, or use domains.family("color-counter").'
            )


def draw_tasks(family: Family, targets: Family | None, m: int, seed: int) -> tuple[list[Model], Model]:
    """A trial's sources and its target. With a larger `m` the target and the first sources stay the same."""
    target_seed, *source_seeds = draw_seeds(seed, 1 + m)
    sources = [checked_model(family(own), "What the family gave") for own in source_seeds]
    return sources, checked_model((targets or family)(target_seed), "What the family gave")


def attempt(learned: LearnedFeatures, target: Model, repair: bool, tol: float | None = None) -> Plan | None:
    """The plan, or None where the reduced target has no finite values and repair is off."""
    try:
        return learned.solve(target, repair, tol=tol)
    except UnboundedValueError:
        if repair:
            raise
        return None


def is_miss(plan: Plan | None, best: Callable[[], Result], tol: float | None = None) -> bool:
    """Whether the policy is suboptimal somewhere. A large bound proves nothing, so then the loss is measured."""
    if plan is None:
        return True
    policy, allowed = plan.lifted, Goal(tol=tol).allowed(plan.lifted)
    if plan.loss_bound <= allowed:
        return False
    if isinstance(policy, ProjectedResult) and policy.model.structure(plan.features) != policy.model.feature_names:
        return true_loss(policy.model, policy)[0] > allowed  # Measured without the distractors.
    ideal = best()
    return true_loss(ideal.model, policy, ideal)[0] > allowed
