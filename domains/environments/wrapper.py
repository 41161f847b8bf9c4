"""A wrapper through which an agent sees blocks instead of states."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from gymnasium.spaces import Discrete

from abstraction import BaseAbstraction, InputError, Model, SizeLimitError
from abstraction.blocks import first_members
from abstraction.factored import LARGEST_NUMBER
from abstraction.runtime import Bools, Ints, short_list
from domains.environments.model_env import ModelEnv, positions, positions_space
from domains.environments.sensors import sensor_for

_MOST_REMEMBERED = 1_000_000


class AbstractObservations(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Shows the blocks of `abstraction`. Under a homomorphism, actions are the abstract MDP's too."""

    def __init__(self, env: gymnasium.Env[Any, Any], abstraction: Any, by_feature: bool = False) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"Expected an environment, not {type(env).__name__}; make one with domains.as_env(model).")
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, abstraction=abstraction, by_feature=by_feature, _disable_deepcopy=True
        )
        super().__init__(env)
        ground = getattr(abstraction, "ground", None)
        wanted = getattr(abstraction, "features", abstraction) if ground is None else ground.feature_names
        self._model, self._read = sensor_for(env, ground, wanted if isinstance(wanted, list | tuple) else ())
        self.abstraction = phi = _applied(abstraction, self._model)
        _require_same_states(phi, self._model, is_whole=isinstance(env.unwrapped, ModelEnv))
        self._values = _kept_values(phi) if by_feature else None
        if self._values is None and phi.n_states > LARGEST_NUMBER:
            raise SizeLimitError("There are too many blocks to number; pass by_feature=True.")
        self.observation_space = Discrete(phi.n_states) if self._values is None else positions_space(self._values)
        self._views: dict[Any, Any] = {}
        self._numbers: dict[Any, int] = {}
        self._state: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Returns the first block of a new episode, and its info."""
        observation, info = self.env.reset(seed=seed, options=options)
        return self.observation(observation), self._info(info)

    def step(self, action: Any) -> Any:
        """Returns the block, the reward, `terminated`, `truncated` and the info."""
        if self._action_map is not None and self._state is not None:
            action = self._ground_action(self._action_map, action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        try:
            block = self.observation(observation)
        except InputError:
            if not terminated:
                raise
            block = self._view(self._state)  # A model need not have the states that only an ending step enters.
        return block, reward, terminated, truncated, self._info(info)

    def observation(self, observation: Any) -> Any:
        """Returns what the agent sees of the environment's present observation."""
        block = self._view(state := self._read(self.env, observation))
        self._state = state
        return block

    def action_masks(self) -> Bools:
        """Returns which of the agent's actions are legal now, as MaskablePPO asks."""
        if self._action_map is not None:
            return np.array(self.abstraction.mdp.legal(self._view(self._state))[0])
        if self.env.has_wrapper_attr("action_masks"):
            return np.asarray(self.env.get_wrapper_attr("action_masks")())
        return np.ones(getattr(self.action_space, "n", 0), bool)

    def _view(self, state: Any) -> Any:
        """Looking a state up takes far longer than a step, so the answer is kept for all states that look alike."""
        key, phi = state, self.abstraction
        if isinstance(state, dict):
            key = tuple(map(state.get, phi.reads) if state.keys() >= set(phi.reads) else state.items())
        if key not in self._views:
            if len(self._views) >= _MOST_REMEMBERED:
                self._views.clear()
            named = self._named(state)
            if self._values is None:
                self._views[key] = int(phi.blocks(named)[0])
            else:
                self._views[key] = positions(self._values, _with_features(phi.ground, named, tuple(self._values)))
        return self._views[key] if self._values is None else self._views[key].copy()

    def _named(self, state: Any) -> Any:
        """The state as the abstraction's ground model knows it, whose numbers may be other than the environment's."""
        return state if isinstance(state, dict) or self.abstraction.ground is self._model else self._model.states(state)

    @cached_property
    def _action_map(self) -> Ints | None:
        return self.abstraction.action_map

    @cached_property
    def _first_members(self) -> Ints:
        return first_members(self.abstraction.labels)

    def _ground_action(self, action_map: Ints, action: Any) -> int:
        phi, first = self.abstraction, int(getattr(self.action_space, "start", 0))
        table, key = phi.ground.listed(), tuple(self._state.items()) if isinstance(self._state, dict) else self._state
        if key not in self._numbers:
            self._numbers[key] = table.look_up(np.arange(table.n_states), self._named(self._state))[0]
        state = self._numbers[key]
        wanted = action_map[self._first_members[phi.labels[state]], action - first]
        return first + int((table.available[state] & (action_map[state] == wanted)).argmax())

    def _info(self, info: dict[str, Any]) -> dict[str, Any]:
        return info if self._action_map is None else info | {"action_mask": self.action_masks().astype(np.int8)}


def _applied(abstraction: Any, model: Model) -> BaseAbstraction:
    if hasattr(abstraction, "project"):  # Learned features, which know how to find themselves in a new model.
        if hasattr(abstraction, "features_of") and not abstraction.features_of(model):
            raise InputError(
                f"{abstraction!r} keeps none of the environment's features {short_list(model.feature_names)}, so the "
                "agent would see nothing; learn from sources that name them alike, or give a list of feature names."
            )
        abstraction = abstraction.project(model)
    elif isinstance(abstraction, list | tuple):
        abstraction = model.project(abstraction)
    if not isinstance(abstraction, BaseAbstraction):
        raise InputError(
            f"Expected an abstraction, learned features or a list of feature names, not {type(abstraction).__name__}."
        )
    return abstraction


def _require_same_states(phi: BaseAbstraction, model: Model, is_whole: bool) -> None:
    """A live environment may show more than the model has, and derived features are not shown at all."""
    ours, theirs = set(phi.ground.feature_names), set(model.feature_names)
    values = phi.ground.feature_values, model.feature_values
    is_resized = is_whole and None not in values and values[0] != values[1]
    if is_resized or not (ours >= theirs or ours <= theirs):
        raise InputError(
            f"The abstraction is of {phi.ground!r}, whose features or values are not the environment's "
            f"({', '.join(model.feature_names[:12])}); abstract the environment's own model."
        )


def _kept_values(phi: BaseAbstraction) -> dict[str, Any]:
    if not phi.features:
        raise InputError("This abstraction keeps no features by name; leave out by_feature.")
    known = dict(phi.ground.feature_values or {})
    if others := [name for name in phi.features if name not in known]:
        table = phi.ground.reduced(others).mdp.states()
        known |= {name: pd.factorize(table[name], sort=True)[1].tolist() for name in others}
    return {name: known[name] for name in phi.features}


def _with_features(model: Model, state: Any, names: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(state, dict) and state.keys() >= set(names):
        return state
    return {str(name): value for name, value in model.states(state).to_dict("records")[0].items()}
