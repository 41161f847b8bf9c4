"""What a table of results needs beside it to be reproduced: the seed, the parameters and the versions."""

import argparse
import dis
import hashlib
import inspect
import platform
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp

from abstraction.factored import FactoredMDP
from abstraction.tabular import MDP

_DEEPEST = 24
# The globals that count as a function's settings. Others, such as a logger or a progress bar, differ between runs.
_SETTINGS = (
    *(str, int, float, tuple, list, Mapping, set, frozenset, range, Path, partial, SimpleNamespace, argparse.Namespace),
    *(np.generic, np.ndarray, pd.DataFrame, pd.Series, sp.sparray, sp.spmatrix, MDP, FactoredMDP),
)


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


def describe(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Plain JSON values that say what `value` is, the same in every process.

    Functions, models and files carry a digest of their contents, so that a study is not resumed on changed ones. An
    object may say what stands for it with a method `described_by`. `within` has the ids of what holds `value`.
    """
    inner = partial(describe, within=(*within, id(value)))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if id(value) in within or len(within) > _DEEPEST or inspect.ismodule(value) or isinstance(value, type):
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
        name, contents = value.__qualname__, list(_code_and_settings(value))
    elif isinstance(value, MethodType):
        name, contents = value.__qualname__, [value.__func__, value.__self__]
    elif isinstance(value, CodeType):
        contents = [value.co_code.hex(), value.co_consts, value.co_names]
    elif isinstance(value, MDP):
        name, contents = repr(value), [*value.rows, value.rewards, value.available, value.ends, value.start]
        contents += [value.actions, value.feature_names, pd.util.hash_pandas_object(value.features).to_numpy()]
    elif isinstance(value, FactoredMDP):
        name, contents = repr(value), [value.arguments]  # Its other attributes are caches, which solving fills.
    elif isinstance(value, pd.DataFrame | pd.Series):
        contents = [value.to_csv()]
    elif sp.issparse(value):
        entries = sp.coo_array(cast(Any, value))
        contents = [entries.shape, entries.data, *entries.coords]
    elif isinstance(value, Path):
        return f"{value.name} #{_digest(value.read_bytes() if value.is_file() else b'')}"
    elif isinstance(value, np.ndarray):
        return f"array #{_digest(repr(inner(value.tolist())).encode() if value.dtype.hasobject else value.tobytes())}"
    elif isinstance(value, range):
        return repr(value)
    else:
        contents = [getattr(value, "__dict__", None), type(value).__call__ if callable(value) else None]
    return f"{name} #{_digest(repr(inner(contents)).encode())}"


def _code_and_settings(function: FunctionType) -> Iterator[Any]:
    """A function's code and the values that it reads, and those of its helpers in the same file."""
    functions = [function]
    for one in functions:
        yield one.__code__, one.__defaults__, one.__kwdefaults__, [cell.cell_contents for cell in one.__closure__ or ()]
        for name in _globals_read(one.__code__):
            value = one.__globals__.get(name)
            is_own = getattr(value, "__module__", None) == function.__module__
            if is_own and isinstance(value, FunctionType):
                functions += [] if value in functions else [value]
            elif is_own or isinstance(value, _SETTINGS):
                yield name, value


def _globals_read(code: CodeType) -> list[str]:
    """The global names in `code`, and in the lambdas and comprehensions inside it."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return sorted(names.union(*(_globals_read(part) for part in code.co_consts if isinstance(part, CodeType))))


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:12]
