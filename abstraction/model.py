"""What every model offers, tabular or factored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral, Real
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
    def n_actions(self) -> int:
        return len(self.actions)

    def action_number(self, action: Hashable) -> int:
        """The column of the action with this name."""
        if action not in self.actions:
            raise unknown("action", action, self.actions)
        return self.actions.index(action)


Family = Callable[[int], Model]
"""A family of related tasks: any function that gives a model for a seed, and the same model for the same seed."""


def checked_discount(discount: object) -> float:
    if not isinstance(discount, Real) or not 0 <= float(discount) <= 1:
        raise InputError(f"The discount is {discount!r}; give a number from 0 to 1.")
    return float(discount)


def checked_horizon(horizon: object) -> int | None:
    return None if horizon is None else checked_count(horizon, "The horizon")


def checked_count(count: object, what: str, least: int = 1) -> int:
    """`count` as an int, or an error that starts with `what`."""
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"{what} is {count!r}; give a whole number of at least {least}.")
    return int(count)


def checked_names(names: Sequence[Hashable], kind: str) -> tuple[Hashable, ...]:
    """The names of actions or features as a tuple, none of them twice."""
    if isinstance(names, str):
        raise InputError(f"The {kind}s are the single string {names!r}; give a list of names.")
    index = pd.Index(list(names), tupleize_cols=False)
    if index.has_duplicates:
        raise InputError(f"The {kind} {index[index.duplicated()][0]!r} is named twice; give each {kind} its own name.")
    return tuple(index.tolist())
