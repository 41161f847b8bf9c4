"""One abstraction after another."""

from functools import cached_property

import numpy as np

from abstraction.core.abstraction import BaseAbstraction, Refinement
from abstraction.core.model import Model
from abstraction.core.result import Result
from abstraction.core.states import States, by_name
from abstraction.runtime import Ints, frozen


class Composition(BaseAbstraction):
    """`outer` abstracts the ground model, and `inner` abstracts the model of `outer`. `compose` makes one."""

    def __init__(self, outer: BaseAbstraction, inner: BaseAbstraction) -> None:
        self.outer, self.inner, self.ground = outer, inner, outer.ground
        self.scheme, self.epsilon, self.status = inner.scheme, inner.epsilon, inner.status
        self.exact = outer.exact and inner.exact
        if outer.exact:
            self.guarantee, self.epsilon_bound = inner.guarantee, inner.epsilon_bound
        if outer.features is not None:  # The inner model then has the ground model's names.
            self.features = inner.features
        if inner.weights is not None:
            self.weights = inner.weights[outer.labels]

    @cached_property
    def labels(self) -> Ints:
        return frozen(self.inner.labels[self.outer.labels])

    @property
    def mdp(self) -> Model:
        return self.inner.mdp

    @property
    def n_states(self) -> int:
        return self.inner.n_states

    @property
    def action_map(self) -> Ints | None:
        first, second = self.outer.action_map, self.inner.action_map
        if second is None:
            return first
        second = second[self.outer.labels]
        return second if first is None else np.take_along_axis(second, first, axis=1)

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.outer if self.outer.features is None else self.inner).reads

    def blocks(self, states: States) -> Ints:
        is_direct = self.outer.features is not None and by_name(states) is not None
        return self.inner.blocks(states if is_direct else self.outer.blocks(states))

    def lift(self, result: Result) -> Result:
        return self.outer.lift(self.inner.lift(result))

    def needed_features(self) -> tuple[str, ...]:
        return super().needed_features() if self.outer.features is None else self.inner.needed_features()

    def refinement_for_legality(self) -> Refinement:
        return self._on_ground(self.inner.refinement_for_legality())

    def refinement_for_residuals(self, result: Result, width: float = 0.0) -> Refinement:
        return self._on_ground(self.inner.refinement_for_residuals(result, width))

    def refinement_for_structure(self) -> Refinement:
        return self._on_ground(self.inner.refinement_for_structure())

    def _on_ground(self, found: Refinement) -> Refinement:
        return Refinement() if self.outer.features is None else Refinement(found.features)
