"""Families of related tasks. Each is a picklable function from a seed to a model, the same for the same seed."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from abstraction.model import Family, Model, checked_count, checked_discount, checked_horizon
from abstraction.runtime.errors import InputError, unknown
from domains.catalogue import WORLDS, World, find_world
from domains.loading import MODEL_SUFFIXES, load
from domains.specs import draw_value, split_spec


def family(spec: str | os.PathLike[str], discount: float | None = None, horizon: int | None = None) -> Family:
    """The family that `spec` names. A `discount` or `horizon` replaces that of every task.

    Args:
        spec: A built-in world whose parameters are fixed ("color-counter:d=1000"), drawn from a range ("d=2..6") or
            drawn from a list ("d=2|10|50"); "module:function" for a function of the seed, found from the working
            folder; a folder of model files; "rddl:DOMAIN" for its instances; or any one model that `load` takes.
    """
    discount = None if discount is None else checked_discount(discount)
    return _Named(os.fspath(spec), _find(os.fspath(spec)), discount, checked_horizon(horizon))


@dataclass(frozen=True, repr=False)
class _Named:
    spec: str
    draw: Family
    discount: float | None
    horizon: int | None

    def __call__(self, seed: int) -> Model:
        return load(self.draw(checked_count(seed, "The seed", least=0)), self.discount, self.horizon)

    def __repr__(self) -> str:
        changes = {"discount": self.discount, "horizon": self.horizon}
        return f"family({self.spec!r}{''.join(f', {k}={v}' for k, v in changes.items() if v is not None)})"


@dataclass(frozen=True)
class _DrawnWorld:
    world: World
    parameters: dict[str, Any]

    def __call__(self, seed: int) -> Model:
        rng = np.random.default_rng([seed, 1])  # Not the stream that the world itself draws from.
        given = {"seed": seed} if "seed" in self.world.defaults else {}
        return self.world.build(
            **given | {name: draw_value(name, self.parameters[name], rng) for name in sorted(self.parameters)}
        )


@dataclass(frozen=True)
class _Listed:
    """Seed n gives the n-th model, going round."""

    models: tuple[Path | Model, ...]

    def __call__(self, seed: int) -> Model:
        return load(self.models[seed % len(self.models)])


@dataclass(frozen=True)
class _UsersFunction:
    """Holds names, so that a worker process with another working folder finds the function too."""

    folder: str
    module: str
    function: str
    options: dict[str, Any]

    def __call__(self, seed: int) -> Model:
        model = self.resolve()(seed, **self.options)
        if not isinstance(model, Model):
            raise InputError(
                f"{self.module}:{self.function} returned a {type(model).__name__}; return an MDP or a FactoredMDP."
            )
        return model

    def resolve(self) -> Callable[..., Any]:
        if self.folder not in sys.path:
            sys.path.insert(0, self.folder)
            importlib.invalidate_caches()
        try:
            module = importlib.import_module(self.module)
        except (ImportError, SyntaxError) as error:
            raise InputError(
                f"{self.module!r} is not a built-in family, and importing it from {self.folder} failed: {error}. "
                f"Give module:function, or one of {', '.join(WORLDS)}."
            ) from None
        own_file = Path(self.folder, f"{self.module}.py")
        if own_file.exists() and Path(getattr(module, "__file__", None) or "").resolve() != own_file.resolve():
            raise InputError(f"Another module is already called {self.module!r}; give {own_file} another name.")
        functions: dict[str, Callable[..., Any]] = {
            name: value for name, value in vars(module).items() if callable(value)
        }
        if self.function not in functions:
            own = [name for name, value in functions.items() if getattr(value, "__module__", "") == module.__name__]
            raise unknown(f"function of {module.__file__}", self.function, own)
        return functions[self.function]


def _find(spec: str) -> Family:
    if Path(spec).suffix.lower() in MODEL_SUFFIXES:
        return _Listed((load(spec),))
    name, parameters = split_spec(spec)
    module, colon, function = name.rpartition(":")
    prefix = name.partition(":")[0].lower()
    if colon and prefix == "rddl" and "/" not in name:
        from domains import rddl

        return rddl.family(function)
    if colon and prefix not in ("gym", "rddl") and function.isidentifier() and not _is_world(module):
        return _users_function(module, function, parameters)
    if world := find_world(name, parameters):
        for key, value in parameters.items():
            draw_value(key, value, np.random.default_rng(0))  # A malformed range fails now, not in a worker.
        return _DrawnWorld(world, {**world.ranges, **parameters})
    if os.path.isdir(folder := os.path.expanduser(spec)):
        return _folder(Path(folder))
    return _Listed((load(spec),))


def _is_world(module: str) -> bool:
    """A user's taxi.py comes before the built-in taxi, whose parameters never look like a function's name."""
    return module in WORLDS and not (Path(f"{module}.py").exists() or Path(module, "__init__.py").exists())


def _users_function(module: str, function: str, options: dict[str, Any]) -> Family:
    path = Path(module).expanduser()
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path(), module)
    if not module or module.startswith("."):
        raise InputError(f"{module!r} is not the name of a module; give module:function or path/to/file.py:function.")
    found = _UsersFunction(str(folder.resolve()), module, function, options)
    signature = inspect.signature(found.resolve())
    try:
        signature.bind(0, **options)
    except TypeError as error:
        raise InputError(f"{function}{signature} cannot take a seed and the options given: {error}.") from None
    return found


def _folder(folder: Path) -> Family:
    files = [
        path.resolve()
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in MODEL_SUFFIXES and not path.name.startswith((".", "~"))
    ]
    # Beside the models there may be notes, and the domain that RDDL instances share.
    models = tuple(path for path in files if path.suffix.lower() != ".txt" and not _is_rddl_domain(path))
    if not models:
        raise InputError(f"The folder {folder} holds no model; put .csv, .tsv, .npz or .rddl files in it.")
    return _Listed(models)


def _is_rddl_domain(path: Path) -> bool:
    return path.suffix.lower() == ".rddl" and not re.search(rb"(?m)^\s*instance\s", path.read_bytes())
