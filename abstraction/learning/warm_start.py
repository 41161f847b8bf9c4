"""Whether to report a warm start's policy, or the greedy one.

Q-learning's first noisy steps spoil the greedy policy of any initial values, even the optimal ones. And the greedy
actions always seem better than the start's, since they were chosen for their noise. So they are chosen halfway through
the run, and judged by the values at its end: the double estimator of van Hasselt (Double Q-learning, 2010). A state
counts as often as it was visited in between. This changes no value and no step of the run.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from abstraction.learning.kernels import Tables
from abstraction.runtime import Ints


class _Snapshot(NamedTuple):
    steps: int
    greedy: Ints
    visits: Ints


@dataclass(frozen=True)
class WarmStart:
    """The start's `actions`, and snapshots of the run from its halfway point on."""

    actions: Ints
    snapshots: tuple[_Snapshot, ...] = ()

    def after(self, steps: int, tables: Tables) -> Self:
        """Returns the same start with a snapshot of a checkpoint, and without those that are needed no more."""
        halfway = max((past.steps for past in self.snapshots if 2 * past.steps <= steps), default=0)
        now = _Snapshot(steps, tables.greedy.copy(), tables.visits.sum(axis=1))
        return replace(self, snapshots=(*(past for past in self.snapshots if past.steps >= halfway), now))

    def is_beaten(self, tables: Tables) -> bool:
        """Returns whether the greedy actions of the halfway point now lead the start's, or the start's are ruinous."""
        q, rows = tables.q, np.arange(len(self.actions))
        own, is_alive = q[rows, self.actions], q[rows, tables.greedy] > -np.inf
        if (own[is_alive] == -np.inf).any():
            return True
        _, rivals, earlier = self.snapshots[0]
        visits = tables.visits.sum(axis=1) - earlier
        seen = np.flatnonzero(is_alive & (visits > 0))
        return bool(visits[seen] @ (q[seen, rivals[seen]] - own[seen]) > 0)
