"""How near some values are to the optimum, and when to stop.

If the residuals of V lie in [low, high], which holds zero, then V*, and the value of the greedy policy too, lie in
V + [low, high]/(1 − γ). A full sweep measures them, so no method that proposes V can make a bound wrong.
"""

import math

import numpy as np

from abstraction.planning.methods.sweep import largest, sweep, switched
from abstraction.planning.methods.table import Table
from abstraction.runtime import Floats, report

_PATIENCE = 30


class Progress:
    """The latest `backup` of a method's values.

    Attributes:
        goal: The spread of the residuals at which to stop.
        rows: The policy to evaluate next.
        switched: The share of the states whose row in it has just changed.
        idle: How many backups have passed since the least spread.
    """

    def __init__(self, table: Table, v: Floats, goal: float, tie: float) -> None:
        self._table, self._asked, self._tie, self._least, self.idle = table, goal, tie, math.inf, 0
        self.rows = table.arrays.first[1:]
        self.measure(v)

    def measure(self, v: Floats) -> None:
        """Back up `v`."""
        tie = max(self._table.noise(largest(v)), self._tie)
        self.backup = backup = sweep(self._table, v, tie)
        # Ties could make policies cycle, so near the end a row stays until it is beaten, as in Howard's method.
        rows = switched(self.rows, backup, tie) if self.idle or self._is_near_round_off else backup.rows
        self.switched, self.rows = np.count_nonzero(rows != self.rows) / len(v), rows
        self.idle, self._least = 0 if backup.spread < self._least else self.idle + 1, min(self._least, backup.spread)
        self.goal = max(self._asked, 4 * self._table.noise(backup.size))
        report("Solving")

    def target(self, rough: float) -> float:
        """Returns the residual to which to evaluate a policy: `rough`, unless a little more could save a round.

        It shrinks while progress stalls, since rough values too could make policies cycle.
        """
        return (rough if rough > 100 * self.goal else self.goal / 2) * 0.5**self.idle

    @property
    def is_done(self) -> bool:
        """Whether the goal is met, or progress has stopped where the round-off of many steps could explain it."""
        return self.backup.spread <= self.goal or (self.idle > _PATIENCE and self._is_near_round_off)

    @property
    def _is_near_round_off(self) -> bool:
        return self._least * (1 - self._table.discount) <= 4 * self._table.noise(self.backup.size)
