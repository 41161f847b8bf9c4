"""Steps of a model, one at a time. Models sample many at once for little more, so draws are made ahead and kept."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from abstraction import Model
from abstraction.core import States
from abstraction.runtime import Bools

_LARGEST_BATCH = 512
_MOST_KEPT = 2_000_000  # Feature values.


class Sampler:
    """A state here is a tuple of feature values if the model knows its features' values, and otherwise a number."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.names = None if model.feature_values is None else model.feature_names
        self._facts: dict[Hashable, tuple[Bools, bool]] = {}
        self.forget()

    def forget(self) -> None:
        """Drops the draws that were made ahead, as a new seed demands. Returns nothing."""
        self._ahead: dict[Hashable, list[Any]] = {}
        self._drawn: dict[Hashable, int] = {}
        self._kept = 0

    def own(self, states: States) -> list[Any]:
        """Returns states of the model in the sampler's form."""
        if self.names is None:
            return list(self.model.state_numbers(states).tolist())
        table: Any = states if tuple(getattr(states, "columns", [None])) == self.names else self.model.states(states)
        return list(map(tuple, table.to_numpy(object)))

    def named(self, state: Any) -> Any:
        """Returns one state as the model takes it."""
        return state if self.names is None else dict(zip(self.names, state, strict=True))

    def facts(self, state: Any) -> tuple[Bools, bool]:
        """Returns the legal actions, and whether the state is terminal."""
        if state not in self._facts:
            named = self.named(state)
            self._facts[state] = self.model.legal(named)[0], bool(self.model.is_terminal(named)[0])
        return self._facts[state]

    def start(self, rng: np.random.Generator) -> Any:
        """Returns a start state."""
        if not self._ahead.get("start"):
            n = self._batch("start")
            self._ahead["start"] = self.own(self.model.sample_start(n, rng))
        return self._ahead["start"].pop()

    def step(self, state: Any, action: int, rng: np.random.Generator) -> Any:
        """Returns the next state, the reward, and whether the episode ended."""
        if not self._ahead.get(pair := (state, action)):
            n, copies = self._batch(pair), self.named(state)
            if n > 1:
                copies = np.full(n, state) if self.names is None else self.model.states(copies).iloc[[0] * n]
            states, rewards, ended = self.model.step(copies, action, rng)
            self._ahead[pair] = list(zip(self.own(states), rewards.tolist(), ended.tolist(), strict=True))
        return self._ahead[pair].pop()

    def _batch(self, key: Hashable) -> int:
        """The more often a draw is asked for, the more are made at once."""
        if self._kept > _MOST_KEPT:
            self.forget()
            self._facts.clear()
        n = self._drawn[key] = min(8 * self._drawn.get(key, 0) or 1, _LARGEST_BATCH)
        self._kept += n * (4 + len(self.names or ()))
        return n
