"""The programme through cvxpy: the reference for our own solver, and the route for further constraints."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, ConvergenceError, InputError
from abstraction.runtime import Floats, Limit
from softhom.programme.objective import allowed_entries

Constraints = Callable[[Any], Iterable[Any]]
"""A function from the cvxpy variable F, of shape (S, X), to a list of convex constraints on it."""

CANON_BACKEND = "SCIPY"
"""How cvxpy builds the solver's matrices. Its default in 1.10 takes memory quadratic in the target's states."""

CVXPY_ENTRIES = Limit("MDP_TRANSFER_MAX_CVXPY_ENTRIES", 2_000_000, "map entries")


def cvxpy_problem(
    target: MDP, source: MDP, reward_weight: float, constraints: Constraints | None, unit: float = 1.0
) -> tuple[Any, Any]:
    """Returns the problem, with residuals in this `unit`, and its variable. The actions must be in the same order."""
    import cvxpy as cp

    CVXPY_ENTRIES.enforce(target.n_states * source.n_states, "Solving with cvxpy", "Abstract the models first.")
    allowed = allowed_entries(target, source)
    matrix = cp.Variable(allowed.shape, nonneg=True)
    ours, theirs = _centred_rewards(target, source, reward_weight)
    terms = []
    for action in np.flatnonzero(target.available.any(axis=0)).tolist():
        states = np.flatnonzero(target.available[:, action])
        rows = matrix if len(states) == target.n_states else matrix[states]
        moves = target.transitions[states * target.n_actions + action] / unit
        source_moves = sp.csr_array(source.transitions[action :: source.n_actions]) / unit
        terms.append(cp.sum_squares(rows @ source_moves - moves @ matrix))
        terms.append(cp.sum_squares(rows @ (theirs[:, action] / unit) - ours[states, action] / unit))
    rules = [cp.sum(matrix, axis=1) == 1] + ([] if allowed.all() else [matrix[~allowed] == 0])
    if constraints is not None:
        if not callable(constraints):
            raise InputError("`constraints` is not a function; give one such as lambda F: [F[0, 3] == 1].")
        extra = constraints(matrix)
        rules += list(extra) if isinstance(extra, Iterable) else [extra]
        if not all(isinstance(rule, cp.Constraint) and rule.is_dcp() for rule in rules):
            raise InputError("`constraints` must return convex cvxpy constraints on F, such as [F[0, 3] == 1].")
    return cp.Problem(cp.Minimize(cp.sum(terms)), rules), matrix


def solve_with_cvxpy(
    target: MDP, source: MDP, reward_weight: float, constraints: Constraints | None, solver: str
) -> Floats:
    """Returns the best map that meets the constraints.

    Large residuals make solvers fail, or call the problem infeasible. So they are tried in ever larger units, which
    cost the transitions' residuals their precision, and the constraints are only blamed if they fail on their own.
    """
    import cvxpy as cp

    if solver not in cp.installed_solvers():
        raise InputError(f"cvxpy has no solver {solver!r}; choose from {', '.join(cp.installed_solvers())}.")
    size = max(1.0, *(np.abs(rewards).max() for rewards in _centred_rewards(target, source, reward_weight)))
    for unit in sorted({max(size / largest, 1.0) for largest in (1e6, 1e3, 1.0)}):
        problem, variable = cvxpy_problem(target, source, reward_weight, constraints, unit)
        if (status := _status(problem, solver)) == "optimal":
            matrix: Floats = np.maximum(variable.value, 0) * allowed_entries(target, source)
            matrix /= matrix.sum(axis=1, keepdims=True)
            return matrix
    if _status(cp.Problem(cp.Minimize(0), problem.constraints), solver) == "infeasible":
        raise InputError("No map meets the constraints, since each row must also be a distribution; loosen them.")
    raise ConvergenceError(f"{solver} stopped with the status {status!r}; try another `solver`.")


def _centred_rewards(target: MDP, source: MDP, weight: float) -> tuple[Floats, Floats]:
    """Rows of F sum to 1, so a shift common to both models changes no residual."""
    centre = np.median(source.rewards[source.available])
    ours, theirs = (weight**0.5 * (mdp.rewards - centre) * mdp.available for mdp in (target, source))
    return ours, theirs


def _status(problem: Any, solver: str) -> str:
    import cvxpy as cp

    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The status says as much.
            problem.solve(solver=solver, canon_backend=CANON_BACKEND)
    except cp.SolverError as error:
        return str(error)
    return str(problem.status)
