"""The scheme "model": equal legal actions, and for each action equal rewards and equal block distributions.

With epsilon, any two states of a block have rewards within epsilon and block distributions within epsilon in L1.
"""

import itertools

import numpy as np

from abstraction.model import TOLERANCE
from abstraction.partitions.bisimulation.distributions import BlockDistributions, FarPairs
from abstraction.partitions.bisimulation.splitters import refine
from abstraction.partitions.blocks.grouping import group, separate
from abstraction.partitions.blocks.labels import count_blocks, one_block, split_by_flags
from abstraction.runtime.arrays import Ints
from abstraction.tabular.mdp import MDP

_PIVOT_ROUNDS = 8
_PATIENT_ROUNDS = 8


def reward_width(mdp: MDP, epsilon: float = 0.0) -> float:
    """How far apart two rewards of a block may be."""
    return epsilon + TOLERANCE * mdp.reward_scale


def distribution_width(epsilon: float = 0.0) -> float:
    """How far apart, in L1, two block distributions may be. Moving a chance of p changes a distribution by 2p."""
    return epsilon + 2 * TOLERANCE


def model_labels(mdp: MDP, epsilon: float = 0.0) -> Ints:
    """The coarsest bisimulation or, with epsilon, a partition that meets the condition within it."""
    labels = split_by_flags(one_block(mdp.n_states), mdp.available)
    labels = group(labels, lambda: mdp.rewards.T, reward_width(mdp, epsilon))
    width = distribution_width(epsilon)
    for attempt in itertools.count():
        # Differences spread over many blocks can surface one at a time. A shrinking gap bounds the number of rounds.
        gap = width / 2 * 0.25 ** max(attempt - _PATIENT_ROUNDS, 0)
        if can_end := bool(mdp.ends.any()):
            labels = separate(labels, mdp.ends.T, gap)
        labels, _, slack = refine(mdp, labels, gap)
        if count_blocks(labels) == mdp.n_states or (slack <= width and not can_end):
            break
        distributions = BlockDistributions(mdp, labels)
        far = distributions.far_pairs(width, _PIVOT_ROUNDS)
        if not len(far.rows):
            break
        labels = _split_far_pairs(distributions, far, width)
    return labels


def _split_far_pairs(distributions: BlockDistributions, far: FarPairs, width: float) -> Ints:
    """Split each wide block by its states' distance from one of its far pair."""
    labels, n_actions = distributions.labels, distributions.mdp.n_actions
    widest = np.argsort(-far.distances, kind="stable")
    blocks, first = np.unique(labels[far.rows[widest] // n_actions], return_index=True)
    pair_of_block = np.full(count_blocks(labels), -1)
    pair_of_block[blocks] = widest[first]
    states = np.flatnonzero(pair_of_block[labels] >= 0)
    pairs = pair_of_block[labels[states]]
    pivots = far.rows[pairs]
    # A block that was only in doubt is halved, so that every round makes progress.
    unit = np.where(far.distances > width, width, far.distances / 2)[pairs]
    column = np.zeros(len(labels))
    column[states] = distributions.distances(states * n_actions + pivots % n_actions, pivots) / unit
    return group(labels, lambda: [column], 1.0)
