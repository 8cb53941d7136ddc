"""Peak rate of NVIDIA's tensor cores, on small random whole numbers whose products are exact."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from peakflow.backends.device import Array
from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks import Device, Trial, Unsupported, benchmark, choice
from peakflow.benchmarks.framework.axes import Params
from peakflow.benchmarks.framework.dtypes import NumberType, dtype_of
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices import limits

MAX_TRIPS = 2**17
TILES = 4  # of A, each with its negative


class Type(NamedTuple):
    ptx: str
    dtype: NumberType
    since: int = 0  # the first compute capability whose mma.sync takes it


OPERANDS = {
    "fp64": Type("f64", np.float64, 80),
    "tf32": Type("tf32", np.float32, 80),
    "fp16": Type("f16", np.float16, 75),
    "bf16": Type("bf16", "bfloat16", 80),
    "e4m3": Type("e4m3", "float8_e4m3fn", 89),
    "e5m2": Type("e5m2", "float8_e5m2", 89),
    "int8": Type("s8", np.int8, 75),
}
SUMS = {
    "fp64": Type("f64", np.float64),
    "fp32": Type("f32", np.float32),
    "fp16": Type("f16", np.float16),
    "int32": Type("s32", np.int32),
}
ACCUMULATORS = {
    "fp64": ["fp64"],
    "tf32": ["fp32"],
    "fp16": ["fp32", "fp16"],
    "bf16": ["fp32"],
    "fp8": ["fp32", "fp16"],
    "int8": ["int32"],
}


class Instruction:
    """The largest matrix instruction that a device has for a type, and how the kernel uses it."""

    def __init__(self, operand: Type, total: Type, capability: int, allow_wgmma: bool) -> None:
        self.operand, self.total = operand, total
        self.is_double = operand.ptx == "f64"
        self.is_wgmma = allow_wgmma and capability == 90 and not self.is_double
        if self.is_double:
            self.rows, self.b_registers = (16, 4) if capability >= 90 else (8, 1)
        else:
            self.rows = 8 if (capability, operand.ptx) == (75, "s8") else 16
            self.b_registers = 1 if capability == 75 else 2
        self.a_registers = self.rows // 8 * self.b_registers
        self.pair_registers = 1 if total.ptx == "f16" else 2
        self.k = 4 * self.b_registers * max(4 // dtype_of(operand.dtype).itemsize, 1)
        self.columns, self.slices, self.steps = (256, 4, 32) if self.is_wgmma else (32, 2, 16)
        if operand.ptx in ("e4m3", "e5m2") and not self.is_wgmma and 90 <= capability < 120:
            # Here the compiler emulates fp8 by fp16 products and additions, and would do a repeated product only once.
            self.slices = self.steps = 4
        self.group_size = 256 if self.is_wgmma else 512

    @property
    def name(self) -> str:
        types = f"{self.total.ptx}.{self.operand.ptx}.{self.operand.ptx}"
        if self.is_wgmma:
            return f"wgmma.mma_async.sync.aligned.m64n{self.columns}k{self.k}.{types}"
        return f"mma.sync.aligned.m{self.rows}n8k{self.k}.row.col.{types}.{self.total.ptx}"

    def defines(self) -> dict[str, int | str]:
        sum_type, sum_letter = {"f64": ("double", "d"), "f32": ("float", "f")}.get(self.total.ptx, ("u32", "r"))
        word_letter = "d" if self.is_double else "r"
        sum_count = self.rows // 8 * self.pair_registers * (self.columns // 8 if self.is_wgmma else 1)
        outputs = [f'"+{sum_letter}"(d[{i}])' for i in range(sum_count)]
        inputs = [f'"{word_letter}"(a[{i}])' for i in range(self.a_registers)]
        numbers = count()
        d, a = _registers(numbers, sum_count), _registers(numbers, self.a_registers)
        if self.is_wgmma:
            # Add to D; then, where the type has the choice, keep the signs of A and B and do not transpose B.
            flags = {"s8": "1", "f16": "1, 1, 1, 0", "bf16": "1, 1, 1, 0"}.get(self.operand.ptx, "1, 1, 1")
            rest = f"%{next(numbers)}, {flags}"
            inputs.append('"l"(b)')
        else:
            rest = f"{_registers(numbers, self.b_registers)}, {d}"
            inputs += [f'"{word_letter}"(b[{i}])' for i in range(self.b_registers)]
        statement = f'asm volatile("{self.name} {d}, {a}, {rest};" : {", ".join(outputs)} : {", ".join(inputs)})'
        return {
            "MULTIPLY(d, a, b)": statement,
            "WGMMA": self.is_wgmma,
            "WORD": "double" if self.is_double else "u32",
            "SUM": sum_type,
            "ROWS": self.rows,
            "COLUMNS": self.columns,
            "SLICES": self.slices,
            "STEPS": self.steps,
            "A_REGISTERS": self.a_registers,
            "B_REGISTERS": self.b_registers,
            "PAIR_REGISTERS": self.pair_registers,
            "GROUP_SIZE": self.group_size,
        }


def _registers(numbers: Iterator[int], how_many: int) -> str:
    return "{" + ", ".join(f"%{next(numbers)}" for _ in range(how_many)) + "}"


def draw_picks() -> Array:
    """Random tiles, each added and taken away by turns, so that sums stay small enough to be exact in fp16."""
    picks = np.random.default_rng().integers(0, TILES, MAX_TRIPS + 2, np.uint32)
    for tile in range(TILES):
        picks[np.flatnonzero(picks == tile)[1::2]] += TILES
    return picks


def _lacks_fastest(info: DeviceInfo, kind: str) -> bool:
    """On the large Blackwells, mma.sync has about a quarter of the tensor cores' rate."""
    return 100 <= info.compute_capability < 120 and kind != "fp64"


