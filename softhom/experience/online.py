"""Learning a soft map from a stream of steps: the paper's online update, with its sign corrected."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from abstraction import InputError, Model, precise
from abstraction.learning import as_array
from abstraction.runtime import Floats, checked_count
from softhom.experience.batch import checked_positive, listed_source, minimised
from softhom.experience.encoding import Features, Tabular, choose_encoding
from softhom.experience.learned_map import LearnedMap
from softhom.experience.objective import Objective, SourceTables, smoother
from softhom.experience.steps import Experience, distinct_observations, from_columns

_ADAM_RATE, _MOMENTUM, _DECAY = 0.07, 0.9, 0.999
_SURPRISE = 3  # A reward this many times the range so far shows that the earlier ones were noise.

_Step = tuple[Any, ...]


class OnlineLearner:
    """Learns a map onto `source` from steps fed one at a time, in bounded memory.

    Args:
        source: A model with the target's actions.
        features: As for `learn`.
        reward_weight: As for `learn`.
        step_size: Take plain gradient steps of this size. By default Adam sets the steps.
        batch_size: The number of steps whose gradients are averaged in one update.
        warm_up: The number of steps that set the scale of the features before the first update.
        memory: The number of first steps that are kept. Each time they have doubled, the map is fitted to them afresh,
            because small steps are slow to leave the uniform map. With 0, as in the paper, each step is used once.
    """

    def __init__(
        self,
        source: Model,
        *,
        features: Features = None,
        reward_weight: float = 0.12,
        step_size: float | None = None,
        batch_size: int = 50,
        warm_up: int = 500,
        memory: int = 4000,
    ) -> None:
        self._source = listed_source(source)
        self._tables, self._q, self._features = SourceTables(self._source), precise(self._source).q, features
        self._reward_weight = checked_positive(reward_weight, "reward_weight")
        self._step_size = None if step_size is None else checked_positive(step_size, "step_size")
        self._batch_size, self._warm_up = checked_count(batch_size, "batch_size"), checked_count(warm_up, "warm_up")
        self._memory, self._next_fit = checked_count(memory, "memory", least=0), self._warm_up
        self._waiting: list[_Step] = []
        self._kept: list[_Step] = []
        self._samples, self._updates, self._error = 0, 0, 0.0

    def update(
        self, observation: Any, action: Hashable, reward: float, next_observation: Any, terminated: bool = False
    ) -> None:
        """Take in one step. `action` is a number, or one of the source's names."""
        self._waiting.append((as_array(observation), action, reward, as_array(next_observation), terminated))
        if len(self._waiting) < (self._batch_size if self._samples else self._warm_up):
            return
        waiting, self._waiting = self._waiting, []  # A bad step spoils its batch, but not the learner.
        steps = _gathered(waiting)
        if not self._samples:
            self._begin(steps)
        for first in range(0, len(steps), self._batch_size):
            self._descend(steps[first : first + self._batch_size])
        if self._next_fit <= self._memory:
            self._kept += waiting
            if len(self._kept) >= self._next_fit:
                self._refit()

    @property
    def map(self) -> LearnedMap:
        """The map so far, frozen: later steps do not change it."""
        if not self._samples:
            raise InputError(f"The first update comes after {self._warm_up} steps; feed more, or lower warm_up.")
        weights, actions = self._smooth(self._state[0]), self._source.actions
        return LearnedMap(weights, self._encoding, self._q, actions, self._shape, (), self._samples, self._error)

    def _begin(self, steps: Experience) -> None:
        self._encoding = choose_encoding(self._features, distinct_observations(steps)[0])
        self._shape, self._rewards = steps.observations.shape[1:], _RewardScale(self._tables, steps.rewards)
        self._state = np.zeros((3, self._source.n_states, self._encoding.size))  # θ unblurred, and Adam's averages.
        self._smooth: Callable[[Floats], Floats] = (
            np.array if self._step_size else smoother(self._tables, self._encoding)
        )

    def _descend(self, steps: Experience) -> None:
        if (shape := steps.observations.shape[1:]) != self._shape:
            raise InputError(f"The observations now have shape {shape}; give the same parts at every step.")
        if steps.rewards.max() - self._rewards.low > _SURPRISE * self._rewards.span:
            self._state[:], self._updates = 0, 0
        self._rewards.include(steps.rewards)
        if objective := self._objective(steps):
            self._error, gradient = objective(self._smooth(self._state[0]))
            gradient = self._smooth(gradient)
            self._state[0] -= self._adam(gradient) if self._step_size is None else self._step_size * gradient / 2
        self._samples += len(steps)

    def _refit(self) -> None:
        if objective := self._objective(_gathered(self._kept)):
            self._state[0] = minimised(objective, self._smooth, self._encoding)
        self._next_fit *= 2
        if self._next_fit > self._memory:
            self._kept.clear()

    def _objective(self, steps: Experience) -> Objective | None:
        """The error on these steps, or None while no two rewards have differed."""
        seen, states, arrivals = distinct_observations(steps)
        if isinstance(self._encoding, Tabular):
            self._encoding = self._encoding.including(seen)
            self._state = np.pad(self._state, [(0, 0), (0, 0), (0, self._encoding.size - self._state.shape[2])])
        features, actions, scale = self._encoding(seen), steps.action_numbers(self._source.actions), self._rewards
        if not scale.span:
            return None
        rewards, weight = (steps.rewards - scale.low) / scale.span, self._reward_weight * scale.span**2 / scale.variance
        return Objective(self._tables, features, states, actions, rewards, arrivals, weight)

    def _adam(self, gradient: Floats) -> Floats:
        _, mean, square = self._state
        self._updates += 1
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _DECAY) * (gradient**2 - square)
        size = np.sqrt(square / (1 - _DECAY**self._updates)) + 1e-12
        return np.asarray(_ADAM_RATE * mean / (1 - _MOMENTUM**self._updates) / size)


class _RewardScale:
    """The range and the variance of the rewards so far."""

    def __init__(self, source: SourceTables, first: Floats) -> None:
        self.low, self.high = source.reward_range(first)
        self._origin, self._sums = first[0], np.zeros(3)  # The origin keeps the sum of squares accurate.
        self.include(first)

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def variance(self) -> float:
        count, total, squares = self._sums
        return float(squares / count - (total / count) ** 2)

    def include(self, rewards: Floats) -> None:
        if not self.span:
            self.low = min(self.low, float(rewards.min()))
        self.high, shifted = max(self.high, float(rewards.max())), rewards - self._origin
        self._sums += len(shifted), shifted.sum(), shifted @ shifted


def _gathered(steps: Iterable[_Step]) -> Experience:
    return from_columns(*zip(*steps, strict=True))
