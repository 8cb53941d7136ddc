"""Opens DuckDB, fetches rows from it, and reads and writes Parquet files with it."""

import glob
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import duckdb

from peakflow.display.labels import as_text
from peakflow.errors import UsageError
from peakflow.lake import checksum
from peakflow.lake.schema import FORMAT_KEY, FORMAT_VERSION, Row
from peakflow.lake.views import quote, quote_all, read_files
from peakflow.system.scratch import scratch_path


def open_duckdb() -> duckdb.DuckDBPyConnection:
    """An empty database that downloads nothing and keeps time in UTC."""
    if as_text(scratch := tempfile.gettempdir()) != scratch:
        raise UsageError(f"set TMPDIR to a path that is UTF-8, which DuckDB needs: not {as_text(scratch)}")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            # By default a big query spills into the current folder.
            "temp_directory": str(scratch_path()),
        }
    )
    connection.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
    return connection


def stream(
    connection: duckdb.DuckDBPyConnection, query: str, parameters: Mapping[str, Any] | None = None
) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """The names of the columns, and the rows, which need not fit in memory."""
    connection.execute(query, parameters)
    batches = iter(lambda: connection.fetchmany(2048), [])
    return [column[0] for column in connection.description], (row for batch in batches for row in batch)


def streamed(connection: duckdb.DuckDBPyConnection, query: str) -> Iterator[tuple[Any, ...]]:
    """Like `stream`, but only the rows, and the connection stays free for other queries meanwhile."""
    with connection.cursor() as cursor:
        yield from stream(cursor, query)[1]


def fetch(connection: duckdb.DuckDBPyConnection, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
    columns, rows = stream(connection, query, parameters)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def read_file(path: Path | str) -> str:
    """A table function over one Parquet file, whatever characters its path has."""
    return read_files(quote_all([glob.escape(str(Path(path).absolute()))]))


def write_parquet(connection: duckdb.DuckDBPyConnection, query: str, path: Path, *options: str) -> None:
    metadata = f"kv_metadata {{{FORMAT_KEY}: '{FORMAT_VERSION}', {checksum.BLANK}}}"
    settings = ["format parquet", "compression zstd", metadata, *options]
    connection.execute(f"copy ({query}) to {quote(str(path))} ({', '.join(settings)})")
    checksum.seal(path)
