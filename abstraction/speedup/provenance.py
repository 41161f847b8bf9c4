"""What a table of results needs beside it to be reproduced: the seed, the parameters and the versions."""

import hashlib
import inspect
import platform
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from abstraction.tabular.mdp import MDP

_DEEPEST = 12


def with_provenance(table: pd.DataFrame, trial: object, seed: int) -> pd.DataFrame:
    """`table`, with `seed`, `parameters` and `versions` in its `attrs`."""
    table.attrs.update(seed=seed, parameters=describe(trial), versions=versions())
    return table


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("mdp-transfer", "numpy", "scipy", "numba", "pandas", "hypothesis"):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:  # A checkout that was never installed has no version.
            found[name] = "unknown"
    return found


def describe(value: Any, depth: int = 0) -> Any:
    """Plain JSON values that say what `value` is, the same in every process.

    Functions, models and files carry a digest of their contents, so that a study is not resumed on changed ones. An
    object may say what stands for it with a method `described_by`.
    """
    inner = partial(describe, depth=depth + 1)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if depth > _DEEPEST or inspect.ismodule(value) or isinstance(value, type):
        return getattr(value, "__name__", type(value).__name__)
    if hasattr(value, "described_by"):
        return inner(value.described_by())
    if isinstance(value, Mapping):
        return {str(name): inner(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, partial):
        return {"function": inner(value.func), "arguments": inner(value.args), "options": inner(value.keywords)}
    if is_dataclass(value):
        return {field.name: inner(getattr(value, field.name)) for field in fields(value)}
    return _with_digest(value, inner)


def _with_digest(value: Any, inner: Any) -> str:
    name = type(value).__name__
    contents: list[Any]
    if isinstance(value, FunctionType):
        closed = [cell.cell_contents for cell in value.__closure__ or ()]
        settings = [value.__globals__.get(used) for used in value.__code__.co_names]
        plain = [setting for setting in settings if isinstance(setting, str | int | float | tuple)]
        name, contents = value.__qualname__, [value.__code__, value.__defaults__, value.__kwdefaults__, closed, plain]
    elif isinstance(value, CodeType):
        contents = [value.co_code.hex(), value.co_consts, value.co_names]
    elif isinstance(value, MDP):
        name, contents = repr(value), [*value.rows, value.rewards, value.available, value.ends, value.start]
        contents += [value.actions, value.feature_names, pd.util.hash_pandas_object(value.features).to_numpy()]
    elif isinstance(value, Path):
        return f"{value.name} #{_digest(value.read_bytes() if value.is_file() else b'')}"
    elif isinstance(value, np.ndarray):
        return f"array #{_digest(repr(inner(value.tolist())).encode() if value.dtype.hasobject else value.tobytes())}"
    elif isinstance(value, range):
        return repr(value)
    else:
        contents = [getattr(value, "__dict__", None)]
    return f"{name} #{_digest(repr(inner(contents)).encode())}"


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:12]
