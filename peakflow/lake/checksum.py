"""Checksums of Parquet files, of their blocks, and of JSON lines. Most damage to any of them reads as other numbers."""

import json
import os
import re
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from peakflow.units import KIB, MIB

KEY, _DIGITS = "peakflow_crc32", 8
# For DuckDB's `kv_metadata`. `seal` fills it in.
BLANK = f"{KEY}: '{'0' * _DIGITS}'"
# As Thrift stores a key and the start of its value. Only a few bytes for each column follow in the footer.
_FIELD = re.compile(rb"(?s).*%b\x18\x08" % KEY.encode())
_TAIL = 4 * KIB
# The index of each lake relies on this size.
BLOCK = 64 * KIB


def seal(path: Path) -> None:
    """Give a Parquet file the checksum of all its bytes, in its own metadata."""
    with path.open("r+b") as file:
        if place := _place(file):
            digits = _digits(file, place)
            file.seek(place)
            file.write(digits)


def is_intact(path: Path) -> bool | None:
    """None if the file has no checksum."""
    with path.open("rb") as file:
        if not (place := _place(file)):
            return None
        file.seek(place)
        return file.read(_DIGITS) == _digits(file, place)


def block_sums(content: bytes) -> str:
    """The checksums of the blocks, one after another."""
    view = memoryview(content)
    return "".join(f"{zlib.crc32(view[start : start + BLOCK]):08x}" for start in range(0, len(view), BLOCK))


def blocks_match(content: bytes, start: int, sums: str) -> bool:
    """Whether these whole blocks, from the byte `start` of a file, agree with that file's `block_sums`."""
    return sums.startswith(block_sums(content), start // BLOCK * _DIGITS)


def sealed_json(entry: dict[str, Any]) -> bytes:
    """One line. Its checksum is one more key, so a reader that knows none still reads it."""
    return _with_sum(json.dumps(entry, default=vars).encode().removesuffix(b"}"))


def read_json(line: bytes) -> Any:
    """Raises ValueError if the line is no JSON, or has a checksum that does not match."""
    entry = json.loads(line)
    if KEY in entry and line != _with_sum(line[: -len(_with_sum(b""))]):
        raise ValueError("its checksum does not match")
    return entry


def _with_sum(start: bytes) -> bytes:
    return b'%b, "%b": "%08x"}' % (start, KEY.encode(), zlib.crc32(start))


def _place(file: BinaryIO) -> int | None:
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
    field = _FIELD.match(file.read())
    return start + field.end() if field else None


def _digits(file: BinaryIO, place: int) -> bytes:
    """The checksum of every byte except its own digits."""
    total = file.seek(0)
    for start in range(0, place, MIB):
        total = zlib.crc32(file.read(min(MIB, place - start)), total)
    file.seek(place + _DIGITS)
    return b"%08x" % zlib.crc32(file.read(), total)
