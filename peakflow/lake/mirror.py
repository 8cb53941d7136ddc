"""Paths at which DuckDB reads a lake's files. Those of a remote lake are fetched once, into the user's cache.

Through fsspec itself, DuckDB makes several requests for every file, in turn, each time that a view is bound.
"""

import hashlib
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from peakflow.errors import explained
from peakflow.lake.location import File, Lake
from peakflow.system import folders
from peakflow.system.scratch import scratch_folder

_KEPT_UNUSED_S = 7 * 24 * 3600


def local_paths(lake: Lake, files: Mapping[str, File]) -> dict[str, str]:
    if lake.is_local:
        return {name: f"{lake.url}/{name}" for name in files}
    folder = folders.cache() / "lakes" / _digest(lake.url)
    copies = {name: folder / f"{_digest((name, *file))}.parquet" for name, file in files.items()}
    with explained(f"cannot keep copies of the lake {lake.url} in {folder}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if missing := [name for name, copy in copies.items() if not _renew(copy, files[name].size)]:
            with scratch_folder(folder) as drafts:
                lake.download({name: drafts / copies[name].name for name in missing})
                for name in missing:
                    Path(drafts, copies[name].name).replace(copies[name])
            _forget_unused(folder)
    return {name: str(copy) for name, copy in copies.items()}


def forget(lake: Lake, files: Mapping[str, File]) -> None:
    """Remove the copies of a remote lake's files, so that they are fetched again."""
    for copy in local_paths(lake, files).values():
        Path(copy).unlink(missing_ok=True)


def _renew(copy: Path, size: int) -> bool:
    """Mark a copy as in use, if there is a whole one."""
    try:
        status = copy.stat()
    except FileNotFoundError:
        return False
    if time.time() - status.st_mtime > 3600:  # Not each time: a new time empties DuckDB's caches.
        os.utime(copy)
    return status.st_size == size


def _forget_unused(folder: Path) -> None:
    for copy in folder.glob("**/*.parquet"):
        with suppress(OSError):
            if time.time() - copy.stat().st_mtime > _KEPT_UNUSED_S:
                copy.unlink()


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]
