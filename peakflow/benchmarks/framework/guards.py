"""Random bytes behind a user's buffers, which show a kernel that writes past the end."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from peakflow.backends.device import Array, Buffer, Device
from peakflow.outcomes import WrongResult

GUARD_BYTES = 2**16


class GuardedDevice:
    """Stands in for a device. Until `is_preparing` is turned off, each new buffer gets a guard."""

    put = Device.put  # so that it calls our `allocate`

    def __init__(self, device: Device) -> None:
        self.is_preparing = True
        self._device = device
        self._guards: dict[Buffer, Array] = {}

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._device, name))  # kept, since later calls may be timed
        return found

    def allocate(self, nbytes: int, placement: str = "device", source: Array | None = None) -> Buffer:
        device, nbytes = self._device, operator.index(nbytes)
        if not self.is_preparing or placement != "device" or nbytes + GUARD_BYTES > device.info.max_allocation_bytes:
            return device.allocate(nbytes, placement, source)
        buffer = device.allocate(nbytes + GUARD_BYTES, placement, source)
        buffer.nbytes = nbytes
        free, buffer.free = buffer.free, lambda: (self._guards.pop(buffer), free())
        # Each guard is different, or a kernel could copy one over another.
        self._guards[buffer] = np.random.default_rng().integers(0, 256, GUARD_BYTES, np.uint8)
        self._fill(buffer, self._guards[buffer], nbytes)
        return buffer

    def require_intact_guards(self) -> None:
        for buffer, guard in self._guards.items():
            found = np.empty_like(guard)
            self._device.download(found, buffer, buffer.nbytes)
            self._device.finish()
            if not np.array_equal(found, guard):
                raise WrongResult(f"a kernel wrote past the end of a buffer of {buffer.nbytes:,} bytes")

    @contextmanager
    def scrambled(self) -> Iterator[None]:
        """Inside, each guarded buffer has all its bits set, which is NaN as a float."""
        saved = {buffer: self._device.get(buffer, np.uint8) for buffer in self._guards}
        for buffer, content in saved.items():
            self._fill(buffer, np.full_like(content, 0xFF))
        yield
        for buffer, content in saved.items():
            self._fill(buffer, content)

    def _fill(self, buffer: Buffer, content: Array, offset: int = 0) -> None:
        self._device.upload(buffer, content, offset)
        self._device.finish()
