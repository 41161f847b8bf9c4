"""Examples as Python source that rebuilds them exactly."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from abstraction import MDP, FactoredMDP, Rule, Term

_WIDTH = 100


def as_code(arguments: Mapping[str, Any]) -> str:
    """Returns an assignment for each argument, after the imports that they need."""
    writer = _Writer()
    lines = [f"{name} = {writer.write(value)}" for name, value in arguments.items()]
    imports = ["import numpy as np"] * writer.uses_numpy
    imports += [f"from {home} import {', '.join(sorted(names))}" for home, names in sorted(writer.imports.items())]
    return "\n".join([*imports, *[""] * bool(imports), *lines])


class _Writer:
    def __init__(self) -> None:
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.uses_numpy = False

    def write(self, value: Any) -> str:
        if isinstance(value, MDP):
            return self._call("abstraction", MDP, _table_parts(value))
        if isinstance(value, FactoredMDP):
            return self._call("abstraction", FactoredMDP, _factored_parts(value))
        if isinstance(value, Rule | Term):
            parts = {name: part for name, part in vars(value).items() if part is not None}
            return self._call("abstraction", type(value), parts)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            home = type(value).__module__
            ours = "mdp_transfer.theory.strategies"
            return self._call(ours if home.startswith(ours) else home, type(value), value._asdict())
        if isinstance(value, np.ndarray):
            self.uses_numpy = True
            return _enclosed("np.array(", [self.write(value.tolist())], ")")
        if isinstance(value, list):
            return _enclosed("[", [self.write(item) for item in value], "]")
        if isinstance(value, tuple):
            return _enclosed("(", [self.write(item) for item in value], ")", comma=len(value) == 1)
        if isinstance(value, Mapping):
            return _enclosed("{", [f"{self.write(key)}: {self.write(item)}" for key, item in value.items()], "}")
        if isinstance(value, np.generic):
            return self.write(value.item())
        return f"float('{value}')" if isinstance(value, float) and not np.isfinite(value) else repr(value)

    def _call(self, home: str, kind: type, parts: Mapping[str, Any]) -> str:
        self.imports[home].add(kind.__name__)
        return _enclosed(f"{kind.__name__}(", [f"{name}={self.write(part)}" for name, part in parts.items()], ")")


def _enclosed(opening: str, items: list[str], closing: str, comma: bool = False) -> str:
    line = opening + ", ".join(items) + "," * comma + closing
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    return "\n    ".join([opening, *(f"{item},".replace("\n", "\n    ") for item in items)]) + f"\n{closing}"


def _plain(array: Any) -> Any:
    """Nested lists, with whole numbers written as such."""
    if isinstance(array, np.ndarray | list):
        return [_plain(item) for item in (array.tolist() if isinstance(array, np.ndarray) else array)]
    return int(array) if isinstance(array, float) and array.is_integer() and abs(array) < 1e15 else array


def _table_parts(mdp: MDP) -> dict[str, Any]:
    """The constructor's arguments, without those that are at their defaults."""
    moves = mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)
    features = mdp.features.to_dict("list")
    optional = {
        "features": (features, features != {"state": list(range(mdp.n_states))}),
        "actions": (list(mdp.actions), mdp.actions != tuple(range(mdp.n_actions))),
        "available": (mdp.available.tolist(), not mdp.available.all()),
        "ends": (_plain(mdp.ends), mdp.ends.any()),
        "start": (mdp.start.tolist(), np.ptp(mdp.start) > 0),
        "horizon": (mdp.horizon, mdp.horizon),
    }
    parts = {"transitions": _plain(moves), "rewards": _plain(mdp.rewards), "discount": mdp.discount}
    return parts | {name: part for name, (part, needed) in optional.items() if needed}


def _factored_parts(model: FactoredMDP) -> dict[str, Any]:
    """Only rules and terms that are tables or constants can be written out, as those of the strategies are."""
    return {name: part for name, part in model.arguments.items() if part or name in ("rules", "rewards", "discount")}
