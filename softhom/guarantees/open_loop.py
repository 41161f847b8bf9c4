"""Sorg and Singh's Theorem 3: an exact map lifts the value of any fixed sequence of actions exactly."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from abstraction import InputError
from abstraction.runtime import Floats, frozen
from softhom.guarantees.residuals import Residuals, can_end
from softhom.maps.soft_map import SoftMap


class OpenLoopValues(NamedTuple):
    """The lifted value of a sequence from each target state, and a bound on its error where the sequence is legal."""

    values: Floats
    error_bound: float


def open_loop_values(soft_map: SoftMap, actions: Iterable[Hashable]) -> OpenLoopValues:
    """Returns what taking these actions in turn, by name, is worth from each target state, computed in the source.

    The value is −inf where the sequence may meet an action that is illegal in the target.
    """
    residuals, target, source = Residuals.of(soft_map), soft_map.target, soft_map.adapted_source
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise InputError(f"The actions are {actions!r}; give a list of their names.")
    sequence = [target.action_number(action) for action in actions]
    if target.horizon is not None and len(sequence) > target.horizon:
        raise InputError(f"There are {len(sequence)} actions; give at most {target.horizon}, the horizon.")
    values, error, ends = np.zeros(source.n_states), 0.0, can_end(soft_map)
    blocked = np.zeros(target.n_states, bool)
    for action in reversed(sequence):
        error = residuals.one_step_error(target.discount, values, ends) + target.discount * error
        pairs = slice(action, None, target.n_actions)
        values = source.rewards[:, action] + target.discount * (source.transitions @ values)[pairs]
        if blocked.any():
            blocked = (target.transitions @ blocked)[pairs] > 0
        blocked |= ~target.available[:, action]
    return OpenLoopValues(frozen(np.where(blocked, -np.inf, soft_map.sparse @ values)), error)
