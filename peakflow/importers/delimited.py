"""Finds the header of a CSV file, as spreadsheets and people save it, and reads the records below."""

import csv
import re
from collections.abc import Iterable, Iterator, Set
from itertools import islice
from typing import NamedTuple

from peakflow.importers.readings import Unreadable

HEADER_WITHIN_LINES = 50


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]

    @property
    def names(self) -> list[str]:
        return [column_name(cell) for cell in self.cells]


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def find_header(text: str, wanted: Set[str], at_least: int | None = None) -> Header | None:
    """The first line that names the wanted columns, or so many of them. Titles and comments may come before it."""
    for number, line in enumerate(text[: 2**17].split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES], 1):
        for separator in ",;\t|":
            header = Header(number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            if len(wanted & set(header.names)) >= (at_least or len(wanted)):
                return header
    return None


def records(lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line's number, and as many cells as the header has."""
    below = islice(lines, header.line, None)
    reader = csv.reader(below, delimiter=header.separator, skipinitialspace=True, strict=True)
    width, number = len(header.cells), header.line + 1
    try:
        for cells in reader:
            if len(cells) == width:
                yield number, cells
            elif (filled := "".join(cells).strip()) and not filled.startswith("#"):
                if "".join(cells[width:]).strip():
                    raise Unreadable(
                        f"{len(cells)} cells, but the header has {width}: quote a cell that holds {header.separator!r}",
                        number,
                    )
                yield number, (cells + [""] * width)[:width]
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"a quote is out of place, or a cell is too long ({error})", number) from error
