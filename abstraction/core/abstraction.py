"""The interface of an abstraction, and the results that it lifts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from abstraction.blocks import determines, feature_codes, fewest_features, one_block
from abstraction.core.model import Model
from abstraction.core.result import Result, Solution, Stage, checked_result
from abstraction.core.states import States, only
from abstraction.runtime import Bools, Floats, InputError, Ints, ShownAsTable, SizeLimitError, count_text, limits, pd


class Refinement(NamedTuple):
    """Candidate features to add, the most promising first; on a table, `where` the first is needed."""

    features: tuple[str, ...] = ()
    where: Bools | None = None


class BaseAbstraction(ShownAsTable, ABC):
    """A partition of a model's states into blocks, the smaller model over them, and the way back.

    A new kind sets `ground`, and defines `labels` and `mdp`.

    Attributes:
        ground: The ground model.
        scheme: The name of the scheme that found the partition, or None.
        guarantee: The registered scheme whose condition is known to hold, or None. A function's name proves nothing.
        epsilon: How closely the partition meets the scheme's condition.
        epsilon_bound: The scheme's bound on the loss of the abstract MDP's optimal policy, or None where it has none.
        status: "ok", or how and why the partition differs from what was asked for.
        features: The names of the kept features, if the blocks are their combinations; otherwise None.
        weights: How much each state counts in its block's averages, or None if all count equally.
        action_map: For a homomorphism, the abstract action that each ground pair stands for, (S, A); otherwise None.
        exact: Whether it is a bisimulation by construction, so that a policy earns the same in both models.
    """

    ground: Model
    scheme: str | None = None
    guarantee: str | None = None
    epsilon: float = 0.0
    epsilon_bound: float | None = None
    status: str = "ok"
    features: tuple[str, ...] | None = None
    weights: Floats | None = None
    exact: bool = False

    @property
    @abstractmethod
    def labels(self) -> Ints:
        """The block of each enumerated ground state, numbered from 0."""

    @property
    @abstractmethod
    def mdp(self) -> Model:
        """The abstract model, built on first use. A block offers the actions that are legal in all its states."""

    @property
    def action_map(self) -> Ints | None:
        return None

    @property
    def n_states(self) -> int:
        """The number of blocks."""
        return self.mdp.n_listed

    @property
    def reads(self) -> tuple[str, ...]:
        """The ground features on which a state's block may depend."""
        return self.ground.feature_names if self.features is None else self.features

    def blocks(self, states: States) -> Ints:
        """Returns the block of each of these ground states."""
        return self.ground.listed().look_up(self.labels, only(states, self.reads))

    def lift(self, result: Result) -> Result:
        """Returns a result on `mdp`, with all its stages, carried to the ground states."""
        given, ground = checked_result(result, "give solve(abstraction.mdp)").model, self.ground
        if (given.n_actions, given.horizon) != (ground.n_actions, ground.horizon) or not self._has_blocks(given):
            raise InputError(f"The result is for {given!r}, not for {self.mdp!r}; give solve(abstraction.mdp).")
        return Lifted(self, result)

    def lift_solution(self, solution: Solution) -> Solution:
        """Returns a solution of `mdp` as one of the ground model. The abstraction must be `exact`."""
        return LiftedSolution(self, solution, solution.error_bound, solution.is_optimal)

    def compose(self, inner: BaseAbstraction) -> BaseAbstraction:
        """Returns the abstraction that applies this one and then `inner`, an abstraction of `mdp`."""
        from abstraction.core.composition import Composition

        if not isinstance(inner, BaseAbstraction) or not self._has_blocks(inner.ground):
            raise InputError(f"{inner!r} is no abstraction of {self.mdp!r}; give abstract(abstraction.mdp, scheme).")
        return Composition(self, inner)

    def needed_features(self) -> tuple[str, ...]:
        """Returns features that tell the blocks apart, and of which none can be dropped."""
        codes = feature_codes(self.ground._state_columns())
        return fewest_features(codes, partial(determines, self.labels), one_block(len(self.labels)))

    def blocking_features(self) -> tuple[str, ...]:
        """Returns dropped features of which some must be kept before `mdp` can be solved, the most promising first."""
        return self.refinement_for_legality().features

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per enumerated ground state: its features and its block."""
        features, name = self.ground.states(), "block"
        while name in features.columns:  # The ground model may itself be an abstract one.
            name = f"abstract_{name}"
        return features.assign(**{name: self.labels})

    # What repair asks. A kind that cannot be refined has no candidates.

    def refinement_for_legality(self) -> Refinement:
        """Returns what to add if a block has no action that is legal throughout."""
        return Refinement()

    def refinement_for_residuals(self, result: Result, width: float = 0.0) -> Refinement:
        """Returns what to add if the ground residuals of a result on `mdp` vary by more than `width` within a block."""
        return Refinement()

    def refinement_for_structure(self) -> Refinement:
        """Returns what to add if the blocks are no bisimulation."""
        return Refinement()

    # What a lifted result asks. A kind that works without enumerating the ground states overrides the first three.

    def _act(self, lifted: Lifted, states: States, steps_to_go: int | None) -> Ints:
        return self.ground.listed().look_up(lifted.policy_at(steps_to_go), states)

    def _loss_bound(self, lifted: Lifted) -> float:
        return self.ground.loss_bound(lifted)

    def _has_blocks(self, model: Model) -> bool:
        return model.n_listed == self.n_states

    def _ground_policy(self, policy: Ints) -> Ints:
        return policy.take(self.labels, axis=-1)

    def _ground_q(self, q: Floats) -> Floats:
        limits.CELLS.enforce(len(self.labels) * self.ground.n_actions, "The Q table of this model")
        return q[self.labels]

    def _table_size(self) -> int:
        return self.ground.n_states

    def __repr__(self) -> str:
        parts = [f"{count_text(self.ground.n_states)} states in {count_text(self.n_states)} blocks"]
        parts += [f"scheme={self.scheme!r}"] if self.scheme else []
        parts += [f"epsilon={self.epsilon:g}"] if self.epsilon else []
        parts += [f"features={list(self.features)}"] if self.features is not None else []
        parts += [f"status={self.status!r}"] if self.status != "ok" else []
        return f"Abstraction({', '.join(parts)})"


class Identity(BaseAbstraction):
    """The abstraction that merges nothing, so that an algorithm need not ask whether it has a smaller model."""

    exact = True
    epsilon_bound = 0.0

    def __init__(self, model: Model) -> None:
        self.ground, self.features = model, model.feature_names

    @property
    def labels(self) -> Ints:
        return np.arange(self.ground.n_listed)

    @property
    def mdp(self) -> Model:
        return self.ground

    def lift(self, result: Result) -> Result:
        return result

    def lift_solution(self, solution: Solution) -> Solution:
        return solution

    def compose(self, inner: BaseAbstraction) -> BaseAbstraction:
        return inner


@dataclass(frozen=True, eq=False, repr=False)
class Lifted(Result):
    """A result of an abstract model on the ground states: each state has its block's values and action.

    `v` and `q` are the abstract model's estimates. An action that the block does not offer has a q of −inf.
    """

    abstraction: BaseAbstraction
    abstract_result: Result

    def __post_init__(self) -> None:
        vars(self)["model"] = self.abstraction.ground

    @property
    def features(self) -> tuple[str, ...]:
        phi, inner = self.abstraction, self.abstract_result
        return inner.features if phi.features == inner.model.feature_names else phi.reads

    @property
    def lifted_through(self) -> BaseAbstraction:
        return self.abstraction

    @cached_property
    def start_value(self) -> float:
        return (self.abstract_result if self._is_faithful else self.evaluation).start_value

    @cached_property
    def loss_bound(self) -> float:
        try:
            return self.abstract_result.loss_bound if self._is_faithful else self.abstraction._loss_bound(self)
        except SizeLimitError:
            return np.inf

    @cached_property
    def suspects(self) -> tuple[str, ...]:
        """The dropped features on which some action's residual or legality depends, the most promising first."""
        return self.abstraction.refinement_for_residuals(self.abstract_result).features

    @property
    def value_size(self) -> float:
        return self.abstract_result.value_size

    @property
    def steady_from(self) -> int:
        return self.abstract_result.steady_from

    def on(self, model: Model) -> Result:
        if model is self.abstraction.mdp and self._is_faithful:
            return self.abstract_result
        return super().on(model)

    def details(self) -> dict[str, Any]:
        return {"states": self.abstraction.n_states} | self.abstract_result.details()

    @cached_property
    def _is_faithful(self) -> bool:
        """Whether the policy earns here just what it earns in its own model."""
        phi, inner = self.abstraction, self.abstract_result
        if not phi.exact or inner.probabilities is not None:
            return False
        try:
            return inner.model is phi.mdp or inner.model is phi.mdp.listed()
        except SizeLimitError:
            return False

    def _stage(self, steps_to_go: int | None) -> Stage:
        q = self.abstraction._ground_q(self.abstract_result.at(steps_to_go).q)
        return Stage(self.values_at(steps_to_go), q, self.policy_at(steps_to_go))

    def _values(self, steps_to_go: int | None) -> Floats:
        return self.abstract_result.values_at(steps_to_go)[self.abstraction.labels]

    def _actions(self, steps_to_go: int | None) -> Ints:
        return self.abstraction._ground_policy(self.abstract_result.policy_at(steps_to_go))

    def _values_over(self, steps: range) -> Floats:
        return self.abstract_result._values_over(steps).take(self.abstraction.labels, axis=1)

    def _actions_over(self, steps: range) -> Ints:
        return self.abstraction._ground_policy(self.abstract_result._actions_over(steps))

    def _stage_keys(self, steps: range) -> Iterable[Hashable]:
        return self.abstract_result._stage_keys(steps)

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        return self.abstraction._act(self, states, steps_to_go)

    def __repr__(self) -> str:
        return f"Lifted({count_text(self.abstraction.n_states)} blocks to {count_text(self.model.n_states)} states)"


@dataclass(frozen=True, eq=False, repr=False)
class LiftedSolution(Lifted, Solution):
    """A solution of an abstract model whose values are known to hold in the ground model too."""

    error_bound: float
    is_optimal: bool

    @cached_property
    def start_value(self) -> float:
        return self.abstract_result.start_value

    def action_values(self, states: States, steps_to_go: int | None = None) -> Floats:
        if self.abstraction.exact:
            has_names = self.abstraction.features is not None
            blocks = self.model.states(states) if has_names else self.abstraction.blocks(states)
            return self.abstract_result.action_values(blocks, steps_to_go)
        return super().action_values(states, steps_to_go)

    def _stage(self, steps_to_go: int | None) -> Stage:
        if self.abstraction.exact:
            return super()._stage(steps_to_go)
        # Only the policy's own actions are known to agree with the abstract model's.
        v = self.values_at(steps_to_go)
        later = np.zeros(len(v)) if steps_to_go == 1 else self.values_at(steps_to_go and steps_to_go - 1)
        return Stage(v, self.model.backup(later), self.policy_at(steps_to_go))

    __repr__ = Solution.__repr__
