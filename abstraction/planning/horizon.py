"""Backward induction, in memory that does not grow with the horizon as the stages do.

Stages are computed in runs, each one compiled call, so a small model with a long horizon spends no time in Python. Only
the values after every n-th stage are kept, and the others are computed again when asked for. Once a step changes every
value alike, or not at all if an episode can end, the later stages follow in closed form, and the induction stops.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import numpy as np

from abstraction.core import Result, Solution, Stage, Tabular
from abstraction.planning.methods.accuracy import FAINT, Accuracy
from abstraction.planning.methods.own_scale import SMALLEST, term_sizes
from abstraction.planning.methods.sweep import largest, sweep_stages
from abstraction.planning.methods.table import ROUNDING, Table, table_of
from abstraction.planning.policies import Choices, choices_at
from abstraction.runtime import Floats, InputError, Ints, Limit, add_work, frozen, in_pieces, report

STAGES = Limit("MDP_TRANSFER_MAX_STAGES", 10_000_000, "stages")
_TRIAL_STAGES = 20_000
_KEPT_CELLS = 2**23
_RUN_ENTRIES = 2**17  # The most entries that a run of several stages reads.
_NOTHING: tuple[object, Any] = (None, None)  # Of what was last computed again: which stages, and their arrays.


def discounted_steps(discount: float, steps: Any) -> Any:
    """Returns γ + γ² + ... for this many steps, or for each of an array."""
    if discount in (0, 1):
        return discount * steps
    return -discount * np.expm1(steps * np.log(discount)) / (1 - discount)


def runs(table: Table, last: int, done: int = 0) -> Iterator[range]:
    """Returns the steps to go after `done` up to `last`, in runs. They start short, and end at powers of two too."""
    while done < last:
        length = min(_longest_run(table), 1 << max(done.bit_length() - 3, 0))
        yield range(done + 1, (done := min(done + length, last)) + 1)


def _longest_run(table: Table) -> int:
    return 1 << (_RUN_ENTRIES // 2 // table.cost).bit_length()


def backups(table: Table, later: Floats, choices: Choices | None = None, v: Floats | None = None) -> Stage:
    """Returns the backup of each row of `later`, by the best actions or the given ones, with a first axis for the rows.

    The values are written to `v`, row after row, so `later` may be the same array one row behind.
    """
    v, rows = np.empty(later.shape) if v is None else v, np.empty(later.shape, np.uint32)
    q = np.empty((len(later), len(table.ends)))
    given = np.broadcast_to(choices.actions, later.shape).copy() if choices else np.empty((0, 0), np.int64)
    shares = frozen(np.empty(0)) if not choices or choices.probabilities is None else choices.probabilities.ravel()
    cost = table.cost if len(later) == 1 else 0  # Stages must go in order, so only a single one is cut into pieces.
    in_pieces(sweep_stages, table.n_states, cost, table, table.noise(1.0), shares, (later, v, q, rows, given))
    actions = given if choices else np.subtract(rows, table.first[:-1], dtype=np.int64)
    return Stage(v, q.reshape(*v.shape, -1), actions)


def induced(table: Table, later: Floats, steps: int, choices: Choices | None) -> Stage:
    """Returns the stages that follow the values `later`, with a first axis for the `steps`."""
    return backups(table, (values := np.tile(later, (steps + 1, 1)))[:-1], choices, values[1:])


class Stages(Solution):
    """The stages of the optimal policy, or of a given one. Those up to `steady_from` are computed; the rest follow."""

    model: Tabular
    probabilities: Floats | None = None
    steady_from: int = 0

    def __init__(self, mdp: Tabular, table: Table, accuracy: Accuracy, policy: Any = None) -> None:
        self.model, self._table, self.is_optimal = mdp, table, policy is None
        horizon, planned = mdp.horizon or 1, policy.model.horizon if isinstance(policy, Result) else None
        if planned and planned < horizon:
            raise InputError(
                f"The policy is for a horizon of {planned}, and the model has {horizon}; give a policy for the whole "
                "horizon, or an array of actions to use at every step."
            )
        STAGES.enforce(changes_until := min(policy.steady_from, horizon) if planned else 1, "Evaluating this policy")
        self._fixed = None if policy is None or changes_until > 1 else choices_at(mdp, policy)
        self._changing: Any = None if self._fixed else policy
        self.probabilities = self._fixed.probabilities if self._fixed else None
        self._kept, self._stride = [np.zeros(mdp.n_states)], _longest_run(table)
        self._between = self._latest = _NOTHING
        self._gain, self.error_bound, self._size = 0.0, 0.0, 0.0
        self._induce(horizon, changes_until)
        if not accuracy.share:  # Backward induction is exact but for round-off, so a default has nothing more to ask.
            accuracy.enforce(self.error_bound, self._size)

    def _stage(self, steps_to_go: Any) -> Stage:
        run = self._over(range(steps_to_go, steps_to_go + 1))
        return Stage(run.v[0], run.q[0], run.policy[0])

    def _values_over(self, steps: range) -> Floats:
        return self._over(steps).v

    def _actions_over(self, steps: range) -> Ints:
        return self._over(steps).policy

    def _over(self, steps: range) -> Stage:
        """Some consecutive stages, with a first axis for the steps."""
        first, last = min(steps[0], self.steady_from), min(steps[-1], self.steady_from)
        if (latest := self._latest)[0] != (computed := range(first, last + 1)):
            later = self._later if first == self.steady_from else self._values_after(first - 1)
            self._latest = latest = computed, self._run(later, computed)
        run: Stage = latest[1]
        if steps[-1] == last:
            return run
        beyond = np.maximum(float(steps[0] - last) + np.arange(len(steps)), 0)
        rows = np.minimum(np.arange(len(steps)), last - first)
        shifts = self._gain * discounted_steps(self._table.discount, beyond)[:, None]
        return Stage(run.v[rows] + shifts, run.q[rows] + shifts[..., None], run.policy[rows])

    def _stage_keys(self, steps: range) -> Iterator[bytes]:
        """A digest of each stage's policy, holding only one run of them at a time."""
        for run in runs(self._table, steps[-1], steps[0] - 1):
            yield from (sha256(row.data).digest() for row in self._over(run).policy)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_table": None, "_between": _NOTHING, "_latest": _NOTHING}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _table=table_of(state["model"]))

    def _induce(self, horizon: int, changes_until: int) -> None:
        table, v, most, error, span = self._table, self._kept[0], STAGES.value, 0.0, np.inf
        rounding = 3 * (table.noise(1.0) + (self._fixed.extra_roundings * ROUNDING if self._fixed else 0.0))
        for steps in runs(table, horizon):
            run, step = self._run(v, steps), steps[-1]
            add_work(run.q.size)
            size = max(largest(v), largest(run.v.ravel()))
            self.steady_from, self._later, v = step, run.v[-2].copy() if len(steps) > 1 else v, run.v[-1].copy()
            slip = rounding * size  # The values err by the noise, and the policy's value by the noise and a tie.
            error = table.discount ** len(steps) * error + slip * (1 + discounted_steps(table.discount, len(steps) - 1))
            self.error_bound, self._size = max(self.error_bound, float(error)), max(self._size, size)
            if step % self._stride == 0:
                self._kept.append(v)
                if len(self._kept) > max(_KEPT_CELLS // len(v), 2 * self._stride):
                    self._kept, self._stride = self._kept[::2], 2 * self._stride
            change = v - self._later
            low, high = (extreme(initial=0.0 if table.leaks else change[0]) for extreme in (change.min, change.max))
            gain = 0.0 if low <= 0 <= high else (low + high) / 2
            if high - low <= slip and step >= changes_until:
                # Values far below the others must have changed by the gain too, up to their own round-off.
                drift = np.abs(change - gain) * (np.abs(v) <= FAINT * table.noise(size)) - SMALLEST
                taken = table.first[:-1] + run.policy[-1]
                if drift.max() <= 0 or (drift <= rounding * (term_sizes(table, self._later)[taken] + np.abs(v))).all():
                    self._gain, weight = gain, discounted_steps(table.discount, horizon - step)
                    self._size += float(abs(gain) * weight)
                    self.error_bound += float((high - low + slip) * weight + 8 * ROUNDING * self._size)
                    return
            if step & (step - 1) == 0:  # At the rate seen since half as many steps, would the stages settle in time?
                rate, span = float(high - low) / span, max(float(high - low), SMALLEST)
                if step > max(_TRIAL_STAGES, 2 * len(v)) and span * min(rate, 1) ** (2 * most / step) > slip:
                    most = step
            if step >= most:
                STAGES.enforce(horizon, "Backward induction", "Its stages keep changing; give a shorter horizon.")
            report("Solving", step, horizon)

    def _run(self, later: Floats, steps: range) -> Stage:
        choices = self._fixed if self._changing is None else choices_at(self.model, self._changing, steps)
        return induced(self._table, later, len(steps), choices)

    def _values_after(self, steps_to_go: int) -> Floats:
        """The values of a computed stage. Those between the two kept ones around it are remembered."""
        kept, offset = divmod(steps_to_go, self._stride)
        if offset and (between := self._between)[0] != kept:
            values, start = [self._kept[kept][None]], steps_to_go - offset
            for steps in runs(self._table, min(start + self._stride - 1, self.steady_from), start):
                values.append(self._run(values[-1][-1], steps).v)
            self._between = between = kept, np.concatenate(values)
        return between[1][offset] if offset else self._kept[kept]
