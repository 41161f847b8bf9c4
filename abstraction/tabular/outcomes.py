"""A model from a list of outcomes, which is the form that tables, Gymnasium and successor functions all give.

Outcomes of one pair that lead to the same state add up. A pair's reward is the mean over its outcomes, and a pair
with no outcome is illegal.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from abstraction.core import SUM_TOLERANCE, States, describe_state
from abstraction.runtime import Bools, Floats, InputError, Ints, Records, interruptibly, limits, pd
from abstraction.tabular.mdp import MDP
from abstraction.tabular.validation import is_rounded

DEFAULT_DISCOUNT = 0.95
"""The discount of a model whose source gives none."""


class Outcomes(NamedTuple):
    """Columns with an entry per outcome. States and actions are numbers; a successor is ignored where `ended`."""

    states: Ints
    actions: Ints
    probabilities: Floats
    successors: Ints
    rewards: Floats
    ended: Bools

    @classmethod
    def from_arrays(cls, probabilities: Any, successors: Any, rewards: Any, ended: Any = False) -> Outcomes:
        """From arrays that broadcast to (states, actions, outcomes of a pair)."""
        columns = np.broadcast_arrays(probabilities, successors, rewards, ended)
        n_states, n_actions, _ = columns[0].shape
        states, actions = np.arange(n_states)[:, None, None], np.arange(n_actions)[:, None]
        return cls(*(column.ravel() for column in np.broadcast_arrays(states, actions, *columns)))

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[Any, ...]]) -> Outcomes:
        """From tuples in the order of the fields."""
        table = np.array(rows, dtype=list(zip(cls._fields, ["i8", "i8", "f8", "i8", "f8", "?"], strict=True)))
        return cls(*(table[field] for field in cls._fields))

    def are_rounded(self, decimals: Ints | None = None) -> Bools:
        """Returns whether each outcome's pair sums to 1 within the rounding of the `decimals` that were written."""
        pairs = pd.factorize(self.states * (self.actions.max() + 1) + self.actions)[0]
        return is_rounded(pairs, self.probabilities, decimals)

    def take(self, chosen: Ints | Bools) -> Outcomes:
        return Outcomes._make(column[chosen] for column in self)

    @classmethod
    def joined(cls, *parts: Outcomes) -> Outcomes:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def from_outcomes(
    outcomes: Outcomes,
    features: pd.DataFrame | Records,
    actions: Sequence[Hashable],
    discount: float = DEFAULT_DISCOUNT,
    start: States | None = None,
    horizon: int | None = None,
) -> MDP:
    """Returns the validated model with these outcomes, over the states that are the rows of `features`."""
    states, choices, probabilities, successors, rewards, ended = outcomes
    shape, n_pairs = (len(features), len(actions)), len(features) * len(actions)
    limits.CELLS.enforce(n_pairs, "This model")
    if (bad := ~(probabilities >= 0)).any():  # Checked before outcomes add up, when a negative one could still hide.
        first = int(bad.argmax())
        raise InputError(
            f"An outcome of action {actions[choices[first]]!r} in {describe_state(features, int(states[first]))} "
            f"has the probability {probabilities[first]}; give a number from 0 to 1."
        )
    pairs = states * len(actions) + choices

    def per_pair(weights: Floats | None) -> Any:
        return np.bincount(pairs, weights, n_pairs).reshape(shape)

    totals = per_pair(probabilities)
    if (off := (np.abs(totals - 1) > SUM_TOLERANCE).ravel()[pairs]).any():  # Sums would hide the digits.
        off[off] = outcomes.take(off).are_rounded()
        probabilities = probabilities / np.where(off, totals.ravel()[pairs], 1)
        totals = per_pair(probabilities)

    def table() -> sp.csr_array:
        return sp.csr_array(
            (probabilities[~ended], (pairs[~ended], successors[~ended])), shape=(n_pairs, len(features))
        )

    moves = interruptibly(table, len(probabilities))
    means = per_pair(probabilities * rewards) / np.where(totals > 0, totals, 1)
    return MDP(
        moves, means, discount, features, actions, per_pair(None) > 0, per_pair(probabilities * ended), start, horizon
    )
