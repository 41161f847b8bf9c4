"""How near some values are to the optimum, and when to stop.

If the residuals of V lie in [low, high], which holds zero, then V*, and the value of the greedy policy too, lie in
V + [low, high]/(1 − γ). A full sweep measures them, so no method that proposes V can make a bound wrong.
"""

import math
from functools import cached_property

import numpy as np

from abstraction.planning.methods.sweep import largest, span, sweep, switched
from abstraction.planning.methods.table import Table
from abstraction.runtime import Floats, report

_PATIENCE = 30


class Progress:
    """The latest `backup` of a method's values.

    Attributes:
        goal: The spread of the residuals at which to stop.
        rows: The policy to evaluate next.
        switched: The share of the states whose row in it has just changed.
        idle: How many backups have passed since the spread reached a new low, or the mean value a new high.
    """

    def __init__(self, table: Table, v: Floats, goal: float, tie: float) -> None:
        self._table, self._asked, self._tie, self._least, self._highest = table, goal, tie, math.inf, -math.inf
        self.rows, self.idle = table.first[1:], 0
        self.measure(v)

    def measure(self, v: Floats) -> None:
        """Back up `v`."""
        tie = max(self._table.noise(largest(v)), self._tie)
        self.backup = backup = sweep(self._table, v, tie)
        # Ties could make policies cycle, so near the end a row stays until it is beaten, as in Howard's method.
        rows = switched(self.rows, backup, tie) if self.idle or self._is_near_round_off else backup.rows
        self.switched, self.rows = np.count_nonzero(rows != self.rows) / len(v), rows
        if self.switched:
            vars(self).pop("chain", None)
        mean = float(backup.v.sum()) / len(v)  # Better policies raise it, even while their residuals grow.
        self.idle = 0 if backup.spread < self._least or mean > self._highest + 1000 * tie else self.idle + 1
        self._least, self._highest = min(self._least, backup.spread), max(self._highest, mean)
        self.goal = max(self._asked, 4 * self._table.noise(backup.size))
        report("Solving")

    @cached_property
    def chain(self) -> Table:
        """The Markov chain of `rows`."""
        return self._table.following(self.rows)

    @property
    def target(self) -> float:
        """The residual to which to evaluate the policy: the less, the fewer states switch and the more rows they have.

        It shrinks while progress stalls, since rough values too could make policies cycle.
        """
        share = min(3 * self.switched, 0.5 * self._table.n_states / len(self._table.ends))
        rough = share * span(self._table, self.backup.low, self.backup.high)
        # Near the goal, a little more may save a round.
        return rough * 0.5**self.idle if rough > 100 * self.goal else self.finest_target

    @property
    def finest_target(self) -> float:
        """The `target` for a policy that may be the last."""
        return self.goal / 2 * 0.5**self.idle

    @property
    def is_done(self) -> bool:
        """Whether the goal is met, or progress has stopped near round-off."""
        return self.backup.spread <= self.goal or (self.idle > _PATIENCE and self._is_near_round_off)

    @property
    def _is_near_round_off(self) -> bool:
        """Whether round-off, added up over many steps, could explain the least spread so far."""
        return self._least * (1 - self._table.discount) <= 4 * self._table.noise(self.backup.size)
