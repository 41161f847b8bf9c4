"""Values, losses and the certificate, straight from their definitions."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from abstraction import MDP, Result
from abstraction.core import Stage
from abstraction.runtime import Bools, Floats, frozen

TIE = 1e-8
"""Exact values this close are equal."""

SLACK = 1e-5
"""What a figure may be off by when it comes from a solver at its default tolerance."""

_LONGEST_EPISODE = 10_000


def close(one: ArrayLike, other: ArrayLike, within: float = SLACK) -> bool:
    """Whether the two agree in every entry. An illegal action's −inf agrees only with itself."""
    return bool(np.allclose(one, other, rtol=0, atol=within))


@lru_cache(16)
def moves(mdp: MDP) -> Floats:
    """The transitions as (S, A, S)."""
    return frozen(mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states))


def backup(mdp: MDP, v: Floats) -> Floats:
    """R + γPv, (S, A), with −inf where the action is illegal."""
    return np.where(mdp.available, mdp.rewards + mdp.discount * moves(mdp) @ v, -np.inf)


@lru_cache(16)
def optimal_q(mdp: MDP) -> Floats:
    """Q*, (stages, S, A). At discount 1 without a horizon no reward may be negative."""
    if mdp.horizon or mdp.discount == 1:
        return frozen(_stepwise(mdp, lambda _, q: q.max(axis=1)))
    states, policy = np.arange(mdp.n_states), mdp.available.argmax(axis=1)
    while True:
        q = policy_q(mdp, policy)[0]
        if not (better := q.max(axis=1) > q[states, policy] + 1e-12 * mdp.reward_scale / (1 - mdp.discount)).any():
            return frozen(np.array([q], float))
        policy = np.where(better, q.argmax(axis=1), policy)


def optimal_actions(mdp: MDP, epsilon: float = 0.0) -> Bools:
    """Which actions are within `epsilon` of optimal, (stages, S, A)."""
    q = optimal_q(mdp)
    return np.asarray(q >= q.max(axis=2, keepdims=True) - epsilon - TIE)


def policy_q(mdp: MDP, policy: ArrayLike) -> Floats:
    """Q^π, (stages, S, A), for an action per state, or per stage and state."""
    states, actions = np.arange(mdp.n_states), np.atleast_2d(np.asarray(policy))
    if mdp.horizon or mdp.discount == 1:
        return _stepwise(mdp, lambda step, q: q[states, actions[min(step, len(actions) - 1)]])
    chain = moves(mdp)[states, actions[0]]
    v = np.linalg.solve(np.eye(mdp.n_states) - mdp.discount * chain, mdp.rewards[states, actions[0]])
    return backup(mdp, np.asarray(v, float))[None]


def stages(result: Result) -> list[Stage]:
    """The result's stages, from 1 step to go."""
    return [result.at(steps + 1) for steps in range(result.model.horizon or 1)]


def earnings(mdp: MDP, result: Result) -> Floats:
    """V^π of the result's policy, (S,); −inf everywhere if it takes an illegal action."""
    states, policy = np.arange(mdp.n_states), np.array([stage.policy for stage in stages(result)])
    if not mdp.available[states, policy].all():
        return np.full(mdp.n_states, -np.inf)
    return np.asarray(policy_q(mdp, policy)[-1][states, policy[-1]])


def loss(mdp: MDP, result: Result) -> float:
    """The largest V* − V^π of the result's policy; inf if it takes an illegal action."""
    return float((optimal_q(mdp)[-1].max(axis=1) - earnings(mdp, result)).max())


def certificate(mdp: MDP, result: Result) -> float:
    """(max(TV − V) − min(T_πV − V))/(1 − γ), or under a horizon the discounted sum of such spans."""
    total, later, end = 0.0, np.zeros(mdp.n_states), [0.0] * bool(mdp.ends.any())
    for stage in stages(result):
        residuals = backup(mdp, later if mdp.horizon else stage.v) - stage.v[:, None]
        taken = residuals[np.arange(mdp.n_states), stage.policy]
        total, later = mdp.discount * total + max([residuals.max(), *end]) - min([taken.min(), *end]), stage.v
    return float(total if mdp.horizon else total / (1 - mdp.discount))


def _stepwise(mdp: MDP, value: Callable[[int, Floats], Floats]) -> Floats:
    """Backward induction: for the horizon, or else until nothing changes."""
    found = [backup(mdp, np.zeros(mdp.n_states))]
    for step in range((mdp.horizon or _LONGEST_EPISODE) - 1):
        found.append(backup(mdp, value(step, found[-1])))
        if not mdp.horizon and np.array_equal(found[-1], found[-2]):
            break
    return np.array(found if mdp.horizon else found[-1:])
