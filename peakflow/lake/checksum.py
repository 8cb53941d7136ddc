"""A checksum of a whole Parquet file, kept in its own metadata. Most damage to pages decodes as other numbers."""

import os
import re
import zlib
from pathlib import Path
from typing import BinaryIO

from peakflow.units import KIB, MIB

_KEY, _DIGITS = "peakflow_crc32", 8
# For DuckDB's `kv_metadata`. `seal` fills it in.
BLANK = f"{_KEY}: '{'0' * _DIGITS}'"
# As Thrift stores a key and the start of its value. Only a few bytes for each column follow in the footer.
_FIELD = re.compile(rb"(?s).*%b\x18\x08" % _KEY.encode())
_TAIL = 4 * KIB


def seal(path: Path) -> None:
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
