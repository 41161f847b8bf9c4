"""The names of the schemes, and the partitions that they give of one model."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from abstraction.metric import Clusters
from abstraction.partitions.abstraction import Abstraction
from abstraction.partitions.bisimulation.homomorphism import homomorphism
from abstraction.partitions.bisimulation.model import best_reward_scale, model_labels
from abstraction.partitions.classes.optimal import optimal_labels, stages
from abstraction.partitions.classes.q_pi import q_pi_labels
from abstraction.planning import Solution, precise, value_tolerance
from abstraction.planning.ties import tie_accuracy
from abstraction.runtime.arrays import Floats
from abstraction.runtime.errors import InputError, unknown
from abstraction.tabular.mdp import MDP

FIVE_CLASSES = ("model", "q_pi", "q_star", "a_star", "pi_star")
"""The five classes of abstraction, finest first. Each implies the next."""

SCHEMES = (*FIVE_CLASSES, "homomorphism", "metric")
"""Every scheme that has a name."""

APPROXIMATE_SCHEMES = ("model", "q_star", "a_star", "pi_star", "metric")
"""The schemes that take an epsilon."""

Scheme = str | Callable[[MDP], Any]
"""The name of a scheme, or a user's function from a model to a label for each state."""


def checked_scheme(scheme: object, approximate: bool) -> str:
    if not isinstance(scheme, str) or scheme not in SCHEMES:
        raise unknown("scheme", scheme, SCHEMES)
    if approximate and scheme not in APPROXIMATE_SCHEMES:
        raise InputError(f"The scheme {scheme!r} is exact only; choose from {', '.join(APPROXIMATE_SCHEMES)}.")
    return scheme


class Partitioner:
    """Partitions one model under any scheme and epsilon, with at most one solve and one computation of distances."""

    def __init__(self, mdp: MDP, weights: Floats | None = None, solution: Solution | None = None) -> None:
        if solution is not None and not (isinstance(solution, Solution) and _same_problem(solution.model, mdp)):
            raise InputError("`solution` is not a solution of this model; give precise(mdp), or leave it out.")
        self.mdp, self.weights, self._given = mdp, weights, solution

    @cached_property
    def best(self) -> Solution:
        """The optimal solution. One that was given is used if it is optimal and accurate enough to tell ties."""
        given = self._given
        return given if given is not None and _tells_ties(self.mdp, given) else precise(self.mdp)

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(self.mdp)

    def partition(self, scheme: str, epsilon: float = 0.0, status: str = "ok") -> Abstraction:
        mdp, action_map = self.mdp, None
        if scheme == "model":
            labels = model_labels(mdp, epsilon)
        elif scheme == "q_pi":
            labels, status = q_pi_labels(mdp)
        elif scheme == "homomorphism":
            labels, action_map = homomorphism(mdp)
        elif scheme == "metric":
            labels = self.clusters.labels(epsilon)
        else:
            labels = optimal_labels(mdp, scheme, self.best, epsilon)
        found = {"scheme": scheme, "epsilon": epsilon, "status": status, "action_map": action_map}
        return Abstraction.trusted(mdp, labels, self.weights, _guarantee=scheme, **found)


def _same_problem(one: MDP, other: MDP) -> bool:
    if one is other:
        return True
    parts = [(mdp.discount, mdp.horizon, mdp.rewards, mdp.available, *mdp.rows) for mdp in (one, other)]
    return all(map(np.array_equal, *parts))


def _tells_ties(mdp: MDP, solution: Solution) -> bool:
    """Whether `solution` is as accurate as `precise` makes one, and is not the evaluation of a worse policy."""
    size = float(np.abs(solution.v).max())
    if size == math.inf or solution.error_bound > tie_accuracy(mdp, best_reward_scale(mdp)).wanted(size):
        return False
    tolerance = value_tolerance(mdp, solution)
    return not any((stage.q > (stage.v + tolerance)[:, None]).any() for stage in stages(solution))
