"""Results that are slow to make and safe to lose."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

from peakflow.system import folders
from peakflow.system.durable import write_whole


def cached(kind: str, key: str, make: Callable[[], bytes]) -> bytes:
    path = folders.cache() / kind / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        if content := path.read_bytes():  # an empty file is no result
            return content
    content = make()
    with suppress(OSError):  # without a cache the next run is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    return content
