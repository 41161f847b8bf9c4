"""Modified policy iteration on a compact copy of the policy's rows.

A state's best row cannot be overtaken until the values have drifted, relative to one another, by its lead over the
second best. Until then an improvement reads only that row, so late improvements cost little more than policy sweeps.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from abstraction.planning.methods.prefetch import AHEAD, prefetch
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Floats, add_work, in_pieces, kernel

_SAMPLE = 512
_HURRIED_SPREAD = 2.5  # The changes in a sweep in place are about this many times the residuals that it leaves.
_STATES_AHEAD = np.uint64(16)


class PolicyIteration:
    """Values `v` and the policy's `rows`. `low` and `high` are the extremes of the last step's residuals."""

    def __init__(self, table: Table, v: Floats) -> None:
        n_states = len(v)
        self.table, self.v, self.low, self.high, self.work, self.step = table, v, 0.0, 0.0, 0, 1.0
        self._take_memory()
        # An irregular sample, since a stride could fall in step with the model's own pattern.
        self._sample = (np.arange(_SAMPLE) ** 2 * 2654435761 // 7 % n_states) if n_states > 8 * _SAMPLE else None
        self.may_hurry = self._sample is not None and not table.leaks
        self._seen: tuple[Floats, float] | None = None

    @property
    def spread(self) -> float:
        return self.high - self.low

    def restart(self, v: Floats) -> None:
        """Go on from values that another method found."""
        if not self._policy:
            self._take_memory()
        self.v, self._drift, self._seen = v, 0.0, None
        self._spare[:] = v
        self._safe_until.fill(0)

    def set_aside(self) -> None:
        """Forget all but the values, so that another method can have the memory until `restart`."""
        self._policy: tuple[NDArray[Any], ...] = ()
        del self.rows, self._spare, self._safe_until

    def _take_memory(self) -> None:
        n_states, (first, starts, *_) = len(self.v), self.table.arrays
        self.rows = np.full(n_states, len(self.table.ends), np.uint32)
        self._spare, self._drift, self._safe_until = np.empty(n_states), 0.0, np.zeros(n_states, np.float32)
        slots = np.empty(n_states + 1, np.uint32)
        room = int(_lay_out(first, starts, slots))
        entries = (np.empty(room + int(AHEAD), np.uint32), np.empty(room))
        self._policy = (slots, slots[:-1].copy(), *entries, np.empty(n_states))
        self._cost = room + n_states

    def improve(self) -> int:
        """Back up the values and make the policy greedy. Returns how many states changed their row."""
        table, n_states = self.table, len(self.v)
        blank = not self.work and not self.v.any()  # Backing up zeros needs no transitions.
        state = (self.v, self._spare, self.rows, self._safe_until, self._drift, blank)
        parts = in_pieces(_improve, n_states, table.cost, *table.arrays, *self._policy, table.discount, *state)
        falls, highs, switches, backups = zip(*parts, strict=True)
        self._seen = None
        self._advance(max(falls), max(highs), sum(backups))
        return int(sum(switches))

    def follow(self) -> None:
        """Move the values towards their backup under the policy."""
        n_states, step = len(self.v), self._step()
        arguments = (*self._policy, self.table.discount, self.v, self._spare, step, 0.0)
        parts = in_pieces(_follow, n_states, self._cost, *arguments)
        fall, high, _ = parts[0] if len(parts) == 1 else map(max, zip(*parts, strict=True))
        self._advance(fall, high, n_states, step)
        self.may_hurry &= step == 1

    def hurry(self, target: float, slowest: float) -> None:
        """Sweep the policy in place while that is fast, which takes half the time if the chain mixes as one.

        Such a sweep does not keep a constant residual constant, so the mean residual is taken off every reward.
        """
        table, v, spread = self.table, self.v, np.inf
        gain = table.discount * float(v.mean() - self._spare.mean()) / self.step
        while spread > _HURRIED_SPREAD * target:
            arguments = (*self._policy, table.discount, v, v, 1.0, gain)
            falls, highs, totals = zip(*in_pieces(_follow, len(v), self._cost, *arguments, serial=True), strict=True)
            before, spread, gain = spread, max(falls) + max(highs), gain + sum(totals) / len(v) / 2
            self._drift += spread
            self.work += len(v)
            add_work(len(v))
            if not spread < slowest * before:
                break
        self._seen, self._spare[self._sample] = None, v[self._sample]

    def _step(self) -> float:
        """The share of the way to go: less than all of it if the residuals swing, as they do on short cycles."""
        if self._sample is None:
            return 1.0
        residuals = (self.v[self._sample] - self._spare[self._sample]) / self.step
        residuals -= residuals.mean()
        before, self._seen = self._seen, (residuals, self.step)
        if before is None or not (norm := before[0] @ before[0]) > 0:
            return 1.0
        # The eigenvalue that would explain how the last residuals came from those before them.
        eigenvalue = float(1 - (1 - residuals @ before[0] / norm) / before[1])
        return 1 / (1 - max(eigenvalue, -1.0)) if eigenvalue < -0.1 and self.step == 1 else 1.0

    def _advance(self, fall: float, high: float, backups: int, step: float = 1.0) -> None:
        if self.table.leaks:  # The end is one more state, whose value never changes.
            fall, high = max(fall, 0.0), max(high, 0.0)
        self.v, self._spare, self.low, self.high, self.step = self._spare, self.v, -fall, high, step
        self._drift += step * (high + fall)
        self.work += backups
        add_work(backups)

    def shifted(self, residual: float) -> Floats:
        """The values with the remaining steps added, had the last step's residuals all been `residual`."""
        return self.v + residual * (1 / (1 - self.table.discount) - self.step)


