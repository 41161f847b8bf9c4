"""The scheme "homomorphism": a block's states offer the same set of (reward, block distribution), by any actions.

The abstract MDP uses the actions of each block's first state. The action map says which of those each ground pair
stands for.
"""

import numpy as np

from abstraction.blocks import first_members, in_company, one_block, separate, too_wide
from abstraction.runtime import Bools, Floats, Ints, kernel
from abstraction.schemes.bisimulation.distributions import BlockDistributions
from abstraction.schemes.bisimulation.model import by_rewards, distribution_width, reward_width
from abstraction.schemes.bisimulation.splitters import probability_column, refine
from abstraction.tabular import MDP


def homomorphism(mdp: MDP, within: Ints | None = None) -> tuple[Ints, Ints]:
    """The coarsest partition `within` some blocks, and the (S, A) map from ground actions to abstract ones."""
    labels = separate(one_block(mdp.n_states) if within is None else within, _extreme_rewards(mdp), reward_width(mdp))
    width = distribution_width()
    gap = width / 2
    while True:
        labels, classes, slack = refine(mdp, labels, gap, _starting_classes(mdp, labels, gap))
        assert classes is not None
        action_map = _action_map(labels, classes.reshape(mdp.rewards.shape))
        ends_differ = mdp.ends.any() and too_wide(classes, mdp.ends.ravel(), width / 4)[1:].any()
        if (slack <= width / 2 and not ends_differ) or _largest_distance(mdp, labels, action_map) <= width:
            return labels, action_map
        gap /= 16  # Small differences added up, or chained.


def _extreme_rewards(mdp: MDP) -> list[Floats]:
    """Each state's best and worst reward, which no renaming of actions changes."""
    best, worst = np.full(mdp.n_states, -np.inf), np.full(mdp.n_states, np.inf)
    for rewards, legal in zip(mdp.rewards.T, mdp.available.T, strict=True):
        np.maximum(best, rewards, out=best, where=legal)
        np.minimum(worst, rewards, out=worst, where=legal)
    return [best, worst]


def _starting_classes(mdp: MDP, labels: Ints, gap: float) -> Ints:
    """Classes of pairs by block, reward and probability of ending. Illegal pairs and lone states' get class 0."""
    wanted = mdp.available.ravel() & np.repeat(in_company(labels), mdp.n_actions)
    found = by_rewards(mdp, np.repeat(labels, mdp.n_actions)[wanted], lambda paid: [paid.ravel()[wanted]])
    if mdp.ends.any():
        ends = mdp.ends.ravel()[wanted]
        found = separate(separate(found, [ends], gap), [probability_column(ends)], 0.0)
    classes = np.zeros(wanted.size, np.uint32)
    classes[wanted] = found + 1
    return classes


def _action_map(labels: Ints, classes: Ints) -> Ints:
    """For each pair, the lowest action of its block's first state in the same class.

    A lone state keeps its own actions: refinement stops caring about its classes, so they may be too coarse.
    """
    action_map = np.empty(classes.shape, np.int32)
    _match(first_members(labels), labels, in_company(labels), classes, action_map)
    return action_map


def _largest_distance(mdp: MDP, labels: Ints, action_map: Ints) -> float:
    """How far any pair's block distribution is from that of the pair that it stands for."""
    partners = (first_members(labels)[labels, None] * mdp.n_actions + action_map).ravel()
    rows = np.flatnonzero(mdp.available.ravel() & (partners != np.arange(len(partners))))
    return float(BlockDistributions(mdp, labels).distances(rows, partners[rows]).max(initial=0))


@kernel
def _match(first: Ints, labels: Ints, shared: Bools, classes: Ints, action_map: Ints) -> None:
    for state in range(len(labels)):
        leader = first[labels[state]]
        for action in range(classes.shape[1]):
            action_map[state, action] = action
            if shared[state] and classes[state, action]:
                for other in range(classes.shape[1]):
                    if classes[leader, other] == classes[state, action]:
                        action_map[state, action] = other
                        break
