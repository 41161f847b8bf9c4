"""An environment that samples any model. A step pays the model's expected reward."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete, MultiDiscrete

from abstraction import InputError, Model
from abstraction.runtime import Bools, Ints
from domains.environments.sampler import Sampler


class ModelEnv(gymnasium.Env[Any, Any]):
    """An environment for `model`. `reset(options={"state": ...})` starts from a state given by number or features."""

    def __init__(self, model: Model) -> None:
        self.model, self._values, self._sampler = model, model.feature_values, Sampler(model)
        self.spec = EnvSpec("Model-v0", "domains:as_env", kwargs={"model": model})  # So gymnasium.make can copy it.
        self.observation_space = Discrete(model.n_listed) if self._values is None else positions_space(self._values)
        self.action_space = Discrete(model.n_actions)
        self._state: Any = None
        self._steps = 0

    @property
    def state(self) -> Any:
        """Returns the present state: a dict of its features if the model knows their values, or else its number."""
        return self._sampler.named(self._state)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Returns the first observation of a new episode, and its info."""
        super().reset(seed=seed)
        if seed is not None:
            self._sampler.forget()
        self._steps, given = 0, (options or {}).get("state")
        self._state = self._sampler.start(self.np_random) if given is None else self._sampler.own(given)[0]
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Returns the observation, the reward, `terminated`, `truncated` and the info."""
        legal = self.action_masks()
        if not self.action_space.contains(action):
            raise InputError(f"There is no action {action!r}; give a number from 0 to {self.model.n_actions - 1}.")
        taken = int(action if legal[action] else legal.argmax())
        state, reward, terminated = self._sampler.step(self._state, taken, self.np_random)
        if not terminated:  # An end has no next state, so the state stays.
            self._state, terminated = state, self._sampler.facts(state)[1]
        self._steps += 1
        truncated = not terminated and self.model.horizon is not None and self._steps >= self.model.horizon
        return self._observation(), reward, terminated, truncated, self._info() | {"action_taken": taken}

    def action_masks(self) -> Bools:
        """Returns which actions are legal now, as MaskablePPO asks."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("There is no episode yet; call reset() first.")
        return self._sampler.facts(self._state)[0].copy()

    def _observation(self) -> Any:
        return self._state if self._values is None else positions(self._values, self.state)

    def _info(self) -> dict[str, Any]:
        steps = {} if self.model.horizon is None else {"steps_to_go": self.model.horizon - self._steps}
        return {"action_mask": self.action_masks().view(np.int8)} | steps


def positions_space(values: Mapping[str, Sequence[Any]]) -> MultiDiscrete:
    return MultiDiscrete([len(choices) for choices in values.values()])


def positions(values: Mapping[str, Sequence[Any]], state: Mapping[str, Any]) -> Ints:
    """Returns the position of each feature's value among its choices."""
    return np.array([choices.index(state[name]) for name, choices in values.items()], np.int64)
