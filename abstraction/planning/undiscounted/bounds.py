"""Error bounds without a discount.

Let d = R + PV − V be the advantage of each row, and W any function that falls by D = W − PW along it. If d ≤ cD on all
rows, no policy that ends earns more than V + cW. If −d ≤ cD on a policy's rows, it earns at least V − cW. A good W is
the longest expected number of steps by rows whose advantage is near zero.

Where such rows form a loop, W is constant on it, and a mean reward there within round-off of zero is taken to be zero.
Where only ending pays, no value passes the best prize, so states that are sure of it need no W: play can often dawdle
among them for longer than float64 can count.
"""

import numpy as np

from abstraction.planning.methods.sweep import largest, sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.planning.undiscounted.iteration import best_ending_policy
from abstraction.planning.undiscounted.loops import Loops, collapse, find_loops
from abstraction.runtime import Bools, Floats

_ATTEMPTS = 10
_STEP_RESIDUAL = 0.1
LEVEL = 16
"""Advantages within this many times the round-off of a backup are level with zero."""


def error_bound(
    table: Table, v: Floats, rows: Indices, tol: float, floor: Floats | None = None
) -> tuple[float, Loops | None]:
    """A bound on |V − V*| and on the loss of the policy `rows`, and the loops of level rows if there are any.

    `floor` is a guess at values that the policy earns at least, which spares counting its steps.
    """
    check, owners = sweep(table, v), table.owners()
    noise, advantage = table.noise(check.size), check.q - v[owners]
    rises, falls = advantage + noise, noise - advantage[rows]
    if not check.size:
        return 0.0, None

    # Where every step costs something, the values themselves measure the way to the end.
    potential = v.max() + table.scale - v + max(-v.max(), 0.0)
    drops = _drops(table, potential)
    if (error := (_slope(rises, drops)[0] + _slope(falls, drops[rows])[0]) * potential.max()) <= tol:
        return error + noise, None

    shortfall = _best_prize(table) - v
    sure = shortfall <= tol / 4
    rises[sure[owners]] = -np.inf
    level = advantage > -LEVEL * noise
    level[rows] = True
    level &= ~sure[owners]
    for _ in range(_ATTEMPTS):
        loops = find_loops(table, level)
        steps = _most_steps(table, loops, level, sure)
        drops = _drops(table, steps)
        slope, broken = _slope(np.where(loops.inside & (advantage <= LEVEL * noise), -np.inf, rises), drops)
        if (broken & level).any() or not broken.any():
            break
        level |= broken
    above = slope * steps.max() + shortfall[sure].max(initial=0.0)
    if floor is not None and earns(table, rows, floor):
        below = max((v - floor).max(), 0.0)
    else:
        if above < np.inf and (loops.inside.any() or sure.any()):
            steps = best_ending_policy(table.following(rows).paying(np.ones(len(rows))), _STEP_RESIDUAL, None)[0]
        below = _slope(falls, _drops(table, steps)[rows])[0] * largest(steps)
    error = above + below + noise
    return np.inf if np.isnan(error) else float(error), loops if loops.inside.any() else None


def earns(table: Table, rows: Indices, floor: Floats) -> bool:
    """Whether one backup shows that a policy which ends earns at least `floor`."""
    return bool((sweep(table, floor).q[rows] - floor >= table.noise(largest(floor))).all())


def _best_prize(table: Table) -> float:
    """The most that a row pays for each ending, or inf if some row pays without ending."""
    paying = table.rewards > 0
    if (table.ends[paying] == 0).any():
        return np.inf
    return float((table.rewards[paying] / table.ends[paying]).max(initial=0.0)) * (1 + table.noise(1.0))


def _most_steps(table: Table, loops: Loops, allowed: Bools, final: Bools) -> Floats:
    """Roughly the longest expected number of steps by allowed rows to an end or a final state, loops aside."""
    stops = Loops(loops.labels, final[table.owners()])
    reduced = collapse(table, stops, allowed & ~loops.inside, rest=True)[0]
    steps = best_ending_policy(reduced.paying(np.ones(len(reduced.ends))), _STEP_RESIDUAL, None)[0]
    return np.maximum(steps, 1.0)[loops.labels]


def _drops(table: Table, potential: Floats) -> Floats:
    """A lower bound on W − PW for each row."""
    later: Floats = table.moves() @ potential
    return potential[table.owners()] - later - table.noise(largest(potential))


def _slope(needs: Floats, drops: Floats) -> tuple[float, Bools]:
    """The least c ≥ 0 with needs ≤ c·drops, or inf if there is none, and the rows that stand in the way."""
    falling = drops > 0
    slope = float((np.maximum(needs[falling], 0) / drops[falling]).max(initial=0.0)) * (1 + 1e-9)
    broken = ~falling & ~(needs <= slope * drops)
    return np.inf if broken.any() else slope, broken
