"""Refuses a Parquet file that would unpack to far more than its size, before any of it is loaded.

Parquet stores a repeated value once, so a few kilobytes can stand for gigabytes.
"""

import glob
from pathlib import Path
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from peakflow.importers.parsing import Unreadable
from peakflow.lake.engine import open_duckdb, read_file
from peakflow.units import GIB, MIB, format_size

# Measured values do not compress well: an export of a lake unpacks to about 20 times its size.
MOST_GROWTH = 1000
ALWAYS_ALLOWED = 16 * MIB
_BYTES_PER_VALUE = 16  # what DuckDB takes for a cell, beside its text
_TO_READ = 128 * MIB  # for the buffers of a scan

# A text is no longer than the pages that hold it, which gives a bound without reading them.
_FOOTER = """
    select coalesce(sum(num_values), 0), coalesce(sum(total_uncompressed_size), 0),
        coalesce(sum(num_values::hugeint * (
            strlen(path_in_schema) + if(type like '%BYTE_ARRAY', total_uncompressed_size, 0)
        )), 0)
    from parquet_metadata(?)
"""


def require_modest(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    allowed = max(ALWAYS_ALLOWED, MOST_GROWTH * path.stat().st_size)
    ((values, pages, most_text),) = connection.execute(_FOOTER, [glob.escape(str(path.absolute()))]).fetchall()
    room = allowed - _BYTES_PER_VALUE * values
    if pages > allowed or room < 0 or (most_text > room and _has_more_text(path, room)):
        raise Unreadable(
            f"it would unpack to more than {format_size(ALWAYS_ALLOWED)} and {MOST_GROWTH:,} times its size,"
            " which measured results do not: if its rows are right, save it as CSV or in smaller files"
        )


def _has_more_text(path: Path, room: int) -> bool:
    """DuckDB measures a repeated text without copying it, except in a list. There its memory limit stops it."""
    source = read_file(path)
    with open_duckdb() as connection:
        connection.execute(f"set threads = 1; set memory_limit = '{min(room + _TO_READ, 2 * GIB)}B'")
        types = connection.sql(f"from {source}").types
        sums = (f"sum({_length(f'#{index}', kind)})" for index, kind in enumerate(types, 1))
        try:
            (totals,) = connection.execute(f"select {', '.join(sums)} from {source}").fetchall()
        except duckdb.OutOfMemoryException:
            return True
    return sum(filter(None, totals)) > room


def _length(value: str, kind: DuckDBPyType) -> str:
    """As SQL: the bytes of text in a value. The names of a struct's fields count, since its JSON repeats them."""
    parts: list[Any] = kind.children if kind.id in ("list", "map", "struct") else []
    if kind.id == "struct":
        fields = (
            f"{len(name)} + {_length(f'struct_extract_at({value}, {n})', x)}" for n, (name, x) in enumerate(parts, 1)
        )
        return " + ".join(fields)
    if parts:
        lists = [value] if kind.id == "list" else [f"map_keys({value})", f"map_values({value})"]
        items = ((one, _length("item", part)) for one, (_, part) in zip(lists, parts, strict=True))
        return " + ".join(f"coalesce(list_sum([{x} for item in {one}]), 0)" for one, x in items if x != "0") or "0"
    function = {"varchar": "strlen", "blob": "octet_length"}.get(kind.id)
    return f"coalesce({function}({value}), 0)" if function else "0"
