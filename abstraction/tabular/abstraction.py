"""The abstraction of a table by a label for each state."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from abstraction.blocks import checked_labels, count_blocks, first_members
from abstraction.core import BaseAbstraction, Model, Refinement, Result, checked_model
from abstraction.runtime import Floats, InputError, Ints, frozen
from abstraction.tabular import refinement
from abstraction.tabular.final_states import with_ends
from abstraction.tabular.quotient import averaged_mdp, checked_weights, numbered_blocks, representative_mdp

if TYPE_CHECKING:
    from abstraction.tabular.mdp import MDP


class Abstraction(BaseAbstraction):
    """An immutable partition of a model's enumerated states into blocks. `BaseAbstraction` lists what it offers.

    Args:
        mdp: The ground model.
        labels: Anything hashable for each state; states with equal labels form a block.
        weights: How much each state (S,), or each state and action (S, A), counts in its block's averages.
            They are scaled within each block. By default, and in a block with no weight, states count equally.
    """

    ground: "MDP"
    is_bisimulation = False
    """Whether each block's states are known to behave alike, so that its first state can stand for it."""

    def __init__(self, mdp: Model, labels: ArrayLike, weights: ArrayLike | None = None) -> None:
        ground = checked_model(mdp).listed()
        parts = {"labels": checked_labels(labels, ground.n_states), "weights": checked_weights(weights, ground)}
        self.__setstate__({"ground": ground, **parts})

    @classmethod
    def trusted(cls, ground: "MDP", labels: Ints, weights: Floats | None, **attributes: Any) -> Self:
        """Returns the abstraction with parts that are valid by construction, with no check and no copy."""
        made = cls.__new__(cls)
        made.__setstate__({"ground": ground, "labels": labels, "weights": weights, **attributes})
        return made

    @property
    def labels(self) -> Ints:
        return cast(Ints, vars(self)["labels"])

    @property
    def action_map(self) -> Ints | None:
        return vars(self).get("action_map")

    @cached_property
    def n_states(self) -> int:
        return count_blocks(self.labels)

    @cached_property
    def mdp(self) -> "MDP":
        names = (
            numbered_blocks(self.n_states)
            if self.features is None
            else self.ground.features[list(self.features)].iloc[first_members(self.labels)].reset_index(drop=True)
        )
        if self.is_bisimulation:
            return representative_mdp(with_ends(self.ground), self.labels, names)
        return averaged_mdp(with_ends(self.ground), self.labels, self.weights, names)

    def refinement_for_legality(self) -> Refinement:
        return refinement.for_legality(self.ground, self)

    def refinement_for_residuals(self, result: Result, width: float = 0.0) -> Refinement:
        return refinement.for_residuals(self.ground, self, self.lift(result), width)

    def refinement_for_structure(self) -> Refinement:
        return refinement.for_structure(with_ends(self.ground), self)

    def _ground_policy(self, policy: Ints) -> Ints:
        labels, legal, action_map = self.labels, self.ground.available, self.action_map
        if action_map is not None:
            # The first state may offer one outcome under several actions; the map names them by the lowest.
            chosen = action_map[first_members(labels), policy].take(labels, axis=-1)
            return np.asarray((legal & (action_map == chosen[..., None])).argmax(axis=-1))
        policy = policy.take(labels, axis=-1)
        if (illegal := ~legal[np.arange(len(labels)), policy]).any():
            state, action = int(illegal.argmax()) % len(labels), policy[illegal][0]
            raise InputError(
                f"The result takes action {self.ground.actions[action]!r}, which is illegal in "
                f"{self.ground.describe_state(state)}; lift a result of this abstraction's own MDP."
            )
        return policy

    def _ground_q(self, q: Floats) -> Floats:
        if self.action_map is None:
            return q[self.labels]
        return np.where(self.ground.available, np.take_along_axis(q[self.labels], self.action_map, axis=1), -np.inf)

    def __setstate__(self, parts: dict[str, Any]) -> None:
        for name, part in parts.items():
            self.__dict__[name] = frozen(part) if isinstance(part, np.ndarray) else part

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("An Abstraction is immutable; make another with Abstraction(mdp, labels, weights).")
