"""The classes that depend only on optimal values. Under a horizon each holds at every number of steps to go.

q_star: equal Q*. a_star: equal V*, and one action optimal throughout. pi_star: one action optimal throughout.
With ties the last two have no unique coarsest partition, so the exact ones group by the whole set of optimal actions.
With epsilon they take, again and again, the action that is within epsilon of optimal in most of a block's states.
"""

from collections.abc import Iterator

import numpy as np

from abstraction.partitions.blocks.grouping import group
from abstraction.partitions.blocks.labels import combined, count_blocks, one_block, renumbered, split_by_flags
from abstraction.planning import Solution, value_tolerance
from abstraction.result import Stage
from abstraction.runtime.arrays import Bools, Ints
from abstraction.tabular.mdp import MDP


def stages(best: Solution) -> Iterator[Stage]:
    """The stages from 1 step to go, up to the one after which all values only shift by a common amount."""
    return map(best.at, range(1, best.steady_from + 1))


def near_optimal(mdp: MDP, stage: Stage, width: float) -> Bools:
    """Which legal actions are within `width` of the best, (S, A)."""
    return (stage.q >= (stage.v - width)[:, None]) & mdp.available


def optimal_labels(mdp: MDP, scheme: str, best: Solution, epsilon: float = 0.0) -> Ints:
    """The partition of "q_star", "a_star" or "pi_star", from an optimal solution."""
    labels, width = one_block(mdp.n_states), epsilon + value_tolerance(mdp, best)
    if scheme == "q_star":
        labels = split_by_flags(labels, mdp.available)
        return group(labels, lambda: (column for stage in stages(best) for column in stage.q.T), width)
    if scheme == "a_star" and epsilon:
        labels = group(labels, lambda: (stage.v for stage in stages(best)), width)
    for stage in stages(best):
        if count_blocks(labels) == mdp.n_states:
            break
        labels = (_share_an_action if epsilon else split_by_flags)(labels, near_optimal(mdp, stage, width))
    if scheme == "a_star" and not epsilon:
        labels = group(labels, lambda: (stage.v for stage in stages(best)), width)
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
