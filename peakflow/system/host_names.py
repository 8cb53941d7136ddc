"""This host's name, which `run` and `worker` must spell alike."""

import socket
from contextlib import suppress

from peakflow.system import folders
from peakflow.system.durable import write_whole

_FILE = "machine-name"


def spellings() -> list[str]:
    """Without its domain, and then with it if it has one."""
    host = socket.gethostname()
    short = host.partition(".")[0]
    return [host] if short == host or not short or short.isdecimal() else [short, host]


def own_name() -> str:
    """As the lab file or the lake last spelt it, and by default without the domain."""
    with suppress(OSError, UnicodeError):
        if (name := (folders.node_state() / _FILE).read_text()).lower() in map(str.lower, spellings()):
            return name
    return spellings()[0]


def remember(name: str) -> None:
    with suppress(OSError):
        folders.node_state().mkdir(parents=True, exist_ok=True)
        write_whole(folders.node_state() / _FILE, name.encode())
