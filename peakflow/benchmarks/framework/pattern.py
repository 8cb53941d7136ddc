"""Gigabytes of random input and expected output, at the cost of one short block on the host.

The block repeats with a prime period, so data from a wrong place does not match.
"""

import ctypes
from typing import Any

import numpy as np

from peakflow.backends.device import Array, Buffer, Device
from peakflow.outcomes import WrongResult
from peakflow.system import host

PERIOD = 65_521  # words
# Several times quicker than NumPy's comparison, and it lets other threads run.
_memcmp = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(
    ("memcmp", ctypes.CDLL(None))
)


class Pattern:
    """Endless repeats of a block, whose size is a multiple of four bytes."""

    def __init__(self, block: Array) -> None:
        self.block = block
        self._bytes = np.ascontiguousarray(block).reshape(-1).view(np.uint8)

    @classmethod
    def random(cls, dtype: Any = np.uint32) -> "Pattern":
        """Any 32 bits or, as float32, whole numbers whose small sums are exact."""
        generator = np.random.default_rng()
        if dtype == np.float32:
            return cls(generator.integers(-(2**21), 2**21, PERIOD).astype(np.float32))
        return cls(generator.integers(0, 2**32, PERIOD, np.uint32).view(dtype))

    def poison(self) -> "Pattern":
        """The pattern that differs from this one in every bit."""
        return Pattern(~self._bytes)

    def check_sum(self, device: Device, sums: Buffer, nbytes: int, passes: int = 1) -> None:
        """Raise unless the partial sums add up to the words of so many bytes, read so many times."""
        words = self._bytes.view(np.uint32)
        repeats, rest = divmod(nbytes // 4, len(words))
        expected = repeats * int(words.sum(dtype=np.uint64)) + int(words[:rest].sum(dtype=np.uint64))
        if int(device.get(sums, np.uint32).sum(dtype=np.uint32)) != passes * expected % 2**32:
            raise WrongResult("the sum of the words read differs from the reference")

    def buffer(self, device: Device, nbytes: int) -> Buffer:
        buffer = device.allocate(nbytes)
        self.fill(device, buffer)
        return buffer

    def fill(self, device: Device, buffer: Buffer) -> None:
        with device.scope():
            self._launch(device, "fill", buffer)
            if len(tail := self._tail(buffer)):
                device.upload(buffer, tail, buffer.nbytes - len(tail))

    def check(self, device: Device, buffer: Buffer) -> None:
        groups, group_size = self._shape(device, buffer)
        expected_tail = self._tail(buffer)
        tail = ~expected_tail
        with device.scope():
            counts = device.put(np.zeros(groups * group_size, np.uint32))
            self._launch(device, "count_matches", buffer, counts)
            if len(tail):
                device.download(tail, buffer, buffer.nbytes - len(tail))
            wrong = buffer.nbytes // 4 - int(device.get(counts, np.uint32).sum(dtype=np.uint64))
        if wrong := wrong + (not np.array_equal(tail, expected_tail)):
            raise WrongResult(f"{wrong:,} of {-(-buffer.nbytes // 4):,} output words differ from the reference")

    def fill_host(self, array: Array) -> None:
        def fill(first: int, end: int) -> None:
            whole = first + (end - first) // len(self._bytes) * len(self._bytes)
            array[first:whole].reshape(-1, len(self._bytes))[:] = self._bytes
            array[whole:end] = self._bytes[: end - whole]

        host.in_parallel(fill, len(array), len(self._bytes))

    def check_host(self, array: Array) -> None:
        address, expected = array.ctypes.data, self._bytes.ctypes.data

        def check(first: int, end: int) -> None:
            for start in range(first, end, len(self._bytes)):
                if _memcmp(address + start, expected, length := min(len(self._bytes), end - start)):
                    wrong = start + int(np.argmax(array[start : start + length] != self._bytes[:length]))
                    raise WrongResult(f"byte {wrong:,} in host memory differs from the reference")

        host.in_parallel(check, len(array), len(self._bytes))

    def _tail(self, buffer: Buffer) -> Array:
        """The bytes past a buffer's last whole word."""
        start = buffer.nbytes // 4 * 4 % len(self._bytes)
        return self._bytes[start : start + buffer.nbytes % 4]

    def _shape(self, device: Device, buffer: Buffer) -> tuple[int, int]:
        groups = min(8 * device.info.compute_units, buffer.nbytes // len(self._bytes) + 1)
        return groups, device.info.group_size

    def _launch(self, device: Device, name: str, buffer: Buffer, *more: Buffer) -> None:
        groups, group_size = self._shape(device, buffer)
        kernel = device.kernel("pattern.cl", name, {"GROUP_SIZE": group_size})
        words, period = np.uint64(buffer.nbytes // 4), np.uint32(len(self._bytes) // 4)
        kernel(groups, group_size, buffer, words, device.put(self._bytes), period, *more)
