"""The simplest whole job, c = a + b: its kernel, the read of its result, and its launch rate."""

from dataclasses import replace
from functools import partial

import numpy as np

from peakflow.benchmarks import Device, Trial, benchmark, choice, count, repeated
from peakflow.benchmarks.framework.axes import fitting
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices import limits

VERSION = "2.c8cafe0f"
TYPES = {"fp32": (np.float32, "float"), "int32": (np.uint32, "uint")}  # unsigned, so that overflow is defined
DTYPE = choice("dtype", list(TYPES), "fp32")
AXES = [DTYPE, count("size", lambda info: fitting(info, 2**26, bytes_each=12))]
LAUNCHES = 1000


class VectorAdd:
    def __init__(self, device: Device, dtype: str, size: int) -> None:
        info, (numpy_type, c_type) = device.info, TYPES[dtype]
        device.require_room(*[4 * size] * 3)
        width, depth = (16, 16) if info.is_cpu else (4, 1)
        chunks = -(-size // (width * depth * info.group_size))
        groups = min(chunks, 32 * info.compute_units) if info.is_cpu else chunks
        kernel = device.kernel(
            "vector_add.cl",
            "vector_add",
            {"TYPE": c_type, "WIDTH": width, "DEPTH": depth, "GROUP_SIZE": info.group_size},
        )
        a, b = Pattern.random(numpy_type), Pattern.random(numpy_type)
        self.expected, self.out = Pattern(a.block + b.block), device.allocate(4 * size)
        inputs = [pattern.buffer(device, 4 * size) for pattern in (a, b)]
        self.launch = kernel.bind(groups, info.group_size, np.uint64(size), self.out, *inputs)
        bus = limits.memory_bus(info, 12 * size)
        self.trial = Trial(
            run=repeated(self.launch),
            work=size,
            poison=lambda: self.expected.poison().fill(device, self.out),
            check=lambda _: self.expected.check(device, self.out),
            limit=bus and bus / 12,
            shape=f"{groups} groups of {info.group_size}, width {width}",
            max_repeats=LAUNCHES,
        )


@benchmark("vector_add.kernel", "GOP/s", AXES, version=VERSION, kernels=["vector_add.cl"])
def kernel(device: Device, dtype: str, size: int) -> Trial:
    """Additions a second over `size` elements, in back-to-back launches. Each moves 12 bytes."""
    return VectorAdd(device, dtype, size).trial


@benchmark("vector_add.readback", "GB/s", AXES, version=VERSION, kernels=["vector_add.cl"])
def readback(device: Device, dtype: str, size: int) -> Trial:
    """The read of the result into pinned memory, by the device's clock. Counts 4 bytes an element."""
    device.require_room(*[4 * size] * 3, host_bytes=4 * size)
    job, result = VectorAdd(device, dtype, size), device.host_memory("pinned", 4 * size)
    job.trial.poison()
    job.launch()
    return replace(
        job.trial,
        run=repeated(partial(device.download, result, job.out)),
        work=4 * size,
        poison=lambda: job.expected.poison().fill_host(result),
        check=lambda _: job.expected.check_host(result),
        limit=limits.host_link(device.info),
    )


@benchmark(
    "vector_add.launches", "us", [DTYPE, count("size", 1024)], version=VERSION, kernels=["vector_add.cl"], timer="host"
)
def launches(device: Device, dtype: str, size: int) -> Trial:
    """Time for each of 1,000 back-to-back launches, with one wait at the end."""
    trial = VectorAdd(device, dtype, size).trial
    return replace(trial, run=lambda _: trial.run(LAUNCHES), work=LAUNCHES, limit=None, max_repeats=1)
