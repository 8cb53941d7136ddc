"""A file system through which DuckDB reads packs, and which verifies each block as it is read.

A query for one series needs a thousandth of a fleet's packs, and would take several times as long to verify them whole.
"""

import io
import os
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from fsspec import AbstractFileSystem

from peakflow.lake import checksum


class Source(NamedTuple):
    path: str
    size: int
    block_sums: str


class VerifiedReads(AbstractFileSystem):  # type: ignore[misc]
    """A read that meets damage fails, and so does its query."""

    protocol, cachable = "verified", False

    def __init__(self, sources: Iterable[Source]) -> None:
        super().__init__()
        # By number, since DuckDB would take a name for a glob.
        self._sources = {str(number): source for number, source in enumerate(sources)}
        self.urls = [f"{self.protocol}://{number}" for number in self._sources]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        return {"name": name, "size": self._sources[name].size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)  # A pack never changes, so DuckDB may keep what it has read.

    def _open(self, path: str, **_: Any) -> "_File":
        return _File(self._sources[path])


class _Position(threading.local):
    """DuckDB's threads share an open file, and each seeks and then reads."""

    offset = 0


class _File(io.FileIO):
    def __init__(self, source: Source) -> None:
        super().__init__(Path(source.path))
        self._source, self._position = source, _Position()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position.offset = offset + (0, self.tell(), self._source.size)[whence]
        return self.tell()

    def tell(self) -> int:
        return self._position.offset

    def read(self, size: int | None = -1) -> bytes:
        source, start = self._source, self.tell()
        end = source.size if size is None or size < 0 else min(start + size, source.size)
        first, last = start - start % checksum.BLOCK, min(end + -end % checksum.BLOCK, source.size)
        blocks = os.pread(self.fileno(), last - first, first)
        if len(blocks) != last - first or not checksum.blocks_match(blocks, first, source.block_sums):
            raise OSError(f"{source.path} is damaged")
        self.seek(end)
        return blocks[start - first : end - first]
