"""Reads a vendor's least figures for `peakflow check --expect`, by the rules of an imported table."""

import logging
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from duckdb import DuckDBPyConnection

from peakflow.checking.expectation import Expectation
from peakflow.display.labels import as_text, printable
from peakflow.errors import UsageError
from peakflow.importers import cells, files, table
from peakflow.importers.delimited import Header, find_header
from peakflow.importers.parsing import Origin, Unreadable, excerpt
from peakflow.importers.points import stated_spelling
from peakflow.lake.engine import fetch, open_duckdb
from peakflow.lake.schema import Status
from peakflow.system.scratch import scratch_folder

# The names that a column may have, each with its name in an imported table.
_COLUMNS = {name: name for name in ("device", "benchmark", "value", "unit", "params", "higher_is_better")}
_COLUMNS |= {"model": "device", "least": "value", "minimum": "value"}

log = logging.getLogger(__name__)


def read_expectations(path: str | PathLike[str]) -> list[Expectation]:
    """In the order of the table. Columns that mean nothing here are named in a warning."""
    with open_duckdb() as connection, scratch_folder() as scratch:
        try:
            with files.explaining_failure(scratch):
                return list(_read(connection, scratch, Path(path)))
        except Unreadable as error:
            raise UsageError(f"{as_text(Path(path))}: {error}") from error


def _read(connection: DuckDBPyConnection, scratch: Path, path: Path) -> Iterator[Expectation]:
    files.require_file(path)
    cells.install(connection)
    if not (loaded := files.load_table(connection, path, _header_of)):
        raise Unreadable("no line names the columns device, benchmark, value and unit")
    origin = Origin.of(path, None, None)
    query, ignored = table.read(connection, scratch, _renamed(loaded), origin, spell=stated_spelling)
    if ignored:
        log.warning("peakflow: %s", printable(f"{as_text(path)}: {table.ignoring(ignored)}"))
    for row in fetch(connection, f"select * exclude (measured_at) from ({query}) order by position"):
        line, benchmark, unit = row["position"], row["benchmark"], row["unit"]
        if row["status"] != Status.OK:
            raise Unreadable(f"the value must be a number above zero, but {row['reason']}", line, loaded.counted_in)
        if (ours := stated_spelling(benchmark, {}).unit) not in (None, unit):
            cause = f"{benchmark} is measured in {ours}, to which {excerpt(unit)} cannot be converted"
            raise Unreadable(cause, line, loaded.counted_in)
        place = f"{as_text(path)} {loaded.counted_in} {line}"
        yield Expectation(row["device"], benchmark, row["params"], row["value"], unit, place)


def _header_of(text: str) -> Header | None:
    """Three known columns will do, so that a table which lacks one is told which."""
    return find_header(text, _COLUMNS.keys(), at_least=3)


def _renamed(loaded: table.Cells) -> table.Cells:
    for column in ("device", "value"):
        if len(given := sorted({name for name in loaded.names if _COLUMNS.get(name) == column})) > 1:
            raise Unreadable(f"the columns {' and '.join(given)} mean the same: keep one", loaded.header_line)
    # In quotes, a column such as `machine` is ignored too, where an import would take it.
    names = [_COLUMNS.get(x) or (x if not x or x.startswith(table.AXIS) else repr(x)) for x in loaded.names]
    return loaded._replace(names=names)
