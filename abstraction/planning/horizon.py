"""Backward induction, in memory that does not grow with the horizon as the stages do.

Stages are computed in runs, each one compiled call, so a small model with a long horizon spends no time in Python. Only
the values after every n-th stage are kept, and the others are computed again when asked for. Once a step changes every
value by the same amount, up to round-off, all later stages follow in closed form, and the induction stops.
"""

import math
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import numpy as np

from abstraction.core import Stage, Tabular
from abstraction.planning.methods.accuracy import FAINT
from abstraction.planning.methods.own_scale import SMALLEST, term_sizes
from abstraction.planning.methods.sweep import largest
from abstraction.planning.methods.table import ROUNDING, Arrays, Table
from abstraction.planning.policies import Choices, choices_at
from abstraction.runtime import Floats, Ints, Limit, add_work, frozen, in_pieces, kernel, report

STAGES = Limit("MDP_TRANSFER_MAX_STAGES", 10_000_000, "stages")
_TRIAL_STAGES = 20_000
_KEPT_CELLS = 2**23
_RUN_ENTRIES = 2**17  # Too few for `in_pieces` to cut a run of several stages, which must go in order.
_NOTHING: tuple[object, Any] = (None, None)  # Of what was last computed again: which stages, and their arrays.


def discounted_steps(discount: float, steps: Any) -> Any:
    """Returns γ + γ² + ... for this many steps, or for each of an array."""
    if discount in (0, 1):
        return discount * steps
    return -discount * np.expm1(steps * math.log(discount)) / (1 - discount)


def runs(table: Table, last: int) -> Iterator[range]:
    """Returns the steps to go from 1 to `last`, in runs. They start short, and one ends at every power of two."""
    done, longest = 0, _longest_run(table)
    while done < last:
        length = min(longest, 1 << max(done.bit_length() - 3, 0))
        yield range(done + 1, (done := min(done + length, last)) + 1)


