"""Loads a plain table from CSV into the table `cells`."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import duckdb
import pyarrow
import pyarrow.csv

from peakflow.importers.delimited import Header, find_header, records
from peakflow.importers.table import TYPICAL_COLUMNS, Cells, load_cells, require_size
from peakflow.lake.views import quote_all
from peakflow.units import MIB

_BOM = "\ufeff"
_BATCH = 500  # small, so that Python's garbage collector seldom runs
_BATCHES_AT_ONCE = 256  # so that a large file is never in memory as a whole


def header_of(text: str) -> Header | None:
    """Three known columns will do, so that a table which lacks one is told which."""
    header = find_header(text, TYPICAL_COLUMNS, at_least=3)
    # clpeak's own CSV has a device, a value and a unit too.
    return header if header and "format_version" not in header.names else None


def load(connection: duckdb.DuckDBPyConnection, file: TextIO, header: Header) -> Cells:
    file.seek(0)
    lines, has_quotes = 0, False
    for block in iter(lambda: file.read(MIB), ""):
        lines += block.count("\n")
        has_quotes |= '"' in block
        require_size(lines - header.line, len(header.cells))
    indexes = range(len(header.cells))
    if not has_quotes and (regular := _read_regular(file, header)) is not None:
        pieces, position, texts = iter([regular]), f"{header.line} + row_number() over ()", regular.column_names
    else:
        pieces = _read_any(file, header, lines + 1)
        position, texts = "position", [f"texts[{index + 1}]" for index in indexes]
    for number, piece in enumerate(pieces):
        connection.register("records", piece)
        try:
            load_cells(connection, "records", position, texts, append=number > 0)
        finally:
            connection.unregister("records")
    # Files that were joined repeat the header, and a byte order mark with it.
    is_header = " and ".join(
        f"coalesce(c{index}, '') in {quote_all([name, _BOM + name])}"
        for index, name in enumerate(map(str.strip, header.cells))
    )
    # A row that was commented out is a comment too, but `#1` and a spreadsheet's `#N/A` may begin a true one.
    connection.execute(f"""
        delete from cells where {is_header} or starts_with(c0, '#') and (
            not regexp_matches(c0, '^#([0-9]|N/A)')
            or coalesce({", ".join([*(f"c{index}" for index in indexes[2:]), "null"])}) is null
        )
    """)
    return Cells(header.names, "line", header.line, header.separator)


def _read_regular(file: TextIO, header: Header) -> pyarrow.Table | None:
    """Several times as quick, for a file in which each line is one full row. None for any other."""
    names = [f"text{index}" for index in range(len(header.cells))]
    try:
        # A file of its own, since given a name Arrow would guess a compression from it.
        with pyarrow.OSFile(os.fsencode(file.name)) as binary:
            return pyarrow.csv.read_csv(
                binary,
                pyarrow.csv.ReadOptions(skip_rows=header.line, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
            )
    except pyarrow.ArrowInvalid:
        return None


def _read_any(file: TextIO, header: Header, unended_line: int) -> Iterator[pyarrow.Table]:
    """Python's reader alone knows each record's line, and takes rows that end early."""
    file.seek(0)
    schema = pyarrow.schema([("position", pyarrow.int64()), ("texts", pyarrow.list_(pyarrow.string()))])
    below, batches = records(file, header, unended_line), []
    while batch := list(islice(below, _BATCH)):
        batches.append(pyarrow.record_batch(list(zip(*batch, strict=True)), schema=schema))
        if len(batches) == _BATCHES_AT_ONCE:
            yield pyarrow.Table.from_batches(batches, schema)
            batches = []
    yield pyarrow.Table.from_batches(batches, schema)
