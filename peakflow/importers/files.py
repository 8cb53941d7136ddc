"""Opens a user's file, loads it if it is a plain table, and puts what goes wrong into words."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from peakflow.errors import PeakflowError, first_line
from peakflow.importers.delimited import Header
from peakflow.importers.formats import table_csv, table_parquet
from peakflow.importers.parsing import Unreadable
from peakflow.importers.table import Cells
from peakflow.units import GIB, MIB, format_size

LARGEST_TABLE = 8 * GIB
ENCODING = "utf-8-sig"

_FULL = (errno.ENOSPC, errno.EDQUOT)
_NOT_TEXT = "it is not UTF-8 text: unpack it, or save it as text or CSV in UTF-8"


def require_file(path: Path) -> None:
    if not path.is_file():
        raise Unreadable("it is not a regular file" if path.exists() else "there is no such file or folder")


def load_table(
    connection: duckdb.DuckDBPyConnection, path: Path, header_of: Callable[[str], Header | None]
) -> Cells | None:
    """Loads Parquet or CSV into the table `cells`. None for a text in whose start `header_of` finds no header."""
    size = path.stat().st_size
    if not 0 < size <= LARGEST_TABLE:
        raise Unreadable(f"it is larger than {format_size(LARGEST_TABLE)}: split it" if size else "it is empty")
    with path.open("rb") as binary:
        start = binary.read(4)
    if start == table_parquet.MAGIC:
        return table_parquet.load(connection, path)
    with path.open(encoding=ENCODING) as file:
        text = file.read(MIB)
        if "\0" in text[:100]:
            raise Unreadable(_NOT_TEXT)
        return table_csv.load(connection, file, header) if (header := header_of(text)) else None


@contextmanager
def explaining_failure(scratch: Path) -> Iterator[None]:
    """Whatever keeps a file from being read becomes `Unreadable`, with a cause of one line."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise Unreadable(_NOT_TEXT) from error
    except OSError as error:
        # The file at fault may be a scratch file on a full disk.
        place = f" in {scratch.parent}, which TMPDIR can move" if error.errno in _FULL else ""
        raise Unreadable(f"{error.strerror or error}{place}") from error
    except (MemoryError, duckdb.OutOfMemoryException) as error:
        raise Unreadable("there is not enough memory for it: split it") from error
    except (PeakflowError, duckdb.Error, UnicodeError) as error:
        raise Unreadable(first_line(error)) from error
