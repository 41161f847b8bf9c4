"""Optimal values at a discount below 1.

If the residuals of V lie in [low, high], which holds zero, then V*, and the value of the greedy policy too, lie in
V + [low, high]/(1 − γ). The methods bring the residuals down, and one full sweep measures them, round-off included.

Modified policy iteration runs first, and finishes where the chain mixes fast. Where it is seen to be slow, paths and
waves are tried, and the policy's equations are solved. A method that does not help is tried again only after the work
doubles.
"""

import math
from collections import deque
from itertools import count

import numpy as np

from abstraction.planning.methods.accuracy import Estimate
from abstraction.planning.methods.linear import DENSE_STATES, Equations, dense_values
from abstraction.planning.methods.paths import path_values
from abstraction.planning.methods.policy_iteration import PolicyIteration
from abstraction.planning.methods.sweep import Sweep, largest, sweep
from abstraction.planning.methods.table import Table
from abstraction.planning.methods.waves import Waves
from abstraction.runtime import Bools, Floats, report

_DENSE_ROUNDS = 12
_SLOW_SWEEPS = 100  # With more sweeps than this to go, other methods are worth a try.
_FAST_RATE = 0.75  # Sweeps go on for as long as each leaves less than this share of the spread.
_STALLED_RATE = 0.9
_NEAR_ROUNDS = 8  # How long waves wait where many states are sources.
_PATH_ROUNDS = 20  # In this many rounds, the number of states that switch has to fall by a tenth.
_PATIENCE = 30  # Rounds with the same policy and no progress, after which only round-off is left.


def solve_discounted(table: Table, tol: float, initial: Floats | None, tie: float = 0.0) -> Estimate:
    """Values within `tol` if round-off allows. Rows within round-off of each other, or within `tie`, are tied."""
    gap = 1 - table.discount * (1 + table.noise(1.0))  # A stored row may sum to a little more than 1.
    v, goal = np.zeros(table.n_states) if initial is None else initial, 0.8 * tol * gap
    if gap <= 0:
        return Estimate(table.rewards, v, table.arrays.first[:-1], np.inf, 0.0)
    tie, final = min(tie, goal / 4), None
    if table.n_states <= DENSE_STATES:
        v, final = _iterate_exactly(table, v, tie)
    if final is None:
        final = _Search(table, v, goal, tie).run()
    return Estimate(final.q, final.v, final.rows, (final.spread + 2 * table.noise(final.size)) / gap, final.size)


def _checked(table: Table, v: Floats, tie: float) -> Sweep:
    return sweep(table, v, max(table.noise(largest(v)), tie))


def _iterate_exactly(table: Table, v: Floats, tie: float) -> tuple[Floats, Sweep | None]:
    """A few rounds of Howard's policy iteration: their values, and the backup if only round-off is left."""
    check = sweep(table, v)
    for _ in range(_DENSE_ROUNDS):
        v = dense_values(table, check.rows)
        check = _checked(table, v, tie)
        if check.spread <= 4 * table.noise(check.size):
            return v, check
    return v, None


