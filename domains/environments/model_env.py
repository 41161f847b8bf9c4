"""Environments that sample a tabular or a factored model. A step pays the model's expected reward."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete, MultiDiscrete

from abstraction import MDP, FactoredMDP, InputError, Model
from abstraction.core import States
from abstraction.factored import legal_actions, sample_steps
from abstraction.runtime import Bools


class ModelEnv(gymnasium.Env[Any, Any], ABC):
    """An environment for `model`. `reset(options={"state": ...})` starts from a state given by number or features."""

    def __init__(self, model: Model, observation_space: gymnasium.Space[Any]) -> None:
        self.model = model
        self.spec = EnvSpec("Model-v0", "domains:as_env", kwargs={"model": model})  # So gymnasium.make can copy it.
        self.observation_space = observation_space
        self.action_space = Discrete(model.n_actions)
        self._state: Any = None
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        return self._enter(self._given(options["state"]) if options and "state" in options else self._drawn_start())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("There is no episode yet; call reset() first.")
        if not self.action_space.contains(action):
            raise InputError(f"There is no action {action!r}; give a number from 0 to {self.model.n_actions - 1}.")
        taken = int(action if self._legal[action] else self._legal.argmax())
        state, reward, terminated = self._sampled_step(taken)
        self._steps += 1
        truncated = not terminated and self.model.horizon is not None and self._steps >= self.model.horizon
        observation, info = self._enter(state)
        return observation, reward, terminated, truncated, info | {"action_taken": taken}

    def _enter(self, state: Any) -> tuple[Any, dict[str, Any]]:
        self._state, self._legal = state, self._legal_actions(state)
        info: dict[str, Any] = {"action_mask": self._legal.astype(np.int8)}
        if self.model.horizon is not None:
            info["steps_to_go"] = self.model.horizon - self._steps
        return state if isinstance(state, int) else state.copy(), info

    @abstractmethod
    def _given(self, state: States) -> Any: ...

    @abstractmethod
    def _drawn_start(self) -> Any: ...

    @abstractmethod
    def _legal_actions(self, state: Any) -> Bools: ...

    @abstractmethod
    def _sampled_step(self, action: int) -> tuple[Any, float, bool]:
        """The next state, the reward and whether the episode ended. An end has no next state, so the state stays."""


class TabularEnv(ModelEnv):
    model: MDP

    def __init__(self, model: MDP) -> None:
        super().__init__(model, Discrete(model.n_states))
        self._start_totals = model.start.cumsum()

    def _given(self, state: States) -> int:
        return int(self.model.state_numbers(state)[0])

    def _drawn_start(self) -> int:
        return self._draw(self._start_totals)

    def _legal_actions(self, state: int) -> Bools:
        return np.asarray(self.model.available[state])

    def _sampled_step(self, action: int) -> tuple[int, float, bool]:
        starts, successors, probabilities = self.model.rows
        row = self._state * self.model.n_actions + action
        first, stop, reward = starts[row], starts[row + 1], float(self.model.rewards[self._state, action])
        if first == stop or self.np_random.random() < self.model.ends[self._state, action]:
            return self._state, reward, True
        return int(successors[first + self._draw(probabilities[first:stop].cumsum())]), reward, False

    def _draw(self, totals: Any) -> int:
        return int(totals.searchsorted(self.np_random.random() * totals[-1], side="right"))


class FactoredEnv(ModelEnv):
    model: FactoredMDP

    def __init__(self, model: FactoredMDP) -> None:
        super().__init__(model, MultiDiscrete(list(model.space.sizes)))

    def _given(self, state: States) -> Any:
        return self.model.codes(state)[:, 0]

    def _drawn_start(self) -> Any:
        return self.model.start.sample(1, self.np_random)[:, 0]

    def _legal_actions(self, state: Any) -> Bools:
        return legal_actions(self.model, state[:, None])[:, 0]

    def _sampled_step(self, action: int) -> tuple[Any, float, bool]:
        codes, rewards, ended = sample_steps(self.model, self._state[:, None], np.array([action]), self.np_random)
        return self._state if ended[0] else codes[:, 0], float(rewards[0]), bool(ended[0])
