"""A table as the user gave it, with the row numbers that they see, so that a mistake can be pointed at."""

import csv
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import limits
from domains.readers.tables.header import Layout, find_layout, settings_in
from domains.readers.tables.recordings import holds_steps, recorded_steps
from domains.readers.tables.roles import Label

TABLE_BYTES = limits.Limit("MDP_TRANSFER_MAX_TABLE_BYTES", 2_000_000_000, "bytes")
_MOST_LINES_ABOVE_HEADER = 1000

Table = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Iterable[Any]


@dataclass(frozen=True)
class Sheet:
    """`cells` is indexed by row number in a file, where every cell is text, or by a DataFrame's own labels."""

    cells: pd.DataFrame
    name: str
    separator: str | None = None  # None for a DataFrame.
    settings: dict[str, float] = field(default_factory=dict)  # From the lines above the header.

    @property
    def has_header(self) -> bool:
        """Returns whether it has a header. Without one, the columns are called by their positions."""
        return not all(name.isdecimal() for name in self.cells.columns)

    def mistake(self, position: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.cells.index[position]}, column {column!r}: {problem}")

    def found(self) -> str:
        """Returns the columns, as a refusal shows them."""
        if self.has_header:
            return f"Its columns are {', '.join(repr(name) for name in self.cells.columns)}."
        first = ", ".join(f"{name}: {cell!r}" for name, cell in self.cells.iloc[0].astype(str).items())
        return f"It has no header row, and its first row is {first}."


def open_sheet(table: Table, labels: Collection[Label] = (), header: list[str] | None = None) -> Sheet:
    """Returns the cells of a file, a DataFrame or arrays. The user named the columns `labels`; `header` names all."""
    if isinstance(table, str | os.PathLike) and not holds_steps(Path(table).expanduser()):
        by_position = header is not None or (bool(labels) and all(isinstance(label, int) for label in labels))
        sheet = _read_file(Path(table).expanduser(), [str(label) for label in labels], by_position)
    else:
        frame = table if isinstance(table, pd.DataFrame) else recorded_steps(table)
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        sheet = Sheet(frame.rename(columns=str).dropna(how="all"), "The table")
    if sheet.cells.empty:
        raise InputError(f"{sheet.name} has no rows of data; give a row for each transition.")
    if header is not None and len(header) != sheet.cells.shape[1]:
        raise InputError(
            f"{len(header)} names are given for the columns of {sheet.name}; give one each. {sheet.found()}"
        )
    return replace(sheet, cells=sheet.cells.set_axis(_distinct_names(header or sheet.cells.columns), axis=1))


def as_text(cell: str) -> str:
    """Returns a name without spaces round it, or the apostrophe that keeps a spreadsheet from running it."""
    text = unicodedata.normalize("NFC", cell.strip())
    return text[1:] if text.startswith("'") and text[1:].lstrip().startswith(("=", "+", "-", "@")) else text


def as_name(text: str) -> Hashable:
    """Returns the text, or the name that `export` wrote as JSON between backticks as plain text would not keep it."""

    def hashable(value: Any) -> Any:
        return tuple(map(hashable, value)) if isinstance(value, list) else value

    if text.startswith("`") and text.endswith("`"):
        with suppress(ValueError, TypeError, RecursionError):
            hash(name := hashable(json.loads(text[1:-1])))
            return text if name is None else name
    return text


def _distinct_names(header: Iterable[str]) -> list[str]:
    """A repeated name gains a space, which keeps its meaning: a feature may itself be called action or start."""
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        while seen[name]:
            name += " "
        names.append(name)
        seen[name] += 1
    return names


def _read_file(path: Path, known: Collection[str], by_position: bool) -> Sheet:
    try:
        TABLE_BYTES.enforce(path.stat().st_size, f"Reading {path}")
        with path.open(encoding="utf-8-sig") as file:
            lines = list(filter(None, (file.readline(csv.field_size_limit()) for _ in range(_MOST_LINES_ABOVE_HEADER))))
            if (layout := find_layout(lines, known, by_position)) is None:
                raise InputError(
                    f"{path} has no header row, and no row of cells with a number among them; start it with "
                    "state,action,next_state,probability,reward."
                )
            file.seek(0)
            for _ in range(layout.line + (layout.header is not None)):
                file.readline(csv.field_size_limit())
            cells = _read_cells(file, path, layout)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from None
    header = layout.header or [str(position) for position in range(layout.width)]
    cells = _without_filler(cells, layout.header)
    if (spilt := cells[layout.width].to_numpy() != "").any():
        raise _too_many_cells(path, cells.index[spilt.argmax()], layout.separator)
    cells = cells.iloc[:, :-1].set_axis([str(as_name(as_text(name))) for name in header], axis=1)
    if layout.header is None and (cells[header[-1]].to_numpy() == "").all():  # Each row ends in a separator.
        cells = cells.iloc[:, :-1]
    return Sheet(cells, str(path), layout.separator, settings_in(lines[: layout.line]))


def _read_cells(file: TextIO, path: Path, layout: Layout) -> pd.DataFrame:
    first_row = layout.line + 1 + (layout.header is not None)
    try:
        cells = pd.read_csv(
            file,
            sep=layout.separator,
            names=range(layout.width + 1),  # One more, since rows may end in a separator that the header lacks.
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(path, first_row + int(line[1]) - 1, layout.separator) from None
        opened = re.search(r"starting at row (\d+)", str(error))
        cause = f"a quote opens in row {first_row + int(opened[1])} and never closes" if opened else str(error).strip()
        raise InputError(f"{path} is cut short or damaged: {cause}. Save it again.") from None
    if not isinstance(cells.index, pd.RangeIndex):  # pandas makes an index of the first row's extra cells.
        raise _too_many_cells(path, first_row, layout.separator)
    return cells.set_axis(cells.index + first_row)


def _without_filler(cells: pd.DataFrame, header: list[str] | None) -> pd.DataFrame:
    """Drop blank rows and the header, which joined files repeat."""
    first, second = cells[0].to_numpy(), cells[1].to_numpy()
    suspects = np.flatnonzero((first == "") | (second == "") | (first == (header or [""])[0]))
    rows = cells.iloc[suspects].to_numpy()
    filler = np.array([not "".join(row).strip() or list(row[:-1]) == header for row in rows], bool)
    return cells.drop(cells.index[suspects[filler]]) if filler.any() else cells


def _too_many_cells(path: Path, row: object, separator: str) -> InputError:
    return InputError(
        f"{path}, row {row} has more cells than the header; put quotes round any value that holds {separator!r}."
    )
