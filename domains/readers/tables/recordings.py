"""Steps that are held in arrays, as a table with a row per step.

D4RL and d3rlpy's arguments are flat arrays. Minari and d3rlpy's datasets are episodes, and Minari's have one more
observation than steps.
"""

import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import limits
from abstraction.storage import is_saved
from domains.readers.tables.roles import role_of, stem

_FIELDS = ("observations", "next_observations", "actions", "rewards", "terminations", "truncations", "terminated")


def holds_steps(path: Path) -> bool:
    """Returns whether this is a file in which `numpy.savez` wrote the arrays of steps."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return bool(_rewards_in(name.removesuffix(".npy") for name in archive.namelist())) and not is_saved(path)
    return False


def recorded_steps(source: Any) -> pd.DataFrame:
    """Returns the steps in a dict or file of arrays, a list of episodes, or a dataset of Minari or d3rlpy."""
    if hasattr(source, "action_space") and hasattr(source, "step"):
        raise InputError("This is an environment, not a log; use abstraction.estimate_environment(env, steps).")
    if isinstance(source, str | os.PathLike):
        with zipfile.ZipFile(Path(source).expanduser()) as archive:
            limits.CELLS.enforce(sum(member.file_size for member in archive.infolist()) // 8, f"Opening {source}")
        try:
            with np.load(Path(source).expanduser(), allow_pickle=False) as arrays:
                source = dict(arrays)
        except (ValueError, OSError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{source} cannot be read ({error}); save arrays of numbers or text in it.") from None
    if isinstance(source, Mapping) or hasattr(source, "rewards"):
        return pd.DataFrame(_columns(source))
    episodes = source.iterate_episodes() if hasattr(source, "iterate_episodes") else getattr(source, "episodes", source)
    episodes = list(episodes) if isinstance(episodes, Iterable) else []
    if not episodes or not all(isinstance(each, Mapping) or hasattr(each, "rewards") for each in episodes):
        raise InputError(
            f"Expected a table, not {type(source).__name__}; give a DataFrame, the path of a CSV file, a dict of the "
            "arrays observations, actions, rewards and terminals, or episodes as Minari and d3rlpy hold them."
        )
    if isinstance(episodes[0], Mapping) and all(np.ndim(episodes[0][key]) == 0 for key in _rewards_in(episodes[0])):
        return pd.DataFrame(episodes)  # A dict for each step.
    parts = [_columns(episode) for episode in episodes]
    if any(part.keys() != parts[0].keys() for part in parts):
        raise InputError("The episodes differ in the arrays that they hold; give the same ones for each.")
    labels = np.repeat(np.arange(len(parts)), [len(next(iter(part.values()))) for part in parts])
    return pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} | {"episode": labels}
    )


def _rewards_in(arrays: Iterable[Any]) -> list[Any]:
    return [key for key in arrays if role_of(str(key)) in ("reward", "cost")]


def _columns(source: Any) -> dict[str, Any]:
    arrays = (
        source
        if isinstance(source, Mapping)
        else {key: getattr(source, key) for key in _FIELDS if hasattr(source, key)}
    )
    observed, columns = {}, {}
    if arrays is not source and isinstance(seen := arrays.get("observations"), list) and seen and np.ndim(seen[0]) > 1:
        arrays = {**arrays, "observations": tuple(seen)}  # d3rlpy lists the parts of its observations.
    for key in arrays:
        name = str(key)
        if role_of(name) == "state":
            observed = _parts(name.removesuffix("s") if name in ("states", "observations") else name, arrays[key])
        elif name.partition("/")[0] not in ("infos", "metadata", "id", "seed", "options") or np.ndim(arrays[key]) == 1:
            columns[name] = arrays[key]
    for name in [name for name in columns if role_of(stem(name) or "") == "state" and observed]:
        nexts = _parts(name, columns.pop(name)).values()
        columns |= {f"next_{feature}": values for feature, values in zip(observed, nexts, strict=False)}
    n_steps = max((len(np.atleast_1d(columns[key])) for key in _rewards_in(columns)), default=None)
    for name, values in columns.items():
        if np.ndim(values) == 0 and n_steps and role_of(name) in ("terminated", "truncated"):  # Of the whole episode.
            values = np.r_[np.zeros(n_steps - 1, bool), values]
        columns[name] = _column(name, values)
    if observed and n_steps is not None and all(len(values) == n_steps + 1 for values in observed.values()):
        columns |= {f"next_{name}": values[1:] for name, values in observed.items()}
        observed = {name: values[:-1] for name, values in observed.items()}
    lengths = {name: len(values) for name, values in (observed | columns).items()}
    if len(set(lengths.values())) != 1 or observed.keys() & columns.keys():
        raise InputError(f"The arrays have the lengths {lengths}; give each its own name, and an entry for each step.")
    return observed | columns


def _parts(name: str, values: Any, is_whole: bool = True) -> dict[str, Any]:
    """A column for each part of the observations, which may be a matrix, or a dict or tuple of arrays."""
    if isinstance(values, Mapping):
        named = {str(key) if is_whole else f"{name}_{key}": part for key, part in values.items()}
    elif isinstance(values, tuple) and values and (isinstance(values[0], Mapping) or np.ndim(values[0])):
        named = {f"{name}{number}": part for number, part in enumerate(values)}
    elif isinstance(values, list) and values and isinstance(values[0], Mapping):
        return _parts(name, {key: [each[key] for each in values] for key in values[0]}, is_whole)
    else:
        array = _array(name, values)
        matrix = array.reshape(len(array), int(np.prod(array.shape[1:]))).T
        return {name: matrix[0]} if len(matrix) == 1 else {f"{name}{n}": part for n, part in enumerate(matrix)}
    return {key: column for label, part in named.items() for key, column in _parts(label, part, False).items()}


def _column(name: str, values: Any) -> Any:
    array = _array(name, values)
    if array.size != len(array):
        raise InputError(f"`{name}` has shape {array.shape}; give one value for each step.")
    return array.ravel()


def _array(name: str, values: Any) -> Any:
    try:
        array = np.atleast_1d(np.asarray(values))
    except ValueError:
        raise InputError(f"The entries of `{name}` differ in shape; give the same parts at every step.") from None
    # These libraries hold whole numbers as float32.
    is_whole = array.dtype.kind == "f" and (np.abs(array) < 2**53).all() and (array == np.floor(array)).all()
    return array.astype(np.int64) if is_whole else array
