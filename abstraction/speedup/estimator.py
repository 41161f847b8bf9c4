"""The one estimator of speedups: what a target costs without transfer, and with each of some methods.

Both sides use the same solver or learner, the same tolerance, and a fresh copy of the target, so that neither gains
from what the other enumerated. A method pays for all that it does on the target. Fitting the sources is reported apart.
"""

import math
import sys
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from abstraction.core import Family, Fitted, Model, Result, Row, TransferMethod, checked_model, result_for
from abstraction.learning import learning_cost
from abstraction.runtime import (
    ConvergenceError,
    InputError,
    SizeLimitError,
    UnboundedValueError,
    checked_amount,
    checked_count,
)
from abstraction.speedup.baselines import Structure, random_like
from abstraction.speedup.timing import Job, counted, run_in_turns, run_once, without_waiting
from abstraction.speedup.trials import Cost, baseline_columns, cost_row, draw_seeds

_Outcome = tuple[Cost, bool, Row]
"""The cost of one target, whether the policy missed, and further columns for its row."""

_USUAL_TOLERANCE = 1e-6
_GROUND, _STRUCTURE = "ground", "structure"
_UNSOLVED = Cost(math.nan, 0, reached_budget=True)


@dataclass(frozen=True)
class Estimator:
    """Measures planning in a target, or Q-learning with at most `budget` steps.

    A loss of up to `max_loss` counts as success, and `tol` is the solvers' tolerance. Each defaults to the other, so
    that the ground side need be no more accurate than the transfer is.
    """

    learning: bool = False
    tol: float | None = None
    budget: int | None = None
    max_loss: float | None = None

    def __post_init__(self) -> None:
        if self.budget is not None and not self.learning:
            raise InputError("`budget` limits the steps of a learner; leave it out, or use learning=True.")
        if self.max_loss is not None and checked_amount(self.max_loss, "max_loss") < (self.tol or 0):
            raise InputError("`tol` is above `max_loss`, so the solver's own error would be a miss; leave out `tol`.")

    def rows(self, methods: Mapping[str, TransferMethod], sources: list[Model], target: Model, seed: int) -> list[Row]:
        """Returns a row of costs for each method, with those of the baselines beside them."""
        sides: dict[Hashable, Fitted] = {}
        keys, discoveries = dict[str, Hashable](), dict[str, Cost]()
        for name, method in methods.items():
            fitted, discovery = run_once(counted(method.fit, lambda: [source.replace() for source in sources]))
            if not isinstance(fitted, Fitted):
                raise InputError(f"Fitting {name!r} gave a {type(fitted).__name__}; return an abstraction.Fitted.")
            keys[name] = (name,) if (work := fitted.same_work(target)) is None else ("shared", work)
            discoveries[name] = discovery if method.uses_sources else Cost()
            sides.setdefault(keys[name], fitted)
        structure = keys[_STRUCTURE] if _STRUCTURE in methods and not methods[_STRUCTURE].uses_sources else _STRUCTURE
        sides.setdefault(structure, Structure())
        outcomes = (self._learning if self.learning else self._planning)(sides, target, seed)
        shared = {"ground_states": float(min(target.n_listed, sys.float_info.max))}
        shared |= baseline_columns(_STRUCTURE, *outcomes[structure][:2])
        rows = []
        for name, key in keys.items():
            cost, missed, details = outcomes[key]
            row = cost_row(name, outcomes[_GROUND][0], cost, missed=missed, discovery=discoveries[name])
            rows.append(row | shared | details)
        return rows

    def _planning(self, sides: Mapping[Hashable, Fitted], target: Model, seed: int) -> dict[Hashable, _Outcome]:
        tol = self.tol or self.max_loss or None

        def solved(key: Hashable, model: Model) -> Result | None:
            try:
                return model.solve(tol) if key == _GROUND else attempt(sides[key], model, tol)
            except (SizeLimitError, ConvergenceError) as error:
                if key == _GROUND and self.max_loss is None:
                    remedy = "To time the transfer alone, give the loss that counts as success (`max_loss`)."
                    raise type(error)(f"{error} {remedy}") from error
                if key not in (_GROUND, _STRUCTURE):  # Leaving the trial out would flatter the method.
                    warnings.warn(f"A transfer gave no policy, which counts as a miss: {error}", stacklevel=1)
                return None

        jobs: dict[Hashable, Job] = {key: counted(partial(solved, key), target.replace) for key in (_GROUND, *sides)}
        found = run_in_turns(jobs, backwards=seed % 2 == 1)
        rough, ground = found.pop(_GROUND)
        best = cache(lambda: rough if rough and tol is None else target.solve())
        outcomes: dict[Hashable, _Outcome] = {_GROUND: (ground if rough else _UNSOLVED, False, {})}
        for key, (result, cost) in found.items():
            try:
                missed = not result or (key != _STRUCTURE and is_miss(result, best, self.max_loss or tol))
            except (SizeLimitError, ConvergenceError):  # Neither its certificate nor a solve can vouch for it.
                missed = True
            outcomes[key] = cost, missed, {"states": None, "added": 0} | (result.details() if result else {})
        return outcomes

    def _learning(self, sides: Mapping[Hashable, Fitted], target: Model, seed: int) -> dict[Hashable, _Outcome]:
        best, tolerance = target.listed().precise(), self.tol if self.max_loss is None else self.max_loss

        def learning(aids: dict[str, Any]) -> tuple[Any, Cost]:
            cost = learning_cost(target, tolerance=tolerance, budget=self.budget, seed=seed, best=best, **aids)
            return aids.get("through"), Cost(cost.seconds, cost.steps, cost.reached_budget)

        def learned(prepare: Callable[[Model], dict[str, Any]]) -> tuple[Any, Cost]:
            # Work is samples in learning. Preparing takes none, because it reads the model.
            aids, preparing = counted(prepare, lambda: target)()
            through, cost = without_waiting(partial(learning, aids))
            return through, cost._replace(seconds=cost.seconds + preparing.seconds)

        def at_random(through: Any) -> Row:
            try:
                _, cost = run_once(partial(learned, lambda model: {"through": random_like(through, model, seed)}))
            except InputError:  # Some random block has no action that is legal throughout.
                cost = Cost(reached_budget=True)
            return baseline_columns("random", cost, cost.reached_budget)

        jobs: dict[Hashable, Job] = {_GROUND: partial(learned, lambda _: {})}
        jobs |= {key: partial(learned, fitted.for_learner) for key, fitted in sides.items()}
        outcomes: dict[Hashable, _Outcome] = {}
        for key, (through, cost) in run_in_turns(jobs, backwards=seed % 2 == 1).items():
            details = {"states": target.n_listed if through is None else through.n_states, "added": 0}
            details |= {} if through is None or key == _STRUCTURE else at_random(through)
            outcomes[key] = cost, cost.reached_budget, details
        return outcomes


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
    """Returns nothing, or raises an error if one of them is neither a family nor None."""
    for family in families:
        if family is not None and not callable(family):
            raise InputError(
                f"A family is a function from a seed to a model, not a {type(family).__name__}; "
                'give one, or use domains.family("color-counter").'
            )


