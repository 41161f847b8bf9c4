"""The result of a search from the start."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abstraction.core import Solution, Stage, States
from abstraction.factored.enumeration.batch import Batch, Layout
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.factored.search.lao import WORK, Search
from abstraction.runtime import Floats, Ints, SizeLimitError, count_text, limits

_BRIEF_SHARE = 25
_MOST_STARTS = 100_000


def solve_by_search(model: Network, tol: float | None, briefly: bool) -> Solution:
    """Returns the solution from the start. A search that nobody asked for by name gives up sooner."""
    if (n_starts := model.start.count(model.space.everything)) > _MOST_STARTS:
        raise SizeLimitError(
            f"A search takes at most {_MOST_STARTS:,} start states, not {count_text(n_starts)}; "
            "give more features a value in `start`."
        )
    search, (starts, probabilities) = Search(model, tol), model.start.support(model.space.everything)
    values = search.answers(starts, model.horizon, WORK.value // (_BRIEF_SHARE if briefly else 1))[1]
    return SearchedSolution(model, search, float(probabilities @ values), search.error_bound, search.n_expanded)


@dataclass(frozen=True, eq=False, repr=False)
class SearchedSolution(Solution):
    """An optimal policy that is worked out only where it goes from the start.

    Asked about any other state, it first searches from there. So every answer is optimal, within `error_bound`, and one
    that is out of reach raises SizeLimitError. The arrays ask about all enumerated states.

    Attributes:
        n_expanded: The number of states that the search from the start expanded.
    """

    model: Network
    search: Search
    from_start: float
    error_bound: float
    n_expanded: int
    is_optimal = True

    @cached_property
    def start_value(self) -> float:
        return self.from_start

    def action_values(self, states: States, steps_to_go: int | None = None) -> Floats:
        return self._q(self.model.codes(states), self._checked_steps(steps_to_go))

    def details(self) -> dict[str, Any]:
        return {"states": self.n_expanded}

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        return self.search.answers(self.model.codes(states), steps_to_go, WORK.value)[0]

    def _actions(self, steps_to_go: int | None) -> Ints:
        return self.search.answers(self.model.listed_codes, steps_to_go, WORK.value)[0]

    def _values(self, steps_to_go: int | None) -> Floats:
        return self.search.answers(self.model.listed_codes, steps_to_go, WORK.value)[1]

    def _stage(self, steps_to_go: int | None) -> Stage:
        q = self._q(self.model.listed_codes, steps_to_go)
        return Stage(self.values_at(steps_to_go), q, self.policy_at(steps_to_go))

    def _q(self, states: Codes, steps_to_go: int | None) -> Floats:
        layout, found = Layout(self.model), [np.empty((0, self.model.n_actions))]
        keys = layout.packing.pack(states)
        while len(keys):
            batch = Batch(layout, keys[: layout.batch_size])
            q, keys = batch.rewards.copy(), keys[len(batch) :]
            if steps_to_go != 1 and batch.n_transitions and self.model.discount:
                limits.CELLS.enforce(batch.n_transitions * len(states), "Finding these action values")
                nexts, probabilities = map(np.concatenate, zip(*batch.successors(), strict=True))
                later = self.search.answers(layout.packing.unpack(nexts), steps_to_go and steps_to_go - 1, WORK.value)[
                    1
                ]
                pairs = np.repeat(np.arange(q.size), batch.counts.ravel().astype(np.int64))
                q += self.model.discount * np.bincount(pairs, probabilities * later, q.size).reshape(q.shape)
            found.append(np.where(batch.available, q, -np.inf))
        return np.concatenate(found)
