"""CLBlast's GEMM, where the library is installed."""

import ctypes
from ctypes import byref, c_double, c_float, c_size_t, c_void_p
from ctypes.util import find_library
from pathlib import Path
from typing import Any

import numpy as np

from peakflow.backends.device import Buffer, Device, Launch
from peakflow.benchmarks.gemm.library import Multiply
from peakflow.benchmarks.gemm.problem import Gemm
from peakflow.outcomes import PointError, Unsupported

_LETTERS = {"fp32": "S", "fp64": "D", "complex64": "C", "complex128": "Z"}
_COLUMN_MAJOR, _NOT_TRANSPOSED = 102, 111


def _require(status: int) -> None:
    if status:
        raise PointError(f"CLBlast returned status {status}")


def _scalar(gemm: Gemm, value: complex) -> Any:
    real = c_double if gemm.real == np.float64 else c_float
    if not gemm.is_complex:
        return real(value.real)
    return type("Complex", (ctypes.Structure,), {"_fields_": [("re", real), ("im", real)]})(value.real, value.imag)


class Clblast:
    def __init__(self, device: Device) -> None:
        if device.info.backend != "opencl":
            raise Unsupported("CLBlast runs through OpenCL only")
        try:
            self._library = ctypes.CDLL(find_library("clblast") or "libclblast.so.1")
        except OSError:
            raise Unsupported("CLBlast is not installed (on Debian and Ubuntu: apt install libclblast1)") from None
        self.device: Any = device
        # It has no call for its version, but its file's name tells.
        files = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libclblast" in line}
        self.version: str | None = f"CLBlast {min(files).rpartition('.so.')[2]}"
        self.shape: str | None = None

    def plan(self, gemm: Gemm, queue: int) -> Multiply:
        letter = _LETTERS[gemm.precision]
        transposes = (_NOT_TRANSPOSED + "ntc".index(trans) for trans in (gemm.trans_a, gemm.trans_b))
        shape = (_COLUMN_MAJOR, *transposes, *map(c_size_t, (gemm.m, gemm.n, gemm.k)))
        a_at, b_at, c_at = ((c_size_t(x.offset), c_size_t(x.ld)) for x in gemm.matrices)
        on_queue, needed = byref(c_void_p(self.device.queues[queue].int_ptr)), c_size_t()
        _require(
            getattr(self._library, f"CLBlast{letter}GemmTempBufferSize")(
                *shape, *a_at, *b_at, *c_at, on_queue, byref(needed)
            )
        )
        workspace = self.device.allocate(max(needed.value, 4))  # or each product would allocate its own
        multiply = getattr(self._library, f"CLBlast{letter}gemmWithTempBuffer")
        alpha, beta = _scalar(gemm, gemm.alpha), _scalar(gemm, gemm.beta)

        def bind(a: Buffer, b: Buffer, c: Buffer) -> Launch:
            a_, b_, c_, scratch = (c_void_p(buffer.handle.int_ptr) for buffer in (a, b, c, workspace))
            arguments = (*shape, alpha, a_, *a_at, b_, *b_at, beta, c_, *c_at, on_queue, None, scratch)

            def launch() -> None:
                # CLBlast's own event covers only the last of its kernels.
                self.device.mark(queue)
                _require(multiply(*arguments))
                self.device.mark(queue)

            return launch

        return bind
