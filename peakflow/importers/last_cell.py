"""Refuses a CSV table that was cut inside its last number, as one is while it is being copied.

Many programs end a whole table without a line break too, so the cell is set against those above it.
"""

import csv
import re
import time
from pathlib import Path

from peakflow.importers.parsing import Unreadable, excerpt
from peakflow.units import KIB

_TAIL = 64 * KIB
_SETTLED_S = 600  # A file that has not changed for so long is no longer being written.


def require_whole_last_cell(path: Path, separator: str, header_line: int) -> None:
    status = path.stat()
    with path.open("rb") as file:
        start = file.seek(max(status.st_size - _TAIL, 0))
        tail = file.read(_TAIL).decode(errors="replace")  # The tail may begin inside a character.
    if tail.endswith(("\n", "\r", '"')):
        return
    *lines, unended = re.split(r"\r\n?|\n", tail.replace("\0", ""))[1 if start else header_line :] or [""]
    *rows, last = csv.reader([*(line for line in lines if line.count('"') % 2 == 0), unended], delimiter=separator)
    above = {row[-1].strip() for row in rows if row and len(row) == len(last)}
    cell = last[-1].strip() if last else ""
    # A cell with no digit, such as a unit, is checked when it is read. One that is empty may have lost all of them.
    if not last or cell in above or not re.search(r"[0-9]", cell or "".join(above)):
        return
    lengths = [_length(other) for other in above if re.search(r"[0-9]", other)]
    if lengths and _length(cell) >= max(lengths):
        return
    is_shortest = bool(cell and lengths) and _length(cell) < min(lengths)
    if is_shortest or time.time() - status.st_mtime < _SETTLED_S:
        raise Unreadable(
            f"the file may end in the middle of its last cell, {excerpt(cell)}: if that is whole, end the line"
        )


def _length(cell: str) -> tuple[int, int]:
    """Of a number's decimals with their mark, or else of the whole text."""
    decimals = re.fullmatch(r"[-+]?[0-9]*([.,][0-9]*)", cell)
    return (len(decimals[1]), 0) if decimals else (0, len(cell))
