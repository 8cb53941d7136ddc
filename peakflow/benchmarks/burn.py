"""A load that holds a card at its power limit, and whose every result is compared."""

from itertools import count

import numpy as np

from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks import Device, Trial, WrongResult, benchmark, choice
from peakflow.benchmarks.framework import axes
from peakflow.benchmarks.framework.tally import Tally
from peakflow.benchmarks.gemm import open_library
from peakflow.benchmarks.gemm.axes import AXES, resolve
from peakflow.benchmarks.gemm.operands import Operands
from peakflow.benchmarks.gemm.problem import Gemm
from peakflow.display.labels import counted

_ELEMENT_BYTES = 16
_SECONDS = 60


def _hottest_precision(info: DeviceInfo) -> str:
    return "fp16" if info.backend == "cuda" and info.compute_capability >= 70 else "fp32"


def _side(info: DeviceInfo) -> int:
    """A product must be long beside its comparison, and short enough for a desktop's watchdog."""
    return 1024 if info.shares_host_memory else 8192 if info.memory_bytes > 7e9 else 4096


@benchmark(
    "burn",
    "GFLOP/s",
    [
        choice("precision", ("fp16", "bf16", "tf32", "fp32", "fp64"), _hottest_precision),
        choice("size", [2**power for power in range(6, 15)], _side),
    ],
    version="1",
    kernels=["gemm.cl", "burn.cl"],
    resolve=lambda params: {axes.DURATION.name: _SECONDS} | params,
)
def burn(device: Device, precision: str, size: int) -> Trial:
    """Multiplies two random matrices again and again, for 60 seconds by default. The host checks the first product,
    and the device compares each later one with it, bit for bit. Counts 2mnk operations."""
    info = device.info
    compare = device.kernel("burn.cl", "compare_product", {"GROUP_SIZE": info.group_size})
    defaults = {axis.name: axis.default for axis in AXES if axis.default is not None}
    product = resolve(defaults | {"precision": precision, "size": size})
    gemm = Gemm.from_axes(product)
    blas = open_library(device, product["library"], gemm)
    device.require_room(*(matrix.nbytes for matrix in (*gemm.matrices, gemm.c)), host_bytes=gemm.c.nbytes)
    bind, operands = blas.plan(gemm, 0), Operands(gemm)
    a, b, c = (pattern.buffer(device, x.nbytes) for pattern, x in zip(operands.patterns, gemm.matrices, strict=True))
    multiply, reference = bind(a, b, c), device.allocate(c.nbytes)
    multiply()
    device.copy(reference, c)
    operands.check(device.get(reference, np.uint8))
    operands.c.fill(device, c)

    groups, elements, numbers = 8 * info.compute_units, c.nbytes // _ELEMENT_BYTES, count(1)
    tally = Tally(device, groups * info.group_size, details=1)

    def run(repeats: int) -> None:
        for _ in range(repeats):
            multiply()
            compare(groups, info.group_size, c, reference, np.uint64(elements), np.uint64(next(numbers)), tally.buffer)
        tally.expect(repeats * elements)

    def check(_: int) -> None:
        if mismatch := tally.first_mismatch():
            wrong, (first,) = mismatch
            raise WrongResult(
                f"{counted(wrong, 'block')} of {_ELEMENT_BYTES} bytes differed from the reference,"
                f" first in product {first:,} of {next(numbers) - 1:,}"
            )

    return Trial(
        run=run,
        work=gemm.operations,
        poison=tally.begin,
        check=check,
        shape=blas.shape,
        max_repeats=300,
        blas_version=blas.version,
    )
