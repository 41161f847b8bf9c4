"""Where a text file's table begins, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from domains.readers.tables.roles import plain, role_of, state_pair, stem

_SEPARATORS = "\t;|,"  # A comma comes last, since it may also be a decimal mark.
_NUMBER = re.compile(r"[-+−]?[.,]?[0-9][-+0-9.,/eE% ]*")
_DATE = re.compile(r"[0-9]+([-./])[0-9]+\1[0-9]+")
_SETTING = re.compile(r"\W*(discount|gamma|horizon)(?:[ _]factor)?[\s:=,;|\"]+([0-9]*[.,]?[0-9]+)\W*", re.IGNORECASE)


class Layout(NamedTuple):
    """The line at which a table begins, from 0. `header` is None if that line is a row of data."""

    line: int
    separator: str
    width: int
    header: list[str] | None


def find_layout(lines: Sequence[str], known: Collection[str], by_position: bool) -> Layout | None:
    """Returns the layout of a file's first lines: by the line most like a header, or else by the shape of the rows."""
    named = None if by_position else _by_names(lines, _SEPARATORS, known) or _by_names(lines, " ", known)
    return named or _by_shape(lines, _SEPARATORS) or _by_shape(lines, " ")


def settings_in(titles: Sequence[str]) -> dict[str, float]:
    """Returns what lines such as "# discount: 0.9" say."""
    matches = filter(None, map(_SETTING.fullmatch, titles))
    return {role_of(match[1]) or "": float(match[2].replace(",", ".")) for match in matches}


def _cells(line: str, separator: str) -> list[str]:
    text = line.strip().removeprefix("# ") if separator == " " else line
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()) and not _DATE.match(cell.strip()))


def _by_names(lines: Sequence[str], separators: str, known: Collection[str]) -> Layout | None:
    best, found, wanted = 1, None, {plain(name) for name in known}
    for place, line in enumerate(lines):
        if found and len(cells := _cells(line, found.separator)) >= found.width and any(map(_is_number, cells)):
            break  # The rows have begun.
        for separator in separators:
            cells = _cells(line, separator)
            roles = {plain(cell) if plain(cell) in wanted else role_of(cell) for cell in cells} - {None}
            likeness = len(roles) + bool(len(cells) > 2 and (any(map(stem, cells)) or state_pair(cells)))
            # A row of data may hold the names s and a, but it also holds a number.
            if likeness > best and ({"action", "reward"} <= roles or not any(map(_is_number, cells))):
                best, found = likeness, Layout(place, separator, len(cells), cells)
    return found


def _by_shape(lines: Sequence[str], separators: str) -> Layout | None:
    def commonest_width(separator: str) -> tuple[int, int]:
        rows = (_cells(line, separator) for line in lines)
        widths = Counter(len(cells) for cells in rows if len(cells) > 1 and any(map(_is_number, cells)))
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    separator = max(separators, key=lambda separator: commonest_width(separator)[0])
    width, above = commonest_width(separator)[1], None
    for place, line in enumerate(lines if width else ()):
        cells = _cells(line, separator)
        if sum(bool(cell.strip()) for cell in cells) <= width / 2 or _SETTING.fullmatch(line):
            continue  # A title, or a blank row.
        # pandas heads unnamed columns with their positions. In a narrow table that could be a row of data.
        if any(map(_is_number, cells)) and (width < 5 or cells != [str(position) for position in range(width)]):
            return above or Layout(place, separator, width, None)
        above = Layout(place, separator, width, cells) if len(cells) == width else above
    return None
