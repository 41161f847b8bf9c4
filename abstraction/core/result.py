"""The interface of a result: a policy, with values and a guarantee."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from abstraction.core.model import Model
from abstraction.core.states import States, only
from abstraction.runtime import (
    Floats,
    InputError,
    Ints,
    ShownAsTable,
    SizeLimitError,
    checked_count,
    count_text,
    frozen,
    pd,
)

if TYPE_CHECKING:
    from abstraction.core.abstraction import BaseAbstraction

_Part = TypeVar("_Part")


@dataclass(frozen=True, eq=False)
class Stage:
    """Values and actions over the enumerated states at one number of steps to go. An illegal action's q is −inf."""

    v: Floats
    q: Floats
    policy: Ints

    def __post_init__(self) -> None:
        for array in (self.v, self.q, self.policy):
            frozen(array)

    def __reduce__(self) -> tuple[object, ...]:
        return Stage, (self.v, self.q, self.policy)  # A pickle makes arrays writable, and this freezes them again.


class Result(ShownAsTable, ABC):
    """A policy on `model`, with values. Under a horizon H, `v`, `q` and `policy` are for H steps to go.

    `v` and `q` are those from which the policy was chosen, and may be a smaller model's estimates. `start_value` and
    `evaluation` are always what the policy earns. A new kind defines `_stage`, or else is a `Policy`.
    """

    model: Model

    @property
    def features(self) -> tuple[str, ...]:
        """The features that the policy may read."""
        return self.model.feature_names

    @property
    def lifted_through(self) -> BaseAbstraction | None:
        """The abstraction from whose model the policy was lifted, if there is one."""
        return None

    def act(self, states: States, steps_to_go: int | None = None) -> Ints:
        """Returns the number of the action for each state, given by feature values (a DataFrame or dict) or by number.

        The states need only the features that decide their actions. Any others are ignored.
        """
        if isinstance(states, Mapping) and (known := states.keys() & set(self.model.feature_names)):
            states = {name: states[name] for name in known}
        return self._act(only(states, self.features), self._checked_steps(steps_to_go))

    def action_values(self, states: States, steps_to_go: int | None = None) -> Floats:
        """Returns the rows of `q` for these states, (n, A), where possible without enumerating the others."""
        return self.at(steps_to_go).q[self.model.state_numbers(states)]

    @cached_property
    def start_value(self) -> float:
        """What the policy earns under the start distribution."""
        return self.evaluation.start_value

    @cached_property
    def start_loss(self) -> float:
        """V* − V^π under the start distribution, measured on the states that it can reach."""
        return self.model.start_loss(self)

    @cached_property
    def evaluation(self) -> Solution:
        """What the policy earns in every state."""
        try:
            return self.model.evaluate(self)
        except SizeLimitError as error:
            raise SizeLimitError(
                "The policy's exact value is out of reach; simulate it with evaluate(model, result, episodes=200). "
                f"{error}"
            ) from None

    @cached_property
    def loss_bound(self) -> float:
        """The certificate: in no state does the policy lose more than this. It is infinite past a size limit."""
        return self.model.loss_bound(self)

    @property
    def v(self) -> Floats:
        """The value of each enumerated state, (S,)."""
        return self.values_at()

    @property
    def q(self) -> Floats:
        """The value of each enumerated state and action, (S, A); −inf where the action is illegal."""
        return self.at().q

    @property
    def policy(self) -> Ints:
        """The number of the action taken in each enumerated state, (S,)."""
        return self.policy_at()

    @property
    def value_size(self) -> float:
        """The largest size of a finite entry of `v`, found without enumerating a lifted result's ground states."""
        return float(np.abs(self.v).max(initial=0.0, where=self.v > -np.inf))

    @property
    def probabilities(self) -> Floats | None:
        """The probabilities (S, A) of a stochastic policy, whose `policy` is its likeliest action; otherwise None."""
        return None

    @property
    def steady_from(self) -> int:
        """The policy is known to be the same with this many steps to go or more."""
        return self.model.horizon or 1

    def at(self, steps_to_go: int | None = None) -> Stage:
        """Returns the values and policy with this many steps to go; by default, the whole horizon."""
        return self._remembered(self._stage, steps_to_go)

    def values_at(self, steps_to_go: int | None = None) -> Floats:
        """Returns `at(steps_to_go).v`, where possible without the Q table, which is A times larger."""
        return frozen(self._remembered(self._values, steps_to_go))

    def policy_at(self, steps_to_go: int | None = None) -> Ints:
        """Returns `at(steps_to_go).policy`, where possible without any values."""
        return frozen(self._remembered(self._actions, steps_to_go))

    def each_stage(self) -> Iterator[Stage]:
        """Returns the stages from 1 to H steps to go, or the one stage where there is no horizon."""
        return map(self.at, range(1, (self.model.horizon or 1) + 1))

    def on(self, model: Model) -> Result:
        """Returns the same policy in another model that has its actions and the features that it reads."""
        from abstraction.core.policy import Moved

        if model is self.model:
            return self
        shared = [name for name in self.features if name in model.feature_names]
        features = shared if len(shared) == len(self.features) else None
        return Moved(self, model, self.act if model.actions == self.model.actions else self._named_actions, features)

    def details(self) -> dict[str, Any]:
        """Returns the columns that describe this result in a report, such as the `states` that it was planned in."""
        return {}

    def to_frame(self, steps_to_go: int | None = None) -> pd.DataFrame:
        """Returns a row per enumerated state: its features, the name of its action, and its value."""
        actions, values = self.model.action_names(self.policy_at(steps_to_go)), self.values_at(steps_to_go)
        return pd.concat([self.model._state_table(), actions, pd.Series(values, name="value")], axis=1)

    # What a kind defines. `steps_to_go` is from 1 to H, or None where there is no horizon.

    @abstractmethod
    def _stage(self, steps_to_go: int | None) -> Stage: ...

    def _values(self, steps_to_go: int | None) -> Floats:
        return self.at(steps_to_go).v

    def _actions(self, steps_to_go: int | None) -> Ints:
        return self.at(steps_to_go).policy

    def _values_over(self, steps: range) -> Floats:
        """A row of values for each of a run of stages. Defining it spares a small model a call for each stage."""
        return np.array([self.values_at(steps_to_go) for steps_to_go in steps])

    def _actions_over(self, steps: range) -> Ints:
        """Likewise, a row of actions for each. Stages that are known to act alike share one call."""
        firsts: dict[Hashable, int] = {}
        alike = [firsts.setdefault(key, step) for key, step in zip(self._stage_keys(steps), steps, strict=True)]
        return np.array([self.policy_at(step) for step in firsts.values()])[np.searchsorted([*firsts.values()], alike)]

    def _stage_keys(self, steps: range) -> Iterable[Hashable]:
        """A key for each of a run of stages. Those with equal keys have the same policy."""
        return map(min, steps, repeat(self.steady_from))

    def _settled(self, horizon: int | None, ends: bool) -> tuple[int, float]:
        """A number of steps to go whose residuals may stand for all later ones, and by how much they may be off.

        There the policy is steady, and a step changes all values alike; or not at all, if an episode `ends`.
        """
        step, horizon = self.steady_from + 1, horizon or 1
        while step < horizon and np.isfinite(v := self._values_over(range(step - 1, step + 1))).all():
            drift = float(np.abs(v[1] - v[0]).max() if ends else np.ptp(v[1] - v[0]))
            if drift <= 32 * step * np.spacing(np.abs(v).max()):
                return step, drift
            step *= 2
        return horizon, 0.0

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        return self.model.listed().look_up(self.policy_at(steps_to_go), states)

    def _named_actions(self, states: States, steps_to_go: int | None = None) -> pd.Series[Any]:
        return self.model.action_names(self.act(states, steps_to_go))

    def _remembered(self, compute: Callable[[int | None], _Part], steps_to_go: int | None) -> _Part:
        """Keep what is computed for the whole horizon, and for the one other stage that was last asked for."""
        steps = self._checked_steps(steps_to_go)
        memory: dict[object, tuple[int | None, _Part]] = vars(self).setdefault("_memory", {})
        slot = compute.__name__, steps == self.model.horizon
        if slot not in memory or memory[slot][0] != steps:
            memory[slot] = steps, compute(steps)
        return memory[slot][1]

    def _checked_steps(self, steps_to_go: int | None) -> int | None:
        horizon = self.model.horizon
        if steps_to_go is None or horizon is None:  # Without a horizon every stage is the same.
            return horizon
        if checked_count(steps_to_go, "steps_to_go") > horizon:
            raise InputError(f"steps_to_go is {steps_to_go}, past the horizon; give a number from 1 to {horizon}.")
        return int(steps_to_go)

    def _table_size(self) -> int:
        return self.model.n_states


