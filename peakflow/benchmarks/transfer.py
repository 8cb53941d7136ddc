"""Copies between host and device, and between devices."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from peakflow.backends.device import Array, Buffer, Launch
from peakflow.backends.info import LINKS, DeviceInfo, Peer
from peakflow.benchmarks import Device, Trial, benchmark, byte_size, choice, repeated
from peakflow.benchmarks.framework.axes import TOGETHER, Axis, Params, fitting
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices import limits
from peakflow.devices.telemetry import sensors_at
from peakflow.outcomes import Busy, Unsupported
from peakflow.units import MIB

VERSION = "2.62ec82f7"
SIZE = byte_size("size", lambda info: fitting(info, 256 * MIB))
MEMORY = choice("memory", ("pageable", "pinned", "write_combined"), "pinned")
AXES = [
    MEMORY,
    choice("access", ("direct", "mapped"), "direct"),
    choice("blocking", (False, True), False),
    SIZE,
    TOGETHER,
]
MAX_COPIES = 1000  # in a sample; drivers' queues hold about that many


def _timer(params: Params) -> str:
    """Only a queued copy of pinned memory is the device's work alone."""
    return "host" if params["blocking"] or params["access"] == "mapped" or params["memory"] == "pageable" else "device"


def _resolve(params: Params) -> Params:
    """A map always waits, so a mapped copy has one spelling."""
    return params | {"blocking": True} if params["access"] == "mapped" else params


def _host_array(device: Device, memory: str, size: int) -> Array:
    # memcpy is up to five times slower between nearly equal places in a page, and buffers start near a page's start.
    skew = 2048 if memory == "pageable" else 0
    return device.host_memory(memory, skew + size)[skew:]


class HostSide:
    """Host memory that takes part in a copy. Pinned memory has to be mapped for mapped access."""

    def __init__(self, device: Device, memory: str, access: str, size: int) -> None:
        if access == "mapped":
            device.require("map")
        device.require_room(size, host_bytes=size)
        self.device = device
        self.memory: Array | Buffer
        if (memory, access) == ("pinned", "mapped"):
            self.memory = device.allocate(size, "alloc_host_ptr")
        else:
            self.memory = _host_array(device, memory, size)

    def use(self, access: str, action: Callable[[Array], object]) -> None:
        if isinstance(self.memory, Buffer):
            _while_mapped(self.device, self.memory, access, action)
        else:
            action(self.memory)


def _while_mapped(device: Device, buffer: Buffer, access: str, action: Callable[[Array], object]) -> None:
    mapped = device.map(buffer, access)
    try:
        action(mapped)
    finally:
        device.unmap(mapped)


def _copies(device: Device, copy: Launch, blocking: bool) -> Callable[[int], None]:
    def copy_and_wait() -> None:
        copy()
        device.finish()

    return repeated(copy_and_wait if blocking else copy)


def _into_buffer(device: Device, target: Buffer, pattern: Pattern, run: Callable[[int], object]) -> Trial:
    return Trial(
        run=run,
        work=target.nbytes,
        poison=lambda: pattern.poison().fill(device, target),
        check=lambda _: pattern.check(device, target),
        max_repeats=MAX_COPIES,
    )


@benchmark("transfer.h2d", "GB/s", AXES, timer=_timer, resolve=_resolve, version=VERSION)
def host_to_device(device: Device, memory: str, access: str, blocking: bool, size: int) -> Trial:
    """Host to device, by the API's copy or by map, memcpy and unmap. Counts the bytes once."""
    source, pattern = HostSide(device, memory, access, size), Pattern.random()
    source.use("write", pattern.fill_host)
    target = device.allocate(size)

    def write_mapped(array: Array) -> None:
        _while_mapped(device, target, "write", lambda mapped: np.copyto(mapped, array))

    copy = partial(source.use, "read", write_mapped if access == "mapped" else partial(device.upload, target))
    trial = _into_buffer(device, target, pattern, _copies(device, copy, blocking))
    return replace(trial, limit=limits.host_link(device.info))


@benchmark("transfer.d2h", "GB/s", AXES, timer=_timer, resolve=_resolve, version=VERSION)
def device_to_host(device: Device, memory: str, access: str, blocking: bool, size: int) -> Trial:
    """Device to host, by the API's copy or by map, memcpy and unmap. Counts the bytes once."""
    target, pattern = HostSide(device, memory, access, size), Pattern.random()
    source = pattern.buffer(device, size)

    def read_mapped(array: Array) -> None:
        _while_mapped(device, source, "read", partial(np.copyto, array))

    copy = partial(target.use, "write", read_mapped if access == "mapped" else partial(device.download, source=source))
    return Trial(
        run=_copies(device, copy, blocking),
        work=size,
        poison=lambda: target.use("write", pattern.poison().fill_host),
        check=lambda _: target.use("read", pattern.check_host),
        limit=limits.host_link(device.info),
        max_repeats=MAX_COPIES,
    )