def draw_tasks(family: Family, targets: Family | None, m: int, seed: int) -> tuple[list[Model], Model]:
    """Returns a trial's sources and its target. With a larger `m` the target and the first sources stay the same."""
    target_seed, *source_seeds = draw_seeds(seed, 1 + m)
    sources = [checked_model(family(own), "What the family gave") for own in source_seeds]
    return sources, checked_model((targets or family)(target_seed), "What the family gave")


def attempt(fitted: Fitted, target: Model, tol: float | None = None) -> Result | None:
    """Returns the policy, or None where the method's own model of the target has no finite values."""
    try:
        found = fitted.solve(target) if tol is None else fitted.solve(target, tol=tol)
    except UnboundedValueError:
        return None
    return result_for(target, found)


def is_miss(result: Result | None, best: Callable[[], Result], tol: float | None = None) -> bool:
    """Returns whether the policy loses more than `tol` somewhere. A large bound proves nothing, so that is measured."""
    if result is None:
        return True
    allowed = tol or negligible_loss(result)
    return result.loss_bound > allowed and result.model.true_loss(result, best())[0] > allowed


def negligible_loss(result: Result) -> float:
    """Returns the loss that counts as none: 1e-6, scaled down with values below 1."""
    return _USUAL_TOLERANCE * min(1.0, result.value_size)
