"""Lays rows out as a table, CSV, JSON or Markdown. Text from a lake or a driver is never interpreted."""

import json
import math
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from itertools import chain, islice, pairwise, zip_longest
from typing import Any

from peakflow.display.labels import printable

Rows = Iterable[Sequence[object]]

GAP = "  "

# A table takes its widths from this many rows, and streams the rest.
_ROWS_MEASURED = 1000
_TEXTS_KEPT = 512  # Names repeat from row to row.
_NUMBER = re.compile(r"[-+]?([0-9][0-9,]*\.?[0-9]*([eE][-+]?[0-9]+)?%?|inf|nan)")
_encode = json.JSONEncoder(ensure_ascii=False).encode
# Nearly all cells are of these types, and a look-up is several times quicker than a `match`.
_AS_THEY_ARE = {type(None), str, int, bool}
_SPELLINGS: dict[type, Callable[[Any], str]] = {
    type(None): lambda _: "",
    bool: ("false", "true").__getitem__,
    **dict.fromkeys((str, int, float), str),
}


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"


def format_rows(columns: Sequence[str], rows: Rows, format: Format) -> Iterator[str]:
    layouts = {Format.TABLE: _table, Format.CSV: _csv, Format.JSON: _json, Format.MARKDOWN: _markdown}
    return layouts[format](columns, rows)


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def pad(text: str, width: int, right: bool = False) -> str:
    space = " " * (width - text_width(text))
    return space + text if right else text + space


def wrap(text: str, width: int, indent: str = "") -> list[str]:
    """Break at spaces only, so that no number or name is cut. Lines after the first get `indent`."""
    if text_width(text) <= width:
        return [text]
    return textwrap.wrap(text, max(width, 1), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _plain(value: object) -> object:
    """The nearest value that JSON has."""
    if type(value) in _AS_THEY_ARE:
        return value
    match value:
        case str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case Mapping():
            return {_text(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.hex()
    return str(value)


def _text(value: object) -> str:
    if spell := _SPELLINGS.get(type(value)):
        return spell(value)
    match value:
        case Mapping() | list() | tuple():
            return _encode(_plain(value))
        case float() | Decimal() | datetime():
            return str(value)
    return str(_plain(value))


def _json(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    keys: list[str] = []
    for name in columns:
        while name in keys:  # A query may give two columns one name.
            name += "_"
        keys.append(name)
    objects = (json.dumps(dict(zip(keys, map(_plain, row), strict=True))) for row in rows)
    lines = (f"  {text}{',' * bool(following)}" for text, following in pairwise(chain(objects, [""])))
    first = next(lines, None)
    return chain(["[", first], lines, ["]"]) if first else iter(["[]"])


def _csv(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    for row in chain([columns], rows):
        yield ",".join([repr(cell) if type(cell) is float else _csv_field(_text(cell)) for cell in row]) or '""'


@lru_cache(_TEXTS_KEPT)
def _csv_field(text: str) -> str:
    text = printable(text, keep="\n\t")
    # A spreadsheet would run these as formulas.
    if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\n\t]', text) else text


def _cells(rows: Rows) -> tuple[list[list[str]], Iterator[list[str]]]:
    """The first rows as text, and the rest still to come."""
    cells = ([printable(_text(value), keep="\n") for value in row] for row in rows)
    return list(islice(cells, _ROWS_MEASURED)), cells


def _is_numeric(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if row[column]]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


@lru_cache(_TEXTS_KEPT)
def as_markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, and most column names have one.
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _markdown(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(map(as_markdown, cells)).replace("\n", "<br>") + " |"

    first, rest = _cells(rows)
    yield line(map(printable, columns))
    yield line("---:" if _is_numeric(first, column) else "---" for column in range(len(columns)))
    yield from map(line, chain(first, rest))


def _table(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    header = [printable(name) for name in columns]
    first, rest = _cells(rows)
    widths = _fit(list(zip(header, *first, strict=True)))
    numeric = [_is_numeric(first, column) for column in range(len(columns))]
    for row in chain([header, ["─" * width for width in widths]], first, rest):
        wrapped = (
            [line for paragraph in cell.split("\n") for line in wrap(paragraph, width)]
            for cell, width in zip(row, widths, strict=True)
        )
        for line in zip_longest(*wrapped, fillvalue=""):
            yield GAP.join(map(pad, line, widths, numeric)).rstrip()


def _fit(columns: list[tuple[str, ...]]) -> list[int]:
    """Column widths, narrowed to the terminal if wrapping text can achieve that. A pipe has no limit."""

    def widest(separator: str) -> list[int]:
        return [max(text_width(part) for cell in cells for part in re.split(separator, cell)) for cells in columns]

    widths, least = widest("\n"), widest("[\n ]")
    room = shutil.get_terminal_size((sys.maxsize, 0)).columns - len(GAP) * (len(columns) - 1)
    if sum(least) <= room:
        widths = [min(width, room) for width in widths]
        while sum(widths) > room:
            narrowable = (column for column, width in enumerate(widths) if width > least[column])
            widths[max(narrowable, key=widths.__getitem__)] -= 1
    return widths