@benchmark("transfer.duplex", "GB/s", [MEMORY, SIZE], timer="host", version=VERSION)
def duplex(device: Device, memory: str, size: int) -> Trial:
    """Both directions at once, on two queues. Counts the bytes of both."""
    device.require_room(size, size, host_bytes=2 * size)
    outgoing, incoming = np.split(_host_array(device, memory, 2 * size), 2)
    up, down = Pattern.random(), Pattern.random()
    up.fill_host(outgoing)
    target, source = device.allocate(size), down.buffer(device, size)

    def copy_both() -> None:
        device.upload(target, outgoing, queue=1)
        device.download(incoming, source, queue=2)

    def poison() -> None:
        up.poison().fill(device, target)
        down.poison().fill_host(incoming)

    def check(_: int) -> None:
        up.check(device, target)
        down.check_host(incoming)

    link = limits.host_link(device.info)
    return Trial(
        run=repeated(copy_both),
        work=2 * size,
        poison=poison,
        check=check,
        limit=link and 2 * link,
        max_repeats=MAX_COPIES // 2,
    )


@benchmark("transfer.d2d", "GB/s", [byte_size("size", lambda info: fitting(info, 1024 * MIB, 2))], version=VERSION)
def device_to_device(device: Device, size: int) -> Trial:
    """The API's copy between two buffers of one device. Counts the bytes once."""
    device.require_room(size, size)
    pattern = Pattern.random()
    source, target = pattern.buffer(device, size), device.allocate(size)
    bus = limits.memory_bus(device.info, 2 * size)
    trial = _into_buffer(device, target, pattern, repeated(partial(device.copy, target, source)))
    return replace(trial, limit=bus and bus / 2)


def _pairs(info: DeviceInfo, params: Params) -> list[Params]:
    """A point for each peer that fits what the sweep gives. With none, the point stays, and is unsupported."""
    pairs = ({"peer": peer.pci_address, "link": peer.link} for peer in info.peers)
    return [params | pair for pair in pairs if all(params.get(axis, pair[axis]) == pair[axis] for axis in pair)] or [
        params
    ]


def _address(given: object) -> str:
    if not re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", address := str(given).strip().lower()):
        raise ValueError('write a PCI address, such as "0000:4e:00.0"')
    return address


@benchmark(
    "transfer.peer",
    "GB/s",
    [SIZE, Axis("peer", "a PCI address", None, _address), choice("link", LINKS, None)],
    version=VERSION,
    expand=_pairs,
)
def to_peer(device: Device, size: int, peer: str | None = None, link: str | None = None) -> Trial:
    """From this GPU straight to each other that it can reach, over NVLink or PCIe. Counts the bytes once."""

    def require_idle() -> None:
        if sensors_at(peer, device.info.board).jobs():
            raise Busy(f"another process is computing on the peer, {peer}")

    if not peer or not link or Peer(peer, link) not in device.info.peers:
        reason = "there is no such GPU that this one can reach directly"
        raise Unsupported(reason if device.info.backend == "cuda" else "OpenCL has no direct copy between devices")
    device.require_room(size)
    target, pattern = device.allocate_on_peer(size, peer, require_idle), Pattern.random()
    return _into_buffer(device, target, pattern, repeated(partial(device.copy, target, pattern.buffer(device, size))))


def _mapping(device: Device, size: int, timed: str) -> Trial:
    """A cycle of map and unmap that moves data the way in which the timed half is used."""
    device.require("map")
    device.require_room(size, host_bytes=size)
    pattern, buffer = Pattern.random(), device.allocate(size)
    access, use = ("read", pattern.check_host) if timed == "map" else ("write", pattern.fill_host)
    fresh = pattern if timed == "map" else pattern.poison()

    def cycle() -> float:
        fresh.fill(device, buffer)  # else a driver could hand back the copy that it made last time
        before_map = time.perf_counter()
        mapped = device.map(buffer, access)
        after_map = time.perf_counter()
        use(mapped)
        before_unmap = time.perf_counter()
        device.unmap(mapped)
        device.finish()
        return after_map - before_map if timed == "map" else time.perf_counter() - before_unmap

    return replace(_into_buffer(device, buffer, pattern, repeated(cycle)), work=1, stopwatch=cycle)


@benchmark("transfer.map", "us", [SIZE], timer="host", version=VERSION)
def map_for_reading(device: Device, size: int) -> Trial:
    """Time until a buffer that a kernel wrote is mapped for reading. A time, since it may move nothing."""
    return _mapping(device, size, "map")


@benchmark("transfer.unmap", "us", [SIZE], timer="host", version=VERSION)
def unmap_after_writing(device: Device, size: int) -> Trial:
    """Time until a buffer that the host wrote is unmapped. A time, since it may move nothing."""
    return _mapping(device, size, "unmap")
