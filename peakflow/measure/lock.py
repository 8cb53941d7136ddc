"""One measurement at a time on a machine, whoever starts it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from peakflow.errors import PeakflowError
from peakflow.measure import progress

_is_held = ContextVar("is_held", default=False)


def lock_path() -> Path:
    if named := os.environ.get("PEAKFLOW_LOCK"):
        return Path(named)
    # Services and batch jobs often get a private /tmp. The choice must not depend on the user, root included.
    shared = Path("/run/lock")
    is_open_to_all = shared.is_dir() and shared.stat().st_mode & 0o002 and os.access(shared, os.W_OK)
    return (shared if is_open_to_all else Path("/tmp")) / "peakflow.lock"


@contextmanager
def machine_lock() -> Iterator[None]:
    """Wait for the machine. Code that runs under the lock may take it again."""
    with ExitStack() as stack:
        if not _is_held.get():
            try:
                descriptor = _open(lock_path())
                stack.callback(os.close, descriptor)
                _wait_for(descriptor)
            except OSError as error:
                raise PeakflowError(f"cannot take the machine's lock, which PEAKFLOW_LOCK can move: {error}") from error
            stack.callback(_is_held.reset, _is_held.set(True))
        yield


def _open(path: Path) -> int:
    """Open a file that may be another user's. It is never written or removed."""
    with suppress(FileExistsError):
        made = os.open(path, os.O_CREAT | os.O_EXCL, 0o644)
        os.fchmod(made, 0o644)  # whatever the umask
        return made
    # In a sticky folder, fs.protected_regular refuses O_CREAT on another user's file, even to root.
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def _wait_for(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        progress.listener.get().on_notice("waiting for another peakflow run on this machine")
        fcntl.flock(descriptor, fcntl.LOCK_EX)
