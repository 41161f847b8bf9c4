"""Error bounds without a discount.

Let d = R + PV − V be the advantage of each row, and ρ exceed the round-off and each |d| of a policy. If some E falls
by E − PE ≥ d + 2ρ along every row, then no policy earns more than V + E, this one is proper and earns at least V − E,
and every end component loses. Such an E is the value of the model that pays d + 3ρ, found to a residual of ρ.

Where rows without a disadvantage form an end component, E is constant on it, and its mean reward is taken to be zero.
"""

import numpy as np

from abstraction.planning.methods.components import Parts
from abstraction.planning.methods.sweep import Backup, sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.planning.undiscounted.end_components import EndComponents, EndlessReward, end_components
from abstraction.planning.undiscounted.iteration import policy_iteration, swept
from abstraction.runtime import Floats


def error_bound(table: Table, check: Backup, parts: Parts | None = None) -> float:
    """Returns a bound on the error of a backup, and on the loss of its policy.

    Given the table's components, it only sweeps; the table then needs no graph analysis, nor the policy to be proper.
    """
    v, rows, most = check.later, check.rows, np.inf
    slack = max(check.high, float((v - check.q[rows]).max()), 0.0) + table.noise(check.size or 1e-200)
    if not check.size and not parts:
        return 0.0
    model = table.paying(check.q - (v - 3 * slack).repeat(np.diff(table.first)))
    if (cost := least_cost(table)) > check.size / 1e7:  # The values themselves then measure the way to the end.
        most = _checked(model, slack, 5 * slack / cost * (max(v.max(), 0.0) + cost - v))
    if most == np.inf and parts:
        swept(model, e := np.zeros(len(v)), parts, slack / 2)
        most = _checked(model, slack, e)
    elif most == np.inf:
        most = _solved(model, slack, rows)
        if most == np.inf and (level := level_components(table, check, 10_000)).inside.any():
            merged = model.collapsed(level.labels, ~level.inside & (model.rewards > -np.inf))[0]
            most = max(_solved(merged, slack), _solved(model.following(rows), slack))
    return 2 * most + slack


def least_cost(table: Table) -> float:
    """Returns what every step costs at least, unless it is sure to be the last."""
    return -float(table.rewards.max(initial=-1e250, where=table.ends < 1))


def level_components(table: Table, check: Backup, width: int = 16) -> EndComponents:
    """Returns the end components of the rows whose advantage is zero, up to `width` times the round-off."""
    return end_components(table, check.q - check.later[table.owners()] > -width * table.noise(check.size))


def _solved(model: Table, slack: float, rows: Indices | None = None) -> float:
    try:
        return _checked(model, slack, policy_iteration(model, np.zeros(model.n_states), rows, slack / 2)[0])
    except EndlessReward:
        return np.inf


def _checked(model: Table, slack: float, e: Floats) -> float:
    """The largest entry of `e` if TE − E < `slack`, or else inf."""
    return check.size if (check := sweep(model, e)).high + model.noise(check.size) < slack else np.inf
