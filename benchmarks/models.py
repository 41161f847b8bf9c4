"""The tabular models that the benchmarks share. Each function gives an `MDP`; `replace(discount=...)` varies it."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from abstraction import MDP

COMPASS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])  # North, South, East, West


def from_outcomes(successors: Any, probabilities: Any, rewards: Any, discount: float, **others: Any) -> MDP:
    """A model from `successors[state, action, outcome]`, with probabilities that broadcast to that shape."""
    n_states, n_actions, n_outcomes = successors.shape
    starts = np.arange(0, successors.size + 1, n_outcomes, dtype=np.int32)
    entries = (np.broadcast_to(probabilities, successors.shape).ravel(), successors.ravel().astype(np.int32), starts)
    return MDP(sp.csr_array(entries, shape=(n_states * n_actions, n_states)), rewards, discount, **others)


def random_model(n_states: int, n_actions: int = 4, n_successors: int = 5, seed: int = 0) -> MDP:
    """Uniform successors and rewards, with probabilities from a flat Dirichlet."""
    rng = np.random.default_rng(seed)
    successors = rng.integers(n_states, size=(n_states, n_actions, n_successors))
    return from_outcomes(successors, _shares(rng, successors.shape), rng.random((n_states, n_actions)), 0.95)


def corner_grid(size: int) -> MDP:
    """A move goes ahead with .8 and to each side with .1. The last cell absorbs, and pays 1 a step."""
    _, moved = compass_moves(np.ones((size, size), bool))
    north, south, east, west = range(4)
    successors = moved[:, [[north, east, west], [east, south, north], [south, west, east], [west, north, south]]]
    goal = size**2 - 1
    successors[goal] = goal
    return from_outcomes(successors, [0.8, 0.1, 0.1], _paying(np.arange(size**2) == goal, 4), 0.99)


def counter(bits: int, jitter: float = 0.0, seed: int = 0) -> MDP:
    """Increment or decrement, wrapping round, with success .8 ± jitter. Multiples of 8 pay 1."""
    count = np.arange(2**bits)
    success = np.random.default_rng(seed).uniform(0.8 - jitter, 0.8 + jitter, (len(count), 2))
    successors = (count[:, None, None] + np.array([[1, 0], [-1, 0]])) % len(count)
    return from_outcomes(successors, np.dstack([success, 1 - success]), _paying(count % 8 == 0, 2), 0.99)


def chain(n_states: int) -> MDP:
    """Step left or right with success .8. The right end pays 1."""
    place = np.arange(n_states)
    successors = np.clip(place[:, None, None] + np.array([[-1, 0], [1, 0]]), 0, n_states - 1)
    return from_outcomes(successors, [0.8, 0.2], _paying(place == n_states - 1, 2), 0.99)


def split_model(core: int = 500, copies: int = 400, seed: int = 0) -> MDP:
    """A random core with 0/1 rewards, each state in shuffled copies. Every edge is shared between two copies."""
    rng = np.random.default_rng(seed)
    original = np.arange(core * copies) % core
    core_successors, core_probabilities = rng.integers(core, size=(core, 4, 5, 1)), _shares(rng, (core, 4, 5))
    successors = core_successors[original] + core * rng.integers(copies, size=(len(original), 4, 5, 2))
    probabilities = core_probabilities[original, :, :, None] * _shares(rng, successors.shape)
    rewards = _paying(rng.random(core)[original] < 0.5, 4)
    return shuffled(from_outcomes(successors.reshape(-1, 4, 10), probabilities.reshape(-1, 4, 10), rewards, 0.95), seed)


def room(width: int, height: int, goal: tuple[int, int], slip: float, four_rooms: bool = False) -> MDP:
    """A move slips to a uniform direction. Landing on the goal pays 1, and play goes on from there."""
    floor = np.ones((width, height), bool)
    if four_rooms:
        x, y = np.indices(floor.shape)
        doors = np.isin(x, [width // 4, 3 * width // 4]) | np.isin(y, [height // 4, 3 * height // 4])
        floor = doors | ((x != width // 2) & (y != height // 2))
    cells, moved = compass_moves(floor)
    probabilities = np.where(np.eye(4, dtype=bool), 1 - slip, 0) + slip / 4
    rewards = (cells == goal).all(axis=1)[moved] @ probabilities.T
    successors = np.broadcast_to(moved[:, None, :], (len(cells), 4, 4))
    return from_outcomes(successors, probabilities, rewards, 0.95, features=pd.DataFrame(cells, columns=["x", "y"]))


def grid_pairs() -> dict[str, tuple[MDP, MDP]]:
    """Targets and sources of different size, between which the least-squares map lifts a poor policy."""
    return {
        "15×15 from 5×5": (room(15, 15, (7, 7), 0.4), room(5, 5, (2, 2), 0.4)),
        "31×31 from 7×7": (room(31, 31, (15, 15), 0.4), room(7, 7, (3, 3), 0.4)),
        "20×20, goal off centre, from 7×7": (room(20, 20, (4, 15), 0.2), room(7, 7, (3, 3), 0.2)),
        "30×12 from 5×5, goals off centre": (room(30, 12, (7, 8), 0.1), room(5, 5, (1, 3), 0.3)),
        "four rooms, 19×19 from 7×7": (room(19, 19, (18, 18), 0.2, True), room(7, 7, (6, 6), 0.2, True)),
    }


def shuffled(mdp: MDP, seed: int = 0) -> MDP:
    """The same model with its states renumbered at random, and without its features."""
    old = np.random.default_rng(seed).permutation(mdp.n_states)
    rows = (old[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
    per_state = {name: getattr(mdp, name)[old] for name in ("rewards", "available", "ends", "start")}
    return mdp.replace(transitions=mdp.transitions[rows][:, old], features=None, **per_state)


def compass_moves(floor: Any) -> tuple[Any, Any]:
    """The (x, y) of each floor cell, and the cell that each compass move reaches from it. Walls stop a move."""
    cells = np.argwhere(floor)
    number = np.cumsum(floor).reshape(floor.shape) - 1
    x, y = np.moveaxis(np.clip(cells[:, None] + COMPASS, 0, np.array(floor.shape) - 1), -1, 0)
    return cells, np.where(floor[x, y], number[x, y], np.arange(len(cells))[:, None])


def _shares(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1])


def _paying(states: Any, n_actions: int) -> Any:
    return np.outer(states, np.ones(n_actions))
