"""The maximum-likelihood table of observed steps.

A pair's outcomes get the shares in which they were seen, and its reward is the mean of those seen. A pair that was
never tried is illegal. Nothing is known of a state that was never left, so it is taken at its worst: it absorbs, and
pays the lowest reward seen, or 0 if that is lower (the pessimistic MDP of Kidambi et al., MOReL, 2020).
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from abstraction.runtime import Floats
from abstraction.tabular import MDP

if TYPE_CHECKING:
    from abstraction.learning.estimation.estimate import Estimate


def counted_table(estimate: "Estimate", untried_are_legal: bool = False) -> MDP:
    """Returns the table of an estimate's steps.

    With `untried_are_legal`, any policy has values: an untried pair is as bad as a state that was never left.
    """
    steps, n_states, n_actions = estimate.steps, estimate.n_states, estimate.n_actions
    pairs, weights, going = steps.states * n_actions + steps.actions, steps.probabilities, ~steps.ended

    def per_pair(values: Floats) -> Any:
        return np.bincount(pairs, values, n_states * n_actions).reshape(n_states, n_actions)

    available = (counts := per_pair(weights)) > 0
    tries = np.where(available, counts, 1)
    rewards = per_pair(weights * steps.rewards) / tries
    # Every state needs a legal action, so one that was never left repeats the action that led there.
    dead_ends, entered_by = np.flatnonzero(~available.any(axis=1)), np.zeros(n_states, np.int64)
    entered_by[steps.successors[going]] = steps.actions[going]
    repeats = np.flatnonzero(~available) if untried_are_legal else dead_ends * n_actions + entered_by[dead_ends]
    available.flat[repeats], rewards.flat[repeats] = True, min(steps.rewards.min(), 0)
    places = np.r_[pairs[going], repeats], np.r_[steps.successors[going], repeats // n_actions]
    moves = sp.csr_array((np.r_[weights[going], np.ones(len(repeats))], places), shape=(counts.size, n_states))
    moves.data /= np.repeat(tries.ravel(), np.diff(moves.indptr))
    ends = per_pair(weights * steps.ended) / tries
    task = estimate.discount, estimate.features, estimate.actions
    mdp = MDP.trusted(moves, rewards, *task, available, ends, estimate.start, estimate.horizon)
    vars(mdp)["derived_features"] = estimate.derived_features
    return mdp
