"""One measurement at a time on a machine, whoever starts it."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError
from peakflow.system.locks import lock_file

Tell = Callable[[str], None]  # gets a sentence that says what a run waits for


def lock_path() -> Path:
    if named := os.environ.get("PEAKFLOW_LOCK"):
        return Path(named)
    # Services and batch jobs often get a private /tmp. The choice must not depend on the user, root included.
    shared = Path("/run/lock")
    is_open_to_all = shared.is_dir() and shared.stat().st_mode & 0o002 and os.access(shared, os.W_OK)
    return (shared if is_open_to_all else Path("/tmp")) / "peakflow.lock"


def machine_lock(tell: Tell = notify, wait: bool = True) -> AbstractContextManager[Any]:
    """Code that holds the lock must not take it again. Without `wait` it may raise BlockingIOError."""
    try:
        return lock_file(lock_path(), wait, lambda: tell("waiting for another peakflow run on this machine"))
    except BlockingIOError:
        raise
    except OSError as error:
        raise PeakflowError(f"cannot take the machine's lock, which PEAKFLOW_LOCK can move: {error}") from error
