"""The classes that depend only on optimal values. Under a horizon each holds at every number of steps to go.

q_star: equal Q*. a_star: equal V*, and one action optimal throughout. pi_star: one action optimal throughout.
With ties the last two have no unique coarsest partition, so the exact ones group by the whole set of optimal actions.
With epsilon they take, again and again, the action that is within epsilon of optimal in most of a block's states.
"""

from collections.abc import Iterator

import numpy as np

from abstraction.blocks import combined, count_blocks, group, one_block, renumbered, split_by_flags
from abstraction.core import Solution, Stage
from abstraction.planning.ties import value_tolerance
from abstraction.runtime import Bools, Ints
from abstraction.tabular import MDP


def stages(best: Solution) -> Iterator[Stage]:
    """The stages from 1 step to go, up to the one after which all values only shift by a common amount."""
    return map(best.at, range(1, best.steady_from + 1))


def near_optimal(mdp: MDP, stage: Stage, width: float) -> Bools:
    """Which legal actions are within `width` of the best, (S, A)."""
    return (stage.q >= (stage.v - width)[:, None]) & mdp.available


def q_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0) -> Ints:
    labels, width = split_by_flags(one_block(mdp.n_states), mdp.available), epsilon + value_tolerance(mdp, best)
    return group(labels, lambda: (column for stage in stages(best) for column in stage.q.T), width)


def a_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0) -> Ints:
    def by_value(labels: Ints) -> Ints:
        return group(labels, lambda: (stage.v for stage in stages(best)), epsilon + value_tolerance(mdp, best))

    if epsilon:
        return pi_star_labels(mdp, best, epsilon, by_value(one_block(mdp.n_states)))
    return by_value(pi_star_labels(mdp, best))


def pi_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0, start: Ints | None = None) -> Ints:
    labels, width = one_block(mdp.n_states) if start is None else start, epsilon + value_tolerance(mdp, best)
    for stage in stages(best):
        if count_blocks(labels) == mdp.n_states:
            break
        labels = (_share_an_action if epsilon else split_by_flags)(labels, near_optimal(mdp, stage, width))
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
