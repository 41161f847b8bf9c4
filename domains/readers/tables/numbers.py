"""The cells of a sheet as numbers, with a decimal point or a decimal comma. Nothing ambiguous is guessed.

A column is searched and converted as one text, a line per cell, which is several times faster than cell by cell.
"""

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pandas as pd

from abstraction.runtime import Bools, Floats, Ints
from domains.readers.tables.sheet import Sheet

# What follows the last mark of a number. The patterns start with the mark itself, so that a search is fast.
_LAST_MARK = r"{0}(?=[0-9]+(?:[eE][-+]?[0-9]+)?[ \u00a0\u202f%]*$)"
# It cannot separate thousands: not three digits after it, not one to three or only a 0 before it, or the other mark.
_SURELY_DECIMAL = _LAST_MARK + (
    r"(?:(?![0-9]{{3}}[ %]*$)|(?<=[0-9]{{4}}{0})|(?<![0-9]{0})|(?<=(?<![0-9])0{0})|(?<={1}[0-9]{{3}}{0}))"
)
_POINT, _COMMA = r"\.", ","
_DECIMAL = re.compile(r"[0-9]*[.,]?([0-9]*)(?:[eE]([-+]?[0-9]{1,3}))?\s*(%?)")
_MINUS = str.maketrans("−–", "--")


def read_numbers(sheet: Sheet, columns: Sequence[str]) -> dict[str, Floats]:
    """Returns columns of finite numbers. They are read together, since they share one decimal mark."""
    texts = {name: _as_lines(sheet, name) for name in columns if sheet.cells[name].dtype.kind not in "biuf"}
    mark = _decimal_mark(sheet, texts)
    numbers = {}
    for name in columns:
        values = (
            _parsed(sheet, name, texts[name], mark)
            if name in texts
            else sheet.cells[name].to_numpy(float, na_value=np.nan)
        )
        if (bad := ~np.isfinite(values)).any():
            row = int(bad.argmax())
            cell = str(sheet.cells[name].iloc[row]).strip()
            problem = f"{cell!r} is not a finite number" if cell else "the cell is empty"
            raise sheet.mistake(row, name, f"{problem}; give a number such as 0{mark}5.")
        numbers[name] = values
    return numbers


def written_decimals(sheet: Sheet, column: str, chosen: Bools) -> Ints:
    """Returns how many decimals each chosen cell shows. A fraction is exact, and so has as many as a double."""
    codes, cells = pd.factorize(sheet.cells[column].to_numpy()[chosen])
    matches = [_DECIMAL.fullmatch(unicodedata.normalize("NFKC", str(cell)).strip()) for cell in cells]
    counts = [len(match[1]) - int(match[2] or 0) + 2 * bool(match[3]) if match else 17 for match in matches]
    return np.array(counts, np.int64)[codes]


def parse_number(text: str) -> float:
    """Returns a decimal, a percentage or a fraction, or NaN."""
    try:
        if text.endswith("%"):
            return float(text[:-1].strip() + "e-2")
        return float(Fraction(text)) if "/" in text else float(text)
    except (ValueError, ArithmeticError):
        return np.nan


def _as_lines(sheet: Sheet, column: str) -> str:
    cells = sheet.cells[column].tolist() if sheet.separator else list(map(str, sheet.cells[column].tolist()))
    lines = "\n".join(cells)
    return lines if lines.count("\n") < len(cells) else "\n".join(cell.replace("\n", " ") for cell in cells)


def _decimal_mark(sheet: Sheet, texts: dict[str, str]) -> str:
    """The mark that some number shows to be the decimal one, or else the usual one for the separator."""

    def find(pattern: str) -> tuple[int, str, str] | None:
        for name, text in texts.items():
            if match := re.search(pattern, text, re.MULTILINE):
                row = text.count("\n", 0, match.start())
                return row, name, str(sheet.cells[name].iloc[row]).strip()
        return None

    point, comma = find(_SURELY_DECIMAL.format(_POINT, _COMMA)), find(_SURELY_DECIMAL.format(_COMMA, _POINT))
    if point and comma:
        raise sheet.mistake(*comma[:2], f"{comma[2]!r} has a decimal comma, but {point[2]!r} a point; use one of them.")
    if point or comma:
        return "." if point else ","
    usual, other = (",", _POINT) if sheet.separator == ";" else (".", _COMMA)
    if doubt := find(_LAST_MARK.format(other)):
        remedy = "write thousands without a mark, or give decimals a final 0."
        raise sheet.mistake(*doubt[:2], f"{doubt[2]!r} may hold thousands or decimals; {remedy}")
    return usual


def _parsed(sheet: Sheet, column: str, lines: str, mark: str) -> Floats:
    """NaN where a line is no number."""
    plain = lines if mark == "." else lines.replace(".", "?").replace(",", ".")
    try:
        if mark == "." and sheet.separator:
            return sheet.cells[column].to_numpy().astype(float)
        return np.array(plain.split("\n"), dtype=object).astype(float)
    except ValueError:
        cells = lines.split("\n")
        numbers = {cell: _formatted_number(cell, mark) for cell in set(cells)}
        return np.array([numbers[cell] for cell in cells])


def _formatted_number(cell: str, mark: str) -> float:
    """A number as a spreadsheet may show it, with groups of thousands or a typographic minus."""
    text = unicodedata.normalize("NFKC", cell).translate(_MINUS).strip()
    thousands = "." if mark == "," else ","
    if re.fullmatch(rf"[-+]?[1-9][0-9]{{0,2}}([{thousands} '’][0-9]{{3}})+([{mark}][0-9]*)?", text):
        text = re.sub(f"[{thousands} '’]", "", text)
    return np.nan if thousands in text else parse_number(text.replace(mark, "."))
