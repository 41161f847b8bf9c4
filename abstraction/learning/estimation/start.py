"""Where the episodes of a log began, whatever the order of its rows.

An episode leaves each state as often as it enters it, except that it leaves its first state once more. So departures
less arrivals count the beginnings, and no order is needed.
"""

import numpy as np
import pandas as pd

from abstraction.runtime import Bools, Floats, Ints
from abstraction.tabular import Outcomes


def beginnings(steps: Outcomes, truncated: Bools | None, episodes: Ints | None, n_states: int) -> Floats | None:
    """Returns how many episodes began in each state, or None if the steps are not those of episodes."""
    last = steps.ended if truncated is None else steps.ended | truncated
    if episodes is not None:
        return _by_episode(steps, last, episodes, n_states)
    if not last.any() and truncated is None:
        return None
    surplus = np.bincount(steps.states, minlength=n_states) - np.bincount(steps.successors[~last], minlength=n_states)
    deficit = -surplus[surplus < 0].sum()  # One for each episode that stops unmarked.
    if (last[:-1] | (steps.successors[:-1] == steps.states[1:])).all():
        firsts = np.bincount(steps.states[np.r_[True, last[:-1]]], minlength=n_states)
        return np.asarray(firsts if deficit or not last.any() else surplus, float)
    pairs = steps.states * (steps.actions.max() + 1) + steps.actions
    if len(pd.unique(steps.states)) < len(pd.unique(pairs)) == len(pairs):
        return None  # Each choice once: a deterministic model's table, whose rows may balance by accident.
    # Steps that were drawn one by one leave more deficits than ends.
    return np.maximum(surplus, 0.0) if 0 < last.sum() >= deficit else None


def _by_episode(steps: Outcomes, last: Bools, episodes: Ints, n_states: int) -> Floats:
    leaving, entering = episodes * n_states + steps.states, (episodes * n_states + steps.successors)[~last]
    codes, visits = pd.factorize(np.concatenate([leaving, entering]))
    surplus = np.maximum(np.bincount(codes, np.repeat([1.0, -1.0], [len(leaving), len(entering)])), 0)
    # An episode that stops unmarked where it began has no surplus, so only its first row can tell.
    balanced = np.bincount(visits // n_states, surplus)[episodes] == 0
    firsts = steps.states[balanced][np.unique(episodes[balanced], return_index=True)[1]]
    return np.bincount(np.r_[visits % n_states, firsts], np.r_[surplus, np.ones(len(firsts))], n_states).astype(float)
