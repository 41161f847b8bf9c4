"""A table as the user gave it, with the row numbers that they see, so that a mistake can be pointed at."""

import csv
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import limits
from domains.readers.tables.columns import EXPECTED_HEADER, header_likeness

TABLE_BYTES = limits.Limit("MDP_TRANSFER_MAX_TABLE_BYTES", 2_000_000_000, "bytes")
_SEPARATORS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 1000

Table = str | os.PathLike[str] | pd.DataFrame


@dataclass(frozen=True)
class Sheet:
    """`cells` is indexed by row number in a file, where every cell is text, or by a DataFrame's own labels."""

    cells: pd.DataFrame
    name: str
    separator: str | None  # None for a DataFrame.

    def mistake(self, position: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.cells.index[position]}, column {column!r}: {problem}")


def open_sheet(table: Table) -> Sheet:
    if isinstance(table, pd.DataFrame):
        levels = [name for name in table.index.names if name is not None and name not in table.columns]
        frame = table.reset_index(levels) if levels else table
        sheet = Sheet(frame.rename(columns=str).dropna(how="all"), "The table", None)
    elif isinstance(table, str | os.PathLike):
        sheet = _read_file(Path(table).expanduser())
    else:
        raise InputError(f"Expected a table, not {type(table).__name__}; give a DataFrame, or the path of a CSV file.")
    if sheet.cells.empty:
        raise InputError(f"{sheet.name} has no rows of data; give a row for each transition.")
    return Sheet(sheet.cells.set_axis(_distinct_names(sheet.cells.columns), axis=1), sheet.name, sheet.separator)


def as_text(cell: str) -> str:
    """A name without spaces round it, or the apostrophe that keeps a spreadsheet from running it as a formula."""
    text = unicodedata.normalize("NFC", cell.strip())
    return text[1:] if text.startswith("'") and text[1:].lstrip().startswith(("=", "+", "-", "@")) else text


def _distinct_names(header: Iterable[str]) -> list[str]:
    """A repeated name gains a space, which keeps its meaning: a feature may itself be called action or start."""
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        names.append(name + " " * seen[name])
        seen[name] += 1
    return names


def _read_file(path: Path) -> Sheet:
    try:
        TABLE_BYTES.enforce(path.stat().st_size, f"Reading {path}")
        with path.open(encoding="utf-8-sig") as file:
            header_row, separator, header = _find_header(file, path)
            cells = _read_cells(file, path, header_row, separator, len(header))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from None
    cells = _without_filler(cells, header)
    if (spilt := cells[len(header)].to_numpy() != "").any():
        raise _too_many_cells(path, cells.index[spilt.argmax()], separator)
    return Sheet(cells.iloc[:, :-1].set_axis([as_text(name) for name in header], axis=1), str(path), separator)


def _find_header(file: TextIO, path: Path) -> tuple[int, str, list[str]]:
    """The number, separator and cells of the line most like a header. The file is left at the start of that line."""
    best, found = 0, None
    for row in range(1, _MOST_LINES_ABOVE_HEADER):
        place, line = file.tell(), file.readline(csv.field_size_limit())
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if (likeness := header_likeness(cells)) > best:
                best, found = likeness, (place, row, separator, cells)
        if best == 3 or not line:
            break
    if found is None:
        raise InputError(f"{path} has no header row; start it with one such as {EXPECTED_HEADER}.")
    file.seek(found[0])
    return found[1:]


def _read_cells(file: TextIO, path: Path, header_row: int, separator: str, width: int) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            file,
            sep=separator,
            names=range(width + 1),  # One more, since rows may end in a separator that the header lacks.
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(path, header_row + int(line[1]) - 1, separator) from None
        opened = re.search(r"starting at row (\d+)", str(error))
        cause = f"a quote opens in row {header_row + int(opened[1])} and never closes" if opened else str(error).strip()
        raise InputError(f"{path} is cut short or damaged: {cause}. Save it again.") from None
    return cells.set_axis(cells.index + header_row)


def _without_filler(cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Drop blank rows and the header, which joined files repeat."""
    first, second = cells[0].to_numpy(), cells[1].to_numpy()
    suspects = np.flatnonzero((first == "") | (second == "") | (first == header[0]))
    rows = cells.iloc[suspects].to_numpy()
    filler = [not "".join(row).strip() or list(row[:-1]) == header for row in rows]
    return cells.drop(cells.index[suspects[filler]])


def _too_many_cells(path: Path, row: object, separator: str) -> InputError:
    return InputError(
        f"{path}, row {row} has more cells than the header; put quotes round any value that holds {separator!r}."
    )
