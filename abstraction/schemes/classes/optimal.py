"""The classes that depend only on optimal values. Under a horizon each holds at every number of steps to go.

q_star: equal Q*. a_star: equal V*, and one action optimal throughout. pi_star: one action optimal throughout.
With ties the last two have no unique coarsest partition, so the exact ones group by the whole set of optimal actions.
With epsilon they take, again and again, the action that is within epsilon of optimal in most of a block's states.

Each class has a tolerance, so their order is built in: q_star splits the blocks of a_star, which splits those of
pi_star, and where values would part two states that "model" merges, all its states share one range of values.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from abstraction.blocks import (
    combined,
    count_blocks,
    determines,
    first_members,
    group,
    one_block,
    renumbered,
    separate,
    split_by_flags,
    throughout,
)
from abstraction.core import Solution
from abstraction.planning.ties import Ties, stage_ties, value_tolerance
from abstraction.runtime import Bools, Floats, Ints
from abstraction.schemes.bisimulation.model import model_labels, value_drift
from abstraction.tabular import MDP

Runs = Callable[[], Iterable[Ties]]


@dataclass(frozen=True, eq=False)
class OptimalClasses:
    """The three partitions of a table with a precise solution."""

    mdp: MDP
    best: Solution

    def q_star(self, epsilon: float = 0.0) -> Ints:
        if not epsilon and count_blocks(self._near) == self.mdp.n_states:
            return self._near
        start = split_by_flags(one_block(self.mdp.n_states) if epsilon else self.a_star(), self.mdp.available)
        return self._split(lambda runs: group(start, lambda: map(_q_columns, runs()), epsilon))

    def a_star(self, epsilon: float = 0.0) -> Ints:
        start = one_block(self.mdp.n_states) if epsilon else self.pi_star()
        labels = self._split(lambda runs: group(start, lambda: ((run.v, run.v_radii) for run in runs()), epsilon))
        return self.pi_star(epsilon, labels) if epsilon else labels

    def pi_star(self, epsilon: float = 0.0, start: Ints | None = None) -> Ints:
        start = one_block(self.mdp.n_states) if start is None else start
        return self._split(partial(_by_actions, start, self.mdp.available, epsilon))

    def pooled_ties(self) -> Iterator[Ties]:
        """`stage_ties`, with each value widened to the range that it has among bisimilar states."""
        pool = partial(_pooled, self._bisimulation)
        for run in stage_ties(self.best):
            (v, v_radii), (q, q_radii) = pool(run.v, run.v_radii), pool(run.q, run.q_radii)
            yield Ties(run.steps, v, q, v_radii, q_radii)

    def _split(self, split: Callable[[Runs], Ints]) -> Ints:
        """Split by the values as they are or, if that parts bisimilar states, by the pooled ones."""
        labels = split(partial(stage_ties, self.best))
        if determines(labels, self._near) or determines(labels, self._bisimulation):
            return labels
        return split(self.pooled_ties)

    @cached_property
    def _near(self) -> Ints:
        """Blocks that no bisimulation crosses. Mostly they show that there is no need to find one."""
        gap = value_drift(self.mdp) + value_tolerance(self.mdp, self.best)
        return separate(one_block(self.mdp.n_states), self.best.q.T, gap)

    @cached_property
    def _bisimulation(self) -> Ints:
        return model_labels(self.mdp)


def _q_columns(run: Ties) -> tuple[Floats, Floats]:
    return run.q.swapaxes(1, 2).reshape(-1, run.v.shape[1]), run.q_radii.swapaxes(1, 2).reshape(-1, run.v.shape[1])


def _pooled(labels: Ints, values: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """For each state, along the second axis, an interval that holds those of its whole block."""
    order, sizes = np.argsort(labels), np.bincount(labels)
    top, low, radii = (
        extreme.reduceat(part[:, order], np.cumsum(sizes) - sizes, axis=1)[:, labels]
        for extreme, part in ((np.maximum, values), (np.minimum, values), (np.maximum, radii))
    )
    half = np.subtract(top, low, out=np.zeros(top.shape), where=low > -np.inf) / 2
    return top - half, radii + half


def by_stage(labels: Ints, n_stages: int) -> Ints:
    """Labels for the states at each of a run of stages, one stage after another, so that all are tested at once."""
    return (labels + count_blocks(labels) * np.arange(n_stages)[:, None]).ravel()


def lacks_common_action(labels: Ints, good: Bools) -> Bools:
    """Whether at each stage of `good`, (stages, S, A), some block has no action that is good throughout."""
    common = throughout(by_stage(labels, len(good)), good.reshape(-1, good.shape[2]))
    return np.asarray(~common.any(axis=1).reshape(len(good), -1).all(axis=1))


def _by_actions(labels: Ints, legal: Bools, epsilon: float, runs: Runs) -> Ints:
    for run in runs():
        if count_blocks(labels) == len(labels):
            break
        good = run.near_optimal(legal, epsilon)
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
