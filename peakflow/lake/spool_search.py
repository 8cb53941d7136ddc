"""Finds this node's spools, also those that it wrote under another host name."""

import json
import time
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from peakflow.system import folders, identity
from peakflow.system.durable import write_whole
from peakflow.system.scratch import ABANDONED_AFTER_S

_WRITER = "writer.json"  # in a host's state folder: who last began a spool there


class Writer(Enum):
    THIS_MACHINE = auto()
    OTHER_MACHINE = auto()
    UNKNOWN = auto()  # This machine before a restart, one of the same image, or release 0.2.1.


def spool_folder() -> Path:
    return folders.node_state() / "spool"


def sign_spool_folder() -> None:
    ids = {"boot": identity.boot_id(), "machine": identity.machine_id()}
    write_whole(folders.node_state() / _WRITER, json.dumps(ids).encode())


def all_spools() -> list[Path]:
    """Those of every host that shares this state folder, oldest first."""
    return sorted(folders.state().glob("*/spool/*.jsonl"), key=lambda path: path.name)


def writer_of(spool: Path) -> Writer:
    if spool.parent == spool_folder():
        return Writer.THIS_MACHINE
    with suppress(OSError, LookupError, TypeError, ValueError):
        ids = json.loads((spool.parent.parent / _WRITER).read_bytes())
        if ids["boot"] == identity.boot_id() != "":
            return Writer.THIS_MACHINE
        if "" != ids["machine"] != identity.machine_id() != "":
            return Writer.OTHER_MACHINE
    return Writer.UNKNOWN


def may_be_running(spool: Path) -> bool:
    """Whether its run may go on although we can lock it. On some shares, a lock holds only on its own machine."""
    return writer_of(spool) is not Writer.THIS_MACHINE and time.time() - spool.stat().st_mtime < ABANDONED_AFTER_S