def _with_what_we_have(kind: str, info: DeviceInfo, params: Params) -> list[Params]:
    is_lacking = params["instruction"] == "fastest" and info.backend == "cuda" and _lacks_fastest(info, kind)
    return [params, params | {"instruction": "mma"}] if is_lacking else [params]


def matrix(kind: str, device: Device, accumulate: str, instruction: str, format: str | None = None) -> Trial:
    info, operand, total = device.info, OPERANDS[format or kind], SUMS[accumulate]
    if info.backend != "cuda":
        raise Unsupported("tensor cores are measured through CUDA only")
    if info.compute_capability < operand.since:
        raise Unsupported(f"this needs compute capability {operand.since / 10} or later; try `gemm.kernel` with cuBLAS")
    if instruction == "fastest" and _lacks_fastest(info, kind):
        raise Unsupported(
            "this card's fastest instruction is tcgen05, which only `gemm.kernel` reaches, through cuBLAS"
        )
    shape = Instruction(operand, total, info.compute_capability, allow_wgmma=instruction == "fastest")
    kernel = device.kernel("matrix.cu", "products", shape.defines())

    largest = 1 if accumulate == "fp16" else 3  # fp16 holds whole numbers only up to 2048
    draw = partial(np.random.default_rng().integers, -largest, largest + 1)
    tiles, b, picks = draw((TILES, shape.rows, shape.k)), draw((shape.slices, shape.columns, shape.k)), draw_picks()
    a = np.concatenate([tiles, -tiles])
    inputs = [*(device.put(x.astype(dtype_of(operand.dtype))) for x in (a, b)), device.put(picks)]
    sums = info.compute_units * shape.group_size // 32 * shape.rows * shape.columns
    out = device.allocate(sums * np.dtype(total.dtype).itemsize)

    def check(trips: int) -> None:
        net_a = np.tensordot(np.bincount(picks[:trips], minlength=2 * TILES), a, 1)
        product = net_a @ b.sum(axis=0).T * (shape.steps // shape.slices)
        Pattern(product.astype(total.dtype)).check(device, out)

    return Trial(
        run=lambda trips: kernel(info.compute_units, shape.group_size, out, *inputs, np.uint32(trips)),
        work=2 * sums * shape.k * shape.steps,
        poison=lambda: Pattern.random().fill(device, out),
        check=check,
        limit=limits.arithmetic(info, f"matrix.{kind}"),
        shape=f"{info.compute_units} groups of {shape.group_size}, {shape.name}",
        max_repeats=MAX_TRIPS,
        max_samples=7,  # any longer and the power cap makes it a sustained rate
    )


for _kind, _accumulators in ACCUMULATORS.items():
    benchmark(
        f"matrix.{_kind}",
        "GOP/s" if _kind == "int8" else "GFLOP/s",
        [
            choice("accumulate", _accumulators, _accumulators[0]),
            *([choice("format", ("e4m3", "e5m2"), "e4m3")] if _kind == "fp8" else []),
            choice("instruction", ("fastest", "mma"), "fastest"),
        ],
        version="2.9d39a26c",
        kernels=["matrix.cu"],
        expand=partial(_with_what_we_have, _kind),
        description=f"Burst rate of dense {_kind} products on the tensor cores. Counts 2mnk operations.",
    )(partial(matrix, _kind))
