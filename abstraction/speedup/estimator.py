"""The one estimator of speedups: what a target costs without transfer, and with each of some methods.

Both sides use the same solver or learner, the same tolerance, and a fresh copy of the target, so that neither gains
from what the other enumerated. A method pays for all that it does on the target. Fitting the sources is reported apart.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from abstraction.core import Family, Fitted, Model, Result, Row, TransferMethod, checked_model, checked_result
from abstraction.learning import learning_cost, q_learning
from abstraction.runtime import InputError, UnboundedValueError, checked_count, counting
from abstraction.speedup.trials import Cost, cost_row, draw_seeds

_Input = TypeVar("_Input")
_Answer = TypeVar("_Answer")
_Outcome = tuple[Cost, bool, Row]
"""The cost of one target with transfer, whether it missed, and further columns for its row."""

_USUAL_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Estimator:
    """Measures planning in a target, or Q-learning with at most `budget` steps. A loss of `tol` counts as none."""

    learning: bool = False
    tol: float | None = None
    budget: int | None = None

    def __post_init__(self) -> None:
        if self.budget is not None and not self.learning:
            raise InputError("`budget` limits the steps of a learner; leave it out, or use learning=True.")

    def rows(self, methods: Mapping[str, TransferMethod], sources: list[Model], target: Model, seed: int) -> list[Row]:
        """A row of costs for each method."""
        ground, transfer = self._learning(target, seed) if self.learning else self._planning(target)
        size = {"ground_states": float(min(target.n_listed, sys.float_info.max))}
        rows, outcomes = [], dict[object, _Outcome]()
        for name, method in methods.items():
            fitted, discovery = timed(method.fit, lambda: [source.replace() for source in sources])
            if not isinstance(fitted, Fitted):
                raise InputError(f"Fitting {name!r} gave a {type(fitted).__name__}; return an abstraction.Fitted.")
            key = (name,) if (work := fitted.same_work(target)) is None else ("shared", work)
            if key not in outcomes:
                outcomes[key] = transfer(fitted)
            cost, missed, details = outcomes[key]
            discovery = discovery if method.uses_sources else Cost()
            rows.append(cost_row(name, ground, cost, missed=missed, discovery=discovery) | size | details)
        return rows

    def _planning(self, target: Model) -> tuple[Cost, Callable[[Fitted], _Outcome]]:
        best, ground = timed(lambda model: model.solve(self.tol), target.replace)

        def transfer(fitted: Fitted) -> _Outcome:
            result, cost = timed(lambda model: attempt(fitted, model, self.tol), target.replace)
            details = {"states": None, "added": 0} | (result.details() if result else {})
            return cost, is_miss(result, lambda: best, self.tol), details

        return ground, transfer

    def _learning(self, target: Model, seed: int) -> tuple[Cost, Callable[[Fitted], _Outcome]]:
        def cost_with(aids: dict[str, Any]) -> Cost:
            q_learning(target, steps=1, **aids)  # Loads the kernels.
            cost = learning_cost(target, tolerance=self.tol, budget=self.budget, seed=seed, best=best, **aids)
            return Cost(cost.seconds, cost.steps, cost.reached_budget)

        def transfer(fitted: Fitted) -> _Outcome:
            # Work is samples in learning. Preparing takes none, because it reads the model.
            aids, preparing = timed(fitted.for_learner, lambda: target)
            cost, states = cost_with(aids), aids["through"].n_states if "through" in aids else target.n_listed
            cost = cost._replace(seconds=cost.seconds + preparing.seconds)
            return cost, cost.reached_budget, {"states": states, "added": 0}

        best = target.listed().precise()
        return cost_with({}), transfer


@dataclass(frozen=True)
class MethodTrial:
    """A trial of some methods. Called with a seed, it draws `m` sources and a target, and gives a row per method."""

    methods: Mapping[str, TransferMethod]
    family: Family
    targets: Family | None = None
    m: int = 3
    estimator: Estimator = Estimator()

    def __post_init__(self) -> None:
        check_families(self.family, self.targets)
        checked_count(self.m, "The number of sources m")
        if not self.methods:
            raise InputError("There is no scheme or method to measure; name at least one.")

    def __call__(self, seed: int) -> list[Row]:
        return self.estimator.rows(self.methods, *self.models(seed), seed)

    def models(self, seed: int) -> tuple[list[Model], Model]:
        """Returns the sources and the target of this seed."""
        return draw_tasks(self.family, self.targets, self.m, seed)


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


def attempt(fitted: Fitted, target: Model, tol: float | None = None) -> Result | None:
    """The transferred policy, or None where the method's own model of the target has no finite values."""
    try:
        found = fitted.solve(target) if tol is None else fitted.solve(target, tol=tol)
    except UnboundedValueError:
        return None
    return checked_result(found, "let the method's `solve` return one, such as Policy(target, rule)")


def is_miss(result: Result | None, best: Callable[[], Result], tol: float | None = None) -> bool:
    """Whether the policy is suboptimal somewhere. A large bound proves nothing, so then the loss is measured."""
    if result is None:
        return True
    allowed = tol or negligible_loss(result)
    return result.loss_bound > allowed and result.model.true_loss(result, best())[0] > allowed


def negligible_loss(result: Result) -> float:
    """The loss that counts as none: 1e-6, scaled down with values below 1."""
    return _USUAL_TOLERANCE * min(1.0, result.value_size)


def timed(job: Callable[[_Input], _Answer], fresh_input: Callable[[], _Input]) -> tuple[_Answer, Cost]:
    """A job's answer and cost. Compiling is not counted, and a run that had to import something is only a warm-up."""
    while True:
        given, n_modules = fresh_input(), len(sys.modules)
        with counting() as work:
            answer = job(given)
        if len(sys.modules) == n_modules:
            return answer, Cost(work.seconds, work.backups + work.steps)
