"""What states demand of a block that they share.

Each state has an interval for each of some quantities, and a set of acceptable actions at each stage. A block is sound
if its states' intervals have a point in common, quantity by quantity, and one action is acceptable throughout, stage
by stage. That one form serves exact classes (points), approximate ones (± ε/2), learned values (confidence intervals)
and Bellman residuals. A part of a sound block is sound, so keeping more features never breaks a demand.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from abstraction.partitions.blocks.labels import count_blocks, one_block
from abstraction.partitions.blocks.quotient import throughout
from abstraction.partitions.features import fewest_features
from abstraction.runtime.arrays import Bools, Floats, Ints

VALUE_SCHEMES = ("q_star", "a_star", "pi_star")
"""The classes that depend on optimal values alone."""


@dataclass(frozen=True, eq=False)
class Demands:
    """Intervals from `low` to `high`, (quantities, S), and `acceptable` actions, (stages, S, A)."""

    low: Floats
    high: Floats
    acceptable: Bools

    @classmethod
    def close(cls, quantities: Floats | Ints, width: float = 0.0) -> Self:
        """Any two states of a block differ by at most `width` in each row of `quantities`."""
        points: Floats = np.asarray(quantities, np.float64)
        return cls(points - width / 2, points + width / 2, np.empty((0, points.shape[1], 1), bool))

    @classmethod
    def common_action(cls, acceptable: Bools) -> Self:
        """One action is acceptable throughout a block, at each stage."""
        nothing = np.empty((0, acceptable.shape[1]))
        return cls(nothing, nothing, acceptable)

    @classmethod
    def of_values(cls, scheme: str, low: Floats, high: Floats, legal: Bools) -> Self:
        """The demands of one of `VALUE_SCHEMES`, where Q* lies between `low` and `high`, (stages, S, A)."""
        low, high = np.where(legal, low, -np.inf), np.where(legal, high, -np.inf)
        if scheme == "q_star":
            low, high = (np.vstack([legal.T, *end.transpose(0, 2, 1)]) for end in (low, high))
            return cls(low, high, np.empty((0, *legal.shape), bool))
        maybe_optimal = legal & (high >= low.max(axis=2, keepdims=True))
        if scheme == "a_star":
            return cls(low.max(axis=2), high.max(axis=2), maybe_optimal)
        return cls.common_action(maybe_optimal)

    @classmethod
    def stacked(cls, parts: Sequence["Demands"]) -> Self:
        """The demands of several models' states, one model after another. A block must not mix models."""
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
        """The demands of some of the states."""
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
