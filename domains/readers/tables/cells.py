"""The cells of a sheet as names and flags. Each distinct text is read once, however often it occurs."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from abstraction.runtime.arrays import Bools, Ints
from abstraction.runtime.errors import InputError
from domains.readers.tables.numbers import parse_number
from domains.readers.tables.sheet import Sheet, as_text

_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "vrai"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", ""], 0.0),
}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:\.0+)?")


def read_names(
    sheet: Sheet, columns: Sequence[tuple[str, Bools]], check_spelling: bool = True
) -> tuple[Ints, "pd.Index[Any]"]:
    """A code for each chosen cell of the columns, one column after another, and the name that each code stands for.

    `check_spelling` refuses a file with words such as "up" and "UP": merging them or keeping them apart may be wrong.
    """
    parts = [sheet.cells[column][chosen] for column, chosen in columns]
    try:
        codes, names = pd.factorize(pd.concat([part for part in parts if len(part)]), use_na_sentinel=False)
    except TypeError as error:
        raise InputError(f"{sheet.name}, column {columns[0][0]!r}: {error}; give each part its own column.") from None

    def mistake(code: int, problem: str) -> InputError:
        places = [(int(row), column) for column, chosen in columns for row in np.flatnonzero(chosen)]
        return sheet.mistake(*places[np.argmax(codes == code)], problem)

    if sheet.separator:
        names = pd.Index([as_text(text) for text in names.tolist()], dtype=object)
    if (blank := np.asarray(names.isna() | (names == ""))).any():
        raise mistake(int(blank.argmax()), "the cell is empty; give it a value.")
    if sheet.separator:
        names = _typed(names.tolist(), sheet.separator)
        if check_spelling and names.dtype.kind == "O" and (clash := _two_spellings(names.tolist())):
            problem = f"{names[clash[1]]!r} is also written {clash[0]!r}"
            raise mistake(clash[1], f"{problem}; spell them alike, or pass a DataFrame if they differ.")
    elif parts[0].dtype.kind in "iu" and names.dtype.kind == "f" and (names.to_numpy() % 1 == 0).all():
        names = names.astype(np.int64)  # One missing next state turns a whole column into floats.
    merged, names = pd.factorize(names.infer_objects())
    return merged[codes], names


def read_flags(sheet: Sheet, column: str | None) -> Bools:
    """A column of true and false. An empty cell is false, and so is a column that is not there."""
    if column is None:
        return np.zeros(len(sheet.cells), bool)
    codes, values = pd.factorize(sheet.cells[column])
    texts = [*(str(value).strip() for value in values), ""]  # A missing value has the code −1.
    flags = np.array([_FLAGS.get(text.casefold(), np.nan) for text in texts])[codes]
    if (bad := np.isnan(flags)).any():
        row = int(bad.argmax())
        raise sheet.mistake(row, column, f"{texts[codes[row]]!r} is not a flag; give true or false.")
    return np.asarray(flags == 1)


def _typed(texts: list[str], separator: str) -> "pd.Index[Any]":
    """Numbers or booleans if all the texts are written as such, so that "007", "1.10" and "NA" stay as they are."""
    if all(text.casefold() in ("true", "false") for text in texts):
        return pd.Index([text.casefold() == "true" for text in texts])
    numbers: list[float] = []
    for text in texts:
        pointed = text if separator == "," else text.replace(",", ".")
        if whole := _WHOLE.fullmatch(pointed):
            numbers.append(int(whole[1]))
        elif math.isfinite(number := parse_number(pointed)) and repr(number) == pointed:
            numbers.append(number)
        else:
            return pd.Index(texts)
    return pd.Index(numbers)


def _two_spellings(texts: list[str]) -> tuple[str, int] | None:
    """A word, and the place of a later one that differs only in letter case, letter width or a full stop."""
    spellings: dict[str, str] = {}
    for place, text in enumerate(texts):
        if len(word := text.removesuffix(".")) > 1 and word.isalpha():
            earlier = spellings.setdefault(unicodedata.normalize("NFKC", word).casefold(), text)
            if earlier != text:
                return earlier, place
    return None
