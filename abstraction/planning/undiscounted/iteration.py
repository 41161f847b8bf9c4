"""Policy iteration over the policies that are sure to end.

Starting from such a policy, a strict improvement either ends too or closes a loop that gains for ever. So the iteration
never has to evaluate a policy without a value, and it finds out if the values are unbounded.
"""

import numpy as np

from abstraction.planning.methods.accuracy import Accuracy, Estimate
from abstraction.planning.methods.linear import DENSE_STATES, Equations, dense_values
from abstraction.planning.methods.own_scale import faint_states, settled, term_sizes
from abstraction.planning.methods.sweep import Sweep, largest, sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.planning.methods.waves import Waves
from abstraction.planning.undiscounted.gains import GAINS, LOSES, EndlessReward, loop_signs
from abstraction.planning.undiscounted.loops import Graph
from abstraction.runtime import Bools, Floats, Ints, report

_MOST_ROUNDS = 300
_LOOK_AHEAD_ROUNDS = 50
_LOOK_AHEAD_SWEEPS = 5
_SETBACK = 0.01  # A fall in value by this share of the largest cannot be plain round-off.
_PATIENCE = 12  # Attempts at one policy's equations.


def best_ending_policy(table: Table, goal: float, initial: Floats | None) -> tuple[Floats, Indices]:
    """A policy that ends, and values whose residuals are within `goal` or round-off if that can be reached."""
    iteration = _Iteration(table, goal)
    v = np.zeros(table.n_states) if initial is None else initial
    if iteration.waves:
        low = v - table.scale * table.n_states if initial is None else v  # Values travel well only from below.
        if iteration.waves.run(low, table.first_rows(table.ends > 0) < len(table.ends), iteration.goal_at(table.scale)):
            v = low
    return iteration.run(v)


def improved_policy(table: Table, v: Floats, rows: Indices) -> tuple[Floats, Indices]:
    """The same to round-off, going on from a policy that ends."""
    return _Iteration(table, 0.0).run(v, rows)


def at_own_scale(table: Table, v: Floats, rows: Indices, accuracy: Accuracy) -> tuple[Floats, Indices]:
    """Optimal values and rows, with those that round-off in larger values hides found again."""

    def estimated(table: Table, v: Floats, rows: Indices) -> Estimate:
        return Estimate(v, v, rows, 1000 * table.noise(largest(v)), largest(v))

    def correct(residuals: Table, _: float) -> Estimate:
        return estimated(residuals, *best_ending_policy(residuals, 0.0, np.zeros(len(v))))

    if not (faint := faint_states(table, estimated(table, v, rows), accuracy)).any():
        return v, rows
    finer = settled(table, estimated(table, v, rows), faint, 1e-3 * accuracy.own, 0.0, correct)
    check = sweep(table, v := v if finer is None else finer)
    if not (check.v > check.q[rows])[faint].any():
        return v, rows
    margins = np.where(faint, table.noise(16.0) * term_sizes(table, v)[check.rows], np.inf)
    return v, _Iteration(table, 0.0)._ending(_switched(rows, check, margins), rows)


