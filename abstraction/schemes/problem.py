"""A table that is being abstracted, with what its schemes share."""

import math
from functools import cached_property

import numpy as np

from abstraction.core import Solution, Tabular
from abstraction.metric.bisimulation import Clusters
from abstraction.planning import precise
from abstraction.planning.ties import tie_accuracy, value_tolerance
from abstraction.runtime import Floats, InputError
from abstraction.schemes.bisimulation.model import best_reward_scale
from abstraction.schemes.classes.optimal import stages
from abstraction.tabular import MDP


class Problem:
    """What a scheme works on: the table `mdp`, its `weights`, and its optimal solution `best`, found at most once."""

    def __init__(self, mdp: MDP, weights: Floats | None = None, solution: Solution | None = None) -> None:
        if solution is not None and not (
            isinstance(solution, Solution) and _same_problem(solution.model.listed(), mdp)
        ):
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


def _same_problem(one: Tabular, other: Tabular) -> bool:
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
