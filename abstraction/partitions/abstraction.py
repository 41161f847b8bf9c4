"""A partition of a model's states, the abstract MDP over its blocks, and the way back to the ground states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abstraction.model import Model, listed
from abstraction.partitions.blocks.labels import checked_labels, count_blocks, first_members
from abstraction.partitions.blocks.quotient import averaged_mdp, checked_weights, numbered_blocks, representative_mdp
from abstraction.partitions.classes.bounds import epsilon_bound
from abstraction.planning import loss_bound
from abstraction.result import Result, Stage
from abstraction.runtime.arrays import Floats, Ints, frozen
from abstraction.runtime.errors import InputError
from abstraction.runtime.notebook import ShownAsTable
from abstraction.tabular.mdp import MDP


class Abstraction(ShownAsTable):
    """An immutable partition of a model's states into blocks.

    Args:
        mdp: The ground model.
        labels: Anything hashable for each state; states with equal labels form a block.
        weights: How much each state (S,), or each state and action (S, A), counts in its block's averages.
            They are scaled within each block. By default, and in a block with no weight, states count equally.

    Attributes:
        ground: The ground model.
        labels: The block of each state, numbered from 0.
        scheme: The name of the scheme that found the partition, or None.
        epsilon: How closely the partition meets the scheme's condition.
        status: "ok", or how and why the partition differs from what was asked for.
        features: The names of the kept features, if this is a projection; otherwise None.
        action_map: For a homomorphism, the abstract action that each ground pair stands for, (S, A); otherwise None.
    """

    ground: MDP
    labels: Ints
    weights: Floats | None
    scheme: str | None = None
    epsilon: float = 0.0
    status: str = "ok"
    features: tuple[str, ...] | None = None
    action_map: Ints | None = None
    _guarantee: str | None = None  # The built-in scheme whose condition is known to hold. A user's name proves nothing.

    def __init__(self, mdp: Model, labels: ArrayLike, weights: ArrayLike | None = None) -> None:
        ground = listed(mdp)
        parts = {"labels": checked_labels(labels, ground.n_states), "weights": checked_weights(weights, ground)}
        self.__setstate__({"ground": ground, **parts})

    @classmethod
    def trusted(cls, ground: MDP, labels: Ints, weights: Floats | None, **attributes: Any) -> Self:
        """Wrap parts that are valid by construction, with no check and no copy."""
        made = cls.__new__(cls)
        made.__setstate__({"ground": ground, "labels": labels, "weights": weights, **attributes})
        return made

    @cached_property
    def n_states(self) -> int:
        """The number of blocks."""
        return count_blocks(self.labels)

    @cached_property
    def mdp(self) -> MDP:
        """The abstract MDP, built on first use. A block offers the actions that are legal in all its states."""
        if self.features is None:
            names = numbered_blocks(self.n_states)
        else:
            kept = self.ground.features[list(self.features)]
            names = kept.iloc[first_members(self.labels)].reset_index(drop=True)
        if self._guarantee in ("model", "homomorphism") and self.epsilon == 0:
            return representative_mdp(self.ground, self.labels, names)
        return averaged_mdp(self.ground, self.labels, self.weights, names)

    @property
    def epsilon_bound(self) -> float | None:
        """The scheme's bound on the loss of the abstract MDP's optimal policy, or None where it has none."""
        return epsilon_bound(self.ground, self._guarantee, self.epsilon, self.labels, self.weights)

    def lift(self, result: Result) -> "Lifted":
        """Carry a result on the abstract MDP, with all its stages, to the ground states."""
        if not isinstance(result, Result):
            raise InputError(f"Expected a result to lift, not {type(result).__name__}; give solve(abstraction.mdp).")
        given, wanted = result.model, (self.n_states, self.ground.n_actions, self.ground.horizon)
        if (given.n_states, given.n_actions, given.horizon) != wanted:
            raise InputError(f"The result is for {given!r}, not for {self.mdp!r}; give solve(abstraction.mdp).")
        return Lifted(self.ground, self, result)

    def to_frame(self) -> pd.DataFrame:
        """A row per ground state: its features and its block."""
        features, name = self.ground.features, "block"
        while name in features.columns:  # The ground model may itself be an abstract one.
            name = f"abstract_{name}"
        return features.assign(**{name: self.labels})

    def _table_size(self) -> int:
        return self.ground.n_states

    def __setstate__(self, parts: dict[str, Any]) -> None:
        for name, part in parts.items():
            self.__dict__[name] = frozen(part) if isinstance(part, np.ndarray) else part

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("An Abstraction is immutable; make another with Abstraction(mdp, labels, weights).")

    def __repr__(self) -> str:
        parts = [f"{self.ground.n_states:,} states in {self.n_states:,} blocks"]
        parts += [f"scheme={self.scheme!r}"] if self.scheme else []
        parts += [f"epsilon={self.epsilon:g}"] if self.epsilon else []
        parts += [f"features={list(self.features)}"] if self.features is not None else []
        parts += [f"status={self.status!r}"] if self.status != "ok" else []
        return f"Abstraction({', '.join(parts)})"


@dataclass(frozen=True, eq=False, repr=False)
class Lifted(Result):
    """An abstract result on the ground states: each state has its block's values and action.

    The values are the abstract MDP's estimates; `evaluate` gives what the policy really earns. An action that the block
    does not offer has a q of −inf.
    """

    model: MDP
    abstraction: Abstraction
    abstract_result: Result

    @cached_property
    def loss_bound(self) -> float:
        """The Bellman certificate: in no ground state does the policy lose more than this."""
        return loss_bound(self.model, self)

    def _stage(self, steps_to_go: int | None) -> Stage:
        stage, labels = self.abstract_result.at(steps_to_go), self.abstraction.labels
        q, policy, legal = stage.q[labels], stage.policy[labels], self.model.available
        if (action_map := self.abstraction.action_map) is not None:
            # The first state may offer one outcome under several actions; the map names them by the lowest.
            chosen = action_map[first_members(labels), stage.policy][labels]
            q = np.where(legal, np.take_along_axis(q, action_map, axis=1), -np.inf)
            policy = (legal & (action_map == chosen[:, None])).argmax(axis=1)
        if (illegal := ~legal[np.arange(len(labels)), policy]).any():
            state = int(illegal.argmax())
            raise InputError(
                f"The result takes action {self.model.actions[policy[state]]!r}, which is illegal in "
                f"{self.model.describe_state(state)}; lift a result of this abstraction's own MDP."
            )
        return Stage(stage.v[labels], q, policy)

    def __repr__(self) -> str:
        return f"Lifted({self.abstraction.n_states:,} blocks to {self.model.n_states:,} states)"
