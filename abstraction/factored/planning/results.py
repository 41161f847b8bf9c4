"""The solution of a factored model, which acts and has a start value without a transition table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abstraction.core import Solution, Stage, StateFinder, States, by_name
from abstraction.factored.modelling.network import Network
from abstraction.factored.planning.bellman import Bellman
from abstraction.runtime import Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class ContractedSolution(Solution):
    """Values and a policy found without the transition table.

    Attributes:
        values: Over all states, for 0 to H steps to go; with no horizon, the values before and after the last backup.
        policies: The actions that lead from each of `values` to the next.
        mixture: The stochastic policy that was evaluated, if any, over all states.
    """

    model: Network
    values: tuple[Floats, ...]
    policies: tuple[Ints, ...]
    error_bound: float
    is_optimal: bool
    mixture: Floats | None = None

    @property
    def probabilities(self) -> Floats | None:
        """The probability of each action in each enumerated state, if a stochastic policy was evaluated."""
        return None if self.mixture is None else self.mixture[listed_numbers(self.model)]

    @cached_property
    def start_value(self) -> float:
        return float(self.model.start.over_all_states() @ self.values[-1])

    def action_values(self, states: States, steps_to_go: int | None = None) -> Floats:
        space, later = self.model.space, self.values[(self._checked_steps(steps_to_go) or 1) - 1]
        return Bellman(self.model).table(later)[space.ravel(space.everything, self.model.codes(states))]

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        space, named = self.model.space, by_name(states)
        policy = self.policies[(steps_to_go or 1) - 1]
        if named is None or all(name in named for name in space.names):
            return policy[space.ravel(space.everything, self.model.codes(states))].astype(np.int64)
        return self._finder.look_up(self.policy_at(steps_to_go), states)

    @cached_property
    def _finder(self) -> StateFinder:
        return StateFinder(self.model.states())

    def _values(self, steps_to_go: int | None) -> Floats:
        return self.values[steps_to_go or 1][listed_numbers(self.model)]

    def _actions(self, steps_to_go: int | None) -> Ints:
        return self.policies[(steps_to_go or 1) - 1][listed_numbers(self.model)].astype(np.int64)

    def _stage(self, steps_to_go: int | None) -> Stage:
        q = Bellman(self.model).table(self.values[(steps_to_go or 1) - 1])
        return Stage(self.values_at(steps_to_go), q[listed_numbers(self.model)], self.policy_at(steps_to_go))


def listed_numbers(model: Network) -> Ints | slice:
    """Where the enumerated states stand in an array over all states."""
    return model.space.ravel(model.space.everything, model.listed_codes) if model.reachable_only else slice(None)
