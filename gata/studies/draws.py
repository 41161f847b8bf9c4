"""What the trials of both studies share: drawing tasks, and judging a plan."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from abstraction.factored import ProjectedResult
from abstraction.model import Family, Model
from abstraction.runtime.errors import InputError, UnboundedValueError
from abstraction.speedup import draw_seeds
from abstraction.verbs import evaluate, solve
from gata.learned import LearnedFeatures, checked_model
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


def is_miss(plan: Plan | None, best: Callable[[], Any], tol: float | None = None) -> bool:
    """Whether the policy is suboptimal somewhere. A large bound proves nothing, so then the loss is measured."""
    if plan is None:
        return True
    policy, allowed = plan.lifted, Goal(tol=tol).allowed(plan.lifted)
    if plan.loss_bound <= allowed:
        return False
    if isinstance(policy, ProjectedResult):  # Distractors change no value, and may be too many to list.
        exact, smaller = policy.on_exact_projection()
        if exact.features != plan.model.feature_names:
            policy, best = smaller, partial(solve, exact.mdp, tol)
    ideal = best()
    try:
        own = evaluate(policy.model, policy, tol)
    except UnboundedValueError:
        return True
    return bool(np.max(ideal.v - own.v) > allowed + ideal.error_bound + own.error_bound)
