"""The built-in worlds by name, with the parameters that their families draw."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from abstraction import InputError, Model
from abstraction.runtime import unknown
from domains import worlds


@dataclass(frozen=True)
class World:
    """A function that builds a model, and the ranges from which its family draws unless a spec says otherwise."""

    build: Callable[..., Model]
    ranges: Mapping[str, str] = field(default_factory=dict)

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(self.build).parameters.items()}


WORLDS = {
    "color-counter": World(worlds.color_counter, {"d": "2..6"}),
    "counter": World(worlds.counter, {"bits": "3..6"}),
    "gridworld": World(worlds.gridworld, {"size": "3..7"}),
    "theorem2-source": World(worlds.theorem2_source),
    "theorem2-target": World(worlds.theorem2_target),
    "taxi": World(worlds.taxi, {"distractors": "0..2"}),
    "coffee": World(worlds.coffee, {"distractors": "0..3"}),
    "sysadmin": World(worlds.sysadmin, {"machines": "3..6"}),
    "planted": World(worlds.planted),
    "rare-feature": World(worlds.rare_feature),
    "random": World(worlds.random_model),
    "four-rooms": World(worlds.four_rooms, {"size": "7..13"}),
    "upworld": World(worlds.upworld, {"columns": "2..6"}),
    "nchain": World(worlds.nchain, {"n": "5..10"}),
    "minefield": World(worlds.minefield),
    "mountain-car": World(worlds.mountain_car, {"resolution": "30..50"}),
    "pendulum": World(worlds.pendulum, {"resolution": "25..41"}),
    "savings": World(worlds.savings, {"resolution": "20..40"}),
    "tandem-queue": World(worlds.tandem_queue, {"resolution": "12..20"}),
}


def find_world(name: str, parameters: Mapping[str, Any]) -> World | None:
    """The world of this name, if there is one. Parameters that it does not have are an error."""
    key, malformed, rest = name.replace(",", ":").partition(":")
    world = WORLDS.get(key.lower().replace("_", "-"))
    if world is None:
        return None
    if not world.defaults and (malformed or parameters):
        raise InputError(f"{key} has no parameters; give its name alone.")
    if malformed:
        raise InputError(
            f"{rest!r} is not of the form name=value; the parameters of {key} are {_listed(world.defaults)}."
        )
    if strangers := parameters.keys() - world.defaults.keys():
        raise unknown(f"{key} parameter", min(strangers), world.defaults)
    return world


def list_worlds() -> pd.DataFrame:
    """Returns a row per built-in world: `world`, its `parameters` with their defaults, what its `family`
    draws, and `about`."""
    rows = [
        {
            "world": name,
            "parameters": _listed(world.defaults),
            "family": ",".join(filter(None, [_listed(world.ranges), "seed" * ("seed" in world.defaults)])),
            "about": (world.build.__doc__ or "").partition("\n")[0],
        }
        for name, world in WORLDS.items()
    ]
    return pd.DataFrame(rows)


def _listed(parameters: Mapping[str, Any]) -> str:
    return ",".join(f"{name}={value}".lower() for name, value in parameters.items())
