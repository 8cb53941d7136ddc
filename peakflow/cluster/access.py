"""The file in which `peakflow server` leaves its address and password, for its owner alone."""

import base64
import hashlib
import os
import re
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from peakflow.errors import PeakflowError, explained
from peakflow.system import folders

URL, PASSWORD = "PREFECT_API_URL", "PREFECT_API_AUTH_STRING"
# The certificate to trust: itself in base64, so that this one file is enough for peakflow, and its path for Prefect.
CERTIFICATE, CERTIFICATE_FILE = "PEAKFLOW_SERVER_CERTIFICATE", "PREFECT_API_SSL_CERT_FILE"
TLS_FILES = "PEAKFLOW_TLS_FILES"  # tells the server's own process its certificate and key


def server_home() -> Path:
    return folders.node_state() / "server"


def access_file() -> Path:
    return server_home() / "client.env"


def read_access() -> dict[str, str]:
    """Nothing if no server has run here."""
    with explained(f"cannot read {(path := access_file())}", ValueError), suppress(FileNotFoundError):
        if path.stat().st_mode & 0o077:
            raise PeakflowError(f"others can read {path}: delete it to get a new password, or `chmod 600` it")
        found = re.findall(rf"^({URL}|{PASSWORD}|{CERTIFICATE})='?(.+?)'?$", path.read_text(), re.MULTILINE)
        return dict(found)
    return {}


def write_access(settings: dict[str, str]) -> None:
    """In a form that both a shell and systemd's `EnvironmentFile` read."""
    write_private(access_file(), "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items()).encode())


def write_private(path: Path, content: bytes) -> None:
    with explained(f"cannot write {path}"):
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:  # made with mode 600
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(path)


def certificate_file(certificate: str, folder: Path) -> Path:
    """Prefect trusts a certificate only from a file."""
    with explained(f"{CERTIFICATE} is not as client.env has it", ValueError):
        content = base64.b64decode(certificate, validate=True)
    write_private(path := folder / f"server-{hashlib.sha256(content).hexdigest()[:8]}.crt", content)
    return path
