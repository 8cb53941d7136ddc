"""What tells this machine from the others that share its folders, whatever it is called."""

import hashlib
from contextlib import suppress
from pathlib import Path


def boot_id() -> str:
    """It differs between any two running kernels. Empty if it is unknown."""
    return _read("/proc/sys/kernel/random/boot_id")


def machine_id() -> str:
    """It outlasts a restart, but nodes of one image may share it. Empty if it is unknown."""
    secret = _read("/etc/machine-id")  # systemd asks that it is not shown as it is.
    return secret and hashlib.sha256(f"peakflow {secret}".encode()).hexdigest()[:32]


def _read(path: str) -> str:
    with suppress(OSError, UnicodeError):
        return Path(path).read_text().strip()
    return ""
