"""Makes new files and folders as open as a folder that users share, whoever writes them and under whatever umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from peakflow.system.durable import sync_folder


def share_like(descriptor: int, model: os.stat_result) -> None:
    """A file becomes readable for those who can read the folder `model`, and a folder gets all its permissions."""
    mode = stat.S_IMODE(model.st_mode)
    # Only root may set the owner, only a member the group, and some shares have neither, nor modes.
    with suppress(OSError):
        os.fchown(descriptor, -1, model.st_gid)
        os.fchown(descriptor, model.st_uid, -1)
    with suppress(OSError):
        os.fchmod(descriptor, mode | 0o700 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else mode & 0o044 | 0o600)


def add_folder(folder: Path, model: os.stat_result | None) -> None:
    """Unless it exists. With no `model`, the umask decides."""
    with suppress(FileExistsError):
        folder.mkdir()
        if model:
            # Someone else who may write here could have put a link in its place.
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                share_like(descriptor, model)
            finally:
                os.close(descriptor)
        sync_folder(folder.parent)


def add_folders(folder: Path) -> None:
    """With its missing parents. Each takes after the one above, if that is a group's or another user's."""
    if not folder.exists():
        add_folders(folder.parent)
        above = folder.parent.stat()
        is_shared = above.st_mode & stat.S_IWGRP or above.st_uid != os.geteuid()
        # In a folder such as /tmp, each user's own stays private.
        add_folder(folder, above if is_shared and not above.st_mode & stat.S_ISVTX else None)
