"""Linear equations for the values of one policy, for chains that mix too slowly for sweeps.

Small systems are solved densely. For large ones BiCGSTAB is tried first, which suits a few slow modes in a chain that
is otherwise well mixed. Where it stalls, the chain is usually long or flat, and then sparse LU has little fill.
"""

import numpy as np
import scipy.sparse as sp

from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Floats, add_work, interruptibly, kernel, report

DENSE_STATES = 100
"""Up to this many states, solving a policy's equations outright costs less than sweeping."""

_KRYLOV_STEPS = 100
_SWEEPS_A_FACTORING = 1000  # What sparse LU costs, roughly, where it is affordable at all.
_WIDEST_FRONT = 4000  # LU ends in a dense block about as wide as the graph.


def dense_values(table: Table, rows: Indices) -> Floats:
    """The values of a policy on a small table. Its work counts as a backup of each state."""
    matrix, rewards = np.zeros((len(rows), len(rows))), np.empty(len(rows))
    _write_equations(*table.arrays[1:], table.discount, rows, matrix, rewards)
    add_work(len(rows))
    return np.asarray(np.linalg.solve(matrix, rewards), np.float64)


class Equations:
    """Solves a run of similar sparse systems, and remembers which method suits them."""

    def __init__(self) -> None:
        self._direct, self._steps = False, _KRYLOV_STEPS
        self.singular = False  # Whether the last system was, as far as float64 can tell.

    def policy_values(self, table: Table, rows: Indices, v: Floats, target: float, sweeps: float = np.inf) -> Floats:
        """Values nearer to the policy's own than `v`, if possible with residuals within `target`."""
        moves = table.moves()[rows]
        matrix = sp.eye_array(len(rows), format="csr") - table.discount * moves
        return self.solve(matrix, table.rewards[rows], v, target, sweeps)

    def solve(self, matrix: sp.csr_array, right: Floats, guess: Floats, target: float, sweeps: float) -> Floats:
        """Improve on `guess`, or return it. `sweeps` is what the caller would spend without us."""
        residual, self.singular = right - matrix @ guess, False
        size = float(np.abs(residual).max())
        if size <= target:
            return guess
        residual /= size  # BiCGSTAB tests for a breakdown in absolute terms.
        step = np.zeros(len(right))
        if not self._direct and len(right) > DENSE_STATES:
            step, reached = self._krylov(matrix, residual, max(target / size, 1e-12))
            if reached or sweeps < _SWEEPS_A_FACTORING:
                return guess + size * step if step.any() else guess
            self._steps = min(2 * self._steps, 100 * _KRYLOV_STEPS)
        self._direct = False
        if sweeps >= _SWEEPS_A_FACTORING and _front(matrix) <= _WIDEST_FRONT:
            direct = _factored(matrix, residual)
            self.singular = direct is None
            if direct is not None:
                step, self._direct = direct, True
        return guess + size * step if step.any() else guess

    def _krylov(self, matrix: sp.csr_array, right: Floats, reduction: float) -> tuple[Floats, bool]:
        """A solution, or zero if it is no better, and whether it is good enough."""
        from scipy.sparse.linalg import bicgstab

        def count(_: Floats) -> None:
            add_work(2 * len(right))
            report("Solving")

        # From zero, a residual in few states makes the method break down; a faint irregular start prevents that.
        start = np.cos(np.arange(len(right))) * 1e-3 * np.linalg.norm(right) / np.sqrt(len(right))
        with np.errstate(all="ignore"):
            step, _ = bicgstab(matrix, right, start, rtol=reduction / 4, maxiter=self._steps, callback=count)
            left = np.abs(right - matrix @ step).max()
        return (step, bool(left <= max(reduction, 1e-3))) if left < 1 else (np.zeros(len(right)), False)


def _factored(matrix: sp.csr_array, right: Floats) -> Floats | None:
    """The solution by sparse LU, or None if the matrix is singular."""
    from scipy.sparse.linalg import splu

    add_work(matrix.shape[0])
    report("Solving")
    try:
        solution = interruptibly(lambda: splu(matrix.tocsc(), panel_size=4, relax=1).solve(right))
    except RuntimeError:
        return None
    return solution if np.isfinite(solution).all() else None


def _front(matrix: sp.csr_array) -> int:
    """An estimate of the widest dense block in the LU factors: small for trees, cycles, chains and flat grids."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    n_states = matrix.shape[0]
    if (surplus := min(n_states, matrix.nnz - 2 * n_states)) <= _WIDEST_FRONT:
        return int(surplus)
    links = sp.csr_array(abs(matrix) + abs(matrix.T))
    plain = np.flatnonzero(np.diff(links.indptr) <= 10 * np.sqrt(n_states))  # A hub adds only one to the front.
    if len(plain) < n_states / 2:
        return n_states
    links = links[plain][:, plain]
    place, pairs = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True)), links.tocoo()
    return int(np.abs(place[pairs.row] - place[pairs.col]).max(initial=0)) + n_states - len(plain)


@kernel
def _write_equations(
    starts: Indices,
    successors: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    rows: Indices,
    matrix: Floats,
    right: Floats,
) -> None:
    for state in range(len(rows)):
        matrix[state, state], right[state] = 1.0, rewards[rows[state]]
        for entry in range(starts[rows[state]], starts[rows[state] + 1]):
            matrix[state, successors[entry]] -= discount * probabilities[entry]
