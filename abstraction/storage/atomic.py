"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from abstraction.runtime import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended well. Until then, what was there stays."""
    given = Path(path).expanduser()
    if given.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file in it.")
    if given.exists() and not given.is_file():  # A pipe or a device must be written to, never replaced.
        with given.open("wb") as file:
            yield file
        return
    final = given.resolve()
    draft = final.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose a folder that exists and has room.") from None
    finally:
        draft.unlink(missing_ok=True)
