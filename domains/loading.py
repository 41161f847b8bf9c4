"""From the string or path that names a model to the model. Each reader is imported when it is needed."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abstraction import InputError, Model
from abstraction.runtime import pd, unknown
from abstraction.storage import is_saved, load_model
from domains.readers.gym import from_gymnasium
from domains.specs import is_drawn, split_spec

if TYPE_CHECKING:
    from domains.readers.tables import ColumnNames, Table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MODEL_SUFFIXES = (*TABLE_SUFFIXES, ".npz", ".rddl")


def load(
    spec: Any,
    discount: float | None = None,
    horizon: int | None = None,
    *,
    columns: "ColumnNames | None" = None,
    rewards: "Table | None" = None,
    stops: str | None = None,
) -> Model:
    """Returns the model that `spec` names, with its discount and horizon replaced by those given.

    Args:
        spec: A built-in world ("color-counter:d=50"), "gym:Taxi-v4", "rddl:SysAdmin_MDP_ippc2011/1", or the path of a
            table (.csv), a saved model (.npz) or an RDDL file. Or else an object: a model, a Gymnasium environment or
            its table `P`, or anything that `read_table` takes. A log gives an `Estimate`, as from `read_log`.
        discount: By default the source's own, or 0.95 if it has none.
        horizon: By default the source's own, if it has one.
        columns: For a table, as in `read_table`. So are `rewards` and `stops`, which may also follow its path, as in
            "moves.csv,rewards=pay.csv".

    Example:
        >>> load("gym:FrozenLake-v1", discount=0.99)
        MDP(16 states, 4 actions, discount=0.99)
    """
    given = {"columns": columns, "rewards": rewards, "stops": stops}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if is_table(spec):
        from domains.readers.tables import read_model

        source, own = split_table_spec(spec) if isinstance(spec, str | os.PathLike) else (spec, {})
        if twice := own.keys() & options.keys():
            raise InputError(f"{spec} already gives {min(twice)}; give it once.")
        return read_model(
            _checked_file(source) if isinstance(source, Path) else source, discount, horizon=horizon, **own, **options
        )
    if options:
        raise InputError(f"`{min(options)}` is for a table or a log, and this model is neither; leave it out.")
    if isinstance(spec, Model):
        model = spec
    elif isinstance(spec, str):
        model = _from_string(spec)
    elif isinstance(spec, os.PathLike):
        model = _from_file(Path(spec))
    elif isinstance(spec, Mapping) or hasattr(spec, "action_space"):
        model = from_gymnasium(spec)
    else:
        raise InputError(f"This {type(spec).__name__} names no model; give a string such as 'gym:Taxi-v4', or a path.")
    changes = {name: value for name, value in [("discount", discount), ("horizon", horizon)] if value is not None}
    return model.replace(**changes) if changes else model


def is_table(spec: Any) -> bool:
    """Returns whether `load` reads this as a table or a log."""
    if isinstance(spec, str | os.PathLike):
        suffix = (path := split_table_spec(spec)[0]).suffix.lower()
        if suffix == ".npz":
            from domains.readers.tables import holds_steps

            return holds_steps(path)
        return suffix in TABLE_SUFFIXES and not str(spec).lower().startswith("gym:")
    if isinstance(spec, Mapping):
        return any(str(key).lower().startswith("reward") and not isinstance(spec[key], Mapping) for key in spec)
    if isinstance(spec, list) and spec:
        return hasattr(spec[0], "rewards") or (isinstance(spec[0], Mapping) and is_table(spec[0]))
    return isinstance(spec, pd.DataFrame) or hasattr(spec, "iterate_episodes") or hasattr(spec, "episodes")


def split_table_spec(spec: str | os.PathLike[str]) -> tuple[Path, dict[str, Any]]:
    """Returns a table's path, and the options `rewards` and `stops` that follow it."""
    text = os.fspath(spec)
    path, *pieces = [text] if os.path.exists(text) else re.split(r",\s*(rewards|stops)\s*=\s*", text)
    return Path(os.path.expanduser(path)), dict(zip(pieces[::2], pieces[1::2], strict=True))


def _from_string(spec: str) -> Model:
    prefix, colon, rest = spec.strip().partition(":")
    if colon and prefix.lower() == "gym":
        name, options = split_spec(rest)
        return from_gymnasium(name, **options)
    if colon and prefix.lower() == "rddl":
        return _from_rddl(rest)
    if Path(spec).suffix.lower() in MODEL_SUFFIXES:
        return _from_file(Path(spec))
    return _from_name(spec)


def _from_name(spec: str) -> Model:
    from domains.catalogue import WORLDS, find_world

    prefix, _, rest = spec.strip().partition(":")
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
    if _checked_file(path).suffix.lower() == ".npz" or is_saved(path):
        return load_model(path)
    raise InputError(f"{path} is not a kind of file that holds a model; give one of {', '.join(MODEL_SUFFIXES)}.")


def _checked_file(path: Path) -> Path:
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file in it, or give it where a family is asked for.")
    if not os.path.exists(path):
        raise InputError(f"There is no file {path}; check its path.")
    return path


def _from_rddl(source: str) -> Model:
    from domains import rddl

    return rddl.load(source)
