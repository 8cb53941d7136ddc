"""What users say about a lake's contents. A note is a small immutable file, and only a later note undoes it."""

import getpass
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from peakflow.errors import PeakflowError
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.engine import write_parquet
from peakflow.lake.location import Lake
from peakflow.lake.snapshot import spare_of
from peakflow.system.scratch import scratch_folder


def add_note(
    lake: Lake, kind: str, subject: str, why: str | None, *, undo: bool = False, details: Mapping[str, str] = {}
) -> None:
    """Put a note in force, or with `undo` end those of this kind on this subject. The view `notes` shows them."""
    if not re.fullmatch(r"[a-z_]+", kind):
        raise ValueError(f"a kind of note names a folder, so it is one lower-case word: {kind!r}")
    note_id = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"
    note = {"note_id": note_id, "kind": kind, "subject": subject, "is_undo": undo, "author": _user()}
    note |= {"why": why and why.encode(errors="replace").decode(), "names": [*details], "values": [*details.values()]}
    with open_snapshot(lake, ["notes"], history=False) as connection, scratch_folder() as scratch:
        path = scratch / "note.parquet"
        with explaining(lake):
            run_query(connection, "lake/add_note", **note)
            write_parquet(connection, "from lake.no_notes", path)
        lake.write(name := f"notes/{kind}/{note_id}.parquet", path.read_bytes())
        with suppress(PeakflowError):  # A user may not be allowed to write to packs/. The next packer then does.
            lake.write(spare_of(name), path.read_bytes())


def _user() -> str | None:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return None
