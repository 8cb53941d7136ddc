"""Peak arithmetic: chains of `x = x * a + b` in registers, with operands for which the result is exact."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from peakflow.backends.device import Array
from peakflow.backends.info import DeviceInfo
from peakflow.backends.source import Defines
from peakflow.benchmarks import Device, Trial, Unsupported, benchmark
from peakflow.benchmarks.framework.axes import WIDTH, Axis
from peakflow.benchmarks.framework.dtypes import NumberType, dtype_of
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices import limits

MAX_TRIPS = 2**16
_EXACT_BITS = {"fp64": 53, "fp32": 24, "fp16": 11, "bf16": 8, "mixed": 11}  # of whole numbers as operands


@dataclass(frozen=True)
class Arithmetic:
    meaning: str
    dtype: NumberType  # of the chains
    c_type: str
    feature: str | None = None
    integer_bits: int = 0  # that the result is checked to; 0 for floating point
    operations: int = 2  # to a lane and step


KINDS = {
    "fp64": Arithmetic("64-bit floating-point multiply-adds", np.float64, "double", "fp64"),
    "fp32": Arithmetic("32-bit floating-point multiply-adds", np.float32, "float"),
    "fp16": Arithmetic("16-bit floating-point multiply-adds", np.float16, "half", "fp16"),
    "bf16": Arithmetic("bfloat16 multiply-adds that also accumulate in bfloat16", "bfloat16", "", "bf16"),
    "mixed": Arithmetic("products of fp16 values, accumulated in fp32", np.float32, "float", "fp16"),
    "int32": Arithmetic("32-bit integer multiply-adds", np.uint32, "uint", None, 32),
    "int24": Arithmetic("OpenCL's 24-bit integer multiply-adds, mad24", np.uint32, "uint", None, 24),
    "int16": Arithmetic("16-bit integer multiply-adds", np.int16, "short", None, 16),
    "int8": Arithmetic("8-bit integer multiply-adds", np.int8, "char", None, 8),
    "int8_dot": Arithmetic("dot products of four 8-bit integers, added to 32 bits", np.uint32, "int", "int8_dot", 8, 8),
}


def chain_shape(info: DeviceInfo, kind: str, width: int) -> tuple[int, int]:
    """Chains to an item, and steps to a trip. The steps are odd, so that a trip is never the identity."""
    if info.is_cpu:
        # Twelve registers hide the latency of two pipes, and leave AVX2 room for the operands.
        return max(12 // max(width * dtype_of(KINDS[kind].dtype).itemsize // info.simd_bytes, 1), 1), 15
    # Enough values in flight to hide latency, which is longer where each step also extends a sign.
    values = 32 if kind in ("int8", "int16") else 16
    # A trip is long enough for the loop's own instructions not to show, and short enough for the instruction cache.
    lanes_to_an_instruction = 2 if kind in ("fp16", "bf16") else 1
    return values // width, 1024 * lanes_to_an_instruction // values - 1


def draw_operands(kind: str, shape: tuple[int, ...]) -> tuple[Array, int, Array]:
    """Random starts, multiplier and addends, as whole numbers."""
    generator, bits = np.random.default_rng(), KINDS[kind].integer_bits
    if bits:
        odd = int(generator.integers(1, 2 ** (bits - 1))) * 2 + 1
        return generator.integers(0, 2**bits, shape), odd, generator.integers(0, 2**bits, MAX_TRIPS + 1)
    # The addends walk the chains between random places, so values stay exact however long they run.
    bound = 2 ** (_EXACT_BITS[kind] - 3)
    starts, places = (
        generator.integers(-bound, bound, shape),
        generator.integers(-bound, bound, MAX_TRIPS + 2),
    )
    if kind == "mixed":
        return starts, int(generator.integers(2, 32)), places[1:] - places[:-1]
    return starts, -1, places[1:] + places[:-1]


def reference(kind: str, starts: Array, multiplier: int, addends: Array, steps: int) -> Array:
    """The chains after a trip for each addend. A trip is one affine map, so this is quick."""
    if kind == "mixed":
        return starts + steps * multiplier * int(addends.sum())
    modulus = 2 ** (KINDS[kind].integer_bits or 64)
    powers = [pow(multiplier, step, modulus) for step in range(steps + 1)]
    trip_scale, addend_scale, offset = powers[-1], sum(powers[:-1]) % modulus, 0
    for addend in addends.tolist():
        offset = (offset * trip_scale + addend * addend_scale) % modulus
    ends = starts.astype(np.uint64) * np.uint64(pow(trip_scale, len(addends), modulus)) + np.uint64(offset)
    result: Array = (ends & np.uint64(modulus - 1)).view(np.int64)
    return result


def compute(kind: str, device: Device, width: int) -> Trial:
    arithmetic, info = KINDS[kind], device.info
    if arithmetic.feature:
        device.require(arithmetic.feature)
    if kind == "int24" and info.backend == "cuda":
        raise Unsupported("CUDA GPUs have no 24-bit multiplier, and emulate one")
    dtype = dtype_of(arithmetic.dtype)
    chains, steps = chain_shape(info, kind, width)
    groups, group_size = info.compute_units * (128 if info.is_cpu else 4), info.group_size
    defines: Defines = {
        "TYPE": arithmetic.c_type,
        "WIDTH": width,
        "CHAINS": chains,
        "STEPS": steps,
        "GROUP_SIZE": group_size,
    }
    if arithmetic.integer_bits and kind != "int8_dot" and info.compute_capability >= 100:
        defines = {**defines, "AS_PTX": 1}
    kernel = device.kernel(
        "compute.cl", "chains", {kind.upper(): 1, "CHECKED_BITS": arithmetic.integer_bits, **defines}
    )

    starts, multiplier, addends = draw_operands(kind, (chains, group_size, width))
    start_buffer = device.put(starts.astype(dtype))
    operand_type = np.float16 if kind == "mixed" else dtype
    operands = device.put(addends.astype(operand_type)), np.full(8, multiplier).astype(operand_type).view(np.uint64)[0]
    results = device.allocate(groups * start_buffer.nbytes)

    def check(trips: int) -> None:
        ends = reference(kind, starts, multiplier, addends[:trips], steps)
        Pattern(ends.astype(dtype)).check(device, results)

    return Trial(
        run=lambda trips: kernel(groups, group_size, results, start_buffer, *operands, np.uint32(trips)),
        work=arithmetic.operations * groups * starts.size * steps,
        poison=lambda: Pattern.random().fill(device, results),
        check=check,
        limit=limits.arithmetic(info, kind),
        shape=f"{groups} groups of {group_size}, {chains} chains, {steps} steps to a trip",
        max_repeats=MAX_TRIPS,
    )


def _width(kind: str) -> Axis:
    """A CPU has no multiplier for bytes. It widens them, and the widest vectors then no longer fit its registers."""
    on_a_cpu = {"int8": 8, "int8_dot": 2}.get(kind)
    return replace(WIDTH, default=lambda info: on_a_cpu if info.is_cpu else 4) if on_a_cpu else WIDTH


for _kind, _arithmetic in KINDS.items():
    benchmark(
        f"compute.{_kind}",
        "GOP/s" if _arithmetic.integer_bits else "GFLOP/s",
        [_width(_kind)],
        version="2.f4f4dc8a",
        kernels=["compute.cl"],
        description=f"Peak rate of {_arithmetic.meaning}, counted as {_arithmetic.operations} operations each.",
    )(partial(compute, _kind))
