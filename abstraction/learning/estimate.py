"""The maximum-likelihood model of observed steps.

A pair's outcomes get the shares in which they were seen, and its reward is the mean of those seen. Nothing is made up
for a pair that was never tried: it is illegal. A state that was never left ends the episode and pays 0.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from abstraction.core import States
from abstraction.runtime import Bools, Floats, InputError, Ints, ShownAsTable, frozen, limits
from abstraction.tabular import MDP


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(ShownAsTable):
    """An estimated model, `mdp`, and how often each state and action was tried, `counts` (S, A)."""

    mdp: MDP
    counts: Ints

    @property
    def unseen(self) -> pd.DataFrame:
        """A row for each pair that was never tried: the state's features and the action."""
        return self._pairs(*np.nonzero(self.counts == 0))

    def to_frame(self) -> pd.DataFrame:
        """A row for each state and action, with its count."""
        states, actions = np.divmod(np.arange(self.counts.size), self.mdp.n_actions)
        return pd.concat([self._pairs(states, actions), pd.Series(self.counts.ravel(), name="count")], axis=1)

    def _table_size(self) -> int:
        return self.counts.size

    def _pairs(self, states: Ints, actions: Ints) -> pd.DataFrame:
        features = self.mdp.features.iloc[states].reset_index(drop=True)
        return pd.concat([features, self.mdp.action_names(actions)], axis=1)

    def __repr__(self) -> str:
        return f"Estimate({self.mdp!r}, {self.counts.sum():,} steps, {(self.counts == 0).sum():,} pairs unseen)"


def estimate_model(
    states: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    next_states: ArrayLike,
    terminated: ArrayLike | None = None,
    *,
    discount: float,
    features: pd.DataFrame | None = None,
    action_names: Sequence[Hashable] | None = None,
    start: States | None = None,
    horizon: int | None = None,
) -> Estimate:
    """Estimate a model by counting steps, given as columns with an entry per step.

    States are row numbers of `features`, and actions are positions in `action_names`; without those, the largest
    numbers seen set the sizes. `next_states` is ignored where `terminated` is true.
    """
    pays, ended = checked_outcomes(rewards, terminated, states=states, actions=actions, next_states=next_states)
    n_listed = None if features is None else len(features)
    origins = checked_numbers(states, "state", n_listed)
    arrivals = checked_numbers(np.asarray(next_states)[~ended], "next state", n_listed)
    choices = checked_numbers(actions, "action", None if action_names is None else len(action_names))
    n_states = n_listed or int(max(origins.max(), arrivals.max(initial=0))) + 1
    n_actions = int(choices.max()) + 1 if action_names is None else len(action_names)
    limits.STATES.enforce(n_states, "Estimating this model", "Number the states from 0 without gaps.")
    limits.CELLS.enforce(n_states * n_actions, "Estimating this model", "Number the actions from 0 without gaps.")

    pairs, shape = origins * n_actions + choices, (n_states, n_actions)
    counts = np.bincount(pairs, minlength=n_states * n_actions).reshape(shape)
    tries = np.maximum(counts, 1)
    moves = sp.csr_array((np.ones(len(arrivals)), (pairs[~ended], arrivals)), shape=(counts.size, n_states))
    moves.data /= np.repeat(tries.ravel(), np.diff(moves.indptr))
    means = np.bincount(pairs, pays, counts.size).reshape(shape) / tries
    ends = np.bincount(pairs[ended], minlength=counts.size).reshape(shape) / tries
    never_left = ~counts.any(axis=1, keepdims=True)
    available = (counts > 0) | never_left
    mdp = MDP(moves, means, discount, features, action_names, available, ends + never_left, start, horizon)
    return Estimate(mdp, frozen(counts))


def checked_outcomes(rewards: ArrayLike, terminated: ArrayLike | None, **others: ArrayLike) -> tuple[Floats, Bools]:
    """The rewards and end flags of some steps, once they and the `others` are seen to have an entry per step."""
    try:
        pays = np.asarray(rewards, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The rewards are not all numbers ({error}); give a number for each step.") from None
    if pays.ndim != 1 or not pays.size:
        raise InputError(f"The rewards have shape {pays.shape}; give one for each step, and at least one step.")
    if not np.isfinite(pays).all():
        step = int(np.argmin(np.isfinite(pays)))
        raise InputError(f"The reward of step {step} is {pays[step]}; give finite rewards.")
    flags = np.zeros(len(pays), bool) if terminated is None else np.asarray(terminated)
    for name, column in {**others, "terminated": flags}.items():
        if np.shape(column)[:1] != pays.shape:
            raise InputError(f"There are {len(pays)} rewards, but {name} has shape {np.shape(column)}; give one each.")
    if flags.ndim != 1 or not np.isin(flags, (0, 1)).all():
        raise InputError("`terminated` holds something other than true and false; give one of them for each step.")
    return pays, flags.astype(bool)


def checked_numbers(values: ArrayLike, kind: str, count: int | None) -> Ints:
    """A column of whole numbers from 0, all below `count` if that is given."""
    column = np.asarray(values)
    if column.ndim != 1 or column.dtype.kind not in "iubf":
        raise InputError(f"The {kind}s are not a column of numbers; give each step's {kind} by its number.")
    valid = (column >= 0) & (column < (2**62 if count is None else count)) & (column == np.floor(column))
    if not valid.all():
        allowed = "from 0" if count is None else f"from 0 to {count - 1}"
        raise InputError(f"A step has the {kind} {column[np.argmin(valid)]}; give whole numbers {allowed}.")
    return column.astype(np.int64)
