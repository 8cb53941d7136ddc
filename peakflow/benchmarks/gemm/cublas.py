"""NVIDIA's GEMM, through cuBLASLt: the one interface of cuBLAS that has every precision."""

import ctypes
import math
import os
from ctypes import byref, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import replace
from functools import cache, partial
from typing import Any

from peakflow.backends.device import Buffer, Device, Launch
from peakflow.benchmarks.framework.search import fastest
from peakflow.benchmarks.gemm.library import Multiply, scratch_matrices
from peakflow.benchmarks.gemm.problem import Gemm
from peakflow.outcomes import PointError, Unsupported
from peakflow.system.isolation import compiling
from peakflow.units import MIB

WORKSPACE_BYTES = 32 * MIB  # what NVIDIA advises for Hopper
CANDIDATES = 6

# Values from library_types.h, cublas_api.h and cublasLt.h.
_DATA_TYPES = {
    "float32": 0,
    "float64": 1,
    "float16": 2,
    "int8": 3,
    "complex64": 4,
    "complex128": 5,
    "int32": 10,
    "bfloat16": 14,
    "float8_e4m3fn": 28,
    "float8_e5m2": 29,
}
_COMPUTE_32F = 68
_COMPUTE_TYPES = {"fp64": 70, "complex128": 70, "int8": 72, "tf32": 77}
# An older card would do these as fp32, or not at all.
_SINCE = {"int8": 61, "tf32": 80, "bf16": 80, "fp8": 89, "fp8_e5m2": 89}
_TRANS_A, _TRANS_B = 3, 4
_MAX_WORKSPACE, _MIN_ALIGNMENT_A, _IMPLEMENTATION_MASK = 1, 5, 12
_GAUSSIAN = 1 << 32  # three real products for a complex one, so fewer operations than are counted
_NOT_SUPPORTED = 15


class _Heuristic(ctypes.Structure):
    _fields_ = (("algorithm", c_uint64 * 8), ("workspace", c_size_t), ("rest", c_int * 6))


@cache
def _load() -> tuple[ctypes.CDLL, c_void_p]:
    from cuda import pathfinder

    # Each of these would make one precision run as another.
    for name in ("NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"):
        os.environ.pop(name, None)
    try:
        with compiling():  # Half a gigabyte may have to come from a slow disk.
            library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublasLt").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        raise Unsupported("cuBLAS is not installed; `peakflow install-cuda` adds it") from None
    library.cublasLtGetVersion.restype = c_size_t
    handle = c_void_p()
    _require(library.cublasLtCreate(byref(handle)))
    return library, handle


def _require(status: int) -> None:
    if status:
        raise PointError(f"cuBLAS returned status {status}")


class Cublas:
    def __init__(self, device: Device) -> None:
        if device.info.backend != "cuda":
            raise Unsupported("cuBLAS runs through CUDA only")
        self.device = device
        self._library, self._handle = _load()
        number = self._library.cublasLtGetVersion()
        self.version: str | None = f"cuBLASLt {number // 10000}.{number // 100 % 100}.{number % 100}"
        self.shape: str | None = None
        self._workspace = cache(lambda queue: device.allocate(WORKSPACE_BYTES))

    def _create(self, what: str, *arguments: Any) -> c_void_p:
        """A descriptor of a few hundred bytes, which lives as long as the child process."""
        made = c_void_p()
        _require(getattr(self._library, f"cublasLt{what}Create")(byref(made), *arguments))
        return made

    def _set(self, what: str, descriptor: c_void_p, attribute: int, value: Any) -> None:
        setter = getattr(self._library, f"cublasLt{what}SetAttribute")
        _require(setter(descriptor, attribute, byref(value), c_size_t(ctypes.sizeof(value))))

    def plan(self, gemm: Gemm, queue: int) -> Multiply:
        if self.device.info.compute_capability < (since := _SINCE.get(gemm.precision, 0)):
            raise Unsupported(f"this needs compute capability {since / 10} or later")
        compute = _COMPUTE_TYPES.get(gemm.precision, _COMPUTE_32F)
        operation = self._create("MatmulDesc", compute, _DATA_TYPES[gemm.c.dtype.name])
        for attribute, trans in ((_TRANS_A, gemm.trans_a), (_TRANS_B, gemm.trans_b)):
            self._set("MatmulDesc", operation, attribute, c_int("ntc".index(trans)))
        matrices = (*gemm.matrices, gemm.c)  # the result replaces C
        layouts = [
            self._create(
                "MatrixLayout", _DATA_TYPES[x.dtype.name], c_uint64(x.rows), c_uint64(x.columns), c_int64(x.ld)
            )
            for x in matrices
        ]
        offsets = [x.offset * x.dtype.itemsize for x in matrices]
        alignments = [math.gcd(offset, 256) for offset in offsets]
        found = self._heuristics(operation, layouts, alignments)
        alpha, beta = (ctypes.create_string_buffer(gemm.c.dtype.type(x).tobytes()) for x in (gemm.alpha, gemm.beta))
        workspace = c_void_p(self._workspace(queue).handle), c_size_t(WORKSPACE_BYTES)

        def bind(choice: int, a: Buffer, b: Buffer, c: Buffer) -> Launch:
            a_at, b_at, c_at, d_at = (
                (c_void_p(buffer.handle + offset), layout)
                for buffer, offset, layout in zip((a, b, c, c), offsets, layouts, strict=True)
            )
            arguments = (self._handle, operation, alpha, *a_at, *b_at, beta, *c_at, *d_at, byref(found[choice]))
            stream = c_void_p(self.device.queues[queue].handle)
            return lambda: _require(self._library.cublasLtMatmul(*arguments, *workspace, stream))

        shapes = [replace(x, offset=0) for x in gemm.matrices]  # the panels of one product share a search
        choice = fastest(
            self.device,
            (self.version, gemm.precision, gemm.trans_a, gemm.trans_b, bool(gemm.beta), shapes, alignments),
            range(len(found)),
            lambda candidate: bind(candidate, *scratch_matrices(self.device, gemm)),
        )
        self.shape = f"algorithm {choice + 1} of the {len(found)} that cuBLASLt proposes"
        return partial(bind, choice)

    def _heuristics(self, operation: c_void_p, layouts: list[c_void_p], alignments: list[int]) -> list[_Heuristic]:
        preference = self._create("MatmulPreference")
        self._set("MatmulPreference", preference, _MAX_WORKSPACE, c_uint64(WORKSPACE_BYTES))
        self._set("MatmulPreference", preference, _IMPLEMENTATION_MASK, c_uint64(~_GAUSSIAN))
        for index, alignment in enumerate(alignments):
            self._set("MatmulPreference", preference, _MIN_ALIGNMENT_A + index, c_uint32(alignment))
        results, count = (_Heuristic * CANDIDATES)(), c_int()
        status = self._library.cublasLtMatmulAlgoGetHeuristic(
            self._handle, operation, *layouts, preference, CANDIDATES, results, byref(count)
        )
        if status == _NOT_SUPPORTED or (not status and not count.value):
            raise Unsupported("cuBLAS has no kernel for this precision, transposition and alignment on this GPU")
        _require(status)
        return list(results[: count.value])
