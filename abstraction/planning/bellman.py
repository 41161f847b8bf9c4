"""One Bellman backup."""

import numpy as np
from numpy.typing import ArrayLike

from abstraction.core import Tabular
from abstraction.planning.methods.sweep import sweep
from abstraction.planning.methods.table import Table
from abstraction.runtime import Floats, InputError, as_floats


def backup_table(mdp: Tabular, v: ArrayLike) -> Floats:
    """R + γPv for each state and action, (S, A); −inf where the action is illegal or may reach a value of −inf."""
    values = checked_values(mdp, v, "v")
    lost = values == -np.inf
    values[lost] = 0
    q = sweep(Table.of(mdp), values).q
    if mdp.discount > 0 and lost.any():
        q[mdp.transitions @ lost > 0] = -np.inf
    return q.reshape(mdp.rewards.shape)


def checked_values(mdp: Tabular, v: ArrayLike, name: str) -> Floats:
    """Our own copy of a value for each state, each finite or −inf."""
    values = as_floats(v, name)
    if values.shape != (mdp.n_states,):
        raise InputError(f"`{name}` has shape {values.shape}; give one value for each of the {mdp.n_states} states.")
    if not values.max() < np.inf:
        state = int((values < np.inf).argmin())
        raise InputError(f"`{name}` gives {mdp.describe_state(state)} the value {values[state]}; give a finite number.")
    return values
