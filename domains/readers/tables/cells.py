"""The cells of a sheet as names and flags. Each distinct text is read once, however often it occurs."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import Bools, Floats, Ints
from domains.readers.tables.numbers import parse_number
from domains.readers.tables.sheet import Sheet, as_name, as_text

_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1,0", "wahr", "vrai"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0,0", "falsch", "faux", ""], 0.0),
}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:\.0+)?")
_FINAL_ZEROS = re.compile(r"(?:\.0+|([.,][0-9]*[1-9])0+)(?![0-9])")
_NUMPY_DEFAULT = re.compile(r"-?[0-9]\.[0-9]{18}e[-+][0-9]+")  # How numpy.savetxt writes every number.


def read_names(
    sheet: Sheet, columns: Sequence[tuple[str, Bools]], check_spelling: bool = True, is_model: bool = False
) -> tuple[Ints, "pd.Index[Any]"]:
    """Returns a code for each chosen cell of the columns, one column after another, and the name of each code.

    `check_spelling` refuses a file with words such as "up" and "UP", or whose later column alone writes 1.5 as "1.50":
    merging them or keeping them apart may be wrong. In a model, two such states are meant if both are entered.
    """
    parts = [
        pd.Series(sheet.cells[column].array[chosen], dtype=sheet.cells[column].dtype, copy=False)
        for column, chosen in columns
    ]
    try:
        codes, names = pd.factorize(
            pd.concat([part for part in parts if len(part)], ignore_index=True), use_na_sentinel=False
        )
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
        texts = names.tolist() if check_spelling and names.inferred_type == "string" else []
        clash = _two_spellings(texts)
        if is_model and clash and np.isin([texts.index(clash[0]), clash[1]], codes[len(parts[0]) :]).all():
            clash = None
        if clash := clash or _other_format(texts, codes[: len(parts[0])].max() + 1):
            problem = f"{names[clash[1]]!r} is also written {clash[0]!r}"
            raise mistake(clash[1], f"{problem}; spell them alike, or pass a DataFrame if they differ.")
    elif parts[0].dtype.kind in "iu" and names.dtype.kind == "f" and (names.to_numpy() % 1 == 0).all():
        names = names.astype(np.int64)  # One missing next state turns a whole column into floats.
    merged, names = pd.factorize(names.infer_objects())
    return merged.astype(np.min_scalar_type(-len(names)))[codes], names  # A wide log has many such columns.


def read_flags(sheet: Sheet, column: str | None) -> Bools:
    """Returns a column of true and false. An empty cell is false, and so is a column that is not there."""
    if column is None:
        return np.zeros(len(sheet.cells), bool)
    if sheet.cells[column].dtype == bool:
        return sheet.cells[column].to_numpy(copy=True)
    codes, values = pd.factorize(sheet.cells[column])
    texts = [*(str(value).strip() for value in values), ""]  # A missing value has the code −1.
    flags = np.array([_FLAGS.get(text.casefold(), parse_number(text)) for text in texts])[codes]
    if (bad := (flags != 0) & (flags != 1)).any():
        row = int(bad.argmax())
        raise sheet.mistake(row, column, f"{texts[codes[row]]!r} is not a flag; give true or false.")
    if sheet.separator and column == sheet.cells.columns[-1] and _only_last_is_empty(sheet.cells[column], flags):
        raise sheet.mistake(-1, column, "only this last cell is empty, as in a file cut short; give true or false.")
    return np.asarray(flags == 1)


def read_keys(sheet: Sheet, column: str) -> "pd.Index[Any]":
    """Returns a column as text, in which a name is the same whether it comes from a file or a DataFrame."""
    codes, values = pd.factorize(sheet.cells[column], use_na_sentinel=False)
    texts = [str(as_name(as_text(value)) if sheet.separator else value) for value in values.tolist()]
    texts = [repr(float(text)) if _NUMPY_DEFAULT.fullmatch(text) else text for text in texts]
    return pd.Index([whole[1] if (whole := _WHOLE.fullmatch(text)) else text for text in texts], dtype=object)[codes]


def read_times(cells: "pd.Series[Any]") -> Floats | None:
    """Returns a column of numbers or ISO dates, as numbers in the same order; None if it holds anything else."""
    if cells.dtype.kind in "biuf":
        return None if cells.hasnans else cells.to_numpy(float)
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    with suppress(ValueError, TypeError):
        times = np.array([str(value).replace(",", ".") for value in values.tolist()], object).astype(float)
        return times[codes] if np.isfinite(times).all() else None
    with suppress(ValueError, TypeError):
        dates = pd.to_datetime(values, format="ISO8601", utc=True)
        return None if dates.hasnans else np.asarray((dates - dates.min()).total_seconds())[codes]
    return None


def _only_last_is_empty(cells: "pd.Series[Any]", flags: Floats) -> bool:
    """Whether every other row spells out its flag, false ones included."""
    return bool(cells.iloc[-1] == "" and not flags[:-1].all() and (cells.iloc[:-1] != "").all())


def _typed(texts: list[str], separator: str) -> "pd.Index[Any]":
    """Numbers or booleans if all the texts are written as such, so that "007", "1.10" and "NA" stay as they are."""
    if any(text.startswith("`") for text in texts):
        return pd.Index([as_name(text) for text in texts], dtype=object, tupleize_cols=False)
    if all(text.casefold() in ("true", "false") for text in texts):
        return pd.Index([text.casefold() == "true" for text in texts])
    numbers: list[float] = []
    for text in texts:
        pointed = text if separator == "," else text.replace(",", ".")
        if whole := _WHOLE.fullmatch(pointed):
            numbers.append(int(whole[1]))
        elif _NUMPY_DEFAULT.fullmatch(pointed):
            numbers.append(int(number) if (number := float(pointed)).is_integer() else number)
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


def _other_format(texts: list[str], n_first: int) -> tuple[str, int] | None:
    """One of the first `n_first` texts, and the place of a later one that differs only in spaces or final zeros."""

    def bare(text: str) -> str:
        return _FINAL_ZEROS.sub(r"\1", text.replace(" ", ""))

    first = dict.fromkeys(texts[:n_first])
    later = {bare(text): place for place, text in enumerate(texts) if text not in first}
    twins = ((text, later[bare(text)]) for text in first if bare(text) in later)
    return next(twins, None) if later else None
