"""Files that appear whole or not at all, and outlast a power cut."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from peakflow.system.scratch import scratch_path


def write_whole(path: Path, content: bytes, prepare: Callable[[int], None] = lambda _: None) -> None:
    """`prepare` gets the descriptor of the file while that is still a draft."""
    draft = scratch_path(path.parent)
    try:
        with draft.open("xb") as file:
            prepare(file.fileno())
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        rename_durably(draft, path)
    finally:
        draft.unlink(missing_ok=True)  # On a full disk it would keep the last of the room.


def rename_durably(source: Path, target: Path) -> None:
    source.rename(target)
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot sync a folder.
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
