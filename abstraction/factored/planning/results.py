"""Results on factored models, which act and have a start value without a transition table."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from abstraction.factored.modelling.model import FactoredMDP
from abstraction.factored.planning.bellman import Bellman
from abstraction.model import States
from abstraction.result import Result, Stage
from abstraction.runtime.arrays import Floats, Ints, frozen


class FactoredResult(Result):
    """A result whose values and policy are to be had without its Q table, which is A times larger."""

    model: FactoredMDP

    @abstractmethod
    def _choices(self, steps_to_go: int | None) -> tuple[Floats, Ints]:
        """The value and the action of each listed state."""

    @cached_property
    def _first_choices(self) -> tuple[Floats, Ints]:
        values, policy = self._choices(self.model.horizon)
        return frozen(values), frozen(policy)

    @property
    def v(self) -> Floats:
        return self._first_choices[0]

    @property
    def policy(self) -> Ints:
        return self._first_choices[1]

    def to_frame(self, steps_to_go: int | None = None) -> pd.DataFrame:
        values, policy = choices(self, steps_to_go)
        names = pd.Series(list(self.model.actions), name="action").iloc[policy].reset_index(drop=True)
        return pd.concat([self.model.states(), names, pd.Series(values, name="value")], axis=1)


def choices(result: Result, steps_to_go: int | None) -> tuple[Floats, Ints]:
    """The values and the policy of any result at one stage."""
    if isinstance(result, FactoredResult):
        return result._choices(result._checked_steps(steps_to_go))
    stage = result.at(steps_to_go)
    return stage.v, stage.policy


@dataclass(frozen=True, eq=False, repr=False)
class ContractedSolution(FactoredResult):
    """Values and a policy found without the transition table.

    Attributes:
        values: Over all states, for 0 to H steps to go; with no horizon, the values before and after the last backup.
        policies: The actions that lead from each of `values` to the next.
        error_bound: A true bound on the error of `v` and `q`, and if `is_optimal`, on the policy's loss.
        mixture: The stochastic policy that was evaluated, if any, over all states.
    """

    model: FactoredMDP
    values: tuple[Floats, ...]
    policies: tuple[Ints, ...]
    error_bound: float
    is_optimal: bool
    mixture: Floats | None = None

    @property
    def probabilities(self) -> Floats | None:
        """The chance of each action in each listed state, if a stochastic policy was evaluated."""
        return None if self.mixture is None else self.mixture[listed_numbers(self.model)]

    @property
    def start_value(self) -> float:
        return float(self.model.start.over_all_states() @ self.values[-1])

    def act(self, states: States, steps_to_go: int | None = None) -> Ints:
        numbers = self.model.space.ravel(self.model.space.everything, self.model.codes(states))
        return self.policies[(self._checked_steps(steps_to_go) or 1) - 1][numbers].astype(np.int64)

    def _choices(self, steps_to_go: int | None) -> tuple[Floats, Ints]:
        stage, listed = steps_to_go or 1, listed_numbers(self.model)
        return frozen(self.values[stage][listed]), self.policies[stage - 1][listed].astype(np.int64)

    def _stage(self, steps_to_go: int | None) -> Stage:
        values, policy = self._choices(steps_to_go)
        q = Bellman(self.model).table(self.values[(steps_to_go or 1) - 1])
        return Stage(values, q[listed_numbers(self.model)], policy)

    def __repr__(self) -> str:
        figures = f"start_value={self.start_value:g}, error_bound={self.error_bound:.2g}"
        return f"Solution({self.model.n_states:,} states, {figures})"


def listed_numbers(model: FactoredMDP) -> Ints | slice:
    """Where the listed states stand in an array over all states."""
    return model.space.ravel(model.space.everything, model.listed_codes) if model.reachable_only else slice(None)
