"""Result tables as text for people, as JSON and as CSV. In each, users' names stay text."""

from __future__ import annotations

import csv
import json
import math
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np

from abstraction.runtime import count_text, pd

_MOST_NAMES = 6
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Text that would be read as nothing, as guarded or JSON, as a boolean or as a number.
_READ_OTHERWISE = re.compile(r"|`.*|'\s*[=+\-@].*|true|false|-?(0|[1-9]\d*)(\.\d+)?(e[-+]\d+)?", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def cell_text(value: Any, column: str = "") -> str:
    """One cell for people to read. Values keep seven digits, to be compared with other tools; the rest keep four."""
    if isinstance(value, tuple | list):
        names = value if len(value) <= _MOST_NAMES else [*value[:2], f"... {len(value)} in all"]
        return ", ".join(map(cell_text, names)) or "none"
    if isinstance(value, str):
        return printable(value)
    if value is None or (isinstance(value, Real) and value != value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value) if column == "seed" else count_text(int(value))
    if isinstance(value, Real):
        digits = 2 if column.endswith(("seconds", "error_bound", "p_value")) else 7 if column.endswith("value") else 4
        return f"{float(value):,.0f}" if 10**digits <= abs(float(value)) < 1e12 else f"{float(value):.{digits}g}"
    return "" if pd.isna(value) else printable(str(value))


def printable(text: str) -> str:
    """`text` with its control characters spelled out, since a terminal would obey them."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def to_json(table: pd.DataFrame) -> str:
    """A list of row objects. JSON has no NaN or infinity, so they become null and "inf"."""
    rows = [{str(name): _json_value(value) for name, value in row.items()} for row in table.to_dict("records")]
    return json.dumps(rows, indent=2, ensure_ascii=False, allow_nan=False, default=str)


def _json_value(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_json_value(item) for item in value]
    if pd.isna(value):
        return None
    plain = value.item() if isinstance(value, np.generic) else value
    return str(plain) if isinstance(plain, float) and math.isinf(plain) else plain


def to_csv(table: pd.DataFrame, header: bool = True) -> str:
    """Returns CSV in which text that a spreadsheet would run as a formula starts with an apostrophe.

    In a model's table, a name that plain text would not give back is written as JSON between backticks.
    """
    cell = _name_cell if {"action", "probability", "reward"} <= set(table.columns) else _csv_cell
    columns = [_written(column, cell) for _, column in table.items()]
    names = [cell(str(name)) for name in table.columns]
    texts = chain(names, *(column.unique() for column in columns if column.dtype == object))
    # The csv module quotes only the line end that it writes, and a bare \r would split a row.
    quoting: Any = csv.QUOTE_NONNUMERIC if any("\r" in str(text) for text in texts) else csv.QUOTE_MINIMAL
    cells = pd.concat(columns, axis=1) if columns else None
    return (
        ""
        if cells is None
        else cells.to_csv(index=False, header=header and names, lineterminator="\n", quoting=quoting)
    )


def _written(column: pd.Series[Any], cell: Callable[[Any], Any]) -> pd.Series[Any]:
    if pd.api.types.is_numeric_dtype(column):
        return column
    values = column.astype(object)
    if (plain := values.infer_objects()).dtype.kind in "biuf":
        return plain
    return values.map(lru_cache(None, typed=True)(cell) if cell is _name_cell else cell).astype(object)


def _name_cell(name: Any) -> Any:
    if isinstance(name, str):
        is_bare = name.isprintable() and name == unicodedata.normalize("NFC", name.strip())
        if is_bare and not _READ_OTHERWISE.fullmatch(name):
            return _csv_cell(name)
    elif not isinstance(name, tuple | Real | np.bool_) or pd.isna(name):
        return _csv_cell(name)
    is_ascii = not (text := str(name)).isprintable() or not unicodedata.is_normalized("NFC", text)
    return f"`{json.dumps(name, ensure_ascii=is_ascii, default=_plain_part)}`"


def _plain_part(part: Any) -> Any:
    return part.item() if isinstance(part, np.generic) else str(part)


def _csv_cell(value: Any) -> Any:
    text = " ".join(map(str, value)) if isinstance(value, tuple | list) else value
    risky = isinstance(text, str) and _FORMULA_START.match(text) and not _PLAIN_NUMBER.fullmatch(text)
    return f"'{text}" if risky else text
