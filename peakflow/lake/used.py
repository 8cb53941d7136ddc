"""Remembers which lakes this user has used here, so that one which is away is not replaced by an empty one."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from peakflow.system import folders


def remember(url: str) -> None:
    with suppress(OSError):  # A reader's home may be read-only.
        for mark in _marks(url):
            if not mark.exists():
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def was_used(url: str) -> bool:
    return any(map(os.path.exists, _marks(url)))


def _marks(url: str) -> set[Path]:
    """By the path as it was given, and by where it leads. Not by host, since a host's name may change."""
    names = {url} if "://" in url else {url, os.path.realpath(url)}
    return {folders.state() / ".lakes" / hashlib.sha256(os.fsencode(name)).hexdigest()[:32] for name in names}
