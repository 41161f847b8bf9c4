"""Small targets and sources, and a dense statement of the objective to check against."""

import numpy as np

from abstraction import MDP


def dense(mdp):
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)


def random_mdp(n_states, seed, n_actions=2, discount=0.9, ends=False, illegal=False, horizon=None):
    """With `illegal`, state 0 keeps every action and every state keeps action 0."""
    rng, shape = np.random.default_rng(seed), (n_states, n_actions)
    ending = rng.choice([0.1, 0.5], shape) * ends
    available = (rng.random(shape) < 0.6) | (not illegal)
    available[0] = available[:, 0] = True
    moves = rng.dirichlet(np.full(n_states, 0.3), shape) * (1 - ending[..., None])
    return MDP(moves, rng.normal(size=shape), discount, available=available, ends=ending, horizon=horizon)


def soft_pair(seed, n_source=3, n_mixed=3, n_actions=2, **options):
    """A target, a source and the exact map: the source's own states, and some that are mixtures of them."""
    source = random_mdp(n_source, seed, n_actions, **options)
    mixed = np.random.default_rng(seed + 1).dirichlet(np.ones(n_source), n_mixed)
    matrix = np.vstack([np.eye(n_source), mixed])
    moves = np.pad(np.einsum("sx,xay->say", matrix, dense(source)), [(0, 0), (0, 0), (0, n_mixed)])
    target = MDP(moves, matrix @ source.rewards, source.discount, ends=matrix @ source.ends, horizon=source.horizon)
    return target, source, matrix


def with_actions(mdp, order, names=None):
    """The model whose action a is `mdp`'s action order[a]."""
    parts = {name: getattr(mdp, name)[:, order] for name in ("rewards", "available", "ends")}
    return mdp.replace(transitions=dense(mdp)[:, order], actions=names, **parts)


def objective(target, source, matrix, reward_weight=1.0):
    moves = np.einsum("sx,xay->say", matrix, dense(source)) - dense(target) @ matrix
    misses = matrix @ source.rewards - target.rewards
    return ((moves**2).sum(axis=2) + reward_weight * misses**2)[target.available].sum()
