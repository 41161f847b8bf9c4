"""An RDDL instance's objects, fluents and actions, as relational features need them."""

import re
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from abstraction.core import Fluent, Fluents

_SETTING = re.compile(r"([^(=]+)(?:\((.*)\))?(=.*)?")


def fluents_of(lifted: Any, actions: Iterable[str]) -> Fluents:
    """Returns the fluents of a lifted model, whose joint actions have these names."""
    objects = lifted.type_to_objects
    signatures = {name: tuple(types) for name, types in lifted.variable_params.items()}

    def arguments(name: str) -> list[str]:
        return [",".join(chosen) for chosen in product(*[objects[kind] for kind in signatures[name]])]

    def values(name: str, given: Any) -> Any:
        return np.atleast_1d(given).astype({"bool": bool, "int": float, "real": float}.get(ranges[name], object))

    ranges, fluents = lifted.variable_ranges, {}
    for name, start in lifted.state_fluents.items():
        features = [f"{name}({chosen})" if chosen else name for chosen in arguments(name)]
        fluents[name] = Fluent(signatures[name], values(name, start), features)
    fluents |= {name: Fluent(signatures[name], values(name, given)) for name, given in lifted.non_fluents.items()}
    numbers = {name: {chosen: at for at, chosen in enumerate(arguments(name))} for name in lifted.action_fluents}

    def parts(action: str) -> Iterable[tuple[str, tuple[str, ...], int]]:
        for setting in action.split(" + "):
            if (found := _SETTING.fullmatch(setting)) and (name := found[1].removeprefix("~")) in numbers:
                yield found[1] + (found[3] or ""), signatures[name], numbers[name][found[2] or ""]

    return Fluents({kind: len(names) for kind, names in objects.items()}, fluents, [[*parts(a)] for a in actions])
