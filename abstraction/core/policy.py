"""Results that are given and not computed: by a rule over the features, or by arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from abstraction.core.model import Model, checked_model, kept_features
from abstraction.core.result import Result, Stage
from abstraction.core.states import States, as_table
from abstraction.runtime import Floats, Ints, SizeLimitError, pd


class Policy(Result):
    """A result made from a rule. It acts at any size; its values are its true ones, worked out when they are read.

    Args:
        model: The model to act in.
        rule: From a DataFrame of states to an action for each, by number or by name.
        features: The features that the rule reads. By default all. Naming fewer lets a large model be evaluated.
        staged: Whether the rule takes the number of steps to go as a second argument.

    Example:
        >>> import domains
        >>> world = domains.load("color-counter:d=1000000")
        >>> round(Policy(world, lambda states: "CounterUP", features=[]).start_value, 3)
        40.0
    """

    def __init__(
        self, model: Model, rule: Callable[..., ArrayLike], features: Iterable[str] | None = None, staged: bool = False
    ) -> None:
        self.model, self._rule, self._is_staged = checked_model(model), rule, staged
        self._features = model.feature_names if features is None else kept_features(model, features)

    @property
    def features(self) -> tuple[str, ...]:
        return self._features

    @property
    def steady_from(self) -> int:
        return super().steady_from if self._is_staged else 1

    @property
    def value_size(self) -> float:
        return self.evaluation.value_size

    @cached_property
    def loss_bound(self) -> float:
        try:
            return self.evaluation.loss_bound
        except SizeLimitError:
            return np.inf

    def _stage(self, steps_to_go: int | None) -> Stage:
        return self.evaluation.at(steps_to_go)

    def _values(self, steps_to_go: int | None) -> Floats:
        return self.evaluation.values_at(steps_to_go)

    def _values_over(self, steps: range) -> Floats:
        return self.evaluation._values_over(steps) if self.model.horizon else super()._values_over(steps)

    def _actions(self, steps_to_go: int | None) -> Ints:
        return np.array(self._act(self._all_states, steps_to_go))

    @cached_property
    def _all_states(self) -> pd.DataFrame:
        return self.model.states()[list(self._features)]

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        table = as_table(states, self._features)
        table = self.model.states(states)[list(self._features)] if table is None else table
        try:
            chosen = self._rule(table, steps_to_go) if self._is_staged else self._rule(table)
        except (AttributeError, KeyError) as error:
            error.add_note(f"The policy's rule gets only {list(self._features)}; name all that it reads in `features`.")
            raise
        return self.model._actions_for(chosen, len(table))

    def __getstate__(self) -> bytes:
        state: bytes = cloudpickle.dumps(
            (self.model, self._rule, self._features, self._is_staged)
        )  # It may be a lambda.
        return state

    def __setstate__(self, state: bytes) -> None:
        self.model, self._rule, self._features, self._is_staged = cloudpickle.loads(state)

    def __repr__(self) -> str:
        return f"Policy({len(self._features)} features of {self.model!r})"


class Moved(Policy):
    """A policy whose rule asks `source`, a result on another model, and so changes only at the stages where it does."""

    def __init__(
        self, source: Result, model: Model, rule: Callable[..., ArrayLike], features: Iterable[str] | None
    ) -> None:
        super().__init__(model, rule, features, staged=source.steady_from > 1)
        self._source = source

    @property
    def steady_from(self) -> int:
        return min(self._source.steady_from, super().steady_from) if self._is_covered else super().steady_from

    @property
    def _is_covered(self) -> bool:
        """Whether the source has all these stages. If not, it is asked for each, and says what is wrong."""
        return (self._source.model.horizon or 1) >= (self.model.horizon or np.inf)

    def _stage_keys(self, steps: range) -> Iterable[Hashable]:
        return self._source._stage_keys(steps) if self._is_covered else super()._stage_keys(steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return _moved, (cloudpickle.dumps((self._source, self.model, self._rule, self._features)),)


def _moved(state: bytes) -> Moved:
    return Moved(*cloudpickle.loads(state))


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated(Result):
    """A policy (stages, S) and its action values (stages, S, A). With `labels`, the arrays are over their blocks."""

    model: Model
    policies: Ints
    stage_q: Floats | None = None
    labels: Ints | None = None

    def _actions(self, steps_to_go: int | None) -> Ints:
        return self._spread(self.policies, steps_to_go).astype(np.int64)

    def _stage(self, steps_to_go: int | None) -> Stage:
        if self.stage_q is None:
            return self.evaluation.at(steps_to_go)
        q, policy = self._spread(self.stage_q, steps_to_go), self.policy_at(steps_to_go)
        return Stage(q[np.arange(len(q)), policy], q, policy)

    def _spread(self, stages: NDArray[Any], steps_to_go: int | None) -> NDArray[Any]:
        stage = np.asarray(stages[(steps_to_go or 1) - 1])
        return stage.copy() if self.labels is None else stage[self.labels]

    def __repr__(self) -> str:
        return f"Tabulated({self.model!r})"
