"""Finds the header of a CSV file, as spreadsheets and people save it, and reads the records below."""

import csv
import re
from collections.abc import Iterable, Iterator, Set
from itertools import islice
from typing import NamedTuple

from peakflow.importers.parsing import Unreadable

HEADER_WITHIN_LINES = 50


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]

    @property
    def names(self) -> list[str]:
        return [column_name(cell) for cell in self.cells]


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower().removeprefix("#").lstrip())


def find_header(text: str, wanted: Set[str], at_least: int | None = None) -> Header | None:
    """The first line that names the wanted columns, or so many of them. Titles and comments may come before it."""
    commented = None  # NumPy and gnuplot write the header so, but a comment may also describe the true one below it.
    for number, line in enumerate(text[: 2**17].split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES], 1):
        candidates = (
            Header(number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            for separator in ",;\t|"
        )
        header = next((one for one in candidates if len(wanted & set(one.names)) >= (at_least or len(wanted))), None)
        if line.startswith("#"):
            commented = header or commented
        elif header or (commented and line.strip()):
            return header or commented
    return commented


def records(
    lines: Iterable[str], header: Header, unended_line: int, first_line: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line's number, and as many cells as the header has.

    `unended_line` is the one after the file's last line break, and `first_line` the one at which `lines` begin.
    """
    below = islice(lines, header.line, None)
    reader = csv.reader(below, delimiter=header.separator, skipinitialspace=True, strict=True)
    above = first_line - 1 + header.line
    width, number = len(header.cells), above + 1
    try:
        for cells in reader:
            last = above + reader.line_num
            if last > number and cells[0].startswith("#"):
                raise Unreadable(f"a quote in this comment would hide the rows down to line {last}", number)
            if len(cells) == width:
                yield number, cells
            elif (filled := "".join(cells).strip()) and not filled.startswith("#"):
                if "".join(cells[width:]).strip():
                    raise Unreadable(
                        f"{len(cells)} cells, but the header has {width}: quote a cell that holds {header.separator!r}",
                        number,
                    )
                if last == unended_line and "".join(header.cells[len(cells) :]).strip():
                    raise Unreadable("the file ends in the middle of a row: if that is whole, end the line", number)
                yield number, (cells + [""] * width)[:width]
            number = last + 1
    except csv.Error as error:
        raise Unreadable(f"a quote is out of place, or a cell is too long ({error})", number) from error
