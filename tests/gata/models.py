"""Small models with known answers, and a brute-force judge of policies."""

import itertools

import numpy as np
import pandas as pd

from abstraction import MDP


def deterministic(states, successors, rewards, discount=0.9, **others):
    """`states` maps each feature to its values. A successor of None ends the episode."""
    rewards = np.array(rewards, float)
    transitions, ends = np.zeros((*rewards.shape, len(rewards))), np.zeros(rewards.shape)
    for pair in np.ndindex(rewards.shape):
        successor = successors[pair[0]][pair[1]]
        if successor is None:
            ends[pair] = 1
        else:
            transitions[(*pair, successor)] = 1
    return MDP(transitions, rewards, discount, features=pd.DataFrame(states), ends=ends, **others)


def loops(states, rewards, **others):
    """Every action stays put."""
    return deterministic(states, [[state] * len(row) for state, row in enumerate(rewards)], rewards, **others)


def tangled(seed, discount=0.9, horizon=None):
    """Some of the states over four bits, rich in ties, with illegal actions and ends."""
    rng = np.random.default_rng(seed)
    bits = np.array(list(itertools.product([0, 1], repeat=4)))
    bits = bits[rng.permutation(16)[: rng.integers(6, 17)]]

    def by_two_bits(table):
        return table[tuple(bits[:, rng.choice(4, 2, replace=False)].T)]

    rewards = by_two_bits(rng.integers(-1, 2, (2, 2, 3)))
    legal = rng.random((2, 2, 3)) < 0.7
    legal[..., 2] |= ~legal.any(axis=2)
    ends = by_two_bits(rng.choice([0.25, 0.5] if discount == 1 and not horizon else [0, 0, 0.5], (2, 2, 3)))
    transitions = np.eye(len(bits))[by_two_bits(rng.integers(0, len(bits), (2, 2, 3)))] * (1 - ends[..., None])
    features = pd.DataFrame(bits, columns=list("abcd"))
    return MDP(transitions, rewards, discount, features, available=by_two_bits(legal), ends=ends, horizon=horizon)


def loss(model, result):
    """The largest V* − V^π, by plain value iteration that shares no code with the library."""
    mdp, stage = model.listed(), result.at()
    states, values = np.arange(mdp.n_states), np.zeros((mdp.n_states, 2))
    moves = mdp.transitions.toarray() if mdp.n_states < 50 else mdp.transitions
    rewards = np.where(mdp.available, mdp.rewards, -np.inf)[..., None]
    for step in range(1, (mdp.horizon or 10_000) + 1):
        stage = result.at(step) if mdp.horizon else stage
        q = rewards + mdp.discount * (moves @ values).reshape(mdp.n_states, -1, 2)
        values, before = np.column_stack([q[..., 0].max(axis=1), q[states, stage.policy, 1]]), values
        assert np.isfinite(values).all(), "an illegal action"
        if not mdp.horizon and np.abs(values - before).max() < 1e-11:
            break
    return (values[:, 0] - values[:, 1]).max()
