"""Files that appear whole or not at all, and outlast a power cut."""

import os
from contextlib import suppress
from pathlib import Path


def write_whole(path: Path, content: bytes, draft: Path) -> None:
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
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
