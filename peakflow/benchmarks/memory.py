"""Bandwidth of device memory and its caches. `size` is the footprint of all of a kernel's arrays together."""

from collections.abc import Callable

import numpy as np

from peakflow.backends.device import Argument, Buffer
from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks import Device, Trial, benchmark, byte_size, repeated
from peakflow.benchmarks.framework.axes import WIDTH, fitting, past_the_caches
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices import limits
from peakflow.units import GIB, KIB, MIB

VERSION = "2.f453ede9"
WRITE_PERIOD, WRITE_MIXER = 2**14, 0x9E3779B1
AXES = [WIDTH, byte_size("size", past_the_caches(2 * GIB), least=4 * KIB)]


def is_looped(info: DeviceInfo, size: int) -> bool:
    """Whether one launch makes all passes, since the gaps between launches would hide a cache's speed.

    Otherwise each pass is a launch, so that no group finds in a cache what another has just fetched.
    """
    return size <= 48 * MIB if info.is_cpu else size < fitting(info, 512 * MIB)


class Stream:
    """The launch shape and the arrays' size for one kernel of memory.cl."""

    def __init__(self, device: Device, name: str, width: int, size: int, arrays: int) -> None:
        info = device.info
        self.device, self.size, self.arrays = device, size, arrays
        self.count = size // (arrays * 4 * width)
        self.array_bytes = self.count * 4 * width
        device.require_room(*[self.array_bytes] * arrays)
        self.group_size, self.is_looped = info.group_size, is_looped(info, size)
        if info.is_cpu:
            keeps_its_part = name != "read" and self.is_looped  # so a core's footprint is its share of `size`
            self.depth, self.groups = 16, (1 if keeps_its_part else 32) * info.compute_units
        elif name != "read" and not self.is_looped:  # short groups that start in order keep writes close together
            self.depth = max(4 // width, 1)
            self.groups = -(-self.count // (self.depth * self.group_size))
        else:
            self.depth, self.groups = min(16 // width, 8), (8 if width <= 4 else 32) * info.compute_units
        defines = {"WIDTH": width, "DEPTH": self.depth, "GROUP_SIZE": self.group_size}
        self.kernel = device.kernel(
            "memory.cl",
            f"stream_{name}",
            {**defines, "WRITE_PERIOD": WRITE_PERIOD, "WRITE_MIXER": f"{WRITE_MIXER}u"},
        )

    def passes_in_last_launch(self, repeats: int) -> int:
        return repeats if self.is_looped else 1

    def trial(self, *arguments: Argument, poison: Callable[[], None], check: Callable[[int], None]) -> Trial:
        def run(repeats: int) -> None:
            passes = self.passes_in_last_launch(repeats)
            launch = self.kernel.bind(
                self.groups, self.group_size, np.uint64(self.count), np.uint32(passes), *arguments
            )
            repeated(launch)(repeats // passes)

        return Trial(
            run=run,
            work=self.arrays * self.array_bytes,
            poison=poison,
            check=check,
            limit=limits.memory_bus(self.device.info, self.size),
            shape=f"{self.groups} groups of {self.group_size}, {self.depth} accesses in flight",
            max_repeats=2**26,
        )

    def writing(self, expected: Pattern, *inputs: Argument) -> Trial:
        out: Buffer = self.device.allocate(self.array_bytes)
        return self.trial(
            out,
            *inputs,
            poison=lambda: expected.poison().fill(self.device, out),
            check=lambda _: expected.check(self.device, out),
        )


@benchmark("memory.read", "GB/s", AXES, version=VERSION, kernels=["memory.cl"])
def read(device: Device, width: int, size: int) -> Trial:
    """A kernel sums an array. Counts the bytes read."""
    stream, pattern = Stream(device, "read", width, size, arrays=1), Pattern.random()
    sums = device.allocate(4 * stream.groups * stream.group_size)

    def check(repeats: int) -> None:
        pattern.check_sum(device, sums, stream.array_bytes, stream.passes_in_last_launch(repeats))

    data = pattern.buffer(device, stream.array_bytes)
    return stream.trial(sums, data, poison=lambda: pattern.fill(device, sums), check=check)


@benchmark("memory.write", "GB/s", AXES, version=VERSION, kernels=["memory.cl"])
def write(device: Device, width: int, size: int) -> Trial:
    """A kernel fills an array with values that do not compress. Counts the bytes written."""
    seed = Pattern.random().block[:width]
    mixed = np.arange(WRITE_PERIOD, dtype=np.uint32) * np.uint32(WRITE_MIXER)
    return Stream(device, "write", width, size, arrays=1).writing(Pattern(mixed[:, None] ^ seed), device.put(seed))


@benchmark("memory.copy", "GB/s", AXES, version=VERSION, kernels=["memory.cl"])
def copy(device: Device, width: int, size: int) -> Trial:
    """A kernel copies one array to another. Counts the bytes read and the bytes written."""
    stream, pattern = Stream(device, "copy", width, size, arrays=2), Pattern.random()
    return stream.writing(pattern, pattern.buffer(device, stream.array_bytes))


@benchmark("memory.triad", "GB/s", AXES, version=VERSION, kernels=["memory.cl"])
def triad(device: Device, width: int, size: int) -> Trial:
    """A kernel computes a + 3 * b in fp32. Counts the bytes of two arrays read and one written."""
    stream, scale = Stream(device, "triad", width, size, arrays=3), np.float32(3)
    a, b = Pattern.random(np.float32), Pattern.random(np.float32)
    inputs = [pattern.buffer(device, stream.array_bytes) for pattern in (a, b)]
    return stream.writing(Pattern(a.block + scale * b.block), *inputs, scale)
