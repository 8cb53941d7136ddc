"""Finds the files that are damaged, or that peakflow did not write."""

import glob
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from peakflow.errors import PeakflowError, first_line
from peakflow.lake.checksum import is_intact
from peakflow.lake.engine import read_file
from peakflow.lake.schema import COLUMNS, FORMAT_KEY, FORMAT_VERSION, NOTE_COLUMNS
from peakflow.lake.views import quote_all, read_files, sql_text

_CHECKSUM_THREADS = 4
FOREIGN = "peakflow did not write it (`peakflow import` takes other tables)"


def find_faults(connection: duckdb.DuckDBPyConnection, paths: Mapping[str, str], decode: bool) -> dict[str, str]:
    """Why each bad file is bad, by its name in a lake. The files must be all notes, or all runs and packs.

    With `decode`, files that have no checksum are read as a trial.
    """
    faults, intact, unverified = {}, {}, {}
    # The checksum comes first, since nothing that a damaged footer says can be believed.
    with ThreadPoolExecutor(_CHECKSUM_THREADS) as pool:
        verdicts = {name: pool.submit(is_intact, Path(path)) for name, path in paths.items()}
    for name, path in sorted(paths.items()):
        try:
            verdict = verdicts[name].result()
        except OSError as error:
            faults[name] = f"it is unreadable ({error.strerror})"
            continue
        if verdict:
            intact[name] = path
        elif verdict is False:
            faults[name] = "it is damaged (its checksum does not match)"
        elif name.startswith("packs/"):
            faults[name] = "it has no checksum, so its runs are read instead"
        else:
            unverified[name] = path
    faults |= _search(partial(_fault, connection, is_verified=True, decode=False), intact)
    return faults | _search(partial(_fault, connection, is_verified=False, decode=decode), unverified)


def _search(fault_of: Callable[[Mapping[str, str]], str | None], paths: Mapping[str, str]) -> dict[str, str]:
    """Checks all files at once, since that is much quicker, and then by halves if one of them is bad."""
    try:
        fault = fault_of(paths) if paths else None
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, UnicodeError) as error:
        fault = f"it is damaged or unreadable ({first_line(error)})"
    except RuntimeError as error:
        if "conversion error" not in str(error):  # DuckDB reports a Ctrl-C in this way too.
            raise
        fault = "it is damaged (a column's name is not UTF-8)"
    if fault is None or len(paths) == 1:
        return dict.fromkeys(paths, fault) if fault else {}
    items, half = list(paths.items()), len(paths) // 2
    return _search(fault_of, dict(items[:half])) | _search(fault_of, dict(items[half:]))


def _fault(
    connection: duckdb.DuckDBPyConnection, paths: Mapping[str, str], is_verified: bool, decode: bool
) -> str | None:
    files, first = quote_all(map(glob.escape, paths.values())), next(iter(paths))
    query = f"select value::varchar from parquet_kv_metadata({files}) where key = '{FORMAT_KEY}'"
    formats = [found for (found,) in connection.execute(query).fetchall()]
    if newer := [found for found in formats if not found.isdecimal() or int(found) > FORMAT_VERSION]:
        if len(paths) > 1:
            return "one is newer"
        if not is_verified and _may_be_damage(newer[0]):
            return "it is damaged (its format is unknown, and it has no checksum)"
        raise PeakflowError(
            f"{first} has format {newer[0]}, and this peakflow reads up to format {FORMAT_VERSION}: upgrade peakflow"
        )
    if len(formats) != len(paths):
        return FOREIGN
    # One file with another type would change or break that column for the whole lake.
    columns = NOTE_COLUMNS if first.startswith("notes/") else COLUMNS
    layouts = sql_text("queries/lake/layouts").format(files=files)
    for (example,) in connection.execute(layouts).fetchall() if len(paths) > 1 else [(paths[first],)]:
        rows = connection.sql(f"from {read_file(example)}")
        for name, kind in zip(rows.columns, rows.types, strict=True):
            if name in columns and not _agree(kind, connection.sqltype(columns[name])):
                return f"its column {name} is {kind}, not {columns[name]}"
    if decode:
        connection.execute(f"select max(hash(columns(*))) from {read_files(files)}").fetchall()
    return None


def _may_be_damage(found: str) -> bool:
    """Whether a format is no number, or is what one flipped bit makes of ours."""
    return not found.isdecimal() or (int(found) ^ FORMAT_VERSION).bit_count() == 1


def _agree(found: DuckDBPyType, ours: DuckDBPyType) -> bool:
    """Older and newer releases have other fields in a struct, at any depth. A field that both have needs one type."""
    if found.id != ours.id or ours.id not in ("struct", "list", "map"):
        return found == ours
    parts: list[dict[str, Any]] = [dict(found.children), dict(ours.children)]
    return all(_agree(parts[0][name], parts[1][name]) for name in parts[0].keys() & parts[1].keys())
