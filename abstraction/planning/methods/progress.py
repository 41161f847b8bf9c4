"""How near some values are to the optimum, and when to stop.

If the residuals of V lie in [low, high], which holds zero, then V*, and the value of the greedy policy too, lie in
V + [low, high]/(1 − γ). A full sweep measures them, so no method that proposes V can make a bound wrong.
"""

import math

import numpy as np

from abstraction.planning.methods.sweep import largest, sweep
from abstraction.planning.methods.table import Table
from abstraction.runtime import Floats, report

_PATIENCE = 30


class Progress:
    """The latest `backup` of a method's values.

    Attributes:
        goal: The spread of the residuals at which to stop.
        switched: The share of the states whose greedy row has just changed.
        idle: How many backups have passed since the least spread.
    """

    def __init__(self, table: Table, v: Floats, goal: float, tie: float) -> None:
        self._table, self._asked, self._tie, self._least, self.idle = table, goal, tie, math.inf, 0
        self._rows, self.switched = table.arrays.first[1:], 1.0
        self.measure(v)

    def measure(self, v: Floats) -> None:
        """Back up `v`."""
        self.backup = sweep(self._table, v, max(self._table.noise(largest(v)), self._tie * 0.5**self.idle))
        self.switched, self._rows = np.count_nonzero(self.backup.rows != self._rows) / len(v), self.backup.rows
        self.idle = 0 if self.backup.spread < self._least else self.idle + 1
        self._least = min(self._least, self.backup.spread)
        self.goal = max(self._asked, 4 * self._table.noise(self.backup.size))
        report("Solving")

    def target(self, rough: float) -> float:
        """Returns the residual to which to evaluate a policy: `rough`, unless a little more could save a round.

        It shrinks while progress stalls, and so does the width of a tie, since either could make policies cycle.
        """
        return (rough if rough > 100 * self.goal else self.goal / 2) * 0.5**self.idle

    @property
    def is_done(self) -> bool:
        """Whether the goal is met, or progress has stopped where the round-off of many steps could explain it."""
        floor = 4 * self._table.noise(self.backup.size) / (1 - self._table.discount)
        return self.backup.spread <= self.goal or (self.idle > _PATIENCE and self._least <= floor)