def _longest_run(table: Table) -> int:
    return 1 << (_RUN_ENTRIES // 2 // table.cost).bit_length()


def backups(table: Table, later: Floats, choices: Choices | None = None, v: Floats | None = None) -> Stage:
    """Returns the backup of each row of `later`, by the best actions or the given ones, with a first axis for the rows.

    The values are written to `v`, row after row, so `later` may be the same array one row behind.
    """
    v, actions = np.empty(later.shape) if v is None else v, np.empty(later.shape, np.int64)
    q, shares = np.empty((len(later), len(table.ends))), frozen(np.empty(0))
    if choices:
        actions[:], shares = choices.actions, shares if choices.probabilities is None else choices.probabilities.ravel()
    given, length = (table.arrays, table.discount, table.noise(1.0), choices is None, shares), _longest_run(table)
    for done in range(0, len(later), length):
        run = (array[done : done + length] for array in (later, v, q, actions))
        in_pieces(_back_up, table.n_states, table.cost, *given, *run)
    return Stage(v, q.reshape(*v.shape, -1), actions)


def induced(table: Table, later: Floats, steps: int, choices: Choices | None) -> Stage:
    """Returns the stages that follow the values `later`, with a first axis for the `steps`."""
    values = np.empty((steps + 1, len(later)))
    values[0] = later
    return backups(table, values[:-1], choices, values[1:])


class Stages:
    """The stages of the optimal policy, or of a given one. `count` of them were computed, and the rest follow."""

    def __init__(self, mdp: Tabular, table: Table, policy: Any = None, steady_from: int = 1) -> None:
        self._mdp, self._table = mdp, table
        self._fixed = None if policy is None or steady_from > 1 else choices_at(mdp, policy, None)
        self._changing = policy if self._fixed is None else None
        self.probabilities = None if self._fixed is None else self._fixed.probabilities
        self._kept, self._stride = [np.zeros(mdp.n_states)], _longest_run(table)
        self._between = self._latest = _NOTHING
        self._gain, self.count, self.error, self.size = 0.0, 0, 0.0, 0.0
        self._induce(mdp.horizon or 1, steady_from)

    def at(self, steps_to_go: int) -> Stage:
        run = self.over(range(steps_to_go, steps_to_go + 1))
        return Stage(run.v[0], run.q[0], run.policy[0])

    def over(self, steps: range) -> Stage:
        """Returns some consecutive stages, with a first axis for the steps."""
        first, last = min(steps[0], self.count), min(steps[-1], self.count)
        if (latest := self._latest)[0] != (computed := range(first, last + 1)):
            later = self._later if first == self.count else self._values(first - 1)
            self._latest = latest = computed, self._run(later, computed)
        run: Stage = latest[1]
        if steps[-1] == last:
            return run
        beyond = np.maximum(float(steps[0] - last) + np.arange(len(steps)), 0)
        rows = np.minimum(np.arange(len(steps)), last - first)
        shifts = self._gain * discounted_steps(self._table.discount, beyond)[:, None]
        return Stage(run.v[rows] + shifts, run.q[rows] + shifts[..., None], run.policy[rows])

    def policy_digests(self, steps: range) -> Iterator[bytes]:
        """Returns a digest of each stage's policy, holding only one run of them at a time."""
        for done in range(0, len(steps), length := _longest_run(self._table)):
            yield from (sha256(row.data).digest() for row in self.over(steps[done : done + length]).policy)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_table": None, "_between": _NOTHING, "_latest": _NOTHING}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _table=Table.of(state["_mdp"]))

    def _induce(self, horizon: int, steady_from: int) -> None:
        table, v, most, error, span = self._table, self._kept[0], STAGES.value, 0.0, np.inf
        rounding = 3 * (table.noise(1.0) + (self._fixed.extra_roundings * ROUNDING if self._fixed else 0.0))
        for steps in runs(table, horizon):
            run, step = self._run(v, steps), steps[-1]
            add_work(run.q.size)
            size = max(largest(v), largest(run.v.ravel()))
            self.count, self._later, v = step, run.v[-2].copy() if len(steps) > 1 else v, run.v[-1].copy()
            slip = rounding * size  # The values err by the noise, and the policy's value by the noise and a tie.
            error = table.discount ** len(steps) * error + slip * (1 + discounted_steps(table.discount, len(steps) - 1))
            self.error, self.size = max(self.error, float(error)), max(self.size, size)
            if step % self._stride == 0:
                self._kept.append(v)
                if len(self._kept) > max(_KEPT_CELLS // len(v), 2 * self._stride):
                    self._kept, self._stride = self._kept[::2], 2 * self._stride
            change = v - self._later
            low, high = (extreme(initial=0.0 if table.leaks else change[0]) for extreme in (change.min, change.max))
            gain = 0.0 if low <= 0 <= high else (low + high) / 2
            if high - low <= slip and step >= steady_from:
                # Values far below the others must have changed by the gain too, up to their own round-off.
                drift = np.abs(change - gain) * (np.abs(v) <= FAINT * table.noise(size)) - SMALLEST
                taken = table.arrays.first[:-1] + run.policy[-1]
                if drift.max() <= 0 or (drift <= rounding * (term_sizes(table, self._later)[taken] + np.abs(v))).all():
                    self._gain, weight = gain, discounted_steps(table.discount, horizon - step)
                    self.size += float(abs(gain) * weight)
                    self.error += float((high - low + slip) * weight + 8 * ROUNDING * self.size)
                    return
            hopeless = False
            if step & (step - 1) == 0:  # At the rate seen since half as many steps, would the stages settle in time?
                rate, span = float(high - low) / span, max(float(high - low), SMALLEST)
                hopeless = step > max(_TRIAL_STAGES, 2 * len(v)) and span * min(rate, 1) ** (2 * most / step) > slip
            if step >= most or hopeless:
                STAGES.enforce(horizon, "Backward induction", "Its stages keep changing; give a shorter horizon.")
            report("Solving", step, horizon)

    def _run(self, later: Floats, steps: range) -> Stage:
        choices = self._fixed if self._changing is None else choices_at(self._mdp, self._changing, steps)
        return induced(self._table, later, len(steps), choices)

    def _values(self, steps_to_go: int) -> Floats:
        """The values of a computed stage. Those between the two kept ones around it are remembered."""
        kept, offset = divmod(steps_to_go, self._stride)
        if offset and (between := self._between)[0] != kept:
            values, length = [self._kept[kept][None]], _longest_run(self._table)
            steps = range(kept * self._stride + 1, min((kept + 1) * self._stride, self.count))
            for done in range(0, len(steps), length):
                values.append(self._run(values[-1][-1], steps[done : done + length]).v)
            self._between = between = kept, np.concatenate(values)
        return between[1][offset] if offset else self._kept[kept]


@kernel
def _back_up(
    begin: int,
    end: int,
    arrays: Arrays,
    discount: float,
    noise: float,
    chooses: bool,
    shares: Floats,
    later: Floats,
    v: Floats,
    q: Floats,
    actions: Ints,
) -> None:
    """A later action is chosen only if it is better by more than the round-off of its own value, however small."""
    (first, starts, successors, probabilities, rewards), one = arrays, np.uint64(1)
    for stage in range(len(later)):
        values, out = later[stage], q[stage]
        for state in range(np.uint64(begin), np.uint64(end)):
            top, choice, mixed = -np.inf, np.uint64(first[state]), 0.0
            for row in range(np.uint64(first[state]), np.uint64(first[state + one])):
                mean = 0.0
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
                    mean += probabilities[entry] * values[successors[entry]]
                out[row] = value = rewards[row] + discount * mean
                choice = np.uint64(row) if value - noise * abs(value) > top else choice
                top = value if value > top else top
                if len(shares) and shares[row] > 0:
                    mixed += shares[row] * value
            while out[choice] + noise * abs(top) < top:  # Many gains, each within round-off, have added up.
                choice += one
            if chooses:
                v[stage, state], actions[stage, state] = top, choice - first[state]
            else:
                v[stage, state] = mixed if len(shares) else out[first[state] + actions[stage, state]]
