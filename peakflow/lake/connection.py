"""DuckDB connections that have the views of sql/ over a lake."""

import glob
import os
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import duckdb

from peakflow.errors import PeakflowError, UsageError
from peakflow.lake.location import Lake
from peakflow.lake.schema import COLUMNS, DISCOVERY_BENCHMARK, FORMAT_KEY, FORMAT_VERSION

SQL_FOLDER = Path(__file__).parent.parent / "sql"

# The files of sql/, each after those that it uses.
VIEWS = ("results", "latest", "standing", "best", "comparison", "round_trips")


def quote(text: str) -> str:
    """A SQL string literal, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def open_duckdb() -> duckdb.DuckDBPyConnection:
    """An empty database that downloads nothing and keeps time in UTC."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            # By default a big query spills into the current folder.
            "temp_directory": str(Path(tempfile.gettempdir(), f"peakflow-duckdb-{os.urandom(8).hex()}")),
        }
    )
    connection.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
    return connection


def open_views(lake: Lake) -> duckdb.DuckDBPyConnection:
    """The views read the lake anew on each query, so they see runs that are published later."""
    if not lake.exists() and not lake.is_default:
        raise UsageError(f"there is no lake at {lake.url} (it has no runs/ folder): check --lake or PEAKFLOW_LAKE")
    connection = open_duckdb()
    pattern = f"{glob.escape(lake.runs)}/*/*.parquet"
    setting_up: AbstractContextManager[None] = nullcontext()
    if lake.is_s3:
        from peakflow.lake.s3 import RunCopies

        copies = RunCopies(lake.bucket())
        connection.register_filesystem(copies)
        pattern = f"{copies.protocol}://{pattern.partition('://')[2]}"
        setting_up = copies.listed_once()
    elif not lake.is_local:
        connection.register_filesystem(lake.filesystem())
    columns = ", ".join(f'"{name}" {kind}' for name, kind in COLUMNS.items())
    # What the files of sql/ need to know of this lake and of schema.py.
    connection.execute(f"""
        set global parquet_metadata_cache = true;
        create schema lake;
        create table lake.no_rows ({columns});
        create macro lake.run_files() as {quote(pattern)};
        create macro lake.discovery_benchmark() as {quote(DISCOVERY_BENCHMARK)};
    """)
    try:
        with setting_up:
            _refuse_newer_formats(connection)
            for name in VIEWS:
                connection.execute((SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8"))
    except duckdb.Error as error:
        raise PeakflowError(f"cannot read the lake {lake.url}: {str(error).splitlines()[0]}") from error
    return connection


def _refuse_newer_formats(connection: duckdb.DuckDBPyConnection) -> None:
    if not connection.execute("select 1 from glob(lake.run_files()) limit 1").fetchall():
        return
    newer = connection.execute(f"""
        select file_name, value::varchar as format
        from parquet_kv_metadata(lake.run_files())
        where key = '{FORMAT_KEY}' and coalesce(try_cast(value::varchar as integer) > {FORMAT_VERSION}, true)
        limit 1
    """).fetchone()
    if newer:
        raise PeakflowError(
            f"{newer[0]} has format {newer[1]}, and this peakflow reads up to format {FORMAT_VERSION}: upgrade peakflow"
        )
