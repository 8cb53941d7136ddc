"""Judges the last cell of a CSV table that ends without a line break.

A table that is being copied ends so, and so does a whole one from many editors. The cell is in doubt only if a longer
one that begins the same would fit among those above it.
"""

import csv
import re
import time
from enum import Enum, auto
from pathlib import Path

from peakflow.importers.parsing import Unreadable, excerpt
from peakflow.importers.table import AXIS, Cells
from peakflow.lake.schema import COLUMNS
from peakflow.units import KIB

_TAIL = 64 * KIB
_NUMBER = re.compile(r"[-+]?(?P<whole>[0-9]+)(?:[.,](?P<decimals>[0-9]*))?")
_WIDEST_RATIO = 2  # A number fits its column if it is at most so many times the largest one there.
_DIGITS_FOR_ONE_PERCENT = 3  # After so many, further decimals change a number by less than that.
_DIGITS_OF_UNROUNDED = 10  # A number that is printed in full has as many decimals as it happens to need.
_SETTLED_S = 600  # A file that has not changed for so long is no longer being written.


class _Doubt(Enum):
    NONE = auto()
    SLIGHT = auto()  # It may lack only small decimals, or there is nothing to set it against.
    GRAVE = auto()


def check_last_cell(path: Path, cells: Cells, is_watched: bool) -> str | None:
    """Refuses the table if the cell may be far from its true value. Returns a note if the doubt is slight.

    A folder that `is_watched` is imported again and again, so there such a table can wait until it has settled.
    """
    ending = _last_cell(path, cells)
    if not ending or (doubt := _doubt(*ending)) is _Doubt.NONE:
        return None
    cause = f"the file has no final line break, and may end inside its last cell, {excerpt(ending[0])}"
    if doubt is _Doubt.GRAVE:
        raise Unreadable(f"{cause}: if that is whole, end the line")
    if is_watched and time.time() - path.stat().st_mtime < _SETTLED_S:
        raise Unreadable(f"{cause}: it is imported once it has not changed for ten minutes")
    return f"{cause}: it was taken as it stands"


def _last_cell(path: Path, cells: Cells) -> tuple[str, set[str]] | None:
    """The cell and the others of its column: of the same benchmark and unit, if there are any. None if it is closed."""
    if not cells.separator or not cells.header_line:
        return None
    with path.open("rb") as file:
        start = file.seek(max(path.stat().st_size - _TAIL, 0))
        tail = file.read(_TAIL).decode(errors="replace")  # The tail may begin inside a character.
    if tail.endswith(("\n", "\r", '"')):
        return None
    *lines, unended = re.split(r"\r\n?|\n", tail.replace("\0", ""))[1 if start else cells.header_line :] or [""]
    whole_lines = (line for line in lines if line.count('"') % 2 == 0)
    *rows, last = csv.reader([*whole_lines, unended], delimiter=cells.separator)
    if not "".join(last).strip() or last[0].startswith("#"):
        return None
    if len(last) > len(cells.names) or not _is_used(cells.names[len(last) - 1]):
        return None
    rows = [row for row in rows if len(row) == len(last)]
    kind = [index for index, name in enumerate(cells.names[: len(last) - 1]) if name in ("benchmark", "unit")]
    alike = [row for row in rows if all(row[index] == last[index] for index in kind)]
    return last[-1].strip(), {row[-1].strip() for row in alike or rows}


def _is_used(column: str) -> bool:
    return column in COLUMNS or column.startswith(AXIS)


def _doubt(cell: str, above: set[str]) -> _Doubt:
    if cell in above:
        return _Doubt.NONE
    numbers = [number for other in above if (number := _NUMBER.fullmatch(other))]
    if ours := _NUMBER.fullmatch(cell):
        return _doubt_of_number(ours, numbers)
    if not cell:
        return _Doubt.GRAVE if numbers else _Doubt.NONE
    # A date or a grouped number has a usual length, and a name such as gpu0 may be the start of gpu01.
    is_short = all(len(other) > len(cell) for other in above) and above and cell[0].isdecimal()
    return _Doubt.GRAVE if is_short or any(other.startswith(cell) for other in above) else _Doubt.NONE


def _doubt_of_number(ours: re.Match[str], others: list[re.Match[str]]) -> _Doubt:
    largest = max((float(other["whole"]) for other in others), default=-1)
    fits_with_another_digit = ours["decimals"] is None and 10 * float(ours["whole"]) <= _WIDEST_RATIO * largest
    if ours["decimals"] == "" or fits_with_another_digit:
        return _Doubt.GRAVE
    if not others:
        return _Doubt.SLIGHT
    decimals = {len(other["decimals"] or "") for other in others}
    if len(ours["decimals"] or "") >= max(decimals):
        return _Doubt.NONE
    # A spreadsheet saves 25.10 as 25.1, but then the number of decimals varies in the other rows too.
    enough = _DIGITS_FOR_ONE_PERCENT if len(decimals) > 1 else _DIGITS_OF_UNROUNDED
    return _Doubt.SLIGHT if len(re.sub(r"\D", "", ours[0]).lstrip("0")) >= enough else _Doubt.GRAVE
