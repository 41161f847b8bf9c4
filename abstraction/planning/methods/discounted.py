"""Optimal values at a discount below 1.

If the residuals of V lie in [low, high], which holds zero, then V*, and the value of the greedy policy too, lie in
V + [low, high]/(1 − γ). The methods bring the residuals down, and one full sweep measures them, round-off included.

Modified policy iteration runs first, and finishes where the chain mixes fast. Where it is seen to be slow, waves are
tried, and the policy's equations are solved. A method that does not help is tried again only after the work doubles.
"""

import math

import numpy as np

from abstraction.planning.methods.accuracy import Estimate
from abstraction.planning.methods.linear import DENSE_STATES, Equations, dense_values
from abstraction.planning.methods.policy_iteration import PolicyIteration
from abstraction.planning.methods.sweep import largest, sweep
from abstraction.planning.methods.table import Table
from abstraction.planning.methods.waves import Waves
from abstraction.runtime.arrays import Floats
from abstraction.runtime.progress import report

_DENSE_ROUNDS = 12
_SLOW_SWEEPS = 100  # With more sweeps than this to go, other methods are worth a try.
_PATIENCE = 30  # Rounds with the same policy and no progress, after which only round-off is left.


def solve_discounted(table: Table, tol: float, initial: Floats | None, tie: float = 0.0) -> Estimate:
    """Values within `tol` if round-off allows. Rows within round-off of each other, or within `tie`, are tied."""
    gap = 1 - table.discount * (1 + table.noise(1.0))  # A stored row may sum to a little more than 1.
    v, goal = np.zeros(table.n_states) if initial is None else initial, tol * gap / 2
    if gap <= 0:
        return Estimate(table.rewards, v, table.arrays.first[:-1], np.inf, 0.0)
    settled = False
    if table.n_states <= DENSE_STATES:
        v, settled = _iterate_exactly(table, v)
    if not settled:
        v = _Search(table, v, goal).run()
    final = sweep(table, v, max(table.noise(largest(v)), min(tie, goal / 4)))
    return Estimate(final.q, final.v, final.rows, (final.spread + 2 * table.noise(final.size)) / gap, final.size)


def _iterate_exactly(table: Table, v: Floats) -> tuple[Floats, bool]:
    """A few rounds of Howard's policy iteration, and whether they left only round-off."""
    check = sweep(table, v)
    for _ in range(_DENSE_ROUNDS):
        v = dense_values(table, check.rows)
        check = sweep(table, v)
        if check.spread <= 4 * table.noise(check.size):
            return v, True
    return v, False


class _Search:
    """Brings the spread of the residuals down to `goal`, or to round-off."""

    def __init__(self, table: Table, v: Floats, goal: float) -> None:
        self.table, self.goal, self.iteration = table, goal, PolicyIteration(table, v)
        self.equations, self.waves = Equations(), None
        self.waves_due, self.equations_due = 0.0, 0.0

    def run(self) -> Floats:
        iteration, least, since_least, idle, rounds = self.iteration, math.inf, 0, 0, 0
        while True:
            switches = iteration.improve()
            spread, rounds = iteration.spread, rounds + 1
            goal = max(self.goal, 4 * self.table.noise(largest(iteration.v)))
            since_least = 0 if spread < least else since_least + 1
            idle = idle + 1 if since_least and (not switches or spread < 100 * goal) else 0
            if spread <= goal or idle > _PATIENCE:
                return self._shifted((iteration.low + iteration.high) / 2)
            least = min(least, spread)
            report("Solving")
            # Evaluation grows more exact while there is no progress, so that policies cannot cycle.
            share = min(0.15, max(10 * switches / len(iteration.v), 0.01)) * 0.8**since_least
            target = max(least * share, 0.7 * goal)
            rate = self._follow(target, min(3 + rounds, 40))
            if rate > 0 and math.log(goal / iteration.spread) < _SLOW_SWEEPS * math.log(rate) and rounds > 1:
                if iteration.work >= self.waves_due and (found := self._try_waves(goal)) is not None:
                    return found
                if iteration.work >= self.equations_due and rounds > 4:
                    self._try_equations(target, goal, rate)

    def _follow(self, target: float, most: int) -> float:
        """Sweep the policy. Returns the share of the spread that a sweep leaves, or 0 if `target` was reached."""
        iteration, spreads = self.iteration, []
        for _ in range(most):
            iteration.follow()
            if iteration.spread <= target:
                return 0.0
            spreads.append(iteration.spread)
        half = most // 2
        return min(float((spreads[-1] / spreads[-1 - half]) ** (1 / half)), self.table.discount)

    def _shifted(self, residual: float) -> Floats:
        """The values as if every later step changed each by `residual`, discounted."""
        iteration, discount = self.iteration, self.table.discount
        if iteration.low <= 0 <= iteration.high:  # The values of final states stay exact.
            return iteration.v
        return iteration.v + residual * discount / (1 - discount)

    def _try_waves(self, goal: float) -> Floats | None:
        """The answer, if waves find it. Otherwise the iteration goes on from whichever values are better."""
        iteration, discount = self.iteration, self.table.discount
        self.waves = self.waves or Waves(self.table)
        top, bottom = iteration.v.max(), iteration.v.min()
        v = iteration.v + iteration.low * discount / (1 - discount)  # Values travel well only from below.
        check = self.waves.run(v, iteration.v >= top - 1e-3 * (top - bottom), goal)
        if check.spread <= max(goal, 4 * self.table.noise(check.size)):
            return v
        if check.spread < iteration.spread:
            iteration.restart(check.v)
        self.waves_due = 2 * (iteration.work + self.waves.work)
        return None

    def _try_equations(self, target: float, goal: float, rate: float) -> None:
        iteration = self.iteration
        sweeps = math.log(goal / iteration.spread) / math.log(rate)
        if sweeps < 3 * _SLOW_SWEEPS:
            return
        guess = self._shifted((iteration.low + iteration.high) / 2)
        # A factoring serves one policy, and there are usually about ten to go.
        v = self.equations.policy_values(self.table, iteration.rows, guess, target / 2, sweeps / 10)
        before = iteration.spread
        if v is not guess:
            iteration.restart(v)
            iteration.follow()
        if iteration.spread > max(target, before / 4):
            self.equations_due = 2 * iteration.work + 1000 * len(v)
