"""Matrix products: alone, and with the copies of their matrices from the host and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from peakflow.backends.device import Array
from peakflow.benchmarks import Device, Trial, benchmark, choice, repeated
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.benchmarks.gemm import roundtrip as trips
from peakflow.benchmarks.gemm.axes import AXES, resolve
from peakflow.benchmarks.gemm.builtin import Builtin
from peakflow.benchmarks.gemm.clblast import Clblast
from peakflow.benchmarks.gemm.cublas import Cublas
from peakflow.benchmarks.gemm.library import Library
from peakflow.benchmarks.gemm.operands import Operands
from peakflow.benchmarks.gemm.pipeline import PipelinedTrip
from peakflow.benchmarks.gemm.problem import BLAS_PRECISIONS, PRECISIONS, Gemm
from peakflow.devices import limits

PAGE = 4096
NANS = Pattern(np.full(4096, 0xFFFFFFFF, np.uint32))
LIBRARIES: dict[str, Callable[[Device], Library]] = {"builtin": Builtin, "cublas": Cublas, "clblast": Clblast}
MODES: dict[str, type[trips.RoundTrip]] = {
    "copy": trips.RoundTrip,
    "rect": trips.RectTrip,
    "alloc_host_ptr": trips.AllocHostPtrTrip,
    "use_host_ptr": trips.UseHostPtrTrip,
    "copy_host_ptr": trips.CopyHostPtrTrip,
    "pinned": trips.PinnedTrip,
    "pipelined": PipelinedTrip,
}
LIBRARY = choice("library", list(LIBRARIES), None)


def open_library(device: Device, library: str, gemm: Gemm) -> Library:
    if gemm.real == np.float64:
        device.require("fp64")
    return LIBRARIES[library](device)


def _limit(device: Device, library: str, gemm: Gemm) -> float | None:
    kind = PRECISIONS[gemm.precision].limit
    # cuBLAS does fp64 on the tensor cores.
    return limits.arithmetic(device.info, "matrix.fp64" if (kind, library) == ("fp64", "cublas") else kind)


def _host_matrices(device: Device, kind: str, gemm: Gemm) -> list[Array]:
    """A, B and C, each on its own pages."""
    starts = np.cumsum([0, *(-(-matrix.nbytes // PAGE) * PAGE for matrix in gemm.matrices)])
    memory = device.host_memory(kind, int(starts[-1]))
    return [memory[start:][: matrix.nbytes] for start, matrix in zip(starts, gemm.matrices, strict=False)]


@benchmark(
    "gemm.kernel",
    "GFLOP/s",
    [choice("precision", list(PRECISIONS), "fp32"), LIBRARY, *AXES],
    version="2.ed8b1e1c",
    kernels=["gemm.cl"],
    resolve=resolve,
)
def kernel(device: Device, library: str, **axes: Any) -> Trial:
    """A product of matrices that are on the device, any packing included. Counts 2mnk operations, complex 8mnk."""
    gemm = Gemm.from_axes(axes)
    blas = open_library(device, library, gemm)
    device.require_room(*(matrix.nbytes for matrix in gemm.matrices), host_bytes=gemm.c.nbytes)
    multiply, operands = blas.plan(gemm, 0), Operands(gemm)
    a, b, c = (pattern.buffer(device, x.nbytes) for pattern, x in zip(operands.patterns, gemm.matrices, strict=True))

    def check(_: int) -> None:
        result = device.host_memory("pinned", c.nbytes)
        device.download(result, c)
        device.finish()
        operands.check(result)

    return Trial(
        run=repeated(multiply(a, b, c)),
        work=gemm.operations,
        poison=lambda: operands.c.fill(device, c),
        check=check,
        limit=_limit(device, library, gemm),
        shape=blas.shape,
        max_repeats=300,
        in_place=bool(gemm.beta),
        blas_version=blas.version,
    )


@benchmark(
    "gemm.roundtrip",
    "GFLOP/s",
    [choice("precision", BLAS_PRECISIONS, "fp32"), choice("memory", list(MODES), "rect"), LIBRARY, *AXES],
    version="2.dae253b8",
    kernels=["gemm.cl", "gemm_add.cl"],
    timer="host",
    resolve=resolve,
)
def round_trip(device: Device, memory: str, library: str, **axes: Any) -> Trial:
    """A product of host matrices, from the first upload until C is back. Counts 2mnk operations, complex 8mnk."""
    gemm, mode = Gemm.from_axes(axes), MODES[memory]
    blas = open_library(device, library, gemm)
    device.require_room(
        *(matrix.nbytes for matrix in mode.layout(gemm).matrices),
        host_bytes=sum(matrix.nbytes for matrix in gemm.matrices),
    )
    operands, matrices = Operands(gemm), _host_matrices(device, mode.host_memory, gemm)
    for pattern, matrix in zip(operands.patterns, matrices, strict=True):
        pattern.fill_host(matrix)
    trip = mode(device, blas, gemm, matrices)

    def poison() -> None:
        operands.c.fill_host(matrices[2])
        for buffer in trip.kept_buffers():
            NANS.fill(device, buffer)

    return Trial(
        run=lambda _: trip.run(),
        work=gemm.operations,
        poison=poison,
        check=lambda _: operands.check(matrices[2]),
        limit=_limit(device, library, gemm),
        shape=trip.shape,
        in_place=True,
        phases=trip.steps(),
        blas_version=blas.version,
    )
