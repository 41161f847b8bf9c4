"""The transfer methods by name, and the two that need both papers: a soft map, with or without GATA before it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import gata
import softhom
from abstraction import (
    MDP,
    BaseAbstraction,
    Fitted,
    InputError,
    Model,
    Result,
    SizeLimitError,
    TransferMethod,
    counting,
)
from abstraction.core import Identity, Milestone, Wrapper, as_method
from abstraction.runtime import report, unknown
from abstraction.tabular import listed

MethodMaker = Callable[[Callable[[list[Model]], gata.LearnedFeatures]], TransferMethod]
"""Makes a method, given the function that learns GATA's features, which it is free to ignore."""


@dataclass(frozen=True, eq=False, repr=False)
class MappedPolicy(Wrapper):
    """A source's policy, carried to the target by a soft map from the reduced target.

    Attributes:
        source: The position of the chosen source among those given.
        map: The soft map from the reduced target onto that source's abstraction.
    """

    source: int
    map: softhom.SoftMap
    projection: BaseAbstraction
    reducing_seconds: float

    @cached_property
    def loss_bound(self) -> float:
        # Any values certify a policy. Those that it earns in the reduced target are often tighter than the map's.
        try:
            return min(self.lifted.loss_bound, self.projection.lift(self.map.evaluation).loss_bound)
        except SizeLimitError:
            return math.inf

    def details(self) -> dict[str, Any]:
        return {"states": self.map.source.n_states}


@dataclass(frozen=True)
class SoftTransfer(TransferMethod):
    """Map the target onto the source that leaves the least residual. With a `fitter`, reduce them all first."""

    fitter: Callable[[list[Model]], gata.LearnedFeatures] | None = None

    @property
    def name(self) -> str:
        return "gata+soft" if self.fitter else "soft"

    def fit(self, sources: list[Model]) -> Fitted:
        if not sources:
            raise InputError('There are no sources to map onto; give some, or use the method "gata".')
        learned = self.fitter(sources) if self.fitter else None
        return _AbstractedSources(learned, [listed(_reduced(source, learned).mdp) for source in sources])


@dataclass(frozen=True)
class _AbstractedSources(Fitted):
    learned: gata.LearnedFeatures | None
    sources: list[MDP]

    def solve(self, target: Model, *, tol: float | None = None) -> MappedPolicy:
        with counting() as reducing:
            projection = _reduced(target, self.learned)
            reduced = projection.mdp
        maps = list(self._maps(reduced))
        # A lone map needs no residual, which in a table costs a pass over it.
        chosen = min(range(len(maps)), key=lambda position: len(maps) > 1 and maps[position].residual)
        return MappedPolicy(projection.lift(maps[chosen]), chosen, maps[chosen], projection, reducing.seconds)

    def for_learner(self, target: Model) -> dict[str, Any]:
        found = self.solve(target)
        return {"through": found.projection, "initial": found}

    def milestones(self, result: Result, fit_seconds: float, solve_seconds: float) -> list[Milestone]:
        found = cast(MappedPolicy, result)
        projection, size = found.projection, found.map.source.n_states
        mapping = solve_seconds - found.reducing_seconds
        lifting = Milestone("soft map", mapping, size, projection.reads, found, f"onto source {found.source}")
        if self.learned is None:
            return [lifting._replace(seconds=fit_seconds + solve_seconds)]
        planned, repaired = None, Milestone("gata with repair", math.nan)
        try:
            planned = projection.lift(projection.mdp.solve())
            fresh = found.model.replace()  # It has nothing enumerated yet.
            with counting() as planning:
                plan = self.learned.solve(fresh)
            repaired = self.learned.milestones(plan, fit_seconds, planning.seconds)[-1]
        except SizeLimitError as error:
            repaired = repaired._replace(status=str(error))
        return [
            Milestone("learn features", fit_seconds, sum(mdp.n_states for mdp in self.sources), self.learned.features),
            Milestone("reduce target", found.reducing_seconds, projection.n_states, projection.reads, planned),
            lifting,
            repaired,
        ]

    def _maps(self, target: Model) -> Iterator[softhom.SoftMap]:
        for position, source in enumerate(self.sources):
            report("Fitting a map onto each source", position, len(self.sources))
            yield softhom.fit(target, source)


def _reduced(model: Model, learned: gata.LearnedFeatures | None) -> BaseAbstraction:
    return Identity(model) if learned is None else learned.project(model)


METHODS: dict[str, MethodMaker] = {
    "gata+soft": SoftTransfer,
    "gata": gata.Gata,
    "relational": gata.Relational,
    "soft": lambda _: SoftTransfer(),
}


def register_method(method: TransferMethod) -> TransferMethod:
    """Let a method's name stand for it in `transfer` and `speedup`. Returns the method."""
    own = as_method(method)
    METHODS[own.name] = lambda _: own
    return own


def find_method(method: object, fitter: Callable[[list[Model]], gata.LearnedFeatures]) -> TransferMethod:
    """Returns the method that a name or a function stands for."""
    if not isinstance(method, str):
        return as_method(method)
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    return METHODS[method](fitter)
