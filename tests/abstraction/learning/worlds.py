"""Small models with known answers."""

import numpy as np

from abstraction import MDP


def pi_star_trap(**changes):
    """Action 1 − s leads to state s. Action 0 is optimal in both, but their average prefers action 1."""
    return MDP([[[0, 1], [1, 0]]] * 2, [[0, 1], [2, 3]], 0.9, **changes)


def chattering():
    return MDP([np.eye(2)] * 2, [[1, 0], [1, 0.5]], 0.5)


def tangled(seed, n_states=6, n_actions=2, discount=0.7, horizon=None):
    """A random model with ends, an uneven start and one illegal pair."""
    rng = np.random.default_rng(seed)
    outcomes = rng.dirichlet(np.full(n_states + 1, 0.3), (n_states, n_actions))
    available = np.ones((n_states, n_actions), bool)
    available[0, 0] = False
    rewards, start = rng.normal(size=available.shape), rng.dirichlet(np.ones(n_states))
    moves, ends = outcomes[..., 1:], outcomes[..., 0]
    return MDP(moves, rewards, discount, available=available, ends=ends, start=start, horizon=horizon)
