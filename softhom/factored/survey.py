"""What a factored map reads from a model: rewards, ends and each feature's moves, in a sample of states."""

from dataclasses import dataclass
from functools import cached_property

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
        peaks, strength = self.landmarks.copy(), np.concatenate([[0], self._surplus.sum(axis=1), [0]])
        peaks[strength[1:-1] < np.maximum(strength[:-2], strength[2:]) - _JUMP, :-2] = 0
        return peaks

    @cached_property
    def is_goal(self) -> Bools:
        """Where the largest reward of some action, or its probability of ending, is a peak."""
        rewards, _, ends = self.peaks[:, :-2].reshape(len(self.codes), 3, -1).swapaxes(0, 1)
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
        self.codes, payoffs = probe.codes(self._states), probe.payoffs(self._states)
        self.rewards, self.ends = np.ascontiguousarray(payoffs.rewards), np.ascontiguousarray(payoffs.ends)
        self.legal = np.ascontiguousarray(payoffs.legal)
        paid = self.rewards if self.legal.all() else self.rewards[self.legal]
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
        for rows in [slice(None)] if self.probe.lists_outcomes else [slice(row, row + 1) for row in range(len(found))]:
            table, states, nexts = self.probe.moves(self._states, rows, _WIDEST)
            _summarise(states, self.codes[rows], table.indptr, table.indices, table.data, nexts, found[rows])
        return found

    def profile(self, row: int) -> Profile:
        """Returns the profile of one feature."""
        slices, moves, size = self.codes[row], self.moves[row], len(self.probe.values[row])
        is_whole = size <= len(slices) and np.bincount(slices, minlength=size).all()  # Then there is no need to sort.
        codes, slices = (np.arange(size), slices) if is_whole else np.unique(slices, return_inverse=True)
        return Profile(codes, *_extremes(slices, len(codes), self.rewards, self.shares, self.ends, self.legal, moves))


@kernel
def _at_jumps(traits: Floats) -> Floats:
    """The traits that are well above a neighbour's, with 0 in place of the others."""
    found = np.zeros(traits.shape)
    for row, column in np.ndindex(traits.shape):
        lower = min(traits[max(row - 1, 0), column], traits[min(row + 1, len(traits) - 1), column])
        if traits[row, column] - lower > _JUMP:
            found[row, column] = traits[row, column]
    return found


@kernel
def _summarise(
    states: Ints, codes: Ints, starts: Ints, outcomes: Ints, probabilities: Floats, nexts: Ints, found: Floats
) -> None:
    """Fill in `Survey.moves` from a sparse table, whose columns have the codes `nexts`."""
    n_actions, one = found.shape[3], np.uint64(1)
    for place, state in enumerate(states):
        for row in range(len(codes)):
            for action in range(n_actions):
                pair = np.uint64(state * n_actions + action)
                entry, stop = np.uint64(starts[pair]), np.uint64(starts[pair + one])
                if stop - entry > _WIDEST:
                    continue
                mean = size = level_or_down = level_or_up = 0.0
                while entry < stop:
                    change = float(nexts[row, np.uint64(outcomes[entry])] - codes[row, place])
                    mean += probabilities[entry] * change
                    size += probabilities[entry] * abs(change)
                    level_or_down += probabilities[entry] if change <= 0 else 0.0
                    level_or_up += probabilities[entry] if change >= 0 else 0.0
                    entry += one
                for kind, total in enumerate((mean, size, level_or_down, level_or_up)):
                    found[row, kind, place, action] = total


@kernel
def _extremes(
    slices: Ints, n_slices: int, rewards: Floats, shares: Floats, ends: Floats, legal: Bools, moves: Floats
) -> tuple[Floats, Floats, Bools, Floats]:
    """The fields of a `Profile`, from the number of each state's slice."""
    n_actions = rewards.shape[1]
    payoffs, walls = np.zeros((n_slices, 3 * n_actions)), np.zeros((n_slices, 2))
    passages, best = np.zeros(n_slices, np.bool_), np.full(n_slices, -np.inf)
    for state, own in enumerate(slices):
        never_rises, never_falls = True, True
        for action in range(n_actions):
            if legal[state, action]:
                share = shares[state, action]
                for kind, amount in enumerate((share, 1 - share, ends[state, action])):
                    payoffs[own, kind * n_actions + action] = max(payoffs[own, kind * n_actions + action], amount)
                best[own] = max(best[own], rewards[state, action])
                never_rises &= moves[2, state, action] >= 1 - 1e-9
                never_falls &= moves[3, state, action] >= 1 - 1e-9
        walls[own, 0], walls[own, 1] = max(walls[own, 0], 1.0 * never_rises), max(walls[own, 1], 1.0 * never_falls)
        passages[own] |= never_rises and never_falls
    return payoffs, walls, passages, best
