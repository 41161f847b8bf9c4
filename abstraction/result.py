"""What every result with a policy offers, whichever algorithm made it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from abstraction.model import Model, States
from abstraction.runtime.arguments import checked_count
from abstraction.runtime.arrays import Floats, Ints, frozen
from abstraction.runtime.errors import InputError
from abstraction.runtime.notebook import ShownAsTable


@dataclass(frozen=True, eq=False)
class Stage:
    """Values and actions over the listed states at one number of steps to go. An illegal action's q is −inf."""

    v: Floats
    q: Floats
    policy: Ints

    def __post_init__(self) -> None:
        for array in (self.v, self.q, self.policy):
            frozen(array)

    def __reduce__(self) -> tuple[object, ...]:
        return Stage, (self.v, self.q, self.policy)  # A pickle makes arrays writable, and this freezes them again.


class Result(ShownAsTable, ABC):
    """A policy on `model`, with values. Under a horizon H, `v`, `q` and `policy` are for H steps to go."""

    model: Model

    @abstractmethod
    def _stage(self, steps_to_go: int | None) -> Stage:
        """The stage for 1 to H steps to go, or for None where there is no horizon."""

    def at(self, steps_to_go: int | None = None) -> Stage:
        """The values and policy with this many steps to go; by default, the whole horizon."""
        steps = self._checked_steps(steps_to_go)
        return self._whole_horizon if steps == self.model.horizon else self._stage(steps)

    @cached_property
    def _whole_horizon(self) -> Stage:
        return self._stage(self.model.horizon)

    @property
    def v(self) -> Floats:
        """The value of each listed state, (S,)."""
        return self.at().v

    @property
    def q(self) -> Floats:
        """The value of each listed state and action, (S, A); −inf where the action is illegal."""
        return self.at().q

    @property
    def policy(self) -> Ints:
        """The number of the action taken in each listed state, (S,)."""
        return self.at().policy

    @property
    def start_value(self) -> float:
        """The mean of `v` under the start distribution."""
        start = self.model.listed().start
        return float(start[start > 0] @ self.v[start > 0])  # A state that never starts may be worth −inf.

    def act(self, states: States, steps_to_go: int | None = None) -> Ints:
        """The number of the action for each state, given by feature values (a DataFrame or dict) or by number."""
        return self.at(steps_to_go).policy[self.model.listed().state_numbers(states)]

    def to_frame(self, steps_to_go: int | None = None) -> pd.DataFrame:
        """A row per listed state: its features, the name of its action, and its value."""
        mdp, stage = self.model.listed(), self.at(steps_to_go)
        return pd.concat([mdp.features, mdp.action_names(stage.policy), pd.Series(stage.v, name="value")], axis=1)

    def _table_size(self) -> int:
        return self.model.n_states

    def _checked_steps(self, steps_to_go: int | None) -> int | None:
        horizon = self.model.horizon
        if steps_to_go is None or horizon is None:  # Without a horizon every stage is the same.
            return horizon
        if checked_count(steps_to_go, "steps_to_go") > horizon:
            raise InputError(f"steps_to_go is {steps_to_go}, past the horizon; give a number from 1 to {horizon}.")
        return int(steps_to_go)
