"""Small models, and their values found by other means: rational arithmetic, enumeration and linear programming."""

from fractions import Fraction
from itertools import product

import numpy as np
import scipy.sparse as sp

from abstraction import MDP


def deterministic(steps, discount=1.0, **others):
    """A model from a list of (next state or None for the end, reward) for each state."""
    n_states, n_actions = len(steps), max(map(len, steps))
    moves, (rewards, ends, legal) = np.zeros((n_states, n_actions, n_states)), np.zeros((3, n_states, n_actions))
    for state, outcomes in enumerate(steps):
        for action, (after, reward) in enumerate(outcomes):
            rewards[state, action], legal[state, action], ends[state, action] = reward, 1, after is None
            if after is not None:
                moves[state, action, after] = 1
    return MDP(moves, rewards, discount, ends=ends, available=legal, **others)


def small_model(seed, discount, pays=(-2, -1, 0, 0, 1), horizon=None):
    """Up to four states, rich in ties, loops, ends and illegal actions. Its chances are exact in binary."""
    rng = np.random.default_rng(seed)
    n_states, n_actions = rng.integers(1, 5), rng.integers(1, 4)
    outcomes = np.zeros((n_states, n_actions, n_states + 1))
    for pair in np.ndindex(n_states, n_actions):
        draws = rng.choice([1, 1, 2, 4])
        outcomes[pair] = np.bincount(rng.integers(0, n_states + 1, draws), minlength=n_states + 1) / draws
    legal = rng.random((n_states, n_actions)) < 0.85
    legal[np.arange(n_states), rng.integers(0, n_actions, n_states)] = True
    rewards = rng.choice(pays, (n_states, n_actions))
    return MDP(outcomes[..., :-1], rewards, discount, available=legal, ends=outcomes[..., -1], horizon=horizon)


def from_successors(successors, chances, rewards, discount, final=None):
    """A model from (S, A, K) successors, in which every action of the `final` states ends the episode."""
    n_states, n_actions, width = successors.shape
    ends = np.zeros((n_states, n_actions))
    ends[[] if final is None else final] = 1
    chances = np.broadcast_to(chances, successors.shape) * (1 - ends[..., None])
    places = (np.repeat(np.arange(ends.size), width), successors.ravel())
    return MDP(sp.csr_array((chances.ravel(), places), (ends.size, n_states)), rewards, discount, ends=ends)


def slippery(size, rewards, discount, final=None, ahead=0.8):
    """A square grid with a reward for each cell, on which a move may slip to either side."""
    x, y = np.divmod(np.arange(size * size), size)
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    beside = np.stack([np.clip(x + i, 0, size - 1) * size + np.clip(y + j, 0, size - 1) for i, j in moves], 1)
    successors = np.stack([np.roll(beside, turn, 1) for turn in (0, 1, -1)], 2)
    chances = [ahead, (1 - ahead) / 2, (1 - ahead) / 2]
    return from_successors(successors, chances, np.repeat(rewards[:, None], 4, 1), discount, final)


def side_by_side(one, other):
    parts = {name: np.vstack([getattr(one, name), getattr(other, name)]) for name in ("rewards", "ends", "available")}
    moves = sp.block_diag([one.transitions, other.transitions])
    return MDP(moves, discount=one.discount, horizon=one.horizon, **parts)


def policies(mdp):
    return product(*(np.flatnonzero(legal) for legal in mdp.available))


def rational_values(mdp, policy):
    """The exact values of a policy whose equations have one solution."""
    n_states = mdp.n_states
    rows = np.arange(n_states) * mdp.n_actions + policy
    moves, discount = mdp.transitions.toarray()[rows], Fraction(mdp.discount)
    system = [
        [(i == j) - discount * Fraction(moves[i, j]) for j in range(n_states)] + [Fraction(mdp.rewards.flat[rows[i]])]
        for i in range(n_states)
    ]
    for i in range(n_states):
        pivot = [entry / system[i][i] for entry in system[i]]
        system = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in system]
        system[i] = pivot
    return np.array([row[-1] for row in system])


def rational_optimum(mdp):
    return np.max([rational_values(mdp, policy) for policy in policies(mdp)], axis=0)


def exact_error(values, truth):
    return max(abs(Fraction(value) - true) for value, true in zip(values, truth, strict=True))


def totals(mdp, policy):
    """A policy's undiscounted values: ±inf where it may gain or lose for ever, NaN where it may swing for ever."""
    rows = np.arange(mdp.n_states) * mdp.n_actions + policy
    moves, rewards = mdp.transitions.toarray()[rows], mdp.rewards.ravel()[rows]
    limit = np.linalg.matrix_power((moves + np.eye(len(rows))) / 2, 2**14)
    looping, gains = limit.diagonal() > 1e-9, limit @ rewards
    moves[looping] = 0
    values = np.linalg.solve(np.eye(len(rows)) - moves, np.where(looping, 0, rewards))
    for kind, value in [
        ((abs(gains) < 1e-9) & (rewards != 0), np.nan),
        (gains < -1e-9, -np.inf),
        (gains > 1e-9, np.inf),
    ]:
        values[limit @ (looping & kind) > 1e-9] = value
    return values


def programmed_optimum(mdp):
    """The least V with V ≥ R + γPV. At discount 1 that is the optimum if every loop costs."""
    from scipy.optimize import linprog

    legal = mdp.available.ravel()
    slack = sp.csr_array(mdp.discount * mdp.transitions - sp.kron(sp.eye(mdp.n_states), np.ones((mdp.n_actions, 1))))
    return linprog(np.ones(mdp.n_states), slack[legal], -mdp.rewards.ravel()[legal], bounds=(None, None)).x


def induced(mdp, policy_at=None):
    """The q of each stage, by plain backward induction."""
    v, stages = np.zeros(mdp.n_states), []
    for steps_to_go in range(1, mdp.horizon + 1):
        q = mdp.rewards + mdp.discount * (mdp.transitions @ v).reshape(mdp.rewards.shape)
        stages.append(np.where(mdp.available, q, -np.inf))
        v = stages[-1].max(axis=1) if policy_at is None else q[np.arange(len(v)), policy_at(steps_to_go)]
    return stages
