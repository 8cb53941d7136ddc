"""Bandwidth of the memory that a group's items share."""

import numpy as np

from peakflow.benchmarks import Device, Trial, Unsupported, benchmark
from peakflow.benchmarks.framework.axes import WIDTH
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices import limits

WINDOWS, STEPS = 8, 16


@benchmark("memory.local", "GB/s", [WIDTH], version="2.400cbb14", kernels=["local.cl"])
def local(device: Device, width: int) -> Trial:
    """A kernel sums an array in local (CUDA: shared) memory. Counts the bytes read."""
    info = device.info
    groups, group_size = info.compute_units * (128 if info.is_cpu else 4), info.group_size
    stride = 1 if info.is_cpu else 8  # a GPU's window stays aligned to the banks
    values = Pattern.random().block[: (group_size + (WINDOWS + STEPS) * stride) * width].reshape(-1, width)
    if values.nbytes > info.local_memory_bytes:
        raise Unsupported(f"needs {values.nbytes:,} bytes of local memory")
    defines = {"WIDTH": width, "LENGTH": len(values), "WINDOWS": WINDOWS, "STEPS": STEPS, "STRIDE": stride}
    kernel = device.kernel("local.cl", "read_local", {**defines, "GROUP_SIZE": group_size})
    source, sums = device.put(values), device.allocate(groups * group_size * width * 4)

    def check(trips: int) -> None:
        visits = np.array([len(range(window, trips, WINDOWS)) for window in range(WINDOWS)], np.uint32)
        reads = np.convolve(visits, np.ones(STEPS, np.uint32))  # of each place that the windows cover
        expected = sum(times * values[place * stride :][:group_size] for place, times in enumerate(reads))
        Pattern(np.asarray(expected)).check(device, sums)

    return Trial(
        run=lambda trips: kernel(groups, group_size, sums, source, np.uint32(trips)),
        work=sums.nbytes * STEPS,
        poison=lambda: Pattern.random().fill(device, sums),
        check=check,
        limit=limits.local_memory(info),
        shape=f"{groups} groups of {group_size}",
        max_repeats=2**24,
    )
