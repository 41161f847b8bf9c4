"""The file format: a NumPy .npz archive of plain arrays, with a JSON header that says how they fit together.

The member "header" holds UTF-8 JSON: `format`, `version`, `kind` and `content`. In the content, what JSON lacks is
written as {"array": member}, {"tuple": [...]} or {"dict": {...}}. Nothing is ever pickled or evaluated.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from abstraction.runtime import InputError, SizeLimitError, limits
from abstraction.storage.atomic import FilePath, replacing

FORMAT = "mdp-transfer"
VERSION = 1

Content = dict[str, Any]
_Built = TypeVar("_Built")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError)


def write(path: FilePath, kind: str, content: Content) -> None:
    """Save nested dicts, lists, tuples, plain values and arrays under the name `kind`."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "content": _encoded(content, arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def is_saved(path: FilePath) -> bool:
    """Whether the file looks like one that `write` made, whatever it is called."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist()
    return False


def read(path: FilePath, builders: Mapping[str, Callable[[Content], _Built]]) -> _Built:
    """What the builder for the file's kind makes of its content."""
    try:
        with open(os.path.expanduser(path), "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            limits.CELLS.enforce(unpacked // 16, f"Opening {path}")  # Room for any model within the limits.
            header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
            problem = _problem(header, builders)
            if not problem:
                return builders[header["kind"]](_decoded(header["content"], archive))
    except SizeLimitError:
        raise
    except OSError as error:
        problem = f"cannot be opened ({error.strerror}); check its path"
    except _DAMAGE as error:
        problem = f"is cut short, damaged or not a saved file ({error}); save or copy it again"
    raise InputError(f"{path} {problem}.")


def _problem(header: Content, kinds: Mapping[str, object]) -> str | None:
    if header.get("format") != FORMAT:
        return "was not saved by mdp-transfer; for plain arrays use numpy.load and domains.from_arrays"
    if header["version"] > VERSION:
        return f"has format version {header['version']}, and this release reads up to {VERSION}; upgrade mdp-transfer"
    if header["kind"] not in kinds:
        return f"holds a saved {header['kind']}; give a saved {' or '.join(kinds)}"
    return None


def _encoded(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[member := f"array{len(arrays)}"] = value
        return {"array": member}
    if isinstance(value, dict):
        return {"dict": {name: _encoded(item, arrays) for name, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [_encoded(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, str | int | float | None):
        raise InputError(f"The name {value!r} cannot be saved; use text, numbers, booleans or tuples of them.")
    return plain


def _decoded(value: Any, archive: Mapping[str, Any]) -> Any:
    match value:
        case {"array": member}:
            return archive[member]
        case {"dict": items}:
            return {name: _decoded(item, archive) for name, item in items.items()}
        case {"tuple": items}:
            return tuple(_decoded(items, archive))
        case list():
            return [_decoded(item, archive) for item in value]
    return value
