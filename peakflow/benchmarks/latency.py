"""Latency of device memory and its caches."""

import numpy as np

from peakflow.benchmarks import Device, Trial, WrongResult, benchmark, byte_size
from peakflow.benchmarks.framework.axes import past_the_caches
from peakflow.units import KIB, MIB

NODE_BYTES, HOPS = 128, 16
LAP_NODES = 2**19  # a cycle up to this long may fit a cache, and is walked once before it is timed
SIZE = byte_size("size", past_the_caches(256 * MIB), 4 * KIB)


@benchmark("memory.latency", "ns", [SIZE], version="2.f6d28923", kernels=["chase.cl"])
def latency(device: Device, size: int) -> Trial:
    """One item follows pointers in random order, one to each 128 bytes. Time for each dependent load."""
    count, group_size = size // NODE_BYTES, device.info.group_size
    device.require_room(size, 4 * count, host_bytes=16 * count)
    order = np.random.default_rng().permutation(count).astype(np.uint32)
    defines = {"NODE_WORDS": NODE_BYTES // 4, "HOPS": HOPS, "GROUP_SIZE": group_size}
    link, chase = (device.kernel("chase.cl", name, defines) for name in ("link_nodes", "chase"))
    nodes, position, visited = device.allocate(size), device.put(order[:1]), device.allocate(4)
    link(-(-count // group_size), group_size, nodes, device.put(order), np.uint32(count))
    hops = 0

    def run(trips: int) -> None:
        nonlocal hops
        hops += trips * HOPS
        chase(1, 1, visited, position, nodes, np.uint32(trips))

    def check(trips: int) -> None:
        laps, rest = divmod(trips * HOPS, count)
        last = order[(hops - np.arange(rest)) % count]
        expected = laps * count * (count - 1) // 2 + int(last.sum(dtype=np.uint64))
        if device.get(visited, np.uint32)[0] != expected % 2**32:
            raise WrongResult("the nodes that were visited are not those of the cycle")

    if count <= LAP_NODES:
        run(count // HOPS)
    poison = np.random.default_rng().integers(0, 256, 4, np.uint8)
    return Trial(run, work=HOPS, poison=lambda: device.upload(visited, poison), check=check, max_repeats=2**24)
