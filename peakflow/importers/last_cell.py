"""Refuses a CSV table that was cut inside its last number, as one is while it is being copied.

Many programs end a whole table without a line break too, so the cell is set against those above it.
"""

import csv
import re
import time
from pathlib import Path

from peakflow.importers.parsing import Unreadable, excerpt
from peakflow.units import KIB

_NUMBER = re.compile(r"[-+.]?[0-9][-+0-9.,:eET ]*")  # or a date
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
    if last and cell not in above and _may_be_cut(cell, above, is_settled=time.time() - status.st_mtime > _SETTLED_S):
        raise Unreadable(f"the file may end inside its last cell, {excerpt(cell)}: if that is whole, end the line")


def _may_be_cut(cell: str, above: set[str], is_settled: bool) -> bool:
    lengths = [_length(other) for other in above if _NUMBER.fullmatch(other)]
    if not _NUMBER.fullmatch(cell):  # Such as gpu0 below gpu01, or nothing at all below numbers.
        return not is_settled and (any(other.startswith(cell) for other in above) if cell else bool(lengths))
    if not cell[-1].isdecimal() or (lengths and _length(cell) < min(lengths)):
        return True
    return not is_settled and (not lengths or _length(cell) < max(lengths))


def _length(cell: str) -> tuple[int, int]:
    """Of a number's decimals with their mark, or else of the whole text."""
    decimals = re.fullmatch(r"[-+]?[0-9]*([.,][0-9]*)", cell)
    return (len(decimals[1]), 0) if decimals else (0, len(cell))
