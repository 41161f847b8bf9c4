"""What a factored map reads from a model: rewards, ends and each feature's moves, in a sample of states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abstraction.core import Probe
from abstraction.runtime import Bools, Floats, Ints, add_work, kernel

_JUMP = 0.3  # A change by this share of its range, from one value to the next, makes a landmark.
_WIDEST = 512  # A pair with more outcomes is a jump to anywhere. It says nothing of order, and is slow to read.


@dataclass(frozen=True)
class Profile:
    """The extremes over the sampled states that have each of some `codes` of one feature.

    Extremes do not change when other features are stretched, so each feature can be aligned on its own.

    Attributes:
        payoffs: For each action the largest reward, cost and probability of ending, each from 0 to 1.
        walls: Whether some state cannot raise the feature, and whether some state cannot lower it.
        passages: Whether some state can do neither, as in a door.
        best: The largest reward, in the model's own unit.
    """

    codes: Ints
    payoffs: Floats
    walls: Floats
    passages: Bools
    best: Floats

    @cached_property
    def landmarks(self) -> Floats:
        """The payoffs and walls where they jump above the usual, and 0 elsewhere. Payoffs count for more."""
        return np.hstack([2 * _at_jumps(self._surplus), _at_jumps(self.walls)])

    @cached_property
    def peaks(self) -> Floats:
        """The landmarks without a goal's neighbours, which pay only because a step from them may reach it."""
        peaks, strength = self.landmarks.copy(), np.pad(self._surplus.sum(axis=1), 1)
        peaks[strength[1:-1] < np.maximum(strength[:-2], strength[2:]) - _JUMP, :-2] = 0
        return peaks

    @cached_property
    def is_goal(self) -> Bools:
        """Where the largest reward of some action, or its probability of ending, is a peak."""
        rewards, _, ends = np.split(self.peaks[:, :-2], 3, axis=1)
        return np.asarray((rewards + ends).any(axis=1))

    def nearest(self, codes: Ints) -> Ints:
        """Returns the rows of the sampled codes that are nearest to these."""
        return np.interp(codes, self.codes, np.arange(len(self.codes))).round().astype(np.int64)

    @cached_property
    def _surplus(self) -> Floats:
        usual: Floats = np.sort(self.payoffs, axis=0)[(len(self.codes) - 1) // 2]
        return np.maximum(self.payoffs - usual, 0)


class Survey:
    """A model's `codes` (features, n), and `rewards`, `ends` and `legal` (n, A), in these states or in its sample."""

    def __init__(self, probe: Probe, states: Ints | None = None) -> None:
        self.probe, self._states = probe, probe.sample() if states is None else states
        self.codes, (self.rewards, self.ends, self.legal) = probe.codes(self._states), probe.payoffs(self._states)
        paid = self.rewards[self.legal]
        self.reward_range = float(paid.min()), float(paid.max())
        add_work(backups=self.rewards.size)

    @cached_property
    def shares(self) -> Floats:
        """The rewards, from 0 for the least to 1 for the most."""
        low, high = self.reward_range
        return (self.rewards - low) / (high - low if high - low > 1e-9 * abs(high) else np.inf) * self.legal

    @cached_property
    def moves(self) -> Floats:
        """For each feature and pair, (features, 4, n, A): the mean change of its code, the mean size of that change,
        and the probabilities that it does not rise and that it does not fall. All are 0 where a pair was not read.
        """
        found = np.zeros((len(self.codes), 4, *self.rewards.shape))
        for row, codes in enumerate(self.codes):
            pairs, (nexts,), probabilities = self.probe.moves(self._states, [row], _WIDEST)
            _summarise(np.array(codes), pairs.astype(np.int64), np.array(nexts), np.array(probabilities), found[row])
        return found

    def profile(self, row: int) -> Profile:
        """Returns the profile of one feature."""
        codes, slices = np.unique(self.codes[row], return_inverse=True)
        walls: Any = np.all((self.moves[row, 2:] >= 1 - 1e-9) | ~self.legal, axis=2).T
        best = np.max(self.rewards, axis=1, where=self.legal, initial=-np.inf)
        parts: tuple[Any, ...] = (
            np.hstack([self.shares, (1 - self.shares) * self.legal, self.ends]),
            1.0 * walls,
            walls.all(axis=1),
            best,
        )
        order = np.argsort(slices, kind="stable")
        firsts = np.searchsorted(slices[order], np.arange(len(codes)))
        return Profile(codes, *(np.maximum.reduceat(part[order], firsts) for part in parts))


def _at_jumps(traits: Floats) -> Floats:
    """The traits that are well above 0 and well above a neighbour's, with 0 in place of the others."""
    around = np.concatenate([traits[:1], traits, traits[-1:]])
    return np.where((traits > _JUMP) & (traits - np.minimum(around[:-2], around[2:]) > _JUMP), traits, 0)


@kernel
def _summarise(codes: Ints, pairs: Ints, nexts: Ints, probabilities: Floats, found: Floats) -> None:
    for entry in range(len(pairs)):
        state, action = divmod(pairs[entry], found.shape[2])
        change, probability = nexts[entry] - codes[state], probabilities[entry]
        found[0, state, action] += probability * change
        found[1, state, action] += probability * abs(change)
        found[2, state, action] += probability * (change <= 0)
        found[3, state, action] += probability * (change >= 0)
