"""The interface that benchmarks are written against: memory, copies, launches and a timer.

Copies and launches are only enqueued; `finish` waits for them. Each numbered queue runs in order.
"""

import math
import mmap
import operator
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from peakflow.backends.arguments import Argument as Argument
from peakflow.backends.arguments import Buffer as Buffer
from peakflow.backends.arguments import LocalMemory, Parameter, Shape, require_match, shapes
from peakflow.backends.info import FEATURES, DeviceInfo
from peakflow.backends.source import Defines, locate, program_text
from peakflow.outcomes import PointError, Unsupported
from peakflow.system import host
from peakflow.system.isolation import compiling
from peakflow.units import MIB

Array = NDArray[Any]
Launch = Callable[[], object]

# A driver wipes freed memory in the background, which meanwhile slows reads of memory and copies from the host.
_WIPED_BYTES_A_SECOND = 200e9


class Rect(NamedTuple):
    """`rows` runs of `row_bytes`, in a host array and in a buffer. Offsets and pitches are bytes."""

    row_bytes: int
    rows: int
    host_offset: int
    host_pitch: int
    buffer_offset: int
    buffer_pitch: int


class Queues(dict[int, Any]):
    """The queues that the present point uses. Only those are waited for, as each wait costs time."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = cache(lambda _: make())

    def __missing__(self, index: int) -> Any:
        return self.setdefault(index, self._make(index))


class Kernel(ABC):
    has_local_parameters = True

    def __init__(self, info: DeviceInfo, name: str, parameters: Sequence[Parameter], max_group_size: int) -> None:
        self._info, self._name, self._parameters, self._max_group_size = info, name, parameters, max_group_size
        self._matched: tuple[type, ...] | None = None

    def bind(self, groups: int | Shape, group_size: int | Shape, *arguments: Argument, queue: int = 0) -> Launch:
        """A launch with its arguments prepared, so that calling it costs as little as can be."""
        grid, group = shapes(groups, group_size)
        if (items := math.prod(group)) > self._max_group_size:
            raise Unsupported(f"{self._name} runs here in groups of at most {self._max_group_size}, not {items}")
        types, local_bytes = tuple(map(type, arguments)), 0
        if LocalMemory in types:
            local_bytes = sum(int(each.nbytes) for each in arguments if isinstance(each, LocalMemory))
            if local_bytes > (most := self._info.local_memory_bytes):
                raise Unsupported(f"needs {local_bytes:,} bytes of local memory; the device has {most:,}")
            if not self.has_local_parameters:
                arguments = tuple(each for each in arguments if not isinstance(each, LocalMemory))
        if types != self._matched:  # some benchmarks bind while they are timed
            require_match(self._name, self._parameters, arguments)
            self._matched = types
        return self._bind(grid, group, arguments, local_bytes, queue)

    @abstractmethod
    def _bind(
        self, grid: Shape, group: Shape, arguments: Sequence[Argument], local_bytes: int, queue: int
    ) -> Launch: ...

    def __call__(self, groups: int | Shape, group_size: int | Shape, *arguments: Argument, queue: int = 0) -> None:
        self.bind(groups, group_size, *arguments, queue=queue)()


class Device(ABC):
    compiler_version: str
    queues: Queues
    own_kernels: Mapping[str, Path] = MappingProxyType({})  # of the present point, if it is a user's

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self._buffers: set[Buffer] = set()
        self._kernels: dict[tuple[str, str], Kernel] = {}
        self._host_memory: dict[str, Array] = {}
        self._host_lent: dict[str, int] = {}  # where in each block the latest loan ends
        self._host_kept: dict[str, int] = {}
        self.searches: list[str] = []  # the cache keys of those that the present point has made
        self.wiped_at = 0.0  # by `time.monotonic`

    def kernel(self, file: str | Path, name: str, defines: Defines = MappingProxyType({})) -> Kernel:
        key = (program_text(self.info, locate(file, self.own_kernels), defines), name)
        if key not in self._kernels:
            with compiling():
                self._kernels[key] = self._build(*key)
        return self._kernels[key]

    def compile(self, file: str | Path, name: str, variants: Sequence[Defines]) -> None:
        """Kernels that will all be needed. A cold start compiles those that are named together in parallel."""
        for defines in variants:
            self.kernel(file, name, defines)

    def begin_point(self, timer: str) -> None:
        """Ready the queues for a point that this clock times."""
        self.queues.clear()
        self.searches.clear()
        self._host_lent, self._host_kept = {}, {}

    def require(self, feature: str) -> None:
        if feature not in self.info.features:
            raise self._lacks(feature)

    def _lacks(self, feature: str) -> Unsupported:
        return Unsupported(f"{self.info.platform} offers no {FEATURES[feature]} on this device")

    def require_room(self, *buffer_bytes: int, host_bytes: int = 0) -> None:
        """Refuse a point that does not fit, before it takes the machine into swap."""
        total = sum(buffer_bytes)
        if max(buffer_bytes) > self.info.max_allocation_bytes or total > self.info.memory_bytes:
            raise Unsupported(
                f"needs {total:,} bytes, {max(buffer_bytes):,} in one buffer; the device has "
                f"{self.info.memory_bytes:,}, and allows {self.info.max_allocation_bytes:,} in one buffer"
            )
        needed = host_bytes + (total if self.info.shares_host_memory else 0)
        if needed and needed > host.free_memory():
            self._host_memory.clear()
            if needed > (free := host.free_memory()):
                raise PointError(f"needs {needed:,} bytes of host memory, and only {free:,} are free")

    def free_bytes(self) -> int | None:
        """Of the device's memory, if the back end can tell."""
        return None

    def allocate(self, nbytes: int, placement: str = "device", source: Array | None = None) -> Buffer:
        """A buffer that lives until `release` or the end of the scope.

        `placement` may also be `alloc_host_ptr`, or `use_host_ptr` or `copy_host_ptr` with a `source`.
        """
        return self._track(self._allocate(operator.index(nbytes), placement, source))

    def _track(self, buffer: Buffer) -> Buffer:
        self._buffers.add(buffer)
        return buffer

    def release(self, buffer: Buffer) -> None:
        self._buffers.remove(buffer)
        buffer.free()
        if not self.info.shares_host_memory:
            self.wiped_at = max(self.wiped_at, time.monotonic()) + buffer.nbytes / _WIPED_BYTES_A_SECOND

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Release the buffers that are made inside."""
        before = set(self._buffers)
        try:
            yield
        finally:
            self.finish()
            for buffer in self._buffers - before:
                self.release(buffer)

    def host_memory(self, memory: str, nbytes: int) -> Array:
        """Page-aligned bytes that are `pageable`, `pinned` or `write_combined`.

        Pinning is slow, so each kind is one block that is handed out again: ask once per point, and slice.
        """
        start = self._host_kept.get(memory, 0)
        if len(self._host_memory.get(memory, ())) < start + nbytes:
            start = self._host_kept[memory] = 0
            self._host_memory.pop(memory, None)
            self._host_memory[memory] = _pageable(nbytes) if memory == "pageable" else self._pin(memory, nbytes)
        self._host_lent[memory] = start + nbytes + -nbytes % mmap.PAGESIZE
        return self._host_memory[memory][start : start + nbytes]

    def keep_host_memory(self) -> None:
        """Until `begin_point`, do not hand out again what has been handed out."""
        self._host_kept = dict(self._host_lent)

    def put(self, array: Array) -> Buffer:
        """A new buffer that holds the array."""
        buffer = self.allocate(array.nbytes)
        self.upload(buffer, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        self.finish()
        return buffer

    def get(self, buffer: Buffer, dtype: Any) -> Array:
        """The whole of a buffer, once the work before it is done."""
        array: Array = np.empty(buffer.nbytes // np.dtype(dtype).itemsize, dtype)
        self.download(array.view(np.uint8), buffer)
        self.finish()
        return array

    @abstractmethod
    def _build(self, program: str, name: str) -> Kernel: ...

    @abstractmethod
    def _allocate(self, nbytes: int, placement: str, source: Array | None) -> Buffer: ...

    @abstractmethod
    def _pin(self, memory: str, nbytes: int) -> Array: ...

    @abstractmethod
    def upload(self, target: Buffer, source: Array, offset: int = 0, queue: int = 0) -> None: ...

    @abstractmethod
    def download(self, target: Array, source: Buffer, offset: int = 0, queue: int = 0) -> None: ...

    @abstractmethod
    def upload_rect(self, target: Buffer, source: Array, rect: Rect, queue: int = 0) -> None: ...

    @abstractmethod
    def download_rect(self, target: Array, source: Buffer, rect: Rect, queue: int = 0) -> None: ...

    @abstractmethod
    def copy(self, target: Buffer, source: Buffer) -> None: ...

    @abstractmethod
    def image(self, source: Buffer, columns: int, rows: int) -> Buffer:
        """A read-only 2D image of four unsigned 32-bit channels, with the buffer's bytes."""

    def allocate_on_peer(self, nbytes: int, address: str, before_opening: Callable[[], None]) -> Buffer:
        """A buffer on one of `info.peers`. `before_opening` is called before that GPU is opened, and may raise."""
        raise Unsupported(f"{self.info.backend} has no direct copy between devices")

    def dispatch_delay(self, launch: Launch) -> float:
        """Seconds on the device's clock from queueing a launch until it starts."""
        raise Unsupported(f"{self.info.backend} does not tell when a kernel was queued")

    def map(self, buffer: Buffer, access: str) -> Array:
        """Wait until the host may `read` the buffer's bytes, or `write` all of them."""
        raise self._lacks("map")

    def unmap(self, mapped: Array) -> None:
        raise self._lacks("map")

    @abstractmethod
    def order(self, first: int, then: int) -> None:
        """Make later work on queue `then` wait for what is on queue `first` now."""

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def elapsed(self, enqueue: Launch) -> float:
        """Seconds on the device's clock from the start of the first command on queue 0 to the end of the last."""


def _pageable(nbytes: int) -> Array:
    pages = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with suppress(OSError):  # as NumPy asks for its own arrays
        pages.madvise(mmap.MADV_HUGEPAGE)
    array = np.frombuffer(pages, np.uint8)
    host.in_parallel(lambda start, end: array[start : end : mmap.PAGESIZE].fill(1), nbytes, 2 * MIB)
    return array
