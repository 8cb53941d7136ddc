"""Runs a user's own SQL over the views."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path

import duckdb

from peakflow.display.labels import printable
from peakflow.display.tables import Format, Rows, format_rows
from peakflow.errors import UsageError
from peakflow.lake.connection import open_snapshot, trying
from peakflow.lake.engine import stream
from peakflow.lake.location import Lake
from peakflow.lake.views import FINDINGS, VIEWS, needed_by

AddFindings = Callable[[duckdb.DuckDBPyConnection, Lake], None]

# An answer of fewer rows is complete before its first row is printed.
_FIRST_ROWS = 10_000


@contextmanager
def open_for(lake: Lake, text: str, add_findings: AddFindings) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with the views that the query needs. An error of DuckDB's is the query's fault."""
    needed = needed_by(text)
    with open_snapshot(lake, needed - {FINDINGS}) as connection:
        if FINDINGS in needed:
            add_findings(connection, lake)
        with _blaming_query():
            _refuse_empty(connection, text)
            yield connection


@contextmanager
def answering(lake: Lake, text: str, add_findings: AddFindings) -> Iterator[tuple[list[str], Rows]]:
    """The columns and rows. A query that meets a damaged pack is run again without it, before it gives any row."""
    if FINDINGS not in (needed := needed_by(text)):  # The check reads all packs anyway.
        with trying(lake, needed, text) as (connection, are_packs_intact), _blaming_query():
            _refuse_empty(connection, text)
            try:
                columns, rows = stream(connection, text)
                first = list(islice(rows, _FIRST_ROWS))
            except (duckdb.ParserException, duckdb.CatalogException, duckdb.BinderException):
                raise  # A typing mistake need not wait for all packs to be verified.
            except (duckdb.Error, OSError, UnicodeError):
                if are_packs_intact():
                    raise
            else:
                if len(first) < _FIRST_ROWS or are_packs_intact():
                    yield columns, chain(first, rows)
                    return
    with open_for(lake, text, add_findings) as connection:
        yield stream(connection, text)


def _refuse_empty(connection: duckdb.DuckDBPyConnection, text: str) -> None:
    if not connection.extract_statements(text):
        raise UsageError("the query is empty")


@contextmanager
def _blaming_query() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, UnicodeError) as error:
        raise UsageError(printable(_with_our_hint(str(error)), keep="\n")) from error


def save(connection: duckdb.DuckDBPyConnection, text: str, format: Format | None, path: Path) -> None:
    """With no format, as Parquet."""
    if format:
        with path.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(line + "\n" for line in format_rows(*stream(connection, text), format))
    elif (rows := connection.sql(_without_ending(text))) is not None:
        rows.write_parquet(str(path), compression="zstd", use_tmp_file=False)
    else:
        raise UsageError("the last statement gives no rows to write")


def _with_our_hint(message: str) -> str:
    """DuckDB cannot suggest a view that the query did not name, since that was never set up."""
    if not (found := re.match(r"(Catalog Error: Table with name (.+) does not exist!\n)Did you mean .*", message)):
        return message
    name = found[2].lower()
    if name.removesuffix("_as_of") in VIEWS:
        hint = f"It is a macro: write {name}(...)"
    elif nearest := get_close_matches(name, [*VIEWS, FINDINGS], n=1):
        hint = f'Did you mean "{nearest[0]}"?'
    else:
        hint = "'show tables' lists the views"
    return found[1] + hint + message[found.end() :]


def _without_ending(text: str) -> str:
    """A relation cannot be written if a comment follows its semicolon."""
    content = text.encode()
    for start, _ in reversed(duckdb.tokenize(text)):
        if content.startswith(b";", start):
            content = content[:start]
        elif not content.startswith((b"--", b"/*"), start):
            break
    return content.decode()
