"""Kinds of model that no method was tuned to. Each takes a size, to which its table is proportional."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

import domains
from abstraction import MDP
from benchmarks import models


def dense_rows(size: int) -> MDP:
    """Every state can follow every other, in as many transitions as a random model of `size` states has."""
    n_states, rng = int((5 * size) ** 0.5), np.random.default_rng(1)
    return MDP(rng.dirichlet(np.ones(n_states), (n_states, 4)), rng.normal(size=(n_states, 4)), 0.99)


def ending(mdp: MDP, states: slice) -> MDP:
    """The same model, but that a step from one of `states` ends the episode."""
    ends = np.zeros(mdp.rewards.shape)
    ends[states] = 1
    return mdp.replace(transitions=sp.diags_array(1 - ends.ravel()) @ mdp.transitions, ends=ends)


def shortest_path(size: int) -> MDP:
    """A slippery grid at discount 1, where each step costs and the last cell ends the episode."""
    grid = ending(models.corner_grid(int(size**0.5)), slice(-1, None))
    return grid.replace(rewards=-1 - np.random.default_rng(1).random(grid.rewards.shape), discount=1)


def lake(size: int, seed: int = 1) -> MDP:
    """Gymnasium's slippery FrozenLake at discount 1, with a hole in one cell of twenty."""
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    return domains.from_gymnasium("FrozenLake-v1", 1, desc=generate_random_map(int(size**0.5), 0.95, seed))


def jittered_ring(size: int) -> MDP:
    """`models.counter` with jitter, at any size."""
    place, success = np.arange(size), np.random.default_rng(1).uniform(0.75, 0.85, (size, 2))
    successors = (place[:, None, None] + np.array([[1, 0], [-1, 0]])) % size
    return models.from_outcomes(successors, np.dstack([success, 1 - success]), np.outer(place % 8 == 0, [1, 1]), 0.99)


def queue(size: int) -> MDP:
    """Customers arrive at random and cost while they wait; faster service costs too."""
    length, serving = np.arange(size), np.array([0.2, 0.35, 0.6])
    successors = np.clip(length[:, None, None] + np.tile([1, -1, 0], (3, 1)), 0, size - 1)
    chances = np.column_stack([np.full(3, 0.3), serving, 0.7 - serving])
    return models.from_outcomes(successors, chances, -length[:, None] / size - serving**2, 0.999)


TABULAR: dict[str, Callable[[int], MDP]] = {
    "dense rows": dense_rows,
    "100 actions": lambda size: models.random_model(size // 25, 100, seed=1),
    "γ .9999": lambda size: models.random_model(size, 3, 2, seed=1).replace(discount=0.9999),
    "deterministic, γ .999": lambda size: models.random_model(size, 3, 1, seed=1).replace(discount=0.999),
    "jittered counter": jittered_ring,
    "chain that ends, γ .999": lambda size: ending(models.chain(size), slice(-1, None)).replace(discount=0.999),
    "queue, γ .999": queue,
    "shortest path, γ 1": shortest_path,
    "rare ends, γ 1": lambda size: ending(_costly(models.random_model(size, seed=1)), slice(0, None, 500)).replace(
        discount=1
    ),
    "lake, γ 1": lambda size: lake(size // 10),
    "horizon 1000": lambda size: models.corner_grid(int((size / 10) ** 0.5)).replace(discount=1, horizon=1000),
}


def _costly(mdp: MDP) -> MDP:
    return mdp.replace(rewards=-mdp.rewards)
