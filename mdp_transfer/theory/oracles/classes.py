"""The five classes and the abstract MDP, straight from their definitions."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from abstraction import FIVE_CLASSES, MDP
from abstraction.runtime import Floats, Ints, unknown
from mdp_transfer.theory.oracles.values import TIE, moves, optimal_actions, optimal_q, policy_q


def merges(labels: ArrayLike) -> bool:
    """Whether some block has more than one state."""
    return len(np.unique(labels)) < np.size(labels)


def refines(fine: Ints, coarse: Ints) -> bool:
    """Whether states that share a block of `fine` always share one of `coarse`."""
    return bool((coarse[:, None] == coarse)[fine[:, None] == fine].all())


def in_class(mdp: MDP, labels: Ints, scheme: str, epsilon: float = 0.0) -> bool:
    """Whether every two states of a block, numbered from 0, meet the condition of one of the five classes."""
    if scheme not in FIVE_CLASSES:
        raise unknown("class", scheme, FIVE_CLASSES)
    one, other = np.nonzero(labels[:, None] == labels)
    blocks = [labels == block for block in range(labels.max() + 1)]

    def alike(values: Floats) -> bool:
        finite = np.where(np.isfinite(values), values, 0)
        return bool((np.abs(finite[:, one] - finite[:, other]) <= epsilon + TIE).all())

    if scheme in ("a_star", "pi_star"):
        good = optimal_actions(mdp, epsilon)
        shared = all(stage[block].all(axis=0).any() for stage in good for block in blocks)
        return shared and (scheme == "pi_star" or alike(optimal_q(mdp).max(axis=2)))
    if (mdp.available[one] != mdp.available[other]).any():
        return False
    if scheme == "q_star":
        return alike(optimal_q(mdp))
    if scheme == "model":
        entering = np.dstack([moves(mdp) @ np.transpose(blocks), mdp.ends])
        apart = np.abs(entering[one] - entering[other]).sum(axis=2)
        return alike(mdp.rewards[None]) and bool((apart <= epsilon + TIE).all())
    offered = [np.flatnonzero(mdp.available[block][0]) for block in blocks]
    policies = product(product(*offered), repeat=max((mdp.horizon or 1) - 1, 1))
    return all(alike(policy_q(mdp, np.array(policy)[:, labels])) for policy in policies)


def averaged(mdp: MDP, labels: Ints, weights: Floats | None = None) -> MDP:
    """The abstract MDP, for weights (S,) or (S, A). A block without weight is uniform."""
    member = np.eye(labels.max() + 1)[labels]
    given = np.ones(mdp.rewards.shape) * (1 if weights is None else weights.reshape(mdp.n_states, -1))
    given = np.where((member.T @ given)[labels] > 0, given, 1)
    shares = np.einsum("sb,sa->bas", member, given / (member.T @ given)[labels])
    return MDP(
        np.einsum("bas,sat->bat", shares, moves(mdp)) @ member,
        np.einsum("bas,sa->ba", shares, mdp.rewards),
        mdp.discount,
        available=member.T @ ~mdp.available == 0,
        ends=np.minimum(np.einsum("bas,sa->ba", shares, mdp.ends), 1),
        start=mdp.start @ member,
        horizon=mdp.horizon,
    )


def visit_frequencies(mdp: MDP, behaviour: Floats, restart: float) -> Floats:
    """In proportion to how often each state and action is met, (S, A), if each step may be followed by a restart."""
    chain = np.einsum("sa,sat->st", behaviour, moves(mdp))
    visits = np.linalg.solve(np.eye(mdp.n_states) - (1 - restart) * chain.T, mdp.start)
    return np.asarray(visits[:, None] * behaviour)
