"""A test of all free device memory."""

import secrets
from itertools import accumulate

import numpy as np

from peakflow.benchmarks import Device, Trial, WrongResult, benchmark, byte_size
from peakflow.benchmarks.framework.tally import Tally
from peakflow.devices.telemetry import sensors_at
from peakflow.display.labels import counted
from peakflow.outcomes import PointError
from peakflow.system import host
from peakflow.units import GIB, KIB, MIB

_ELEMENT_BYTES, _WORD_BYTES = 16, 8
_BUFFER_BYTES = 4 * GIB
_SPARE_BYTES = 192 * MIB  # for the driver, which takes some at a kernel's first launch
_MOST_HOST_BYTES = 512 * MIB


def free_bytes(device: Device) -> int:
    info = device.info
    if info.shares_host_memory:
        return min(host.free_memory() // 4, info.memory_bytes // 4, _MOST_HOST_BYTES)
    # An OpenCL driver moves buffers to the host when the card is full, so allocating until it fails will not do.
    free = device.free_bytes() or sensors_at(info.pci_address, info.board, info.uuid).free_bytes()
    return min(free or info.memory_bytes * 3 // 4, info.memory_bytes) - _SPARE_BYTES


@benchmark("memory.test", "GB/s", [byte_size("size", None, least=4 * KIB)], version="1", kernels=["memory_test.cl"])
def memory_test(device: Device, size: int | None = None) -> Trial:
    """Fills all free memory, or `size`, with a pattern that depends on the address, and compares it. Then the same
    with the inverse. Counts the bytes written and read."""
    info = device.info
    groups, defines = 16 * info.compute_units, {"GROUP_SIZE": info.group_size}
    write, compare = (device.kernel("memory_test.cl", name, defines) for name in ("write_pattern", "compare_pattern"))
    tally = Tally(device, groups * info.group_size, details=2)
    if (total := (size or free_bytes(device)) // _ELEMENT_BYTES * _ELEMENT_BYTES) <= 0:
        raise PointError("the device has no free memory to test")
    most = min(_BUFFER_BYTES, info.max_allocation_bytes // MIB * MIB)
    sizes = [min(most, total - start) for start in range(0, total, most)]
    device.require_room(*sizes)
    counts = [nbytes // _ELEMENT_BYTES for nbytes in sizes]
    places = [
        (device.allocate(nbytes), np.uint64(count), np.uint64(first))
        for nbytes, count, first in zip(sizes, counts, accumulate([0, *counts]), strict=False)
    ]

    def run(repeats: int) -> None:
        for _ in range(repeats):
            seed = np.uint64(secrets.randbits(64))
            for flip in (np.uint64(0), ~np.uint64(0)):
                # All is written before any is read, so that no cache answers and two addresses of one cell clash.
                for place in places:
                    write(groups, info.group_size, *place, seed, flip)
                for place in places:
                    compare(groups, info.group_size, *place, seed, flip, tally.buffer)
                tally.expect(total // _WORD_BYTES)

    def check(_: int) -> None:
        if mismatch := tally.first_mismatch():
            count, (word, bits) = mismatch
            byte = word * _WORD_BYTES + ((bits & -bits).bit_length() - 1) // 8
            raise WrongResult(
                f"memory gave {counted(count, 'wrong word')}; the first place is byte {byte:,}"
                f" of the {total:,} tested, and the wrong bits of its word are {bits:#018x}"
            )

    return Trial(
        run=run,
        work=4 * total,
        poison=tally.begin,
        check=check,
        shape=f"{groups} groups of {info.group_size}",
        in_place=True,
        max_samples=2,
        tested_bytes=total,
    )
