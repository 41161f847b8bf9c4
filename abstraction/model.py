"""What every model offers, tabular or factored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from abstraction.runtime.errors import InputError, unknown

if TYPE_CHECKING:
    from abstraction.tabular.mdp import MDP

TOLERANCE = 1e-9
"""Probabilities this close are equal. So are rewards and values this close, as a share of their scale."""

States = pd.DataFrame | Mapping[str, Any] | ArrayLike
"""States as users give them: a table or mapping of feature values, or the numbers of listed states."""


class Model(ABC):
    """An MDP with named features and actions."""

    discount: float
    horizon: int | None
    actions: tuple[Hashable, ...]

    @property
    @abstractmethod
    def n_states(self) -> int:
        """The number of states, as a Python int of any size."""

    @property
    @abstractmethod
    def feature_names(self) -> tuple[str, ...]:
        """The names of the features, in order."""

    @abstractmethod
    def listed(self) -> "MDP":
        """The model as a table over its states. Raises SizeLimitError if there are too many."""

    @abstractmethod
    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed, such as `discount=0.9`."""

    @property
    def n_listed(self) -> int:
        """The number of states that results have values for. Of some factored models, only the reachable ones."""
        return self.n_states

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    def action_number(self, action: Hashable) -> int:
        """The column of the action with this name."""
        if action not in self.actions:
            raise unknown("action", action, self.actions)
        return self.actions.index(action)


Family = Callable[[int], Model]
"""A family of related tasks: any function that gives a model for a seed, and the same model for the same seed."""


def checked_model(model: object, role: str = "The model") -> Model:
    if not isinstance(model, Model):
        raise InputError(f"{role} is a {type(model).__name__}, not a model; use MDP(...) or domains.load(...).")
    return model


def listed(model: object, role: str = "The model") -> "MDP":
    """The model as a table, or an error if it is not a model."""
    return checked_model(model, role).listed()
