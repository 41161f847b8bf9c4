"""The objective Σ_a ‖F T'_a − T_a F‖² + ‖F O' − O‖² over row-stochastic F, without its Kronecker matrix.

O and O' are outputs of the target's and the source's states: in the paper, the rewards. Pairs that are illegal in the
target leave the sum, and f_s is zero on source states that lack an action legal in s.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, InputError, Model
from abstraction.runtime import Bools, Floats, Limit, add_work, count_text
from softhom.programme.kernels import frank_wolfe_gap, subtract_target

MAP_ENTRIES = Limit("MDP_TRANSFER_MAX_MAP_ENTRIES", 100_000_000, "map entries")

_STEEP = 30  # With a smaller sum of squared outputs, the diagonal is preconditioner enough.
_CHUNK_CELLS = 2**15  # Residuals are formed a few rows at a time, so that they never leave the cache.
_DENSE_SHARE = 1 / 40  # A source with more of its table filled is multiplied faster as a dense array.


def check_size(target: Model, source: MDP, remedy: str = "Abstract the models first, or use softhom.fit.") -> None:
    sizes = f"{count_text(target.n_listed)} states onto {source.n_states:,}"
    MAP_ENTRIES.enforce(target.n_listed * source.n_states, f"A dense map from {sizes}", remedy)


def residual_sizes(target: MDP, source: MDP, matrix: sp.csr_array) -> tuple[Floats, Floats]:
    """Returns |ε_R| and ‖ε_T‖₁, with the end of an episode as one more state. Both are (S, A), and 0 where illegal."""
    distances = np.abs(matrix @ source.ends - target.ends)
    for action in range(target.n_actions):
        pairs = slice(action, None, target.n_actions)
        distances[:, action] += abs(matrix @ source.transitions[pairs] - target.transitions[pairs] @ matrix).sum(axis=1)
    return np.abs(matrix @ source.rewards - target.rewards) * target.available, distances * target.available


def allowed_entries(target: MDP, source: MDP) -> Bools:
    """Returns which source states offer every action that is legal in each target state, (S, X)."""
    check_size(target, source)
    if source.available.all():
        return np.broadcast_to(True, (target.n_states, source.n_states))
    allowed: Bools = target.available.astype(np.float32) @ ~source.available.T == 0
    if not (possible := allowed.any(axis=1)).all():
        raise InputError(
            f"No source state offers all the actions that are legal in the target's "
            f"{target.describe_state(int(possible.argmin()))}; choose another source, or use softhom.fit."
        )
    return allowed


class Quadratic(ABC):
    """A sum of squares over matrices whose rows are distributions."""

    @abstractmethod
    def __call__(self, matrix: Floats, gradient: Floats) -> float:
        """The sum at `matrix`. Half its gradient is written to `gradient`."""

    @cached_property
    @abstractmethod
    def preconditioner(self) -> Floats:
        """About 1 / the Hessian's diagonal, and 0 for the entries that must stay 0."""

    @cached_property
    def steep(self) -> Floats:
        """A direction u, left out of the preconditioner, along which each row has the curvature u·uᵀ; or no entries."""
        return np.zeros(0)

    @property
    def metric(self) -> tuple[Floats, Floats]:
        return self.preconditioner, self.steep

    def gap(self, matrix: Floats, gradient: Floats, value: float) -> float:
        """Returns a bound on value − optimum. By convexity the optimum is above the tangent, and it is at least 0."""
        return min(value, 2 * frank_wolfe_gap(matrix, gradient, self.preconditioner))


class Objective(Quadratic):
    """The programme for two models whose actions are in the same order.

    `counted` says which entries of `outputs` are in the sum; by default, all. `allowed` says which entries of the map
    may be positive; by default, `allowed_entries`.
    """

    def __init__(
        self,
        target: MDP,
        source: MDP,
        outputs: Floats,
        source_outputs: Floats,
        counted: Bools | None = None,
        allowed: Bools | None = None,
    ) -> None:
        self.target, self.source = target, source
        self.allowed = allowed_entries(target, source) if allowed is None else allowed
        # Rows of F sum to 1, so a common shift changes nothing. Without it the outputs would look too steep.
        centre = np.median(source_outputs, axis=0)
        self.outputs, self.source_outputs = np.ascontiguousarray(outputs - centre), source_outputs - centre
        self.counted = np.ones(outputs.shape, bool) if counted is None else counted.copy()
        n_source, n_actions = source.rewards.shape
        table = source.transitions
        self._predictor: Any
        if table.nnz >= _DENSE_SHARE * n_source * n_actions * n_source:
            self._predictor = np.hstack([table.toarray().reshape(n_source, -1), self.source_outputs])
            self._predictor_back = np.ascontiguousarray(self._predictor.T)
        else:
            self._predictor = sp.hstack([table.reshape((n_source, -1)), sp.csr_array(self.source_outputs)], "csr")
            self._predictor_back = self._predictor.T
        self._chunk = max(_CHUNK_CELLS // (n_actions * n_source), 64)

    @classmethod
    def of_rewards(cls, target: MDP, source: MDP, reward_weight: float) -> Self:
        root = reward_weight**0.5
        return cls(target, source, root * target.rewards, root * source.rewards, target.available)

    def __call__(self, matrix: Floats, gradient: Floats) -> float:
        wanted, total = (*self.target.rows, self.target.available, self.outputs, self.counted), 0.0
        gradient.fill(0)
        for first in range(0, len(matrix), self._chunk):
            part = slice(first, first + self._chunk)
            errors = np.ascontiguousarray(matrix[part] @ self._predictor)
            subtract_target(*wanted, first, matrix, errors, gradient)
            gradient[part] += errors @ self._predictor_back
            total += np.vdot(errors, errors)
        add_work(backups=2 * matrix.size * self.target.n_actions)  # Each column of F goes through the table and back.
        return float(total)

    def uniform(self) -> Floats:
        """Returns the map that spreads each state evenly over the source states that it may use."""
        matrix: Floats = self.allowed / self.allowed.sum(axis=1, keepdims=True)
        return matrix

    @cached_property
    def steep(self) -> Floats:
        # Large rewards make one direction far steeper than the rest, which no diagonal can make up for.
        if np.square(self.source_outputs).sum() < _STEEP:
            return np.zeros(0)
        directions, sizes, _ = np.linalg.svd(self.source_outputs, full_matrices=False)
        return np.asarray(directions[:, 0] * sizes[0] if sizes[0] ** 2 >= 0.9 * (sizes @ sizes) else np.zeros(0))

    @cached_property
    def preconditioner(self) -> Floats:
        target, source = self.target, self.source
        inflow = np.bincount(target.transitions.indices, target.transitions.data**2, target.n_states)
        outflow = source.transitions.power(2).sum(axis=1).reshape(source.rewards.shape).sum(axis=1)
        steepness = outflow + np.square(self.source_outputs).sum(axis=1) + 0.01
        if len(self.steep):
            steepness = np.maximum(steepness - self.steep**2, outflow + 0.01)
        preconditioner: Floats = self.allowed / np.add.outer(inflow, steepness)
        return preconditioner
