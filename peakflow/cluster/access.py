"""The file in which `peakflow server` leaves its address and password, for its owner alone."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from peakflow.errors import PeakflowError, explained
from peakflow.system import folders

URL, PASSWORD = "PREFECT_API_URL", "PREFECT_API_AUTH_STRING"


def server_home() -> Path:
    return folders.node_state() / "server"


def access_file() -> Path:
    return server_home() / "client.env"


def read_access() -> dict[str, str]:
    """Nothing if no server has run here."""
    with explained(f"cannot read {(path := access_file())}", ValueError), suppress(FileNotFoundError):
        if path.stat().st_mode & 0o077:
            raise PeakflowError(f"others can read {path}: delete it to get a new password, or `chmod 600` it")
        return dict(re.findall(rf"^({URL}|{PASSWORD})=(.+)$", path.read_text(), re.MULTILINE))
    return {}


def write_access(settings: dict[str, str]) -> None:
    """In a form that both a shell and systemd's `EnvironmentFile` read."""
    with explained(f"cannot write {access_file()}"):
        with tempfile.NamedTemporaryFile("w", dir=server_home(), delete=False) as file:  # made with mode 600
            file.writelines(f"{name}={value}\n" for name, value in settings.items())
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(access_file())
