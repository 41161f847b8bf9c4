"""The cells of a sheet as names, flags and numbers. Each distinct text is read once, however often it occurs."""

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from abstraction.runtime.arrays import Bools, Floats, Ints
from domains.readers.sheet import Sheet

_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "vrai"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", ""], 0.0),
}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:[.,]0+)?")
_MINUS = str.maketrans("−–", "--")


def read_names(sheet: Sheet, columns: Sequence[tuple[str, Bools]]) -> tuple[Ints, "pd.Index[Any]"]:
    """A code for each chosen cell of the columns, one column after another, and the name that each code stands for."""
    parts = [sheet.cells[column][chosen] for column, chosen in columns]
    codes, names = pd.factorize(pd.concat([part for part in parts if len(part)]), use_na_sentinel=False)
    if sheet.separator:
        names = pd.Index([unicodedata.normalize("NFC", text.strip()) for text in names], dtype=object)
    if (blank := np.asarray(names.isna() | (names == ""))[codes]).any():
        places = [(int(row), column) for column, chosen in columns for row in np.flatnonzero(chosen)]
        raise sheet.mistake(*places[blank.argmax()], "the cell is empty; give it a value.")
    if sheet.separator:
        names = _typed(names.tolist(), sheet.separator)
    elif parts[0].dtype.kind in "iu" and names.dtype.kind == "f" and (names.to_numpy() % 1 == 0).all():
        names = names.astype(np.int64)  # One missing next state turns a whole column into floats.
    merged, names = pd.factorize(names.infer_objects())
    return merged[codes], names


def check_spelling(sheet: Sheet, columns: Sequence[str]) -> None:
    """Refuse words such as "up" and "UP" in a file: either merging them or keeping them apart may be wrong."""
    spellings: dict[str, str] = {}
    for column in columns if sheet.separator else ():
        codes, texts = _distinct(sheet, column)
        for code, text in enumerate(texts):
            word = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
            if len(word) > 1 and word.isalpha() and word not in ("true", "false"):
                earlier = spellings.setdefault(word, text)
                if unicodedata.normalize("NFC", earlier) != unicodedata.normalize("NFC", text):
                    problem = (
                        f"{text!r} is also written {earlier!r}; spell them alike, or pass a DataFrame if they differ."
                    )
                    raise sheet.mistake(int(np.argmax(codes == code)), column, problem)


def read_flags(sheet: Sheet, column: str | None) -> Bools:
    """A column of true and false. An empty cell is false, and so is a column that is not there."""
    if column is None:
        return np.zeros(len(sheet.cells), bool)
    codes, texts = _distinct(sheet, column)
    flags = np.array([_FLAGS.get(text.casefold(), np.nan) for text in texts])[codes]
    if (bad := np.isnan(flags)).any():
        raise sheet.mistake(row := int(bad.argmax()), column, f"{texts[codes[row]]!r} is neither true nor false.")
    return np.asarray(flags == 1)


def read_numbers(sheet: Sheet, columns: Sequence[str]) -> dict[str, Floats]:
    """Columns of finite numbers. They are read together, since they share one decimal mark."""
    texts = {name: _distinct(sheet, name) for name in columns if sheet.cells[name].dtype.kind not in "biuf"}
    mark = _decimal_mark(sheet, texts)
    numbers = {}
    for name in columns:
        if name in texts:
            values = _parsed(texts[name][1], mark)[texts[name][0]]
        else:
            values = sheet.cells[name].to_numpy(float, na_value=np.nan)
        if (bad := ~np.isfinite(values)).any():
            cell = str(sheet.cells[name].iloc[row := int(bad.argmax())]).strip()
            problem = f"{cell!r} is not a finite number" if cell else "the cell is empty"
            raise sheet.mistake(row, name, f"{problem}; give a number such as 0{mark}5.")
        numbers[name] = values
    return numbers


def _distinct(sheet: Sheet, column: str) -> tuple[Ints, list[str]]:
    codes, values = pd.factorize(sheet.cells[column])
    texts = [str(value).strip() for value in values.tolist()]
    return codes, [*texts, ""] if (codes < 0).any() else texts


def _typed(texts: list[str], separator: str) -> "pd.Index[Any]":
    """Numbers or booleans if all the texts are written as such, so that "007", "1.10" and "NA" stay as they are."""
    if all(text.casefold() in ("true", "false") for text in texts):
        return pd.Index([text.casefold() == "true" for text in texts])
    numbers: list[float] = []
    for text in texts:
        pointed = text if separator == "," else text.replace(",", ".")
        if whole := _WHOLE.fullmatch(pointed if "," not in pointed else ""):
            numbers.append(int(whole[1]))
        elif np.isfinite(number := _number(pointed)) and repr(number) == pointed:
            numbers.append(number)
        else:
            return pd.Index(texts)
    return pd.Index(numbers)


def _decimal_mark(sheet: Sheet, texts: dict[str, tuple[Ints, list[str]]]) -> str:
    """The mark that some number shows to be the decimal one. In 1,234 and 1.234 it may also separate thousands."""
    lines = {name: "\n".join(" ".join(text.split("\n")) for text in column) for name, (_, column) in texts.items()}

    def find(pattern: str) -> tuple[int, str, str] | None:
        for name, text in lines.items():
            if match := re.search(pattern, text, re.MULTILINE):
                codes, column = texts[name]
                code = text.count("\n", 0, match.start())
                return int(np.argmax(codes == code)), name, column[code]
        return None

    # Not three digits after the mark, or not one to three before it. Each pattern starts with its mark, for speed.
    sure = r"{0}(?:(?![0-9]{{3}}(?![0-9]))|(?<=[0-9]{{4}}{0})|(?<![0-9]{0})|(?<=(?<![0-9])0{0})|(?<=[.,][0-9]{{3}}{0}))"
    point, comma = (find(sure.format(mark) + r"(?=[0-9]+(?:[eE][-+]?[0-9]+)?\s?%?$)") for mark in (r"\.", ","))
    if point and comma:
        raise sheet.mistake(*comma[:2], f"{comma[2]!r} has a decimal comma, but {point[2]!r} a point; use one of them.")
    if point or comma:
        return "." if point else ","
    usual, other = (",", r"\.") if sheet.separator == ";" else (".", ",")
    if doubt := find(rf"^[^.,\n]*[0-9]{other}[0-9]{{3}}$"):
        raise sheet.mistake(
            *doubt[:2], f"{doubt[2]!r} may hold thousands or decimals; write it without a mark, or add a final 0."
        )
    return usual


def _parsed(texts: list[str], mark: str) -> Floats:
    """NaN where a text is no number."""
    thousands = "." if mark == "," else ","
    pointed = texts if mark == "." else [text.replace(".", "?").replace(",", ".") for text in texts]
    try:
        return np.array(pointed, dtype=object).astype(float)
    except ValueError:
        grouped = re.compile(rf"[-+]?[1-9][0-9]{{0,2}}([{thousands} '’][0-9]{{3}})+([{mark}][0-9]*)?")
        tidy = (unicodedata.normalize("NFKC", text).translate(_MINUS) for text in texts)
        bare = (re.sub(f"[{thousands} '’]", "", text) if grouped.fullmatch(text) else text for text in tidy)
        return np.array([np.nan if thousands in text else _number(text.replace(mark, ".")) for text in bare])


def _number(text: str) -> float:
    """A decimal, a percentage or a fraction, or NaN."""
    try:
        if text.endswith("%"):
            return float(text[:-1].strip() + "e-2")
        return float(Fraction(text)) if "/" in text else float(text)
    except (ValueError, ArithmeticError):
        return np.nan