@kernel
def _lay_out(first: Indices, starts: Indices, slots: Indices) -> np.uint32:
    """Give each state a slot that holds its longest row."""
    room, one = np.uint32(0), np.uint64(1)
    slots[0] = 0
    for state in range(np.uint64(len(first) - 1)):
        width = np.uint32(0)
        for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
            entries = np.uint32(starts[row + one] - starts[row])
            width = entries if entries > width else width
        slots[state + one] = room = np.uint32(room + width)
    return room


@kernel
def _improve(
    begin: int,
    end: int,
    first: Indices,
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    rewards: Floats,
    slots: Indices,
    stops: Indices,
    kept_successors: Indices,
    kept_probabilities: Floats,
    kept_rewards: Floats,
    discount: float,
    v: Floats,
    out: Floats,
    rows: Indices,
    safe_until: NDArray[np.float32],
    drift: float,
    blank: bool,
) -> tuple[float, float, int, int]:
    fall, high, switches, backups, one = -np.inf, -np.inf, 0, 0, np.uint64(1)
    last, ahead = np.uint64(max(len(successors) - 1, 0)), AHEAD
    for state in range(np.uint64(begin), np.uint64(end)):
        if drift < safe_until[state]:
            # Where few states need all their rows, the hardware cannot guess which rows come next.
            soon, ahead = state + _STATES_AHEAD, one
            if soon < end and drift >= safe_until[soon]:
                near, far = np.uint64(starts[first[soon]]), np.uint64(starts[first[soon + one]])
                prefetch(rewards, first[soon])
                for entry in range(near, far if far < near + AHEAD else near + AHEAD, np.uint64(8)):
                    prefetch(probabilities, entry)
                    prefetch(successors, entry)
            total = 0.0
            for entry in range(np.uint64(slots[state]), np.uint64(stops[state])):
                prefetch(v, kept_successors[entry + AHEAD])
                total += kept_probabilities[entry] * v[kept_successors[entry]]
            best = kept_rewards[state] + discount * total
            backups += 1
        else:
            best, second, choice = -np.inf, -np.inf, np.uint64(first[state])
            for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
                total = 0.0
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row if blank else row + one])):
                    prefetch(v, successors[entry + ahead if entry + ahead < last else last])
                    total += probabilities[entry] * v[successors[entry]]
                value = rewards[row] + discount * total
                loser = best if value > best else value
                second = loser if loser > second else second
                choice = np.uint64(row) if value > best else choice
                best = value if value > best else best
                backups += 1
            ahead = AHEAD
            lead = drift + best - second
            safe_until[state] = (lead if lead < 1e38 else 1e38) * (1 - 1e-6)  # Single precision must round it down.
            if choice != rows[state]:
                switches += 1
                place = np.uint64(slots[state])
                for entry in range(np.uint64(starts[choice]), np.uint64(starts[choice + one])):
                    kept_successors[place], kept_probabilities[place] = successors[entry], probabilities[entry]
                    place += one
                rows[state], stops[state], kept_rewards[state] = choice, place, rewards[choice]
        out[state], change = best, best - v[state]
        fall = -change if -change > fall else fall
        high = change if change > high else high
    return fall, high, switches, backups


@kernel
def _follow(
    begin: int,
    end: int,
    slots: Indices,
    stops: Indices,
    successors: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    v: Floats,
    out: Floats,
    step: float,
    gain: float,
) -> tuple[float, float, float]:
    low, high, changes = np.inf, -np.inf, 0.0
    for state in range(np.uint64(begin), np.uint64(end)):
        total = 0.0
        for entry in range(np.uint64(slots[state]), np.uint64(stops[state])):
            prefetch(v, successors[entry + AHEAD])
            total += probabilities[entry] * v[successors[entry]]
        change = discount * total + (rewards[state] - gain - v[state])
        changes += change
        out[state] = v[state] + step * change
        low = change if change < low else low
        high = change if change > high else high
    return -low, high, changes
