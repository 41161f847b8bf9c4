"""The file in which a study keeps its rows as they arrive.

It is JSON Lines. The first line has `format`, `version` and the study's `parameters`. Each later line is one finished
`task`, with its `rows`, the `fingerprint` of what it ran on, and the `versions` that made them. Lines are only ever
appended, so a stop loses at most the line that was being written.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from abstraction import InputError
from abstraction.core import Row
from abstraction.speedup import versions
from abstraction.storage import FilePath

FORMAT = "mdp-transfer study"
VERSION = 1

Task = int | str


def read_record(path: FilePath) -> tuple[Any, dict[Task, dict[str, Any]]]:
    """Returns a record's parameters, and the line of each finished task."""
    lines = Path(path).expanduser().read_bytes().splitlines()
    header = _parsed(lines[0] if lines else b"")
    if header.get("format") != FORMAT or not isinstance(header.get("version"), int):
        raise InputError(f"{path} is not the record of a study, and was left as it is; name another file.")
    if header["version"] > VERSION:
        raise InputError(f"{path} has format version {header['version']}, past {VERSION}; upgrade mdp-transfer.")
    entries = map(_parsed, lines[1:])
    return header.get("parameters"), {entry["task"]: entry for entry in entries if {"task", "rows"} <= set(entry)}


class Record:
    """The record of the study with these parameters. `opened` gives one."""

    def __init__(self, path: Path, parameters: Any) -> None:
        self.path, self.parameters, self.versions = path, parameters, versions()
        saved, entries = read_record(path) if path.stat().st_size else (parameters, {})
        self.refuse_if_different(_without_digests(saved), _without_digests(parameters))
        # Only the header vouches for a task without a fingerprint. If it cannot, the task runs again.
        is_same = not _differences(saved, parameters)
        self.finished = {task: entry for task, entry in entries.items() if is_same or "fingerprint" in entry}

    def refuse_if_different(self, saved: Any, wanted: Any) -> None:
        """Returns nothing, or raises an error that names what differs."""
        if names := _differences(saved, wanted):
            raise InputError(
                f"{self.path} holds a study that differs in {', '.join(dict.fromkeys(names))}, and was left as it is; "
                "repeat that study's settings, or name another file."
            )

    def add(self, task: Task, rows: list[Row], fingerprint: Row) -> None:
        """Returns once the task's line is on the disk."""
        header = {"format": FORMAT, "version": VERSION, "parameters": self.parameters}
        entry = {"task": task, "rows": rows, "fingerprint": fingerprint, "versions": self.versions}
        with self.path.open("ab") as file:
            # The line break comes first, so that a line which a stop cut short cannot spoil this one.
            file.write(f"{'' if file.tell() else json.dumps(header)}\n{json.dumps(entry)}".encode())
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def opened(name: FilePath, parameters: Any) -> Iterator[Record]:
    """Returns the record, which no other study can open until the block or the process ends."""
    path = Path(name).expanduser()
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for the study's record; create it first.")
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        try:
            _lock(descriptor)
        except (BlockingIOError, PermissionError):
            raise InputError(f"Another study is writing to {path}; wait for it to end, or name another file.") from None
        except OSError:  # Some network file systems have no locks. The fingerprints still keep studies apart.
            pass
        yield Record(path, parameters)
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)  # Past the contents, since a locked byte cannot be read there.
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _parsed(line: bytes) -> dict[str, Any]:
    """The object on a line. One that was cut short counts as empty, so its task runs again."""
    with suppress(ValueError):
        if isinstance(found := json.loads(line), dict):
            return found
    return {}


def _without_digests(parameters: Any) -> Any:
    return json.loads(re.sub(r' #[0-9a-f]{12}"', '"', json.dumps(parameters)))


def _differences(saved: Any, wanted: Any) -> list[str]:
    """The parameters that differ. One that is absent counts as None."""
    if isinstance(saved, dict) and isinstance(wanted, dict):
        return [name for name in saved | wanted if _differences(saved.get(name), wanted.get(name))]
    return [] if saved == wanted else ["its function"]
