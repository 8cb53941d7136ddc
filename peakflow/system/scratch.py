"""Drafts and scratch folders. Each is named after its process, so that a later one can remove what a kill left."""

import os
import re
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from peakflow.system import identity

# Of a process on another machine or in another container, we know only how long it has written nothing.
ABANDONED_AFTER_S = 24 * 3600

_OURS = re.compile(r"\.?peakflow-(?P<system>[0-9a-f]{8})-(?P<pid>[0-9]{1,7})-[0-9a-f]{8}\.tmp")


def scratch_path(folder: Path | None = None) -> Path:
    """An unused path in a folder, by default the one for temporary files. It first clears that folder of leftovers."""
    # Elsewhere it is hidden, since it lies among the user's files.
    prefix, folder = ("peakflow", Path(tempfile.gettempdir())) if folder is None else (".peakflow", folder)
    remove_leftovers(folder)
    return folder / f"{prefix}-{_system()}-{os.getpid()}-{os.urandom(4).hex()}.tmp"


@contextmanager
def scratch_folder(folder: Path | None = None) -> Iterator[Path]:
    (path := scratch_path(folder)).mkdir(mode=0o700)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def remove_leftovers(folder: Path, also: re.Pattern[str] = _OURS) -> None:
    """`also` matches the names of drafts that do not name their process, as those of release 0.2.1."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if (owner := _OURS.fullmatch(entry.name)) or also.fullmatch(entry.name):
                with suppress(OSError):  # It may be another user's, or gone already.
                    _remove_if_abandoned(Path(entry), owner)


def _remove_if_abandoned(path: Path, owner: re.Match[str] | None) -> None:
    status = path.lstat()
    if owner and owner["system"] == _system():
        is_abandoned = not _is_running(int(owner["pid"]))
    else:
        is_abandoned = time.time() - status.st_mtime > ABANDONED_AFTER_S
    if is_abandoned:
        (shutil.rmtree if stat.S_ISDIR(status.st_mode) else Path.unlink)(path)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)  # This sends no signal.
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _system() -> str:
    """It is the same for processes that see the same process ids."""
    try:
        system = f"{identity.boot_id()} {Path('/proc/self/ns/pid').readlink()}".encode()
    except OSError:
        return os.urandom(4).hex()
    return f"{zlib.crc32(system):08x}"
