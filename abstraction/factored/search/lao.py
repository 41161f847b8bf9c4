"""LAO*: solve the optimistic table, expand the states that its policy leads out to, and repeat until there are none.

The policy then earns the optimistic value in the true model, so it is optimal wherever it goes.

Reference: Hansen and Zilberstein, LAO*: A Heuristic Search Algorithm that Finds Solutions with Loops, 2001.
"""

from collections.abc import Iterator

import numpy as np

from abstraction.core import Solution
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.factored.search.envelope import Envelope
from abstraction.runtime import Floats, Ints, Limit, SizeLimitError, UnboundedValueError, report

WORK = Limit("MDP_TRANSFER_MAX_SEARCH_WORK", 10_000_000_000, "operations")

_STAGES_WITHOUT_HORIZON = 100
_STAGE_COST = 20_000


class Search:
    """Settles states on request. What is settled keeps its action, so answers agree whatever is asked later."""

    def __init__(self, model: Network, tol: float | None) -> None:
        self._envelope, self._n_actions, self._tol = Envelope(model), model.n_actions, tol
        self._settled: dict[int | None, dict[int, tuple[int, float]]] = {}
        self.error_bound = 0.0

    @property
    def n_expanded(self) -> int:
        return len(self._envelope.expanded)

    def answers(self, states: Codes, steps_to_go: int | None, most_work: int) -> tuple[Ints, Floats]:
        """Returns an optimal action and the optimal value of each state."""
        blocks, which = np.unique(self._envelope.blocks(states), return_inverse=True)
        settled = self._settled.setdefault(steps_to_go, {})
        if unsettled := [block for block in blocks.tolist() if block not in settled]:
            self._settle(np.array(unsettled), steps_to_go, most_work)
        found = np.array([settled[block] for block in blocks.tolist()]).reshape(-1, 2)[which]
        return found[:, 0].astype(np.int64), found[:, 1]

    def _settle(self, roots: Ints, horizon: int | None, most_work: int) -> None:
        envelope, tips = self._envelope, np.setdiff1d(roots, self._envelope.expanded)
        work = -envelope.cost

        def afford(cost: int) -> None:
            if work + cost > most_work:
                raise SizeLimitError(
                    f"Searching this model takes more than {most_work:,} {WORK.unit}. "
                    f"To lift the limit, set the environment variable {WORK.setting}."
                )

        while True:
            report("Searching from the start", self.n_expanded)
            envelope.expand(tips, afford)
            afford(envelope.cost)
            table = envelope.table(horizon)
            work += (table.transitions.nnz + table.rewards.size + _STAGE_COST) * (horizon or _STAGES_WITHOUT_HORIZON)
            afford(envelope.cost)
            try:
                best = table.solve(self._tol)
            except UnboundedValueError:
                raise SizeLimitError(
                    "Searching this model needs a finite bound on its values; give a horizon."
                ) from None
            visits = list(self._follow(best, roots, horizon))
            if not len(tips := np.unique(np.concatenate([outside for *_, outside in visits]))):
                break
        if not self.error_bound:  # Later searches must be as accurate, so this leaves them room.
            self._tol = self.error_bound = self._tol or max(best.error_bound, min(1e-9 * table.reward_scale, 1e-6))
        for steps_to_go, places, _ in visits:
            found = zip(
                best.policy_at(steps_to_go)[places].tolist(), best.values_at(steps_to_go)[places].tolist(), strict=True
            )
            new = dict(zip(envelope.expanded[places].tolist(), found, strict=True))
            self._settled.setdefault(steps_to_go, {}).update(new | self._settled.get(steps_to_go, {}))

    def _follow(self, best: Solution, roots: Ints, horizon: int | None) -> Iterator[tuple[int | None, Ints, Ints]]:
        """For each step of the policy: the steps to go, the states of the table that it is in, and the other blocks."""
        envelope, blocks, steps_to_go = self._envelope, roots, horizon
        all_places, unseen = np.full(envelope.n_blocks, -1), np.ones(envelope.n_blocks, bool)
        all_places[envelope.expanded] = np.arange(len(envelope.expanded))
        while len(blocks) and steps_to_go != 0:
            places = all_places[blocks]
            yield steps_to_go, (inside := places[places >= 0]), blocks[places < 0]
            if steps_to_go is None:
                unseen[blocks] = False
            rows = envelope.moves[inside * self._n_actions + best.policy_at(steps_to_go)[inside]]
            blocks, steps_to_go = np.unique(rows.indices[unseen[rows.indices]]), steps_to_go and steps_to_go - 1
