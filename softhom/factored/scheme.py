"""Coarsening as a scheme, so that soft and hard abstraction can be compared at equal size."""

from functools import cached_property
from math import ceil, prod
from typing import Any

import numpy as np

from abstraction import MDP, BaseAbstraction, InputError, Model, Result, Scheme, register_scheme
from abstraction.core import States, checked_result
from abstraction.runtime import Ints, frozen
from abstraction.schemes import Problem, Request
from softhom.factored.coarsening import coarsen, probe_of
from softhom.maps.factored_map import FactoredMap


class Coarsening(BaseAbstraction):
    """A soft map onto a small model, as an abstraction. A state's block is its likeliest image, but `lift` is soft.

    Attributes:
        map: The map, from `coarsen`.
    """

    scheme = "soft"

    def __init__(self, found: FactoredMap) -> None:
        self.map, self.ground = found, found.model
        gaps = [np.diff(axis.knots).max() / axis.knots[-1] for axis in found.axes.values() if _is_coarse(axis)]
        self.epsilon = float(max(gaps, default=0.0))

    @cached_property
    def labels(self) -> Ints:
        return frozen(np.asarray(self.map.sparse.argmax(axis=1), np.int64))

    @property
    def mdp(self) -> MDP:
        return self.map.adapted_source

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self.map.axes)

    def blocks(self, states: States) -> Ints:
        return np.asarray(self.map.rows(states).argmax(axis=1), np.int64)

    def needed_features(self) -> tuple[str, ...]:
        return tuple(name for name, axis in self.map.axes.items() if np.ptp(axis.positions))

    def lift(self, result: Result) -> Result:
        """Returns the policy that is greedy in the interpolated action values of a result on `mdp`."""
        given = checked_result(result, "give solve(abstraction.mdp)").model
        if (given.n_listed, given.n_actions, given.horizon) != (self.n_states, self.mdp.n_actions, self.mdp.horizon):
            raise InputError(f"The result is for {given!r}, not for {self.mdp!r}; give solve(abstraction.mdp).")
        return self.map.lifting(result)


class Soft(Scheme):
    """The scheme "soft". Its epsilon is the gap between knots, as a share of a feature's range."""

    name = "soft"
    approximate = True

    def blocks(self, problem: Problem, epsilon: float) -> Ints:
        exact = problem.mdp.project(problem.mdp.structure())
        return self.abstract(exact.mdp, Request(epsilon)).labels[exact.labels]

    def works_on(self, model: Model) -> Model:
        return model

    def abstract(self, model: Model, request: Request) -> Coarsening:
        if request.weights is not None:
            raise InputError('The scheme "soft" averages over no block, so it takes no `weights`; leave them out.')
        if request.max_states is not None:
            return Coarsening(coarsen(model, request.max_states))
        sizes = list(map(len, probe_of(model).values))
        if request.max_loss is None:
            knots = ceil(1 / request.epsilon) + 1 if request.epsilon else max(sizes, default=1)
            return Coarsening(coarsen(model, prod(min(size, knots) for size in sizes)))
        most = 1
        while (found := coarsen(model, most)).loss_bound > request.max_loss and most < prod(sizes):
            most *= 2
        return Coarsening(found)


register_scheme(Soft())


def _is_coarse(axis: Any) -> bool:
    return bool(np.ptp(axis.positions) < axis.knots[-1])
