"""One measurement at a time on a machine, whoever starts it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from peakflow.errors import PeakflowError
from peakflow.measure import progress


def lock_path() -> Path:
    if named := os.environ.get("PEAKFLOW_LOCK"):
        return Path(named)
    # Services and batch jobs often get a private /tmp. The choice must not depend on the user, root included.
    shared = Path("/run/lock")
    is_open_to_all = shared.is_dir() and shared.stat().st_mode & 0o002 and os.access(shared, os.W_OK)
    return (shared if is_open_to_all else Path("/tmp")) / "peakflow.lock"


@contextmanager
def machine_lock() -> Iterator[None]:
    """Wait for the machine. A thread that holds it may take it again."""
    lock = FileLock(lock_path(), mode=0o666, is_singleton=True)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress.listener.get().on_notice("waiting for another peakflow run on this machine")
            lock.acquire(poll_interval=0.5)
    except OSError as error:
        raise PeakflowError(f"cannot take the machine's lock, which PEAKFLOW_LOCK can move: {error}") from error
    try:
        yield
    finally:
        lock.release()
