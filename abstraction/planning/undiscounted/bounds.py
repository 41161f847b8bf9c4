"""Error bounds without a discount.

Let d = R + PV − V be the advantage of each row, and ρ exceed the round-off and each |d| of a policy. If some E falls
by E − PE ≥ d + 2ρ along every row, then no policy earns more than V + E, this one is proper and earns at least V − E,
and every end component loses. Such an E is the value of the model that pays d + 3ρ, found to a residual of ρ.

Where rows without a disadvantage form an end component, E is constant on it, and its mean reward is taken to be zero.
"""

from contextlib import suppress

import numpy as np

from abstraction.planning.methods.components import Parts
from abstraction.planning.methods.sweep import Backup, sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.planning.undiscounted.end_components import EndComponents, end_components
from abstraction.planning.undiscounted.gains import EndlessReward
from abstraction.planning.undiscounted.iteration import policy_iteration, swept
from abstraction.runtime import Floats


def error_bound(table: Table, v: Floats, check: Backup, rows: Indices, parts: Parts | None = None) -> float:
    """Returns a bound on the error of `check`, the backup of `v`, and on the loss of the policy `rows`.

    Given the table's components, it only sweeps; the table then needs no graph analysis, nor the policy to be proper.
    """
    slack = max(check.high, float((v - check.q[rows]).max()), 0.0) + table.noise(check.size or 1e-200)
    if not check.size and not parts:
        return 0.0
    rewards = check.q - (v - 3 * slack).repeat(np.diff(table.first))
    model = table.paying(rewards)
    # Where every step costs, the values themselves measure the way to the end.
    cost, guess = least_cost(table), None
    if cost > check.size / 1e7:
        guess = 5 * slack / cost * (max(v.max(), 0.0) + cost - v)
    most = _most(model, slack, parts, rows, guess)
    if most == np.inf and not parts and (level := level_components(table, v, check, 10_000)).inside.any():
        merged = model.collapsed(level.labels, ~level.inside & (rewards > -np.inf))[0]
        most = max(_most(merged, slack), _most(model.following(rows), slack))
    return 2 * most + slack


def least_cost(table: Table) -> float:
    """Returns what every step costs at least, unless it is sure to be the last."""
    return -float(table.rewards.max(initial=-1e250, where=table.ends < 1))


def level_components(table: Table, v: Floats, check: Backup, width: int = 16) -> EndComponents:
    """Returns the end components of the rows whose advantage is zero, up to `width` times the round-off."""
    return end_components(table, check.q - v[table.owners()] > -width * table.noise(check.size))


def _most(
    model: Table, slack: float, parts: Parts | None = None, rows: Indices | None = None, e: Floats | None = None
) -> float:
    """The largest entry of some E with TE − E < `slack`: the guess `e`, or else one that is solved for; or inf."""
    if not (guessed := e is not None):
        e = np.zeros(model.n_states)
        if parts:
            swept(model, e, parts, slack / 2)
        else:
            with suppress(EndlessReward):
                e = policy_iteration(model, e, rows, slack / 2)[0]
    assert e is not None
    if (check := sweep(model, e)).high + model.noise(check.size) < slack:
        return check.size
    return _most(model, slack, parts, rows) if guessed else np.inf
