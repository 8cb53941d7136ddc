"""Results that are slow to make and safe to lose."""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress

from peakflow import folders


def cached(kind: str, key: str, make: Callable[[], bytes]) -> bytes:
    path = folders.cache() / kind / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        if content := path.read_bytes():  # a power cut can leave an empty file
            return content
    content = make()
    with suppress(OSError):  # without a cache the next run is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{secrets.token_hex(4)}")
        partial.write_bytes(content)
        partial.replace(path)
    return content
