"""Learning a soft map from a stream of steps: the paper's online update, with its sign corrected."""

from collections import deque
from collections.abc import Hashable
from typing import Any

import numpy as np

from abstraction.model import Model, checked_count
from abstraction.planning import solve
from abstraction.runtime.arrays import Floats
from abstraction.runtime.errors import InputError
from softhom.experience.batch import checked_positive, listed_source
from softhom.experience.encoding import Features, Linear, Tabular, choose_encoding
from softhom.experience.learned_map import LearnedMap
from softhom.experience.objective import Objective, SourceTables, smoother
from softhom.experience.steps import Experience, as_array, distinct_observations, from_columns

_ADAM_RATE = 0.07
_REPLAYED = 3  # Earlier steps for each new one.
_SURPRISE = 3
_MOMENTUM, _MEMORY = 0.9, 0.999


class OnlineLearner:
    """Learns a map onto `source` from steps fed one at a time, in constant memory.

    Args:
        source: A model with the target's actions.
        features: As for `learn`.
        reward_weight: As for `learn`.
        step_size: Take plain gradient steps of this size, as the paper does. By default Adam sets the steps.
        batch_size: The number of steps whose gradients are averaged in one update.
        warm_up: The number of steps that set the scale of the features before the first update.
        replay: The number of earlier steps kept, a few of which join each batch. With 0, as in the paper, a step is
            used once, and a walk that lingers in one corner makes the map forget the rest.
        seed: Seeds the choice of the steps to replay.
    """

    def __init__(
        self,
        source: Model,
        *,
        features: Features = None,
        reward_weight: float = 0.15,
        step_size: float | None = None,
        batch_size: int = 50,
        warm_up: int = 500,
        replay: int = 10_000,
        seed: int = 0,
    ) -> None:
        self._source = listed_source(source)
        self._tables, self._q, self._features = SourceTables(self._source), solve(self._source).q, features
        self._reward_weight = checked_positive(reward_weight, "reward_weight")
        self._step_size = None if step_size is None else checked_positive(step_size, "step_size")
        self._batch_size, self._warm_up = checked_count(batch_size, "batch_size"), checked_count(warm_up, "warm_up")
        self._waiting: list[tuple[Any, ...]] = []
        self._kept: deque[tuple[Any, ...]] = deque(maxlen=checked_count(replay, "replay", least=0))
        self._rng = np.random.default_rng(checked_count(seed, "The seed", least=0))
        self._first: Experience | None = None
        self._encoding: Linear | Tabular
        self._sums = np.zeros(3)  # Of 1, the rewards' distance from the first one, and its square.
        self._samples, self._updates, self._error = 0, 0, 0.0

    def update(
        self, observation: Any, action: Hashable, reward: float, next_observation: Any, terminated: bool = False
    ) -> None:
        """Take in one step. `action` is a number, or one of the source's names."""
        self._waiting.append((as_array(observation), action, reward, as_array(next_observation), terminated))
        if len(self._waiting) < (self._warm_up if self._first is None else self._batch_size):
            return
        waiting, self._waiting = self._waiting, []  # A bad step spoils its batch, but not the learner.
        if self._first is None:
            self._begin(from_columns(*zip(*waiting, strict=True)))
        for first in range(0, len(waiting), self._batch_size):
            new = waiting[first : first + self._batch_size]
            old = (
                [self._kept[i] for i in self._rng.integers(len(self._kept), size=_REPLAYED * len(new))]
                if self._kept
                else []
            )
            self._descend(from_columns(*zip(*new, *old, strict=True)), len(new))
            self._kept.extend(new)

    @property
    def map(self) -> LearnedMap:
        """The map so far, frozen: later steps do not change it."""
        if self._first is None:
            raise InputError(f"The first update comes after {self._warm_up} steps; feed more, or lower warm_up.")
        weights, shape = self._smooth(self._state[0]), self._first.observations.shape[1:]
        return LearnedMap(weights, self._encoding, self._q, self._source.actions, shape, (), self._samples, self._error)

    def _begin(self, steps: Experience) -> None:
        self._encoding = choose_encoding(self._features, distinct_observations(steps)[0])
        self._state = np.zeros(
            (3, self._source.n_states, self._encoding.size)
        )  # θ before its blur, and Adam's two averages.
        self._smooth = smoother(self._tables, self._encoding) if self._step_size is None else np.array
        self._first, (self._low, self._high) = steps, self._tables.reward_range(steps.rewards)

    def _descend(self, steps: Experience, n_new: int) -> None:
        assert self._first is not None
        if (shape := steps.observations.shape[1:]) != self._first.observations.shape[1:]:
            raise InputError(f"The observations now have shape {shape}; give the same parts at every step.")
        seen, states, arrivals = distinct_observations(steps)
        if isinstance(self._encoding, Tabular):
            self._encoding = self._encoding.including(seen)
            self._state = np.pad(self._state, [(0, 0), (0, 0), (0, self._encoding.size - self._state.shape[2])])
        features, actions = self._encoding(seen), steps.action_numbers(self._source.actions)
        self._samples += n_new
        rewards, variance = self._scaled(steps.rewards)
        if variance > 0:  # Until two rewards have differed, nothing shows the goal.
            weight = self._reward_weight / variance
            objective = Objective(self._tables, features, states, actions, rewards, arrivals, weight)
            self._error, gradient = objective(self._smooth(self._state[0]))
            gradient = self._smooth(gradient)
            self._state[0] -= self._adam(gradient) if self._step_size is None else self._step_size * gradient / 2

    def _scaled(self, rewards: Floats) -> tuple[Floats, float]:
        """The rewards on the source's scale, and the variance there of all rewards so far."""
        assert self._first is not None
        shifted = rewards - self._first.rewards[0]  # Keeps the sum of squares accurate.
        self._sums += len(shifted), shifted.sum(), shifted @ shifted
        mean, square = self._sums[1:] / self._sums[0]
        if self._low == self._high:
            self._low = min(self._low, float(rewards.min()))
        if rewards.max() - self._low > _SURPRISE * (self._high - self._low):
            self._state[:], self._updates = 0, 0  # What was learned so far was fitted to noise.
        self._high = max(self._high, float(rewards.max()))
        span = self._high - self._low or 1
        return (rewards - self._low) / span, float(square - mean**2) / span**2

    def _adam(self, gradient: Floats) -> Floats:
        _, mean, square = self._state
        self._updates += 1
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _MEMORY) * (gradient**2 - square)
        size = np.sqrt(square / (1 - _MEMORY**self._updates)) + 1e-12
        return np.asarray(_ADAM_RATE * mean / (1 - _MOMENTUM**self._updates) / size)
