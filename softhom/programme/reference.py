"""The programme through cvxpy: the reference for our own solver, and the route for further constraints."""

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


def cvxpy_problem(target: MDP, source: MDP, reward_weight: float, constraints: Constraints | None) -> tuple[Any, Any]:
    """The problem and its variable, for two models whose actions are in the same order."""
    import cvxpy as cp

    CVXPY_ENTRIES.enforce(target.n_states * source.n_states, "Solving with cvxpy", "Abstract the models first.")
    allowed = allowed_entries(target, source)
    matrix = cp.Variable(allowed.shape, nonneg=True)
    terms = []
    for action in np.flatnonzero(target.available.any(axis=0)).tolist():
        states = np.flatnonzero(target.available[:, action])
        rows = matrix if len(states) == target.n_states else matrix[states]
        moves = target.transitions[states * target.n_actions + action]
        source_moves = sp.csr_array(source.transitions[action :: source.n_actions])
        terms.append(cp.sum_squares(rows @ source_moves - moves @ matrix))
        terms.append(reward_weight * cp.sum_squares(rows @ source.rewards[:, action] - target.rewards[states, action]))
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
    import cvxpy as cp

    if solver not in cp.installed_solvers():
        raise InputError(f"cvxpy has no solver {solver!r}; choose from {', '.join(cp.installed_solvers())}.")
    problem, variable = cvxpy_problem(target, source, reward_weight, constraints)
    try:
        problem.solve(solver=solver, canon_backend=CANON_BACKEND)
    except cp.SolverError as error:
        raise ConvergenceError(f"{solver} failed ({error}); try another `solver`.") from None
    if problem.status.startswith("infeasible"):
        raise InputError("No map meets the constraints, since each row must also be a distribution; loosen them.")
    if problem.status != "optimal":
        raise ConvergenceError(f"{solver} stopped with the status {problem.status!r}; try another `solver`.")
    matrix: Floats = np.maximum(variable.value, 0) * allowed_entries(target, source)
    matrix /= matrix.sum(axis=1, keepdims=True)
    return matrix
