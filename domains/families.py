"""Families of related tasks. Each is a picklable function from a seed to a model, the same for the same seed."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from abstraction import InputError, Model
from abstraction.runtime import checked_count, checked_discount, checked_horizon, unknown
from domains.catalogue import WORLDS, World, find_world
from domains.functions import users_function
from domains.loading import MODEL_SUFFIXES, is_table, load, split_table_spec
from domains.readers.gym import from_gymnasium, is_minigrid
from domains.readers.tables import ColumnNames
from domains.specs import draw_value, split_spec


@dataclass(frozen=True, repr=False)
class NamedFamily:
    """A family, as `family` gives it. Call it with a seed for a model."""

    spec: str
    discount: float | None
    horizon: int | None
    _tasks: "_DrawnWorld | _Listed | _UsersTasks"

    def __call__(self, seed: int) -> Model:
        return load(self._tasks.model(checked_count(seed, "The seed", least=0)), self.discount, self.horizon)

    def name(self, seed: int) -> str:
        """Returns what to call this seed's task: a file, an instance, or a world's spec with the parameters drawn."""
        return self._tasks.name(checked_count(seed, "The seed", least=0))

    @property
    def size(self) -> int | None:
        """The number of models of a folder, an RDDL domain or a single model; None where tasks are drawn."""
        return len(self._tasks.models) if isinstance(self._tasks, _Listed) else None

    def described_by(self) -> dict[str, Any]:
        """Returns what a study records of the family: how it was named, and the user's own files or function."""
        tasks, described = self._tasks, {"spec": self.spec, "discount": self.discount, "horizon": self.horizon}
        if isinstance(tasks, _Listed):
            path, options = split_table_spec(self.spec)
            paths = (path, Path(options.get("rewards", "")).expanduser(), *tasks.models)
            files = [model for model in paths if isinstance(model, Path)]
            described |= {} if tasks.columns is None else {"columns": repr(tasks.columns)}
            return described | {"files": [file for file in files if os.path.isfile(file)]}
        return described | {"function": tasks.function} if isinstance(tasks, _UsersTasks) else described

    def __repr__(self) -> str:
        changes = {"discount": self.discount, "horizon": self.horizon}
        keywords = "".join(f", {name}={value}" for name, value in changes.items() if value is not None)
        return f"family({self.spec!r}{keywords})"


def family(
    spec: str | os.PathLike[str],
    discount: float | None = None,
    horizon: int | None = None,
    *,
    columns: ColumnNames | None = None,
) -> NamedFamily:
    """Returns the family that `spec` names. A `discount` or `horizon` replaces that of every task.

    A range draws whole numbers with both ends included, or fractions if an end has a point. A world with a `seed` takes
    the family's, unless the spec fixes it. Of a folder's files in order of name, seed n gives the n-th, going round.

    Args:
        spec: A built-in world whose parameters are fixed ("color-counter:d=1000"), drawn from a range ("d=2..6") or
            drawn from a list ("d=2|10|50"); "module:function" for a function of the seed, found from the working
            folder; a folder of model files; "rddl:DOMAIN" for its instances, or "rddl:DOMAIN/1..3" for some;
            "gym:MiniGrid-..." for a layout per
            seed; or any one model that `load` takes.
        columns: For tables, as in `read_table`.
    """
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"A {type(spec).__name__} names no family; give a string such as 'color-counter:d=2..6'.")
    discount = None if discount is None else checked_discount(discount)
    tasks = _find(os.fspath(spec), columns)
    if columns is not None and not (isinstance(tasks, _Listed) and tasks.columns is not None):
        raise InputError(f"`columns` is for tables, and {spec} has none; leave it out.")
    return NamedFamily(os.fspath(spec), discount, checked_horizon(horizon), tasks)


@dataclass(frozen=True)
class _DrawnWorld:
    world: World
    title: str
    parameters: dict[str, Any]
    order: tuple[str, ...]

    def model(self, seed: int) -> Model:
        return self.world.build(**self._drawn(seed))

    def name(self, seed: int) -> str:
        return f"{self.title}:{','.join(f'{key}={value}' for key, value in self._drawn(seed).items())}".rstrip(":")

    def _drawn(self, seed: int) -> dict[str, Any]:
        rng = np.random.default_rng([seed, 1])  # Not the stream that the world itself draws from.
        given = {"seed": seed} | self.parameters
        return {key: draw_value(key, given[key], rng) for key in self.order if key in given}


