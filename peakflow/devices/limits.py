"""What a device can do at most, from its units, highest clocks and buses. None where that is unknown."""

import platform
import re

from peakflow.backends.info import DeviceInfo
from peakflow.units import RATES

# Multiply-adds per clock and multiprocessor, by compute capability. Where the cards of one
# architecture differ the fastest stands here, and a rate that is not certain is left out.
_MULTIPLY_ADDS: dict[str, dict[int, int]] = {
    "fp32": {60: 64, 61: 128, 70: 64, 75: 64, 80: 64, 86: 128, 89: 128, 90: 128, 100: 128, 120: 128},
    "fp64": {60: 32, 61: 4, 70: 32, 75: 2, 80: 32, 86: 2, 89: 2, 90: 64, 100: 64, 120: 2},
    "fp16": {60: 128, 70: 128, 75: 128, 80: 256, 90: 256},
    "bf16": {90: 256},
    "int32": {70: 64, 75: 64, 80: 64, 86: 64, 89: 64, 90: 64},
    "int8_dot": {61: 512, 70: 256, 75: 256, 80: 256, 86: 256, 89: 256, 90: 256},
    "matrix.fp64": {80: 64, 90: 128, 100: 64},
    "matrix.tf32": {80: 512, 86: 256, 89: 256, 90: 1024, 100: 2048, 103: 2048, 120: 256},
    "matrix.fp16": {70: 512, 75: 512, 80: 1024, 86: 512, 89: 512, 90: 2048, 100: 4096, 103: 4096, 120: 512},
    "matrix.fp8": {89: 1024, 90: 4096, 100: 8192, 103: 8192, 120: 1024},
    "matrix.int8": {75: 1024, 80: 2048, 86: 1024, 89: 1024, 90: 4096, 100: 8192, 120: 1024},
}
_MULTIPLY_ADDS |= {"mixed": _MULTIPLY_ADDS["fp32"], "matrix.bf16": _MULTIPLY_ADDS["matrix.fp16"]}
_MULTIPLY_ADDS["fp32"] |= {103: 128, 121: 128}
# GB/s of one lane in one direction, after line coding.
_PCIE_LANE = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}
_CPU_GHZ, _GPU_GHZ = 6.0, 3.5


def is_module(name: str) -> bool:
    """Whether a model sits on a baseboard, where it always has 16 lanes and all of its NVLinks."""
    return bool(re.search(r"SXM|\bH100 .*HBM3|\b(H200|H800|B200|B300)$", name))


def _per_clock(info: DeviceInfo, amount: int | None) -> float | None:
    clock = info.board.max_clock_mhz
    return amount * info.compute_units * clock / 1000 if amount and clock else None


def arithmetic(info: DeviceInfo, kind: str) -> float | None:
    """Billions of operations a second."""
    return _per_clock(info, 2 * _MULTIPLY_ADDS.get(kind, {}).get(info.compute_capability, 0))


def local_memory(info: DeviceInfo) -> float | None:
    """GB/s: 32 banks of 4 bytes since Maxwell, which on Turing take two clocks."""
    capability = info.compute_capability
    return _per_clock(info, 64 if capability == 75 else 128 if 50 <= capability <= 121 else None)


def ceiling(info: DeviceInfo, unit: str) -> float | None:
    """A rate that this device cannot reach by any trick, whoever made it. Work that passes it was not done."""
    if unit not in RATES:
        return None
    if unit == "GB/s":
        each = 512 if info.is_cpu else 1024
    elif tensor := _MULTIPLY_ADDS["matrix.fp16"].get(info.compute_capability):
        each = 2 * tensor * 16  # on sparse numbers of 4 bits, and twice that
    else:
        each = 1024 if info.is_cpu else 65_536
    return each * info.compute_units * (_CPU_GHZ if info.is_cpu else _GPU_GHZ)


def memory_bus(info: DeviceInfo, footprint: int) -> float | None:
    """GB/s, for a footprint so large that the caches cannot matter."""
    board = info.board
    # NVIDIA's OpenCL understates the cache, hence the floor.
    if footprint < max(16 * info.cache_bytes, 2**30) or board.mig:
        return None
    if not board.bus_width_bits or not board.max_memory_clock_mhz:
        return None
    return 2 * board.max_memory_clock_mhz * board.bus_width_bits / 8 / 1000


def host_link(info: DeviceInfo) -> float | None:
    """GB/s in one direction."""
    # Grace and POWER hosts reach their GPUs over NVLink, whatever PCIe link NVML reports.
    if platform.machine() != "x86_64" or info.shares_host_memory:
        return None
    return _PCIE_LANE.get(info.board.max_pcie_generation or 0, 0) * (info.board.max_pcie_width or 0) or None
