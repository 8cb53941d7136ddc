"""Loads a plain table from CSV into the table `cells`."""

from itertools import islice
from typing import TextIO

import duckdb
import pyarrow

from peakflow.importers.delimited import Header, find_header, records
from peakflow.importers.table import COLUMNS_THAT_TELL, Cells, load_cells, require_size
from peakflow.units import MIB

_BATCH = 500  # so few that Python's garbage collector does not stir


def header_of(text: str) -> Header | None:
    """Three known columns will do, so that a table which lacks one is told which."""
    return find_header(text, COLUMNS_THAT_TELL, at_least=3)


def load(connection: duckdb.DuckDBPyConnection, file: TextIO, header: Header) -> Cells:
    file.seek(0)
    lines = sum(block.count("\n") for block in iter(lambda: file.read(MIB), ""))
    require_size(lines - header.line, len(header.cells))
    file.seek(0)
    # Python's reader, since it alone knows each record's line, and takes rows that end early.
    schema = pyarrow.schema([("position", pyarrow.int64()), ("texts", pyarrow.list_(pyarrow.string()))])
    below = (record for record in records(file, header) if record[1] != header.cells)
    batches = []
    while batch := list(islice(below, _BATCH)):
        batches.append(pyarrow.record_batch(list(zip(*batch, strict=True)), schema=schema))
    connection.register("records", pyarrow.Table.from_batches(batches, schema))
    try:
        texts = [f"texts[{index}]" for index in range(1, len(header.cells) + 1)]
        load_cells(connection, "records", "position", texts)
    finally:
        connection.unregister("records")
    return Cells(header.names, "line", header.line)
