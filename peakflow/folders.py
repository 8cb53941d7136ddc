"""Where peakflow keeps things on this machine. The XDG variables move them."""

import socket
from pathlib import Path

import platformdirs


def default_lake() -> Path:
    return platformdirs.user_data_path("peakflow") / "lake"


def cache() -> Path:
    return platformdirs.user_cache_path("peakflow")


def node_state() -> Path:
    # Nodes often share a home folder, but must not share spools or a SQLite file.
    return platformdirs.user_state_path("peakflow") / socket.gethostname()
