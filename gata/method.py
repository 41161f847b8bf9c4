"""GATA as a transfer method."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, cast

from abstraction import Fitted, Model, Result, TransferMethod
from abstraction.core import Milestone
from gata.fitting import fit
from gata.learned import LearnedFeatures
from gata.relational.learned import LearnedPolicy


@dataclass(frozen=True)
class Gata(TransferMethod):
    """Learn features with `fitter`, such as `partial(gata.fit, scheme="a_star")`, and plan on them in the target."""

    fitter: Callable[[list[Model]], Fitted] = fit
    repair: bool = True
    uses_sources: bool = True

    @property
    def name(self) -> str:
        return "gata"

    def fit(self, sources: list[Model]) -> Fitted:
        learned = self.fitter(sources)
        return learned if self.repair else Unrepaired(cast(LearnedFeatures, learned))


@dataclass(frozen=True)
class Relational(TransferMethod):
    """Learn a policy over relational features, and act by it in the target with no planning there."""

    fitter: Callable[..., Any] = fit

    @property
    def name(self) -> str:
        return "relational"

    def fit(self, sources: list[Model]) -> Fitted:
        return Unrepaired(self.fitter(sources, relational=True))


@dataclass(frozen=True)
class Unrepaired(Fitted):
    """Learned features that are used as they are, as in the paper."""

    learned: LearnedFeatures | LearnedPolicy

    def solve(self, target: Model, *, tol: float | None = None) -> Result:
        return self.learned.solve(target, repair=False, tol=tol)

    def for_learner(self, target: Model) -> dict[str, Any]:
        return self.learned.for_learner(target)

    def milestones(self, result: Result, fit_seconds: float, solve_seconds: float) -> list[Milestone]:
        fitting, solving = self.learned.milestones(result, fit_seconds, solve_seconds)
        return [fitting, solving._replace(stage=solving.stage.removesuffix(" with repair"))]

    def same_work(self, target: Model) -> Hashable | None:
        return None if (work := self.learned.same_work(target)) is None else (work, "unrepaired")
