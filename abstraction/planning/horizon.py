"""Backward induction, in memory that does not grow with the horizon as the stages do.

Only values are kept, since a stage's q and policy are one backup away. If they do not all fit, every n-th is kept and
those between are computed again when asked for. Once a step changes every value by the same amount, up to round-off,
all later stages follow in closed form, and the induction stops.
"""

import math
from typing import Any

import numpy as np

from abstraction.core import Result, Stage, Tabular
from abstraction.planning.methods.own_scale import SMALLEST, below_round_off, term_sizes, untied
from abstraction.planning.methods.sweep import Sweep, largest, sweep
from abstraction.planning.methods.table import ROUNDING, Table
from abstraction.planning.policies import choices_at
from abstraction.runtime import Floats, Ints, Limit, report

STAGES = Limit("MDP_TRANSFER_MAX_STAGES", 10_000_000, "stages")
_TRIAL_STAGES = 20_000
_KEPT_CELLS = 2**23
_OVERHEAD_CELLS = 16  # What an array takes beside its numbers.


def discounted_steps(discount: float, steps: int) -> float:
    """Returns γ + γ² + ... for this many steps."""
    if discount in (0, 1):
        return discount * steps
    return -discount * math.expm1(steps * math.log(discount)) / (1 - discount)


class Stages:
    """The stages of the optimal policy, or of a given one. `count` of them were computed, and the rest follow."""

    def __init__(self, mdp: Tabular, table: Table, policy: Any = None, steady_from: int = 1) -> None:
        assert mdp.horizon is not None
        self._mdp, self._table = mdp, table
        self._fixed = None if policy is None or steady_from > 1 else choices_at(mdp, policy, 1)
        self._changing: Result | None = policy if self._fixed is None else None
        self._kept, self._stride = [np.zeros(mdp.n_states)], 1
        self._between: tuple[int, list[Floats]] = (0, [])
        self._gain, self.count, self.error, self.size = 0.0, 0, 0.0, 0.0
        self._induce(mdp.horizon, steady_from)

    @property
    def probabilities(self) -> Floats | None:
        return None if self._fixed is None else self._fixed.probabilities

    def at(self, steps_to_go: int) -> Stage:
        computed = min(steps_to_go, self.count)
        later = self._later if computed == self.count else self._values(computed - 1)
        backup, v, actions = self._step(computed, later, counted=False)
        q, shift = (
            backup.q.reshape(self._mdp.rewards.shape),
            self._gain * discounted_steps(self._table.discount, steps_to_go - computed),
        )
        if actions is None:
            actions = (untied(self._table, backup, later) - self._table.arrays.first[:-1]).astype(np.int64)
        return Stage(v + shift, q + shift, actions) if shift else Stage(v, q, actions)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_table": None, "_between": (0, [])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _table=Table.of(state["_mdp"]))

    def _induce(self, horizon: int, steady_from: int) -> None:
        table, v, most, error = self._table, self._kept[0], STAGES.value, 0.0
        span, hopeless = np.inf, False
        rounding = table.noise(1.0) + (self._fixed.extra_roundings * ROUNDING if self._fixed else 0.0)
        for step in range(1, horizon + 1):
            self.count, self._later = step, v
            backup, v, actions = self._step(step, self._later, counted=True)
            low, high, size = backup.low, backup.high, backup.size
            if actions is not None:
                change = v - self._later
                low, high, size = float(change.min()), float(change.max()), max(largest(v), largest(self._later))
            # The values err by the noise, and the policy's value by the noise and a tie.
            slip = 3 * rounding * size
            error = table.discount * error + slip
            self.error, self.size = max(self.error, error), max(self.size, size)
            if table.leaks:
                low, high = min(low, 0.0), max(high, 0.0)
            gain = 0.0 if low <= 0 <= high else (low + high) / 2
            if high - low <= slip and step >= steady_from and self._faint_are_steady(backup, v, gain, 3 * rounding):
                self._gain, weight = gain, discounted_steps(self._table.discount, horizon - step)
                self.size += abs(self._gain) * weight
                self.error += (high - low + slip) * weight + 8 * ROUNDING * self.size
                return
            if step & (step - 1) == 0:  # At the rate seen since half as many steps, would the stages settle in time?
                rate, span = (high - low) / span, max(high - low, SMALLEST)
                hopeless = step > max(_TRIAL_STAGES, 2 * len(v)) and span * min(rate, 1) ** (2 * most / step) > slip
            if step >= most or hopeless:
                STAGES.enforce(horizon, "Backward induction", "Its stages keep changing; give a shorter horizon.")
            self._keep(step, v)
            report("Solving", step, horizon)

    def _faint_are_steady(self, backup: Sweep, v: Floats, gain: float, rounding: float) -> bool:
        """Whether values far below the others have changed by `gain` too, up to their own round-off."""
        drift = np.abs(v - self._later - gain) * below_round_off(self._table, v, backup.size)
        if drift.max() <= SMALLEST:
            return True
        return bool((drift <= rounding * (term_sizes(self._table, self._later)[backup.rows] + np.abs(v))).all())

    def _step(self, steps_to_go: int, later: Floats, counted: bool) -> tuple[Sweep, Floats, Ints | None]:
        """The backup of `later`, the stage's values, and the given policy's actions."""
        if not later.flags.writeable:  # Arrays may come back read-only from a pickle.
            later = later.copy()
        tie = self._table.noise(float(np.abs(later).max()) or self._table.scale)
        backup = sweep(self._table, later, tie, counted)
        choices = self._fixed if self._changing is None else choices_at(self._mdp, self._changing, steps_to_go)
        return (backup, backup.v, None) if choices is None else (backup, choices.mean(backup.q), choices.actions)

    def _keep(self, step: int, v: Floats) -> None:
        if step % self._stride == 0:
            self._kept.append(v)
            if len(self._kept) > max(_KEPT_CELLS // (len(v) + _OVERHEAD_CELLS), 2 * self._stride):
                self._kept, self._stride = self._kept[::2], 2 * self._stride

    def _values(self, steps_to_go: int) -> Floats:
        """The values of a computed stage. The run of stages last asked for is remembered."""
        run, offset = divmod(steps_to_go, self._stride)
        remembered, values = self._between
        values = list(values) if remembered == run and values else [self._kept[run]]
        while len(values) <= offset:
            values.append(self._step(run * self._stride + len(values), values[-1], counted=False)[1])
        self._between = (run, values)
        return values[offset]
