"""Bandwidth through the texture units."""

import numpy as np

from peakflow.benchmarks import Device, Trial, benchmark, byte_size, repeated
from peakflow.benchmarks.framework.axes import fitting
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices import limits
from peakflow.units import GIB

COLUMNS, TEXEL_BYTES = 8192, 16
BAND_ROWS = 32  # every patch's height divides it
BAND_BYTES = BAND_ROWS * COLUMNS * TEXEL_BYTES
SIZE = byte_size("size", lambda info: fitting(info, GIB), BAND_BYTES)


@benchmark("memory.image", "GB/s", [SIZE], version="2.4819c125", kernels=["image.cl"])
def image(device: Device, size: int) -> Trial:
    """A kernel sums a 2D image of four 32-bit channels, without filtering. Counts the bytes read."""
    info, pattern = device.info, Pattern.random()
    rows, nbytes = size // BAND_BYTES * BAND_ROWS, size // BAND_BYTES * BAND_BYTES
    device.require("image")
    device.require_room(nbytes, nbytes)
    items_x, steps_x, steps_y = (1, COLUMNS, 1) if info.is_cpu else (32, 2, 4)
    groups, group_size = info.compute_units * (32 if info.is_cpu else 8), info.group_size
    defines = {"COLUMNS": COLUMNS, "ITEMS_X": items_x, "STEPS_X": steps_x, "STEPS_Y": steps_y}
    kernel = device.kernel("image.cl", "read_image", {**defines, "GROUP_SIZE": group_size})
    texels, sums = device.image(pattern.buffer(device, nbytes), COLUMNS, rows), device.allocate(4 * groups * group_size)
    return Trial(
        run=repeated(kernel.bind(groups, group_size, sums, texels, np.uint32(rows))),
        work=nbytes,
        poison=lambda: pattern.fill(device, sums),
        check=lambda _: pattern.check_sum(device, sums, nbytes),
        limit=limits.memory_bus(info, nbytes),
        shape=f"{groups} groups of {group_size}",
        max_repeats=1000,
    )
