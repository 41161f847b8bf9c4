"""A table that is being abstracted, with what its schemes share."""

from functools import cached_property

import numpy as np

from abstraction.core import Solution, Tabular
from abstraction.metric.bisimulation import Clusters
from abstraction.planning import precise
from abstraction.planning.ties import tells_ties, tie_accuracy
from abstraction.runtime import Floats, InputError
from abstraction.schemes.bisimulation.model import best_reward_scale
from abstraction.schemes.classes.optimal import OptimalClasses
from abstraction.tabular import MDP
from abstraction.tabular.final_states import with_ends
from abstraction.tabular.mdp import listed


class Problem:
    """What a scheme works on: the table `mdp`, its `weights`, and its optimal solution `best`, found at most once.

    `ground` is the table as given. In `mdp`, at discount 1, entering an absorbing state that pays 0 ends the episode.
    """

    def __init__(self, mdp: MDP, weights: Floats | None = None, solution: Solution | None = None) -> None:
        if solution is not None and not (
            isinstance(solution, Solution) and _same_problem(with_ends(listed(solution.model)), with_ends(mdp))
        ):
            raise InputError("`solution` is not a solution of this model; give precise(mdp), or leave it out.")
        self.ground, self.mdp, self.weights, self._given = mdp, with_ends(mdp), weights, solution

    @cached_property
    def best(self) -> Solution:
        """The optimal solution. One that was given is used if it is optimal and accurate enough to tell ties."""
        given = self._given
        return given if given is not None and _is_precise(self.mdp, given) else precise(self.mdp)

    @cached_property
    def classes(self) -> OptimalClasses:
        return OptimalClasses(self.mdp, self.best)

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(self.mdp)


def _same_problem(one: Tabular, other: Tabular) -> bool:
    if one is other:
        return True
    parts = [(mdp.discount, mdp.horizon, mdp.rewards, mdp.available, *mdp.rows) for mdp in (one, other)]
    return all(map(np.array_equal, *parts))


def _is_precise(mdp: MDP, solution: Solution) -> bool:
    """Whether `solution` is optimal, and as accurate as `precise` makes one."""
    if tells_ties(solution):
        return True
    accuracy = tie_accuracy(mdp, best_reward_scale(mdp))
    needed = min(accuracy.aim, float(np.abs(solution.v).min()) / accuracy.faint)
    return solution.is_optimal and (mdp.horizon is not None or solution.error_bound <= needed)