class _Search:
    """Brings the spread of the residuals down to `goal`, or to round-off."""

    def __init__(self, table: Table, v: Floats, goal: float, tie: float) -> None:
        self.table, self.goal, self.tie, self.iteration = table, goal, tie, PolicyIteration(table, v)
        self.equations = Equations()
        self.waves: Waves | None = None
        self.unhurried: Floats | None = None
        self.waves_due, self.paths_due, self.equations_due = 0, 0, 0

    def run(self) -> Sweep:
        iteration, least, since_least, idle = self.iteration, math.inf, 0, 0
        recent: deque[float] = deque(maxlen=4)
        for rounds in count(1):
            switches, spread = iteration.improve(), iteration.spread
            since_least = 0 if spread < least else since_least + 1
            goal = max(self.goal, 4 * self.table.noise(largest(iteration.v)))
            idle = idle + 1 if since_least and (not switches or spread < 100 * goal) else 0
            if spread <= goal or idle > _PATIENCE:
                break
            least = min(least, spread)
            recent.append(spread)
            report("Solving")
            # Evaluation grows more exact as fewer states switch, and while there is no progress: policies cannot cycle.
            share = min(0.4, 10 * switches / len(iteration.v)) * 0.8**since_least
            target = max(least * share, goal)
            if iteration.may_hurry and spread < recent[0] / 3:
                self.unhurried = iteration.v.copy() if self.unhurried is None else self.unhurried
                iteration.hurry(target, _FAST_RATE)
            rate = self._follow(target, min(2 + rounds, 40))
            iteration.may_hurry &= not rate  # One slow round is a sign of cycles, on which sweeps in place stall.
            if rate > _STALLED_RATE and self.unhurried is not None:
                # Parts of the chain that do not mix were pulled apart, and would take long to meet again.
                iteration.restart(self.unhurried)
                iteration.may_hurry, self.unhurried, least = False, None, math.inf
                continue
            if iteration.spread <= goal and switches * 1000 < len(iteration.v):
                check = _checked(self.table, self._centred(), self.tie)
                if self._is_done(check):
                    return check
                continue
            slow_sweeps = rate and rounds > 1 and math.log(goal / iteration.spread) < _SLOW_SWEEPS * math.log(rate)
            slow_rounds = rounds > 4 and spread > recent[0] / 3  # The policy improves only a few states at a time.
            # Where few states switch, values travel as a front, which waves follow in fewer rounds.
            widespread = switches * 100 > len(iteration.v) or self.waves_due
            if slow_sweeps and widespread and iteration.work >= self.paths_due and (found := self._try_paths()):
                return found
            due = (slow_sweeps or slow_rounds) and iteration.work >= self.waves_due
            if due and (sources := self._sources(rounds)) is not None:
                if found := self._try_waves(sources, goal):
                    return found
            elif slow_sweeps and rounds > 4 and iteration.work >= self.equations_due:
                self._try_equations(max(target, least * 1e-3 * 0.5**since_least), goal, rate)
        return _checked(self.table, self._centred(), self.tie)

    def _is_done(self, check: Sweep) -> bool:
        return check.spread <= max(self.goal, 4 * self.table.noise(check.size))

    def _follow(self, target: float, patience: int) -> float:
        """Sweep the policy. Returns 0 at `target`, or else the share of the spread that a slow sweep leaves."""
        iteration, spreads, half = self.iteration, [], patience // 2
        while True:
            iteration.follow()
            if iteration.spread <= target:
                return 0.0
            spreads.append(iteration.spread)
            if len(spreads) >= patience and (rate := (spreads[-1] / spreads[-1 - half]) ** (1 / half)) > _FAST_RATE:
                return min(float(rate), self.table.discount)

    def _centred(self) -> Floats:
        """The values, shifted so that their residuals lie around zero. A final state's value stays exact."""
        low, high = self.iteration.low, self.iteration.high
        return self.iteration.v if low <= 0 <= high else self.iteration.shifted((low + high) / 2)

    def _sources(self, rounds: int) -> Bools | None:
        """The best states, or None while they are so many that one may be near every state."""
        v = self.iteration.v
        sources: Bools = v >= v.max() - 1e-3 * np.ptp(v)
        return None if np.count_nonzero(sources) * _SLOW_SWEEPS > len(v) and rounds < _NEAR_ROUNDS else sources

    def _try_waves(self, sources: Bools, goal: float) -> Sweep | None:
        """The answer, if waves find it. Otherwise the iteration goes on from whichever values are better."""
        iteration = self.iteration
        iteration.set_aside()
        self.waves = self.waves or Waves(self.table)
        # Values travel well only from below.
        check = self.waves.run(iteration.shifted(iteration.low), sources, goal, self.tie)
        if check and self._is_done(check):
            return check
        iteration.restart(check.v if check and check.spread < iteration.spread else iteration.v)
        self.waves_due = 2 * (iteration.work + self.waves.work)
        return None

    def _try_paths(self) -> Sweep | None:
        """The answer, if Howard's iteration finds it while policies follow paths and ever fewer states switch."""
        iteration, rows, check = self.iteration, self.iteration.rows, None
        switches: list[int] = []
        while (v := path_values(self.table, rows)) is not None:
            check = _checked(self.table, v, self.tie)
            if self._is_done(check):
                return check
            report("Solving")
            switches.append(int(np.count_nonzero(check.rows != rows)))
            rows = check.rows
            stalled = len(switches) > _PATH_ROUNDS and switches[-1] >= 0.9 * switches[-1 - _PATH_ROUNDS]
            if stalled or not switches[-1]:
                break
        if check:
            iteration.restart(check.v)
            iteration.follow()
        self.paths_due = 2 * (iteration.work + len(switches) * len(self.table.ends))
        return None

    def _try_equations(self, target: float, goal: float, rate: float) -> None:
        iteration = self.iteration
        sweeps = math.log(goal / max(iteration.spread, goal)) / math.log(rate)
        if sweeps < 3 * _SLOW_SWEEPS:
            return
        guess = self._centred()
        if (v := path_values(self.table, iteration.rows)) is None:
            # A factoring serves one policy, and there are usually about ten to go.
            v = self.equations.policy_values(self.table, iteration.rows, guess, target / 2, sweeps / 10)
        before = iteration.spread
        if v is not guess:
            iteration.restart(v)
            iteration.follow()
        if iteration.spread > max(target, before / 4):
            self.equations_due = 2 * iteration.work + 1000 * len(v)
