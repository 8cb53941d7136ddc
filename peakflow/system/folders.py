"""Where peakflow keeps things on this machine. The XDG variables move them."""

import os
import socket
from pathlib import Path

import platformdirs

from peakflow.errors import UsageError


def typed_path(text: str, start: Path = Path()) -> Path:
    """A path as someone wrote it: `~` is a home folder, and a relative one begins at `start`."""
    if "\0" in text:
        raise UsageError(f"a path cannot hold a NUL: {text!r}")
    return start / os.path.expanduser(text)  # noqa: PTH111 (Path's raises on `~nobody`)


def default_lake() -> Path:
    return platformdirs.user_data_path("peakflow") / "lake"


def cache() -> Path:
    return platformdirs.user_cache_path("peakflow")


def state() -> Path:
    return platformdirs.user_state_path("peakflow")


def node_state() -> Path:
    # Nodes often share a home folder, but must not share spools or a SQLite file.
    return state() / socket.gethostname()
