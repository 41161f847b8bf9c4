"""Solve a tabular MDP, or evaluate a policy in it."""

from typing import Any

import numpy as np

from abstraction.model import TOLERANCE
from abstraction.planning.bellman import backup
from abstraction.planning.solution import Solution
from abstraction.result import Result, Stage
from abstraction.runtime.errors import ConvergenceError
from abstraction.tabular.mdp import MDP


def solve(mdp: MDP, tol: float | None = None, *, initial: Any = None) -> Solution:
    """The optimal values and policy."""
    return _iterate(mdp, None, tol)


def evaluate(mdp: MDP, policy: Any, tol: float | None = None) -> Solution:
    """The values of a policy."""
    return _iterate(mdp, policy, tol)


def precise(mdp: MDP) -> Solution:
    """A solution accurate enough to tell ties."""
    return solve(mdp, TOLERANCE * mdp.reward_scale / 10)


def value_tolerance(mdp: MDP, solution: Solution) -> float:
    """Values this close are equal."""
    return TOLERANCE * mdp.reward_scale


def _iterate(mdp: MDP, policy: Any, tol: float | None) -> Solution:
    tol, v, stages, discount = tol or 1e-6 * mdp.reward_scale, np.zeros(mdp.n_states), [], mdp.discount
    for step in range(1, (mdp.horizon or 10**6) + 1):
        q = backup(mdp, v)
        if policy is None:
            new = q.max(axis=1)
            chosen = (q >= new[:, None] - 1e-10 * mdp.reward_scale).argmax(axis=1)
        else:
            chosen = policy.at(step).policy if isinstance(policy, Result) else np.array(policy)
            if chosen.dtype.kind in "UO":
                chosen = np.array([mdp.action_number(name) for name in chosen])
            shares = chosen if chosen.ndim == 2 else np.eye(mdp.n_actions)[chosen]
            new, chosen = (np.where(shares > 0, q, 0) * shares).sum(axis=1), shares.argmax(axis=1)
        error, v = np.abs(new - v).max() * (1 / (1 - discount) if discount < 1 else 1e4), new
        if mdp.horizon:
            stages.append(Stage(v, q, chosen))
        elif error <= tol:
            return Solution(mdp, [Stage(v, q, chosen)], float(error))
    if mdp.horizon:
        return Solution(mdp, stages, 1e-14 * mdp.horizon * float(np.abs(v).max()))
    raise ConvergenceError("The values did not converge.")
