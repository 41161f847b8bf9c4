"""The constraints that states put on a block that they share.

Each state has an interval for each of some quantities, and a set of acceptable actions at each stage. A block is sound
if its states' intervals have a point in common, quantity by quantity, and one action is acceptable throughout, stage
by stage. That one form serves exact classes (points), approximate ones (± ε/2), learned values (confidence intervals)
and Bellman residuals. A part of a sound block is sound, so keeping more features never breaks a constraint.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from abstraction.blocks.features import fewest_features
from abstraction.blocks.labels import count_blocks, one_block, throughout
from abstraction.runtime import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Constraints:
    """Intervals from `low` to `high`, (quantities, S), and `acceptable` actions, (stages, S, A)."""

    low: Floats
    high: Floats
    acceptable: Bools

    @classmethod
    def close(cls, quantities: Floats | Ints, width: Floats | float = 0.0) -> Self:
        """Any two states of a block differ by at most `width` in each row of `quantities`."""
        points: Floats = np.asarray(quantities, np.float64)
        return cls(points - width / 2, points + width / 2, np.empty((0, points.shape[1], 1), bool))

    @classmethod
    def common_action(cls, acceptable: Bools) -> Self:
        """One action is acceptable throughout a block, at each stage."""
        nothing = np.empty((0, acceptable.shape[1]))
        return cls(nothing, nothing, acceptable)

    @classmethod
    def stacked(cls, parts: Sequence["Constraints"]) -> Self:
        """The constraints of several models' states, one model after another. A block must not mix models."""
        n_quantities, n_stages, n_actions = np.max(
            [(len(part.low), *part.acceptable.shape[::2]) for part in parts], axis=0
        )
        n_states = sum(part.low.shape[1] for part in parts)
        low, high = np.zeros((2, n_quantities, n_states))
        acceptable, first = np.ones((n_stages, n_states, n_actions), bool), 0
        for part in parts:
            stages, count, actions = part.acceptable.shape
            states = slice(first, first := first + count)
            low[: len(part.low), states], high[: len(part.low), states] = part.low, part.high
            acceptable[:stages, states] = np.pad(part.acceptable, [(0, 0), (0, 0), (0, n_actions - actions)])
        return cls(low, high, acceptable)

    def among(self, states: Ints) -> Self:
        """The constraints of some of the states."""
        return type(self)(self.low[:, states], self.high[:, states], self.acceptable[:, states])

    def broken(self, labels: Ints) -> Bools:
        """Whether each block is unsound."""
        broken = np.zeros(count_blocks(labels), bool)
        for low, high in zip(self.low, self.high, strict=True):
            ceiling = np.full(len(broken), np.inf)
            np.minimum.at(ceiling, labels, high)
            broken[labels[low > ceiling[labels]]] = True
        for acceptable in self.acceptable:
            broken |= ~throughout(labels, acceptable).any(axis=1)
        return broken

    def met_by(self, labels: Ints) -> bool:
        return not self.broken(labels).any()

    def features_needed(
        self, codes: Mapping[str, Ints], start: Ints | None = None, prefer: Iterable[str] = ()
    ) -> tuple[str, ...]:
        """Features that split the blocks of `start` (by default one) into sound ones, with none to spare."""
        return fewest_features(codes, self.met_by, one_block(self.low.shape[1]) if start is None else start, prefer)
