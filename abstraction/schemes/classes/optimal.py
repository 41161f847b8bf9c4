"""The classes that depend only on optimal values. Under a horizon each holds at every number of steps to go.

q_star: equal Q*. a_star: equal V*, and one action optimal throughout. pi_star: one action optimal throughout.
With ties the last two have no unique coarsest partition, so the exact ones group by the whole set of optimal actions.
With epsilon they take, again and again, the action that is within epsilon of optimal in most of a block's states.
"""

import numpy as np

from abstraction.blocks import combined, count_blocks, group, one_block, renumbered, split_by_flags
from abstraction.blocks.grouping import Column
from abstraction.core import Solution
from abstraction.planning.ties import Ties, stage_ties
from abstraction.runtime import Bools, Ints
from abstraction.tabular import MDP


def by_action(stage: Ties) -> list[Column]:
    """A column of Q for each action."""
    return list(zip(stage.q.T, stage.q_radii.T, strict=True))


def q_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0) -> Ints:
    labels = split_by_flags(one_block(mdp.n_states), mdp.available)
    return group(labels, lambda: (column for stage in stage_ties(best) for column in by_action(stage)), epsilon)


def a_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0) -> Ints:
    by_value = group(one_block(mdp.n_states), lambda: ((stage.v, stage.v_radii) for stage in stage_ties(best)), epsilon)
    return pi_star_labels(mdp, best, epsilon, by_value)


def pi_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0, start: Ints | None = None) -> Ints:
    labels = one_block(mdp.n_states) if start is None else start
    for stage in stage_ties(best):
        if count_blocks(labels) == mdp.n_states:
            break
        labels = (_share_an_action if epsilon else split_by_flags)(labels, stage.near_optimal(mdp.available, epsilon))
    return labels


def _share_an_action(labels: Ints, good: Bools) -> Ints:
    """Split blocks so that one action is good throughout each: a greedy cover, in at most A rounds."""
    chosen, waiting = np.zeros(len(labels), np.int64), np.arange(len(labels))
    for _ in range(good.shape[1]):
        blocks, options = renumbered(labels[waiting]), good[waiting]
        votes = np.column_stack([np.bincount(blocks, column) for column in options.T])
        chosen[waiting] = votes.argmax(axis=1)[blocks]
        waiting = waiting[~good[waiting, chosen[waiting]]]
        if not len(waiting):
            break
    return combined(labels, chosen)
