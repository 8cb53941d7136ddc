"""Tells peakflow's own files from damaged and foreign ones."""

import re
from collections.abc import Mapping
from pathlib import Path

import duckdb

from peakflow.errors import PeakflowError, first_line
from peakflow.lake.checksum import is_intact
from peakflow.lake.schema import FORMAT_KEY, FORMAT_VERSION
from peakflow.lake.views import quote_all, read_files


def find_faults(
    connection: duckdb.DuckDBPyConnection,
    paths: Mapping[str, str],
    columns: Mapping[str, str],
    thorough: bool,
    checksums: bool = True,
) -> dict[str, str]:
    """What is wrong with each file that is unfit, by name. A `thorough` search decodes those without a checksum."""
    faults = _search(connection, paths, columns, thorough=False)
    unproven = {}
    for name in sorted(paths.keys() - faults.keys()):
        try:
            intact = is_intact(_unescaped(paths[name])) if checksums else None
        except OSError as error:
            faults[name] = f"it is unreadable ({error.strerror})"
            continue
        if intact is None:
            unproven[name] = paths[name]
        elif not intact:
            faults[name] = "it is damaged (its checksum does not match)"
    return faults | _search(connection, unproven, columns, thorough=True) if thorough else faults


def _unescaped(pattern: str) -> Path:
    return Path(re.sub(r"\[([*?[])\]", r"\1", pattern))


def _search(
    connection: duckdb.DuckDBPyConnection, paths: Mapping[str, str], columns: Mapping[str, str], thorough: bool
) -> dict[str, str]:
    if not paths:
        return {}
    # All at once, since that is much quicker, and by halves if one of them is unfit.
    try:
        fault = _fault(connection, paths, columns, thorough)
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, UnicodeError) as error:
        fault = f"it is damaged or unreadable ({first_line(error)})"
    if fault is None or len(paths) == 1:
        return dict.fromkeys(paths, fault) if fault else {}
    items = list(paths.items())
    halves = items[: len(items) // 2], items[len(items) // 2 :]
    return {
        name: fault for half in halves for name, fault in _search(connection, dict(half), columns, thorough).items()
    }


def _fault(
    connection: duckdb.DuckDBPyConnection, paths: Mapping[str, str], columns: Mapping[str, str], thorough: bool
) -> str | None:
    files = quote_all(paths.values())
    query = f"select value::varchar from parquet_kv_metadata({files}) where key = '{FORMAT_KEY}'"
    formats = [found for (found,) in connection.execute(query).fetchall()]
    if newer := [found for found in formats if not found.isdecimal() or int(found) > FORMAT_VERSION]:
        if len(paths) > 1:
            return "one is newer"
        raise PeakflowError(
            f"{next(iter(paths))} has format {newer[0]}, and this peakflow reads up to format {FORMAT_VERSION}:"
            " upgrade peakflow"
        )
    if len(formats) != len(paths):
        return "peakflow did not write it (`peakflow import` takes other tables)"
    # One such file would turn the whole lake's column into text.
    rows = connection.sql(f"from {read_files(files)}")
    for name, kind in zip(rows.columns, rows.types, strict=True):
        if name in columns and kind != connection.sqltype(columns[name]):
            return f"its column {name} is {kind}, not {columns[name]}"
    if thorough:
        connection.execute(f"select max(hash(columns(*))) from {read_files(files)}").fetchall()
    return None
