"""The form in which the methods take a model: a row per choice, and any number of rows per state."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.core import Tabular
from abstraction.runtime import Bools, Floats, Ints, frozen, in_pieces, interruptibly, kernel

ROUNDING = 2.0**-53
"""The largest relative error of one floating-point operation."""

TINY = 1e-300
"""Values below this are set to 0, since arithmetic on denormal numbers is slow."""

Indices = NDArray[np.uint32]


class Arrays(NamedTuple):
    """State s owns rows first[s] to first[s + 1], and row r the entries starts[r] to starts[r + 1]."""

    first: Indices
    starts: Indices
    successors: Indices
    probabilities: Floats
    rewards: Floats

    def trimmed(self) -> Self:
        """Returns these arrays without the room for further entries."""
        used = self.starts[-1]
        return self._replace(successors=self.successors[:used], probabilities=self.probabilities[:used])


@dataclass(slots=True)
class Table:
    """A model's rows, with what the methods need to know of them. An illegal row pays −inf.

    Attributes:
        width: The most entries in a row.
        scale: The largest size of a state's best reward. Unlike the largest reward, it ignores huge penalties.
        leaks: Whether some row may end the episode.
    """

    arrays: Arrays
    ends: Floats
    discount: float
    width: int
    scale: float
    leaks: bool

    @classmethod
    def of(cls, mdp: Tabular, legal: Ints | None = None) -> Self:
        """Returns a row for each pair of a state and an action, or only for those whose numbers are in `legal`."""
        (starts, successors, weights), rewards, ends = mdp.rows, mdp.rewards.ravel(), mdp.ends.ravel()
        first = np.arange(0, len(rewards) + 1, mdp.n_actions, dtype=np.uint32)
        if legal is not None:  # The other rows are empty, so no entry has to move.
            first, starts = legal.searchsorted(first).astype(np.uint32), np.append(starts.take(legal), starts[-1])
            rewards, ends = rewards.take(legal), ends.take(legal)
        elif np.count_nonzero(mdp.available) < len(rewards):
            rewards = np.where(mdp.available.ravel(), rewards, -np.inf)
        return cls.from_arrays(Arrays(first, starts, successors, weights, rewards), ends, mdp.discount)

    @classmethod
    def from_rows(cls, first: Ints, moves: sp.csr_array, rewards: Floats, ends: Floats, discount: float) -> Self:
        numbers = [part.astype(np.uint32) for part in (first, moves.indptr, moves.indices)]
        return cls.from_arrays(Arrays._make([*numbers, moves.data, rewards]), ends, discount)

    @classmethod
    def from_arrays(cls, arrays: Arrays, ends: Floats, discount: float) -> Self:
        for array in *arrays, ends:  # A writable one would compile every kernel again.
            frozen(array)
        parts = in_pieces(_survey, len(arrays.first) - 1, len(ends), arrays.first, arrays.starts, arrays.rewards, ends)
        width, scale, leaks = parts[0] if len(parts) == 1 else map(max, zip(*parts, strict=True))
        return cls(arrays, ends, discount, int(width), float(scale), bool(leaks))

    @property
    def n_states(self) -> int:
        return len(self.arrays.first) - 1

    @property
    def rewards(self) -> Floats:
        return self.arrays.rewards

    @property
    def cost(self) -> int:
        """How many entries a full sweep reads."""
        return len(self.arrays.probabilities) + len(self.ends)

    @property
    def gap(self) -> float:
        """1 − γ, allowing that a stored row may sum to a little more than 1."""
        return 1 - self.discount * (1 + self.noise(1.0))

    @property
    def has_exits(self) -> bool:
        """Whether some row ends with a fair chance. Rarer ends act more like a discount than like a goal."""
        return self.leaks and self.ends.max() > 0.1

    def owners(self) -> Indices:
        """The state of each row."""
        return np.repeat(np.arange(self.n_states, dtype=np.uint32), np.diff(self.arrays.first))

    def moves(self) -> sp.csr_array:
        """The probabilities as a matrix with a row per row and a column per state. It shares our arrays."""
        _, starts, successors, probabilities, _ = self.arrays
        parts = (probabilities, successors.view(np.int32), starts.view(np.int32))
        return sp.csr_array(parts, shape=(len(self.ends), self.n_states))

    def paying(self, rewards: Floats) -> Self:
        """The same rows with other rewards."""
        return self.from_arrays(self.arrays._replace(rewards=rewards), self.ends, self.discount)

    def following(self, rows: Ints | Indices) -> Self:
        """Returns the Markov chain in which each state has only its row of `rows`, as a compact copy."""
        new, rows = self.room_for(len(rows)), rows.astype(np.uint32, copy=False)
        interruptibly(lambda: _copy_rows(self.arrays, rows, new), len(new.successors) // 10)
        ends = self.ends.take(rows) if self.leaks else np.zeros(len(rows))
        return self.from_arrays(new.trimmed(), ends, self.discount)

    def room_for(self, size: int) -> Arrays:
        """Returns arrays into which to copy a row of each of `size` states."""
        first, room = np.arange(size + 1, dtype=np.uint32), min(size * self.width, len(self.arrays.successors))
        return Arrays(first, np.zeros_like(first), np.empty(room, np.uint32), np.empty(room), np.empty(size))

    def first_rows(self, allowed: Bools) -> Indices:
        """Each state's first allowed row, or the number of rows if it has none."""
        numbers = np.where(allowed, np.arange(len(allowed), dtype=np.uint32), np.uint32(len(allowed)))
        return np.minimum.reduceat(numbers, self.arrays.first[:-1])

    def noise(self, size: float) -> float:
        """A bound on the round-off in one backup and its residual, if no value is larger than `size`."""
        return (self.width + 6) * ROUNDING * size


@kernel
def _survey(
    begin: int, end: int, first: Indices, starts: Indices, rewards: Floats, ends: Floats
) -> tuple[np.uint32, float, bool]:
    width, scale, leaks, one = np.uint32(0), 0.0, False, np.uint64(1)
    for row in range(np.uint64(first[begin]), np.uint64(first[end])):
        width, leaks = max(width, np.uint32(starts[row + one] - starts[row])), leaks | (ends[row] > 0)
    for state in range(np.uint64(begin), np.uint64(end)):
        best = -np.inf
        for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
            best = rewards[row] if rewards[row] > best else best
        scale = abs(best) if abs(best) > scale else scale
    return width, scale, leaks


@kernel
def _copy_rows(old: Arrays, rows: Indices, new: Arrays) -> None:
    used, one = np.uint64(0), np.uint64(1)
    for state in range(np.uint64(len(rows))):
        for entry in range(np.uint64(old.starts[rows[state]]), np.uint64(old.starts[rows[state] + one])):
            new.successors[used], new.probabilities[used] = old.successors[entry], old.probabilities[entry]
            used += one
        new.starts[state + one], new.rewards[state] = used, old.rewards[rows[state]]
