"""What a table of results needs beside it to be reproduced: the seed, the parameters and the versions.

Models are told apart by what they are, so the code of a family does not matter. A scheme or a method has nothing to
show but its code, so that counts, with the settings that it reads.
"""

import hashlib
import inspect
import os
import platform
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp

from abstraction.core import Model

_DEEPEST = 24
_FAMILIES = ("family", "sources", "targets")
# The values that count as a function's settings. Others, such as a logger or a progress bar, differ between runs.
_SETTINGS = (
    *(str, int, float, tuple, list, Mapping, set, frozenset, range, Path, partial),
    *(np.generic, np.ndarray, pd.DataFrame, pd.Series, sp.sparray, sp.spmatrix, Model),
)


def with_provenance(table: pd.DataFrame, trial: object, seed: int) -> pd.DataFrame:
    """Returns `table`, with `seed`, `parameters` and `versions` in its `attrs`."""
    table.attrs.update(seed=seed, parameters=describe(trial), versions=versions())
    return table


def versions() -> dict[str, str]:
    """Returns the versions of Python, of this library and of those that its results depend on."""
    from importlib import metadata

    found = {"python": platform.python_version()}
    for name in ("mdp-transfer", "numpy", "scipy", "numba", "pandas", "hypothesis"):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:  # A checkout that was never installed has no version.
            found[name] = "unknown"
    return found


def fingerprint(value: Any) -> str:
    """Returns a short digest of what `value` is, the same in every process."""
    return _digest(repr(describe(value)).encode())


def describe(value: Any, by_name: bool = False, within: tuple[int, ...] = ()) -> Any:
    """Returns plain JSON values that say what `value` is.

    An object may say what stands for it with a method `described_by`. Models, functions and files get a digest of
    their contents after their name, unless `by_name`. The families of a trial that can show its `models` are only
    named. `within` has the ids of what holds `value`.
    """
    inner = partial(describe, by_name=by_name, within=(*within, id(value)))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if id(value) in within or len(within) > _DEEPEST or inspect.ismodule(value) or isinstance(value, type):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, Model):
        return repr(value) if by_name else f"{value!r} #{_digest(repr(inner(value.described_by())).encode())}"
    if hasattr(value, "described_by"):
        return inner(value.described_by())
    if isinstance(value, Mapping):
        return {str(name): inner(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, range):
        return repr(value)
    if isinstance(value, partial):
        return {"function": inner(value.func), "arguments": inner(value.args), "options": inner(value.keywords)}
    if is_dataclass(value):
        named = _FAMILIES if hasattr(value, "models") else ()
        names = (field.name for field in fields(value))
        return {name: inner(getattr(value, name), by_name=by_name or name in named) for name in names}
    if isinstance(value, Path):
        is_skipped = not value.is_file() or (by_name and value.suffix == ".py")
        return value.name if is_skipped else f"{value.name} #{_digest(value.read_bytes())}"
    name = getattr(value, "__qualname__", type(value).__name__)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"array #{_digest(value.tobytes())}"
    return name if by_name else f"{name} #{_digest(repr(inner(_contents(value))).encode())}"


def _contents(value: Any) -> Any:
    if isinstance(value, FunctionType):
        return list(_code_and_settings(value))
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, CodeType):
        return value.co_code.hex(), value.co_consts, value.co_names
    if isinstance(value, pd.DataFrame | pd.Series):
        return list(pd.DataFrame(value)), pd.util.hash_pandas_object(value).to_numpy()
    if isinstance(value, np.ndarray):
        return value.tolist()
    if sp.issparse(value):
        entries = sp.coo_array(cast(Any, value))
        return entries.shape, entries.data, entries.coords
    return getattr(value, "__dict__", None), type(value).__call__ if callable(value) else None


def _code_and_settings(function: FunctionType) -> Iterator[Any]:
    """A function's code, its helpers in the same file, and what it reads: a global, or an attribute of one."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    yield function.__code__, function.__defaults__, function.__kwdefaults__, cells
    names = sorted(_names(function.__code__))
    read = [function.__globals__[name] for name in names if name in function.__globals__]
    read += [inspect.getattr_static(holder, name, None) for holder in read + cells for name in names]
    for value in read:
        value = getattr(value, "__func__", value)
        if value is os.environ:  # Most of it differs between runs.
            value = [os.environ.get(name) for name in function.__code__.co_consts if isinstance(name, str)]
        if isinstance(value, _SETTINGS) or getattr(value, "__module__", None) == function.__module__:
            yield value


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(part) for part in code.co_consts if isinstance(part, CodeType)))


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:12]
