"""The classes that depend only on optimal values. Under a horizon each holds at every number of steps to go.

q_star: equal Q*. a_star: equal V*, and one action optimal throughout. pi_star: one action optimal throughout.
With ties the last two have no unique coarsest partition, so the exact ones group by the whole set of optimal actions.
With epsilon they take, again and again, the action that is within epsilon of optimal in most of a block's states.
"""

import numpy as np

from abstraction.blocks import (
    combined,
    count_blocks,
    first_members,
    group,
    one_block,
    renumbered,
    split_by_flags,
    throughout,
)
from abstraction.core import Solution
from abstraction.planning.ties import stage_ties
from abstraction.runtime import Bools, Floats, Ints
from abstraction.tabular import MDP


def by_stage(labels: Ints, n_stages: int) -> Ints:
    """Labels for the states at each of a run of stages, one stage after another, so that all are tested at once."""
    return (labels + count_blocks(labels) * np.arange(n_stages)[:, None]).ravel()


def lacks_common_action(labels: Ints, good: Bools) -> Bools:
    """Whether at each stage of `good`, (stages, S, A), some block has no action that is good throughout."""
    common = throughout(by_stage(labels, len(good)), good.reshape(-1, good.shape[2]))
    return np.asarray(~common.any(axis=1).reshape(len(good), -1).all(axis=1))


def q_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0) -> Ints:
    def stacked(q: Floats) -> Floats:
        return q.swapaxes(1, 2).reshape(-1, mdp.n_states)

    labels = split_by_flags(one_block(mdp.n_states), mdp.available)
    return group(labels, lambda: ((stacked(run.q), stacked(run.q_radii)) for run in stage_ties(best)), epsilon)


def a_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0) -> Ints:
    by_value = group(one_block(mdp.n_states), lambda: ((run.v, run.v_radii) for run in stage_ties(best)), epsilon)
    return pi_star_labels(mdp, best, epsilon, by_value)


def pi_star_labels(mdp: MDP, best: Solution, epsilon: float = 0.0, start: Ints | None = None) -> Ints:
    labels = one_block(mdp.n_states) if start is None else start
    for run in stage_ties(best):
        if count_blocks(labels) == mdp.n_states:
            break
        good = run.near_optimal(mdp.available, epsilon)
        while len(good):
            labels, good = (_share_an_action if epsilon else split_by_flags)(labels, good[0]), good[1:]
            if len(good):  # Most stages split nothing more, and are dropped together.
                differs = (good != good[:, first_members(labels)[labels]]).any(axis=(1, 2))
                good = good[lacks_common_action(labels, good) if epsilon else differs]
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
