"""Worlds whose states lie on a ring or a line."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from abstraction import MDP
from abstraction.runtime import checked_count, checked_probability
from abstraction.tabular import DEFAULT_DISCOUNT, Outcomes, from_outcomes
from domains.worlds.parameters import check_table_size, checked_index, generator


def counter(bits: int = 8, jitter: float = 0.0, seed: int = 0) -> MDP:
    """A binary counter that pays when its three lowest bits are 0 (Sorg and Singh).

    `increment` and `decrement` succeed with probability 0.8, and otherwise change nothing. The counter wraps round,
    without which it would have no exact map to a smaller one. A step from a multiple of 8 pays 1. With `jitter`, at
    most 0.2, each state and action has its own success rate, uniform within that of 0.8.

    Returns:
        A table in which state s is the number s. The features are its bits, down to `bit0`.
    """
    n_states = 2 ** checked_index(checked_count(bits, "bits"), "bits", 64)
    check_table_size(n_states, 4)
    states, pairs = np.arange(n_states), (n_states, 2)
    success = 0.8 + checked_probability(jitter, "jitter", most=0.2) * generator(seed).uniform(-1, 1, pairs)
    successors = (states[:, None] + [1, 0, -1, 0]) % n_states
    probabilities = np.stack([success, 1 - success], axis=2)
    moves = sp.csr_array((probabilities.ravel(), successors.ravel(), np.arange(0, probabilities.size + 1, 2)))
    rewards = np.repeat(states % 8 == 0, 2).reshape(pairs).astype(float)
    features = pd.DataFrame({f"bit{bit}": (states >> bit & 1).astype(np.int8) for bit in reversed(range(bits))})
    actions, start = ("increment", "decrement"), np.full(n_states, 1 / n_states)
    # Valid by construction, and checking that a million rows of bits differ would take most of the time.
    return MDP.trusted(
        moves, rewards, DEFAULT_DISCOUNT, features, actions, np.ones(pairs, bool), np.zeros(pairs), start, None
    )


def nchain(n: int = 10, slip: float = 0.2) -> MDP:
    """A chain with a small reward for going back and a large one at its far end.

    `forward` moves one on, or stays at the far end, and pays 1 if it lands there. `back` goes to position 0 and pays
    0.2. With probability `slip` the other action happens instead.

    Returns:
        A table with the feature `position`, which starts at 0.
    """
    check_table_size(checked_count(n, "n", least=2), 4)
    slip, states = checked_probability(slip, "slip"), np.arange(n)
    successors = np.stack([np.minimum(states + 1, n - 1), np.zeros_like(states)], axis=1)
    rewards = np.stack([1.0 * (states >= n - 2), np.full(n, 0.2)], axis=1)
    outcomes = Outcomes.from_arrays([[1 - slip, slip], [slip, 1 - slip]], successors[:, None], rewards[:, None])
    return from_outcomes(outcomes, pd.DataFrame({"position": states}), ("forward", "back"), start=0)
