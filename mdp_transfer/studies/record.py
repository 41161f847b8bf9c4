"""The file in which a study keeps its rows as they arrive.

It is JSON Lines. The first line has `format`, `version` and the study's `parameters`. Each later line is one finished
`task`, with its `rows` and the `versions` that made them. Lines are only ever appended, so a stop loses at most the
line that was being written.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from abstraction import InputError
from abstraction.core import Row
from abstraction.speedup import versions
from abstraction.storage import FilePath, replacing

FORMAT = "mdp-transfer study"
VERSION = 1

Task = int | str


def read_record(path: FilePath) -> tuple[Any, dict[Task, list[Row]]]:
    """A record's parameters, and the rows of each finished task."""
    lines = Path(path).expanduser().read_bytes().splitlines()
    header = _parsed(lines[0] if lines else b"")
    if header.get("format") != FORMAT or not isinstance(header.get("version"), int):
        raise InputError(f"{path} is not the record of a study, and was left as it is; name another file.")
    if header["version"] > VERSION:
        raise InputError(f"{path} has format version {header['version']}, past {VERSION}; upgrade mdp-transfer.")
    entries = map(_parsed, lines[1:])
    return header.get("parameters"), {
        entry["task"]: entry["rows"] for entry in entries if {"task", "rows"} <= set(entry)
    }


class Record:
    """The record of the study with these parameters. The file is made when the first task finishes."""

    def __init__(self, path: FilePath, parameters: Any) -> None:
        self.path, self.parameters, self.versions = Path(path).expanduser(), parameters, versions()
        self.finished: dict[Task, list[Row]] = {}
        if not self.path.parent.is_dir():
            raise InputError(f"There is no folder {self.path.parent} for the study's record; create it first.")
        if self._is_begun():
            saved, self.finished = read_record(path)
            if saved != parameters:
                raise InputError(
                    f"{path} holds a study that differs in {_difference(saved, parameters)}, and was left as it is; "
                    "repeat that study's settings, or name another file."
                )

    def add(self, task: Task, rows: list[Row]) -> None:
        if not self._is_begun():
            with replacing(self.path) as header:
                header.write(json.dumps({"format": FORMAT, "version": VERSION, "parameters": self.parameters}).encode())
        with self.path.open("ab") as file:
            # The line break comes first, so that a line which a stop cut short cannot spoil this one.
            file.write(b"\n" + json.dumps({"task": task, "rows": rows, "versions": self.versions}).encode())
            file.flush()
            os.fsync(file.fileno())

    def _is_begun(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0


def _parsed(line: bytes) -> dict[str, Any]:
    """The object on a line. One that was cut short counts as empty, so its task runs again."""
    with suppress(ValueError):
        if isinstance(found := json.loads(line), dict):
            return found
    return {}


def _difference(saved: Any, wanted: Any) -> str:
    if isinstance(saved, dict) and isinstance(wanted, dict):
        return ", ".join(name for name in saved | wanted if saved.get(name) != wanted.get(name))
    return "its function"