class _Iteration:
    def __init__(self, table: Table, goal: float) -> None:
        self.table, self.goal, self.equations = table, goal, Equations()
        self.waves = Waves(table) if table.n_states > DENSE_STATES else None

    def goal_at(self, size: float) -> float:
        return max(self.goal, 2 * self.table.noise(size))

    def _look_ahead(self, v: Floats, sources: Bools, goal: float) -> Floats:
        ahead = v.copy()
        if not (self.waves and self.waves.run(ahead, sources, goal)):
            for _ in range(_LOOK_AHEAD_SWEEPS):
                ahead = sweep(self.table, ahead).v
        return ahead

    def run(self, v: Floats, rows: Indices | None = None) -> tuple[Floats, Indices]:
        table = self.table
        if rows is None:
            rows = self._ending(sweep(table, v, table.noise(max(largest(v), table.scale))).rows, None)
        rough = 1e-3 * table.scale * bool(self.waves)  # Early policies need not be evaluated exactly.
        kept: tuple[Floats, Indices] | None = None
        for round_number in range(_MOST_ROUNDS):
            report("Solving")
            v, check = self._evaluate(rows, v, rough)
            # A first guess may end only after longer than float64 can count.
            if not round_number and self._is_lost(v, check, rows, rough) and ((routes := self._routes()) != rows).any():
                rows = routes.astype(np.uint32)
                v, check = self._evaluate(rows, np.zeros(len(v)), rough)
            if largest(check.q[rows] - v) <= 2 * table.noise(check.size):
                if kept and (kept[0] - v).max() > _SETBACK * largest(kept[0]) > 0:
                    v, rows = kept  # Improving loses nothing, so this policy dawdles for longer than float64 can count.
                    break
                kept = v, rows
            goal, gains = self.goal_at(check.size), check.v - check.q[rows]
            if rough > goal and gains.max() <= rough:
                rough = 0.0
                continue
            if gains.max() <= goal or 0 < self.goal < goal:  # Or the values have outgrown the goal.
                break
            rough = min(rough / 4, 1e-3 * gains.max())
            if self.waves and round_number < _LOOK_AHEAD_ROUNDS and gains.max() > 1000 * goal:
                ahead = self._look_ahead(v, gains >= gains.max() / 2, goal)
                greedy = _switched(rows, sweep(table, ahead), goal)
                if (greedy != rows).any() and not len(self._stuck(greedy)):
                    v, rows = ahead, greedy
                    continue
            improved = self._ending(_switched(rows, check, goal), rows)
            if (improved == rows).all():
                if not rough:
                    break
                rough = 0.0
            rows = improved
        # Where every step costs, no tied row can dawdle, so ties may go to the first one.
        if ((table.rewards < 0) | (table.ends == 1)).all():
            lowest = sweep(table, v, table.noise(largest(v))).rows
            if (lowest != rows).any() and not len(self._stuck(lowest)):
                rows = lowest
        return v, rows

    def _evaluate(self, rows: Indices, v: Floats, rough: float) -> tuple[Floats, Sweep]:
        table = self.table
        if table.n_states <= DENSE_STATES:
            try:
                v = dense_values(table, rows)
            except np.linalg.LinAlgError:  # The policy ends too rarely for float64. The bounds will say so.
                return v, sweep(table, v)
        check = sweep(table, v)
        for _ in range(_PATIENCE):
            target = max(rough, self.goal_at(check.size))
            if largest(check.q[rows] - v) <= target:
                break
            v = self.equations.policy_values(table, rows, v, target / 4)
            check = sweep(table, v)
            if self.equations.singular:
                break
        return v, check

    def _is_lost(self, v: Floats, check: Sweep, rows: Indices, rough: float) -> bool:
        """Whether a policy's evaluation failed, or round-off in its values is as large as a reward."""
        solved = largest(check.q[rows] - v) <= max(rough, 1000 * self.goal_at(check.size))
        return not (solved and 1000 * self.table.noise(check.size) <= self.table.scale)

    def _routes(self) -> Ints:
        """For each state the legal row that heads most surely for an end, or −1 if there is none."""
        return Graph(self.table, np.flatnonzero(self.table.rewards > -np.inf)).routes(self.table.ends > 0)

    def _stuck(self, rows: Indices) -> Ints:
        """The states from which the policy never ends."""
        return np.flatnonzero(Graph(self.table, rows).routes(self.table.ends > 0) < 0)

    def _ending(self, rows: Indices, fallback: Indices | None) -> Indices:
        """`rows`, changed where it never ends: to `fallback`, which does, or else to routes to an end."""
        table = self.table
        while len(stuck := self._stuck(rows)):
            looping, signs = loop_signs(table.following(rows))
            if (signs > 0).any():
                raise EndlessReward(int(signs.argmax()), GAINS)
            if fallback is not None:  # Only the loops go back, so that the other improvements are kept.
                rows = np.where(looping, fallback, rows)
                continue
            routes = self._routes()
            if (routes < 0).any():
                raise EndlessReward(int(routes.argmin()), LOSES)
            rows[stuck] = routes[stuck]
        return rows


def _switched(rows: Indices, check: Sweep, margin: Floats | float) -> Indices:
    return np.where(check.v > check.q[rows] + margin, check.rows, rows)
