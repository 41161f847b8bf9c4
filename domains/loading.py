"""From the string or path that names a model to the model."""

import os
from pathlib import Path

import pandas as pd

from abstraction import InputError, Model
from abstraction.runtime import unknown
from abstraction.storage import is_saved, load_model
from domains.catalogue import WORLDS, find_world
from domains.readers.gym import from_gymnasium
from domains.readers.minigrid import MiniGrid, is_minigrid
from domains.readers.tables import read_table
from domains.specs import is_drawn, split_spec

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MODEL_SUFFIXES = (*TABLE_SUFFIXES, ".npz", ".rddl")


def load(
    spec: str | os.PathLike[str] | pd.DataFrame | Model, discount: float | None = None, horizon: int | None = None
) -> Model:
    """The model that `spec` names, with its discount and horizon replaced by those given.

    Args:
        spec: A built-in world ("color-counter:d=50"), "gym:Taxi-v4", "rddl:SysAdmin_MDP_ippc2011/1", or the path of a
            table (.csv), a saved model (.npz) or an RDDL file. A DataFrame is read as a table.
        discount: By default the source's own, or 0.95 if it has none.
        horizon: By default the source's own, if it has one.
    """
    if isinstance(spec, Model):
        model = spec
    elif isinstance(spec, pd.DataFrame):
        model = read_table(spec)
    elif isinstance(spec, str):
        model = _from_string(spec)
    elif isinstance(spec, os.PathLike):
        model = _from_file(Path(spec))
    else:
        raise InputError(f"This {type(spec).__name__} names no model; give a string such as 'gym:Taxi-v4', or a path.")
    changes = {name: value for name, value in [("discount", discount), ("horizon", horizon)] if value is not None}
    return model.replace(**changes) if changes else model


def _from_string(spec: str) -> Model:
    prefix, colon, rest = spec.strip().partition(":")
    if colon and prefix.lower() == "gym":
        name, options = split_spec(rest)
        return MiniGrid.from_id(name, options) if is_minigrid(name) else from_gymnasium(name, **options)
    if colon and prefix.lower() == "rddl":
        return _from_rddl(rest)
    if Path(spec).suffix.lower() in MODEL_SUFFIXES:
        return _from_file(Path(spec))
    name, parameters = split_spec(spec)
    if world := find_world(name, parameters):
        if drawn := [key for key, value in parameters.items() if is_drawn(value)]:
            raise InputError(f"{spec!r} is a family, since it draws {drawn[0]}; give one value to name one model.")
        return world.build(**parameters)
    if os.path.exists(spec) or Path(prefix).suffix or os.sep in prefix:
        return _from_file(Path(spec))
    if rest.isidentifier() and os.path.exists(f"{prefix}.py"):
        raise InputError(f"{spec} names a function of the seed, which is a family; give it as one, with --family.")
    raise unknown("model", prefix, [*WORLDS, "gym:ID", "rddl:DOMAIN/INSTANCE", "the path of a file"])


def _from_file(path: Path) -> Model:
    path = path.expanduser()
    if path.suffix.lower() == ".rddl":
        return _from_rddl(str(path))
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file in it, or give it where a family is asked for.")
    if not os.path.exists(path):
        raise InputError(f"There is no file {path}; check its path.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_table(path)
    if path.suffix.lower() == ".npz" or is_saved(path):
        return load_model(path)
    raise InputError(f"{path} is not a kind of file that holds a model; give one of {', '.join(MODEL_SUFFIXES)}.")


def _from_rddl(source: str) -> Model:
    from domains import rddl

    return rddl.load(source)
