"""The values of one policy, from its linear equations (I − γP)V = R."""

from collections.abc import Callable

import numpy as np

from abstraction.planning.methods.elimination import factored
from abstraction.planning.methods.sweep import largest, policy_sweep
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Floats, add_work, report, uncounted

DENSE_STATES = 100
"""Up to this many states, solving a policy's equations outright costs less than sweeping."""

_EFFORTS = (32, 64, 128, 256, 512, 1024)
_QUICK = 0.01  # Iterative refinement goes on for as long as each step leaves less than this share of the residual.


def policy_values(table: Table, rows: Indices, v: Floats, target: float) -> Floats:
    """Returns the values of a policy with residuals within `target` or round-off, or else the best found from `v`.

    Incomplete LU often solves the equations in a few steps of iterative refinement, and otherwise preconditions
    BiCGSTAB. If that falls short too, both get twice the effort. At discount 1 the policy must be proper.
    """
    chain = table.following(rows)
    if len(v) <= DENSE_STATES:
        return _dense_values(chain, v)
    residual = policy_sweep(chain, v)[0] - v
    size = largest(residual)

    def is_solved() -> bool:
        return size <= max(target, chain.noise(largest(v)))

    def take(step: Floats) -> float:
        """Take the step if it helps. Returns the share of the residual that it leaves."""
        nonlocal v, residual, size
        left = policy_sweep(chain, tried := v + step)[0] - tried
        if (share := largest(left) / size) < 1:
            v, residual, size = tried, left, largest(left)
        return share

    for effort in _EFFORTS:
        if is_solved():
            break
        solve = factored(chain, effort)
        while not is_solved() and take(solve(residual)) < _QUICK:
            pass
        if not is_solved():  # BiCGSTAB tests for a breakdown in absolute terms.
            take(size * _bicgstab(chain, solve, residual / size, target / size, effort // 2))
    return v


def _dense_values(chain: Table, otherwise: Floats) -> Floats:
    _, starts, successors, probabilities, rewards = chain.arrays
    matrix, states = np.eye(len(rewards)), np.arange(len(rewards)).repeat(starts[1:] - starts[:-1])
    np.subtract.at(matrix, (states, successors), chain.discount * probabilities)
    add_work(len(rewards))
    try:
        return np.asarray(np.linalg.solve(matrix, rewards), np.float64)
    except np.linalg.LinAlgError:  # At discount 1, the policy ends too rarely for float64.
        return otherwise


def _bicgstab(chain: Table, solve: Callable[[Floats], Floats], right: Floats, share: float, steps: int) -> Floats:
    with uncounted():
        from scipy.sparse.linalg import LinearOperator, bicgstab

    moves = chain.moves()

    def apply(x: Floats) -> Floats:
        add_work(len(x))
        report("Solving")
        product: Floats = x - chain.discount * (moves @ x)
        return product

    matrix, inverse = (LinearOperator(moves.shape, function, dtype=float) for function in (apply, solve))
    with np.errstate(all="ignore"):
        step: Floats = bicgstab(matrix, right, rtol=max(share / 2, 1e-13), maxiter=steps, M=inverse)[0]
    return step
