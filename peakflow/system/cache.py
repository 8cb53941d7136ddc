"""Results that are slow to make and safe to lose."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from peakflow.system import folders
from peakflow.system.durable import write_whole


def is_cached(kind: str, key: str) -> bool:
    return os.access(_path(kind, key), os.R_OK)


def forget(kind: str, key: str) -> None:
    with suppress(OSError):
        _path(kind, key).unlink()


def _path(kind: str, key: str) -> Path:
    return folders.cache() / kind / hashlib.sha256(key.encode()).hexdigest()


def cached(kind: str, key: str, make: Callable[[], bytes]) -> bytes:
    path = _path(kind, key)
    with suppress(OSError):
        if content := path.read_bytes():  # an empty file is no result
            return content
    content = make()
    with suppress(OSError):  # without a cache the next run is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    return content
