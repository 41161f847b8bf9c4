"""The game on pairs of states whose value is the metric: one player picks the action, and the other the coupling.

Its backup T is a γ-contraction, so any d gives ‖Td − d*‖ ≤ γ‖Td − d‖/(1 − γ). That test alone ends the search. Between
backups we jump to the value of the latest actions and couplings, which takes no transport, and saves most backups.
"""

import numpy as np
import scipy.sparse as sp

from abstraction.metric.transport import Couplings, Pairs, Side, Tree, back_up
from abstraction.runtime import CELLS, Floats, Ints, Limit, add_work, report

PAIRS = Limit("MDP_TRANSFER_MAX_PAIRS", 20_000_000, "pairs of states")
ARCS = Limit("MDP_TRANSFER_MAX_ARCS", 10_000_000_000, "transport arcs a sweep")
ADVICE = 'Take distances on the smaller model abstract(mdp, "model").mdp, or use epsilon with another scheme.'

_TASK = "Bisimulation distances"
_ARCS_PER_CALL = 2_000_000
_PATIENCE = 25


class PairGame:
    """The pairs of a state of `left` and a state of `right`. Give the same side twice for distances in one model."""

    def __init__(self, left: Side, right: Side, n_actions: int, discount: float) -> None:
        self.left, self.right, self.discount = left, right, discount
        lengths = [np.diff(side.starts).reshape(-1, n_actions) for side in (left, right)]
        self.shape = rows, columns = len(lengths[0]), len(lengths[1])
        symmetric = left is right
        left_width, right_width = (length.max(axis=1) for length in lengths)
        share = 2 if symmetric else 1
        ARCS.enforce(int(lengths[0].sum(axis=0) @ lengths[1].sum(axis=0)) // share, "The metric", ADVICE)
        n_slots = int(left_width.sum()) * columns + int(right_width.sum()) * rows
        CELLS.enforce((n_slots + rows * columns * n_actions) // share, "The metric", ADVICE)

        first, second = np.triu_indices(rows) if symmetric else np.divmod(np.arange(rows * columns), columns)
        states = np.arange(rows)
        offsets = states * columns - (states * (states + 1) // 2 if symmetric else 0)
        self.pairs = Pairs(first.astype(np.int32), second.astype(np.int32), offsets, symmetric)
        self.n_pairs = len(first)
        slots = np.concatenate([[0], np.cumsum(left_width[first] + right_width[second] - 1)])
        self.couplings = Couplings(
            np.zeros(self.n_pairs, np.int32),
            np.zeros(self.n_pairs),
            slots,
            np.zeros(slots[-1], np.int32),
            np.zeros(slots[-1]),
        )
        self._ceilings = np.full((self.n_pairs, n_actions), np.inf)
        self._last = np.zeros(self.n_pairs)
        self._tree = _room(int(left_width.max()), int(right_width.max()))
        arcs = np.cumsum(left_width[first] * right_width[second]) * n_actions
        self._cuts: Ints = np.unique([0, *np.searchsorted(arcs, np.arange(0, arcs[-1], _ARCS_PER_CALL)), len(arcs)])

    def after(self, horizon: int, tol: float) -> Floats:
        """The distances with `horizon` steps to go."""
        reach = effective_steps(self.discount, horizon)
        d = np.zeros(self.n_pairs)
        for step in range(1, horizon + 1):
            report(_TASK, step - 1, horizon)
            d, change = self._backup(d, tol / (2 * reach))
            if change * self.discount * effective_steps(self.discount, horizon - step) <= tol / 2:
                break
        return self._matrix(d)

    def fixed_point(self, tol: float) -> Floats:
        """The distances without a horizon."""
        slack = tol * (1 - self.discount) / 4
        d, _ = self._backup(np.zeros(self.n_pairs), slack)
        record, stalled = np.inf, 0
        while True:
            d, change = self._backup(d, slack)
            if self.discount * change <= 2 * slack:
                return self._matrix(d)
            record, stalled = (change, 0) if change <= record / 2 else (record, stalled + 1)
            # Jumps can cycle in a game. Plain backups cannot, so they take over until the change has halved.
            if stalled < _PATIENCE:
                d = self._jump(d, max(change / 1000, slack))

    def _backup(self, d: Floats, slack: float) -> tuple[Floats, float]:
        """Td, and its largest difference from d."""
        self._ceilings += self.discount * (d - self._last).max()
        self._last, new = d, np.empty(self.n_pairs)
        model = self.left, self.right, self.pairs, self.discount
        for begin, end in zip(self._cuts[:-1], self._cuts[1:], strict=True):
            back_up(begin, end, *model, slack, d, new, self._ceilings, self.couplings, self._tree)
            report(_TASK, end, self.n_pairs)
        add_work(backups=self._ceilings.size)
        return new, float(np.abs(new - d).max())

    def _jump(self, d: Floats, residual: float) -> Floats:
        """Move d toward the solution of d = gaps + γ·couplings·d, until that holds within `residual`."""
        _, gaps, starts, pairs, probabilities = self.couplings
        # With int32 starts SciPy shares our arrays, where it would otherwise widen a copy.
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        moves = sp.csr_array((probabilities, pairs, starts), shape=(self.n_pairs, self.n_pairs))
        previous = None
        for _ in range(200):
            step = gaps + self.discount * (moves @ d) - d
            d = d + step
            if np.abs(step).max() <= residual:
                break
            if previous is not None:
                rate = step @ previous / (previous @ previous)
                # Once the steps shrink as a geometric series, add all the rest of it.
                if 0 < rate < 1 and np.linalg.norm(step - rate * previous) < (1 - rate) / 2 * np.linalg.norm(step):
                    d, previous = d + step * rate / (1 - rate), None
                    continue
            previous = step
        return np.maximum(d, 0)

    def _matrix(self, d: Floats) -> Floats:
        matrix = np.empty(self.shape)
        matrix[self.pairs.first, self.pairs.second] = d
        if self.pairs.symmetric:
            matrix[self.pairs.second, self.pairs.first] = d
        return matrix


def effective_steps(discount: float, horizon: int | None) -> float:
    """The value of being paid 1 at every step."""
    if horizon is None:
        return 1 / (1 - discount)
    return horizon if discount == 1 else (1 - discount**horizon) / (1 - discount)


def _room(m: int, n: int) -> Tree:
    masses, flows, prices = np.zeros((3, m + n))
    parents, depths, path = np.zeros((3, m + n), np.int64)
    return Tree(np.zeros(m * n), masses, parents, flows, prices, depths, path)
