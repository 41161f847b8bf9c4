"""How near some values are to the optimum, and when to stop.

If the residuals of V lie in [low, high], which holds zero, then V*, and the value of the greedy policy too, lie in
V + [low, high]/(1 − γ). A full sweep measures them, so no method that proposes V can make a bound wrong.
"""

from functools import cached_property

import numpy as np

from abstraction.planning.methods.sweep import largest, sweep, switched
from abstraction.planning.methods.table import Table
from abstraction.runtime import Floats, report

_PATIENCE = 30


class Progress:
    """The latest `backup` of a method's values."""

    goal: float  # The spread of the residuals at which to stop.
    switched: float  # The share of the states whose row in `rows`, the next policy, has just changed.
    idle = 0  # How many backups have passed since the spread reached a new low, or the mean value a new high.
    target: float  # The residual to which to evaluate the policy, or `finest_target` if it may be the last.

    def __init__(self, table: Table, v: Floats, goal: float, tie: float = 0.0) -> None:
        self._table, self._asked, self._tie, self._least, self._highest = table, goal, tie, np.inf, -np.inf
        self.rows, self._is_near_round_off = table.first[1:], False
        self.measure(v)

    def measure(self, v: Floats) -> None:
        """Back up `v`."""
        table, tie = self._table, max(self._table.noise(largest(v)), self._tie)
        self.backup = backup = sweep(table, v, tie)
        # Ties could make policies cycle, so near the end a row stays until it is beaten, as in Howard's method.
        rows = switched(self.rows, backup, tie) if self.idle or self._is_near_round_off else backup.rows
        self.switched, self.rows = np.count_nonzero(rows != self.rows) / len(v), rows
        if self.switched:
            vars(self).pop("chain", None)
        mean, floor = float(backup.v.sum()) / len(v), 4 * table.noise(backup.size)
        # Better policies raise the mean, even while their residuals grow.
        self.idle = 0 if backup.spread < self._least or mean > self._highest + 1000 * tie else self.idle + 1
        self._least, self._highest = min(self._least, backup.spread), max(self._highest, mean)
        self.goal, self._is_near_round_off = max(self._asked, floor), self._least * (1 - table.discount) <= floor
        self.is_done = backup.spread <= self.goal or (self.idle > _PATIENCE and self._is_near_round_off)
        # The fewer states switch and the more rows they have, the further it pays to evaluate; so too while idle.
        rough = min(3 * self.switched, 0.5 * len(v) / len(table.ends)) * (backup.high - backup.low)
        self.finest_target = self.goal / 2 * 0.5**self.idle
        self.target = rough * 0.5**self.idle if rough > 100 * self.goal else self.finest_target
        report("Solving")

    @cached_property
    def chain(self) -> Table:
        """The Markov chain of `rows`."""
        return self._table.following(self.rows)