class Solution(Result):
    """What `solve` and `evaluate` return: a policy with its own values.

    Attributes:
        error_bound: No finite entry of `v` or `q`, at any stage, is further than this from its true value (apart from
            the last digit of a `q` far below every `v`).
        is_optimal: Whether the model was solved, so that `loss_bound` is about `error_bound`.
    """

    error_bound: float
    is_optimal: bool

    @cached_property
    def start_value(self) -> float:
        start = self.model.listed().start
        return float(start[start > 0] @ self.v[start > 0])  # A state that never starts may be worth −inf.

    @cached_property
    def evaluation(self) -> Solution:
        return self

    @cached_property
    def loss_bound(self) -> float:
        return self.error_bound if self.is_optimal else self.model.loss_bound(self)

    def __repr__(self) -> str:
        figures = f"start_value={self.start_value:.6g}, error_bound={self.error_bound:.2g}"
        return f"Solution({count_text(self.model.n_states)} states, {figures})"


@dataclass(frozen=True, eq=False, repr=False)
class Wrapper(Result):
    """A result that adds facts of its own to another, `lifted`, and leaves the policy and the values to it."""

    lifted: Result

    def __post_init__(self) -> None:
        vars(self)["model"] = self.lifted.model

    @property
    def features(self) -> tuple[str, ...]:
        return self.lifted.features

    @property
    def lifted_through(self) -> BaseAbstraction | None:
        return self.lifted.lifted_through

    @cached_property
    def start_value(self) -> float:
        return self.lifted.start_value

    @cached_property
    def evaluation(self) -> Solution:
        return self.lifted.evaluation

    @cached_property
    def loss_bound(self) -> float:
        return self.lifted.loss_bound

    @property
    def value_size(self) -> float:
        return self.lifted.value_size

    @property
    def probabilities(self) -> Floats | None:
        return self.lifted.probabilities

    @property
    def steady_from(self) -> int:
        return self.lifted.steady_from

    def on(self, model: Model) -> Result:
        return self.lifted.on(model)

    def details(self) -> dict[str, Any]:
        return self.lifted.details()

    def _stage(self, steps_to_go: int | None) -> Stage:
        return self.lifted.at(steps_to_go)

    def _values(self, steps_to_go: int | None) -> Floats:
        return self.lifted.values_at(steps_to_go)

    def _actions(self, steps_to_go: int | None) -> Ints:
        return self.lifted.policy_at(steps_to_go)

    def _actions_over(self, steps: range) -> Ints:
        return self.lifted._actions_over(steps)

    def _stage_keys(self, steps: range) -> Iterable[Hashable]:
        return self.lifted._stage_keys(steps)

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        return self.lifted.act(states, steps_to_go)


def checked_result(result: object, remedy: str) -> Result:
    if not isinstance(result, Result):
        raise InputError(f"Expected a result, not {type(result).__name__}; {remedy}.")
    return result


def result_for(target: Model, found: object) -> Result:
    """What a transfer method gave, as a result on the target. One on a source, say, is moved there."""
    result = checked_result(found, "let the method return one, such as Policy(target, rule)")
    return result if target.is_same_task(result.model) else result.on(target)
