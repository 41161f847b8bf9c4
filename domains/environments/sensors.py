"""Ways to read the present state of a live environment."""

from collections.abc import Callable, Collection, Iterator, Sequence
from copy import deepcopy
from functools import partial, reduce
from operator import getitem
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from abstraction import FactoredMDP, InputError, Model
from abstraction.learning import observation_parts
from domains.environments.model_env import ModelEnv
from domains.readers.gym import from_gymnasium
from domains.readers.minigrid_objects import Objects, state_of


class Sensor(NamedTuple):
    """`read(env, observation)` gives a state of `model`: its number, or a dict of its features."""

    model: Model
    read: Callable[[Any, Any], Any]


def sensor_for(env: gymnasium.Env[Any, Any], ground: Model | None, wanted: Collection[str]) -> Sensor:
    """Returns the way to read the features `wanted` of `env`. `ground` is its model, if one is given."""
    core: Any = env.unwrapped
    space = env.observation_space
    if isinstance(core, ModelEnv):
        return Sensor(core.model, _own_state)
    if hasattr(core, "agent_dir"):
        if core.agent_pos is None:
            (core := deepcopy(core)).reset(seed=0)
        return Sensor(_without_dynamics(Objects.of(core).values(core)), _grid_state)
    is_composite = isinstance(space, spaces.Dict | spaces.Tuple | spaces.MultiDiscrete | spaces.MultiBinary)
    if is_composite or "observation" in wanted:
        return _part_sensor(space, ground, wanted)
    if space != core.observation_space:
        raise InputError("A wrapper has changed the observations; apply the abstraction first, and that wrapper after.")
    model = from_gymnasium(core) if ground is None else ground
    if not isinstance(space, spaces.Discrete) or space.n != model.n_listed:
        raise InputError(
            f"The environment shows {space}, not the numbers of the abstraction's {model.n_listed:,} states; "
            "abstract the model of this environment."
        )
    return Sensor(model, partial(_number, int(space.start)))


def _part_sensor(space: Any, ground: Model | None, wanted: Collection[str]) -> Sensor:
    """The parts of an observation are named as in an estimate from the environment, or as in its model."""
    ranges, named = dict(_discrete_parts(space)), observation_parts(deepcopy(space).sample())
    if unusable := [name for path, name in named.items() if name in wanted and path not in ranges]:
        raise InputError(f"The feature {unusable[0]!r} is not discrete in {space}; wrap the environment so that it is.")
    names: Sequence[str] = [named[path] for path in ranges]
    if not isinstance(space, spaces.Dict) and set(names).isdisjoint(wanted):  # Its parts have no names of their own.
        if ground is not None and len(ground.feature_names) >= len(ranges):
            names = ground.feature_names
        elif set(wanted).intersection(numbered := [f"x{part}" for part in range(len(ranges))]):
            names = numbered  # As `from_gymnasium` names the parts of a state.
    values = dict(zip(names, ranges.values(), strict=False))
    return Sensor(_without_dynamics(values), partial(_parts, dict(zip(values, ranges, strict=True))))


def _without_dynamics(values: dict[str, Any]) -> Model:
    """A model that has these features and nothing else, which is all that numbering their combinations needs."""
    return FactoredMDP(values, ["stay"], [], [], 0)


def _discrete_parts(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], range]]:
    """The keys that lead to each whole number in an observation, and its range. Other parts cannot be features."""
    if isinstance(space, spaces.Discrete):
        yield path, range(int(space.start), int(space.start + space.n))
    elif isinstance(space, spaces.MultiBinary):
        yield from (((*path, *place), range(2)) for place in np.ndindex(space.shape))
    elif isinstance(space, spaces.Dict | spaces.Tuple | spaces.MultiDiscrete):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(getattr(space, "nvec", space))):
            yield from _discrete_parts(space[key], (*path, key))  # type: ignore[index]


def _own_state(env: Any, observation: Any) -> Any:
    return env.unwrapped.state


def _grid_state(env: Any, observation: Any) -> Any:
    return state_of(env)


def _number(first: int, env: Any, observation: Any) -> int:
    return int(observation) - first


def _parts(paths: dict[str, tuple[Any, ...]], env: Any, observation: Any) -> dict[str, int]:
    return {name: int(reduce(getitem, path, observation)) for name, path in paths.items()}
