"""A wrapper through which an agent sees blocks instead of states."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from gymnasium.spaces import Discrete, MultiDiscrete

from abstraction import FactoredMDP, InputError, Model, Projection, SizeLimitError
from abstraction.blocks import first_members
from abstraction.factored import LARGEST_NUMBER
from domains.environments.model_env import ModelEnv
from domains.readers.gym import from_gymnasium

_View = tuple[gymnasium.Space[Any], Callable[[Any], Any]]
"""What the agent sees, and the function from the environment's observation to it."""


class AbstractObservations(gymnasium.ObservationWrapper[Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Shows the blocks of `abstraction`. Under a homomorphism, actions are the abstract MDP's too."""

    def __init__(self, env: gymnasium.Env[Any, Any], abstraction: Any, by_feature: bool = False) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"Expected an environment, not {type(env).__name__}; make one with domains.as_env(model).")
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, abstraction=abstraction, by_feature=by_feature, _disable_deepcopy=True
        )
        super().__init__(env)
        model = _observed_model(env, abstraction)
        self.abstraction = _applied(abstraction, model)
        if by_feature and not self.abstraction.features:
            raise InputError("This abstraction keeps no features by name; leave out by_feature.")
        if isinstance(model, FactoredMDP) and _needs_no_table(model, self.abstraction, by_feature):
            self.observation_space, self._view = _kept_codes(model, self.abstraction.features, by_feature)
        else:
            self._state_number = _numbering(model, self.abstraction)
            self.observation_space, seen = _listed_view(self.abstraction, by_feature)
            self._view = lambda observation: seen(self._state_number(observation))
        self._ground_observation: Any = None

    def observation(self, observation: Any) -> Any:
        self._ground_observation = observation
        return self._view(observation)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        block, info = super().reset(seed=seed, options=options)
        return block, self._abstract_info(block, info)

    def step(self, action: Any) -> Any:
        if self._maps_actions and self._ground_observation is not None:
            action = self._ground_action(action)
        block, reward, terminated, truncated, info = super().step(action)
        return block, reward, terminated, truncated, self._abstract_info(block, info)

    @cached_property
    def _first_members(self) -> Any:
        return first_members(self.abstraction.labels)

    @property
    def _maps_actions(self) -> bool:
        return getattr(self.abstraction, "action_map", None) is not None

    def _ground_action(self, action: Any) -> int:
        phi, state = self.abstraction, self._state_number(self._ground_observation)
        wanted = phi.action_map[self._first_members[phi.labels[state]], action]
        return int((phi.ground.listed().available[state] & (phi.action_map[state] == wanted)).argmax())

    def _abstract_info(self, block: Any, info: dict[str, Any]) -> dict[str, Any]:
        if not self._maps_actions:
            return info
        return info | {"action_mask": self.abstraction.mdp.available[block].astype(np.int8)}


def _observed_model(env: gymnasium.Env[Any, Any], abstraction: Any) -> Model:
    """The model whose states the environment's observations are."""
    if env.observation_space != env.unwrapped.observation_space:
        raise InputError("A wrapper has changed the observations; apply the abstraction first, and that wrapper after.")
    if isinstance(env.unwrapped, ModelEnv):
        return env.unwrapped.model
    model = abstraction.ground.listed() if hasattr(abstraction, "ground") else from_gymnasium(env.unwrapped)
    if env.observation_space != Discrete(model.n_states):
        raise InputError(
            f"The environment shows {env.observation_space}, not the numbers of the abstraction's "
            f"{model.n_states:,} states; abstract the model of this environment."
        )
    return model


def _applied(abstraction: Any, model: Model) -> Any:
    """An abstraction or projection of `model`."""
    if hasattr(abstraction, "project"):  # Learned features, which know how to find themselves in a new model.
        return abstraction.project(model)
    if isinstance(abstraction, list | tuple):
        return model.project(abstraction)
    if not hasattr(abstraction, "ground"):
        raise InputError(
            f"Expected an abstraction, learned features or a list of feature names, not {type(abstraction).__name__}."
        )
    ground = abstraction.ground
    differs = isinstance(ground, FactoredMDP) and isinstance(model, FactoredMDP) and ground.features != model.features
    if differs or ground.feature_names != model.feature_names:
        raise InputError(f"The abstraction is of {ground!r}, not of {model!r}; abstract the environment's own model.")
    return abstraction


def _needs_no_table(model: FactoredMDP, abstraction: Any, by_feature: bool) -> bool:
    return by_feature or (isinstance(abstraction, Projection) and not model.reachable_only)


def _kept_codes(model: FactoredMDP, features: tuple[str, ...], by_feature: bool) -> _View:
    scope = model.space.scope(features)
    if by_feature:
        return MultiDiscrete(list(model.space.shape(scope))), lambda codes: codes[list(scope)]
    if (n_blocks := model.space.count(scope)) > LARGEST_NUMBER:
        raise SizeLimitError("There are too many blocks to number; pass by_feature=True.")
    return Discrete(n_blocks), lambda codes: int(model.space.ravel(scope, codes[list(scope), None])[0])


def _numbering(model: Model, abstraction: Any) -> Callable[[Any], int]:
    """From an observation to the state's number in the abstraction's ground model."""
    ground = abstraction.ground.listed()
    if isinstance(model, FactoredMDP):
        numbers = {tuple(codes): state for state, codes in enumerate(model.codes(ground.features).T.tolist())}
        return lambda codes: numbers[tuple(codes.tolist())]
    found = ground.state_numbers(model.listed().features)
    return lambda state: int(found[state])


def _listed_view(abstraction: Any, by_feature: bool) -> _View:
    if not by_feature:
        return Discrete(abstraction.n_states), lambda state: int(abstraction.labels[state])
    features = abstraction.ground.listed().features
    codes = np.array([pd.factorize(features[name], sort=True)[0] for name in abstraction.features], np.int64)
    return MultiDiscrete(codes.max(axis=1) + 1), lambda state: codes[:, state].copy()