@dataclass(frozen=True)
class _Listed:
    """Seed n gives the n-th model, going round."""

    names: tuple[str, ...]
    models: tuple[str | Path | Model, ...]
    columns: ColumnNames | None = None

    def model(self, seed: int) -> Model:
        spec = self.models[seed % len(self.models)]
        return load(spec, columns=self.columns if is_table(spec) else None)

    def name(self, seed: int) -> str:
        return self.names[seed % len(self.names)]


@dataclass(frozen=True)
class _UsersTasks:
    spec: str
    function: Callable[[int], Any]

    def model(self, seed: int) -> Model:
        model = self.function(seed)
        if not isinstance(model, Model):
            raise InputError(f"{self.spec} returned a {type(model).__name__}; return an MDP or a FactoredMDP.")
        return model

    def name(self, seed: int) -> str:
        return f"{self.spec}({seed})"


def _find(spec: str, columns: ColumnNames | None) -> _DrawnWorld | _Listed | _UsersTasks:
    if is_table(spec):
        return _Listed((spec,), (load(spec, columns=columns),), columns)
    if Path(spec).suffix.lower() in MODEL_SUFFIXES:
        return _Listed((spec,), (load(spec),))
    name, parameters = split_spec(spec)
    module, colon, function = name.rpartition(":")
    prefix = name.partition(":")[0].lower()
    if colon and prefix == "rddl" and (instances := _rddl_instances(function)):
        return _Listed(instances, instances)
    if colon and prefix == "gym" and is_minigrid(name):
        layouts = _DrawnWorld(World(partial(_layout, name)), name, parameters, tuple({**parameters, "seed": 0}))
        layouts.model(0)  # A wrong name fails now, not in a worker.
        return layouts
    if colon and prefix not in ("gym", "rddl") and function.isidentifier() and not _is_world(module):
        return _UsersTasks(spec, users_function(spec))
    if world := find_world(name, parameters):
        for key, value in parameters.items():
            draw_value(key, value, np.random.default_rng(0))  # A malformed range fails now, not in a worker.
        return _DrawnWorld(world, name, {**world.ranges, **parameters}, tuple(world.defaults))
    if spec and os.path.isdir(folder := os.path.expanduser(spec)):
        return _folder(Path(folder), columns)
    return _Listed((spec,), (load(spec),))


def _rddl_instances(name: str) -> tuple[str, ...]:
    """All the instances of DOMAIN, or those of DOMAIN/1..3 or DOMAIN/1|5; none if `name` is one instance."""
    domain, slash, choice = name.partition("/")
    if slash and not re.fullmatch(r"\w+(\.\.\w+|(\|\w+)+)", choice):
        return ()
    from domains import rddl

    known = [instance.partition("/")[2] for instance in rddl.instances(domain)]
    chosen = re.split(r"\.\.|\|", choice) if slash else known
    if strangers := [number for number in chosen if number not in known]:
        raise unknown(f"instance of {domain}", strangers[0], known)
    if ".." in choice:
        first, last = sorted(map(known.index, chosen))
        chosen = known[first : last + 1]
    return tuple(f"rddl:{domain}/{number}" for number in chosen)


def _layout(name: str, **options: Any) -> Model:
    return from_gymnasium(name.partition(":")[2], **options)


def _is_world(module: str) -> bool:
    """A user's taxi.py comes before the built-in taxi, whose parameters never look like a function's name."""
    return module in WORLDS and not (Path(f"{module}.py").exists() or Path(module, "__init__.py").exists())


def _folder(folder: Path, columns: ColumnNames | None) -> _Listed:
    # Beside the models there may be notes, editors' backups, and the domain that RDDL instances share.
    files = [
        path
        for path in sorted(folder.resolve().iterdir())
        if path.suffix.lower() in MODEL_SUFFIXES
        and not (path.suffix.lower() == ".txt" or path.name.startswith((".", "~")) or _is_rddl_domain(path))
    ]
    if not files:
        raise InputError(f"The folder {folder} holds no model; put .csv, .tsv, .npz or .rddl files in it.")
    return _Listed(tuple(path.name for path in files), tuple(files), columns if any(map(is_table, files)) else None)


def _is_rddl_domain(path: Path) -> bool:
    return path.suffix.lower() == ".rddl" and not re.search(rb"(?m)^\s*instance\s", path.read_bytes())
