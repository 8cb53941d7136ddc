"""Matrix products: alone, and with the journey of their matrices from the host and back."""

from typing import Any

import numpy as np

from peakflow.backends.device import Array, Device
from peakflow.benchmarks.axes import Params, choice, count, scalar
from peakflow.benchmarks.definition import Trial, benchmark
from peakflow.benchmarks.gemm.builtin import Builtin
from peakflow.benchmarks.gemm.operands import Operands
from peakflow.benchmarks.gemm.problem import BLAS_PRECISIONS, Gemm, stored_shape
from peakflow.benchmarks.gemm.roundtrip import MODES
from peakflow.devices import limits

MAX_SIDE = 2**24
PAGE = 4096

AXES = [
    count("size", 1024, most=MAX_SIDE),
    *(count(name, None, most=MAX_SIDE) for name in "mnk"),
    choice("order", ("column", "row"), "column"),
    *(choice(f"trans_{name}", "ntc", "n") for name in "ab"),
    count("pad", None, least=0, most=MAX_SIDE),
    *(count(f"ld{name}", None, most=2 * MAX_SIDE) for name in "abc"),
    *(count(f"offset_{name}", 0, least=0) for name in "abc"),
    scalar("alpha", 1.0),
    scalar("beta", 0.0),
    choice("library", ("builtin",), "builtin"),
]


def resolve(given: Params) -> Params:
    """Spell `size` as m, n and k, and `pad` as leading dimensions, so that one product is one series."""
    axes: Params = dict.fromkeys("mnk", given["size"]) | given
    del axes["size"]
    pad = axes.pop("pad", 0)
    for name in "abc":
        tight, _ = stored_shape(axes, name)
        if axes.setdefault(f"ld{name}", tight + pad) < tight:
            raise ValueError(
                f"ld{name} must be at least {tight}, the length of a stored {axes['order']} of {name.upper()}"
            )
    if not axes["precision"].startswith("complex"):
        if axes["alpha"].imag or axes["beta"].imag:
            raise ValueError("alpha and beta can be complex only in a complex precision")
        axes |= {name: "t" for name in ("trans_a", "trans_b") if axes[name] == "c"}
    if not axes["alpha"]:
        raise ValueError("alpha cannot be 0, since a library may then skip the product")
    return axes


def _host_matrices(device: Device, kind: str, gemm: Gemm) -> list[Array]:
    """A, B and C, each on its own pages."""
    starts = np.cumsum([0, *(-(-matrix.nbytes // PAGE) * PAGE for matrix in gemm.matrices)])
    memory = device.host_memory(kind, int(starts[-1]))
    return [memory[start:][: matrix.nbytes] for start, matrix in zip(starts, gemm.matrices, strict=False)]


@benchmark(
    "gemm.roundtrip",
    "GFLOP/s",
    [choice("precision", BLAS_PRECISIONS, "fp32"), choice("memory", list(MODES), "rect"), *AXES],
    kernels=["gemm.cl"],
    timer="host",
    resolve=resolve,
)
def roundtrip(device: Device, memory: str, library: str, **axes: Any) -> Trial:
    """A product of host matrices, from the first upload until C is back. Counts 2mnk operations, complex 8mnk."""
    gemm, mode = Gemm.from_axes(axes), MODES[memory]
    device.require_room(
        *(matrix.nbytes for matrix in mode.layout(gemm).matrices),
        host_bytes=sum(matrix.nbytes for matrix in gemm.matrices),
    )
    blas = Builtin(device, gemm.precision)
    operands, matrices = Operands(gemm), _host_matrices(device, "pageable", gemm)
    for pattern, matrix in zip(operands.patterns, matrices, strict=True):
        pattern.fill_host(matrix)
    steps = mode(device, blas, gemm, matrices).steps()
    return Trial(
        run=lambda _: [step() for step in steps.values()],
        work=gemm.operations,
        poison=lambda: operands.c.fill_host(matrices[2]),
        check=lambda _: operands.check(matrices[2]),
        limit=limits.arithmetic(device.info, "fp32"),
        shape=blas.shape,
        in_place=True,
        phases=steps,
    )
