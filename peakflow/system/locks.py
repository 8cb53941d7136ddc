"""Lock files that processes and users share. A lock ends with its process, and its file is never removed."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path


def lock_file(path: Path, wait: bool = True, on_wait: Callable[[], object] = lambda: None) -> ExitStack:
    """Take the lock now, and hold it until the result's `with` block ends.

    Raises BlockingIOError if it is held and `wait` is false, and another OSError if the file cannot be locked.
    """
    # Not FileLock, which refuses another user's file in a sticky folder such as /run/lock.
    from filelock import lock_descriptor  # Slow to import, and commands that only read take no lock.

    with ExitStack() as stack:
        descriptor = _open(path)
        stack.callback(os.close, descriptor)
        if not lock_descriptor(descriptor, blocking=False):
            if not wait:
                raise BlockingIOError(f"{path} is locked")
            on_wait()
            lock_descriptor(descriptor)
        return stack.pop_all()


def _open(path: Path) -> int:
    # O_EXCL, because in a sticky folder fs.protected_regular refuses O_CREAT on another user's file, even to root.
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        with suppress(OSError):  # Some shares have no modes.
            os.fchmod(descriptor, 0o666)  # NFS grants the lock only to a writer.
        return descriptor
    try:
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    except PermissionError:  # On a local disk, a reader may lock too.
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
