"""The scheme "model": equal legal actions, and for each action equal rewards and equal block distributions.

With epsilon, any two states of a block have rewards within epsilon and block distributions within epsilon in L1.
"""

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from abstraction.blocks import combined, count_blocks, group, one_block, separate, split_by_flags, too_wide
from abstraction.core import TOLERANCE
from abstraction.planning.methods.own_scale import term_sizes
from abstraction.planning.methods.sweep import best_reward, sweep
from abstraction.planning.methods.table import ROUNDING, table_of
from abstraction.runtime import Floats, Ints
from abstraction.schemes.bisimulation.distributions import BlockDistributions, FarPairs
from abstraction.schemes.bisimulation.splitters import probability_column, refine
from abstraction.tabular import MDP

_LOOK_AHEAD = 16
_PIVOT_ROUNDS = 8
_TWO_MEANS_STEPS = 3


def best_reward_scale(mdp: MDP) -> float:
    """The scale of the tolerance: the largest size of a state's best reward or, if that is 0, of any reward."""
    return best_reward(table_of(mdp)) or mdp.reward_scale


def reward_width(mdp: MDP, epsilon: float = 0.0) -> float:
    """How far apart any two rewards of a block may be. A huge penalty widens it only by its round-off."""
    return epsilon + max(TOLERANCE * best_reward_scale(mdp), 8 * ROUNDING * mdp.reward_scale)


def reward_radii(mdp: MDP) -> Floats:
    """Two rewards are equal within their radii together, (S, A): a share of what the pair collects in a few steps."""
    table, (v, sizes) = table_of(mdp), np.zeros((2, mdp.n_states))
    widest = reward_width(mdp)
    for _ in range(min(_LOOK_AHEAD, mdp.horizon or _LOOK_AHEAD)):
        backup, terms = sweep(table, v, counted=False), term_sizes(table, sizes)
        v, sizes = backup.v, terms[backup.rows]
        if TOLERANCE * terms.min() >= widest:
            break
    return np.minimum(TOLERANCE * terms.reshape(mdp.rewards.shape), widest) / 2


def by_rewards(mdp: MDP, labels: Ints, columns: Callable[[Floats], Iterable[Floats]], epsilon: float = 0.0) -> Ints:
    """Split blocks by the columns that `columns` takes from the rewards."""
    labels = group(labels, lambda: columns(mdp.rewards), reward_width(mdp, epsilon))
    if count_blocks(labels) == len(labels) or not any(
        too_wide(labels, (paid, TOLERANCE / 2 * np.abs(paid)), epsilon).any() for paid in columns(mdp.rewards)
    ):
        return labels
    radii = reward_radii(mdp)  # Some small rewards differ, which may or may not be noise.
    return group(labels, lambda: zip(columns(mdp.rewards), columns(radii), strict=True), epsilon)


def distribution_width(epsilon: float = 0.0) -> float:
    """How far apart, in L1, two block distributions may be. Moving a probability of p changes a distribution by 2p."""
    return epsilon + 2 * TOLERANCE


def value_drift(mdp: MDP) -> float:
    """How far the tolerances can part the values of two states that `model_labels` merges, over a whole episode."""
    steps = min(mdp.horizon or np.inf, 1 / max(1 - mdp.discount, TOLERANCE))
    return steps * (TOLERANCE + distribution_width() * steps) * mdp.reward_scale


def model_labels(mdp: MDP, epsilon: float = 0.0) -> Ints:
    """The coarsest bisimulation or, with epsilon, a partition that meets the condition within it."""
    labels = split_by_flags(one_block(mdp.n_states), mdp.available)
    labels = by_rewards(mdp, labels, np.transpose, epsilon)
    width, can_end = distribution_width(epsilon), bool(mdp.ends.any())
    patience = 8 + 2 * mdp.n_states.bit_length()
    for attempt in itertools.count():
        # Differences spread over many blocks can surface one at a time. A shrinking gap bounds the number of rounds.
        gap = width / 2 * 0.25 ** max(attempt - patience, 0)
        if can_end:
            labels = separate(labels, mdp.ends.T, gap)
            labels = labels if epsilon else separate(labels, map(probability_column, mdp.ends.T), 0.0)
        labels, _, slack = refine(mdp, labels, gap, exact=not epsilon)
        if count_blocks(labels) == mdp.n_states:
            break
        if slack <= width / 2 and not (can_end and any(too_wide(labels, ends, width / 4).any() for ends in mdp.ends.T)):
            break  # Only rounding was overlooked, so there is no need to measure.
        distributions = BlockDistributions(mdp, labels)
        far = distributions.far_pairs(width, _PIVOT_ROUNDS)
        if not len(far.rows):
            break
        labels = _bisect(distributions, far)
    return labels


def _bisect(distributions: BlockDistributions, far: FarPairs) -> Ints:
    """Split each wide block in two, across the line between its farthest pair."""
    labels, n_actions = distributions.labels, distributions.mdp.n_actions
    widest = np.argsort(-far.distances, kind="stable")
    wide_blocks, first = np.unique(labels[far.rows[widest] // n_actions], return_index=True)
    states = np.flatnonzero(np.isin(labels, wide_blocks))
    blocks = np.searchsorted(wide_blocks, labels[states])
    one_end, other_end = (rows[widest[first]][blocks] for rows in (far.rows, far.partners))
    rows = states * n_actions + one_end % n_actions
    along = distributions.distances(rows, one_end) - distributions.distances(rows, other_end)
    # Two-means moves the cut into a gap between clusters, if there is one.
    beyond = along > 0
    for _ in range(_TWO_MEANS_STEPS):
        sides = 2 * blocks + beyond
        means = np.bincount(sides, along) / np.bincount(sides)
        beyond = along > means.reshape(-1, 2).mean(axis=1)[blocks]
    side = np.zeros(len(labels), np.int64)
    side[states] = beyond
    return combined(labels, side)
