"""The SQL that sets up the views, for peakflow's own connections and for the stock shell alike."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from peakflow.lake.schema import COLUMNS, DISCOVERY_BENCHMARK, NOTE_COLUMNS, RETRACT, UNNAMED_DEVICE

SQL_FOLDER = Path(__file__).parent.parent / "sql"

# A view or macro uses only those of its own layer and of the layers before it.
LAYERS = ("macros", "staging", "intermediate", "marts")
VIEWS = {path.stem: path for layer in LAYERS for path in sorted((SQL_FOLDER / layer).glob("*.sql"))}

# The one view that is not in sql/. checking/view.py makes it.
FINDINGS = "findings"

# The lists of files that the views read: every row once; at least the newest row of each series; the notes.
FILE_LISTS = ("history", "recent", "notes")

# Cards of one kind that it takes to compare a card with its peers, itself included. Of two, either may be the odd one.
LEAST_PEERS = 3


def quote(text: str) -> str:
    """A SQL string literal, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def quote_all(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quote, texts))}]::varchar[]"


def read_files(files: str) -> str:
    """A table function over a SQL list of paths, which may be empty."""
    return f"read_parquet({files}, union_by_name = true, hive_partitioning = false, allow_empty = true)"


def foundation() -> str:
    """What the files of sql/ need to know from Python. It reads no files yet."""

    def reader(name: str, columns: Mapping[str, str]) -> str:
        # The empty table gives every column its type, also in a lake that is empty or older than the column.
        # With no file to read, DuckDB makes up a column named `empty`.
        return f"""
create table lake.no_{name} ({", ".join(f'"{column}" {kind}' for column, kind in columns.items())});
create macro lake.read_{name}(files) as table
select columns(lambda name: name <> 'empty')
from (from lake.no_{name} union all by name from {read_files("files")});"""

    return f"""
create schema lake;
create macro lake.discovery_benchmark() as {quote(DISCOVERY_BENCHMARK)};
create macro lake.unnamed_device() as {quote(UNNAMED_DEVICE)};
create macro lake.retract_kind() as {quote(RETRACT)};
create macro lake.least_peers() as {LEAST_PEERS};
{reader("rows", COLUMNS)}
{reader("notes", NOTE_COLUMNS)}
{pointing_at(dict.fromkeys(FILE_LISTS, quote_all([])))}
"""


def sql_text(name: str) -> str:
    """A file of sql/ by its path without the ending, such as `queries/check/failures`."""
    return (SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def definitions(names: Iterable[str] = VIEWS) -> str:
    """These views, each after those that it uses. Each one costs some milliseconds to set up."""
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in texts:
            text = VIEWS[name].read_text(encoding="utf-8")
            for used in sorted(used_by(text) - {name}):
                add(used)
            texts[name] = text

    for name in names:
        add(name)
    return "\n".join(texts.values())


def used_by(sql: str) -> set[str]:
    """The views that a file of sql/ reads from, and the macros that it calls."""
    return _view_names(re.findall(r"\w+(?=\()|(?<=from |join |main\.)\w+", re.sub(r"--.*", "", sql)))


def used_by_queries(area: str) -> set[str]:
    """The views and macros that the files of sql/queries/AREA need."""
    return used_by("\n".join(path.read_text(encoding="utf-8") for path in SQL_FOLDER.glob(f"queries/{area}/*.sql")))


def needed_by(query: str) -> set[str]:
    """The views that a user's query names, or all if it may list them or compute their names."""
    looks_around = re.search(r"(?i)\b(show|describe|pragma|query|export|copy|duckdb_|information_|pg_|sqlite_)", query)
    words = re.findall(r"\w+", query.lower())
    return {*VIEWS, FINDINGS} if looks_around else _view_names(words) | {FINDINGS}.intersection(words)


def _view_names(words: Iterable[str]) -> set[str]:
    return {word.removesuffix("_as_of") for word in words} & VIEWS.keys()


def pointing_at(lists: Mapping[str, str]) -> str:
    """Sets lists of files to SQL expressions. This comes last, or each view would open the files as it is made."""
    return "\n".join(f"create or replace macro lake.{name}_files() as {files};" for name, files in lists.items())
