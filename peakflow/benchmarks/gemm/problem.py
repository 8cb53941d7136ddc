"""A matrix product in one form: column-major, with sizes and offsets in elements."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from peakflow.backends.device import Array, Rect
from peakflow.benchmarks.framework.axes import Params
from peakflow.benchmarks.framework.dtypes import NumberType, dtype_of


class Precision(NamedTuple):
    dtypes: tuple[NumberType, NumberType, NumberType]  # of A, B and C
    roundoff: float  # of one addition to a sum
    limit: str  # the arithmetic that bounds it


PRECISIONS = {
    "fp32": Precision((np.float32,) * 3, 2**-24, "fp32"),
    "fp64": Precision((np.float64,) * 3, 2**-53, "fp64"),
    "complex64": Precision((np.complex64,) * 3, 2**-23, "fp32"),
    "complex128": Precision((np.complex128,) * 3, 2**-52, "fp64"),
    # Tensor cores cut sums short where others round them, and keep fewer bits of fp8's.
    "tf32": Precision((np.float32,) * 3, 2**-22, "matrix.tf32"),
    "fp16": Precision((np.float16, np.float16, np.float32), 2**-22, "matrix.fp16"),
    "bf16": Precision(("bfloat16", "bfloat16", np.float32), 2**-22, "matrix.bf16"),
    "fp8": Precision(("float8_e4m3fn", "float8_e4m3fn", np.float32), 2**-13, "matrix.fp8"),
    "fp8_e5m2": Precision(("float8_e5m2", "float8_e4m3fn", np.float32), 2**-13, "matrix.fp8"),  # cuBLAS allows only one
    "int8": Precision((np.int8, np.int8, np.int32), 0, "matrix.int8"),
}
BLAS_PRECISIONS = ("fp32", "fp64", "complex64", "complex128")


@dataclass(frozen=True)
class Matrix:
    """Where a matrix lies in an array or a buffer."""

    rows: int
    columns: int
    ld: int
    offset: int
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        """With the offset and all padding."""
        return (self.offset + self.ld * self.columns) * self.dtype.itemsize

    def packed(self) -> "Matrix":
        return replace(self, ld=self.rows, offset=0)

    def block(self, rows: range, columns: range) -> "Matrix":
        offset = self.offset + rows.start + columns.start * self.ld
        return replace(self, rows=len(rows), columns=len(columns), offset=offset)

    def padded_columns(self, memory: Array) -> Array:
        """The whole matrix in its bytes, as an array of shape (columns, ld)."""
        return memory.view(self.dtype)[self.offset :].reshape(self.columns, self.ld)

    def rect(self, in_buffer: "Matrix") -> Rect:
        """The copy between this matrix on the host and one of the same shape on the device."""
        size = self.dtype.itemsize
        return Rect(
            self.rows * size,
            self.columns,
            self.offset * size,
            self.ld * size,
            in_buffer.offset * size,
            in_buffer.ld * size,
        )


@dataclass(frozen=True)
class Gemm:
    precision: str
    trans_a: str
    trans_b: str
    alpha: complex
    beta: complex
    a: Matrix
    b: Matrix
    c: Matrix

    @classmethod
    def from_axes(cls, axes: Params) -> "Gemm":
        a, b, c = (
            Matrix(*stored_shape(axes, name), axes[f"ld{name}"], axes[f"offset_{name}"], dtype_of(dtype))
            for name, dtype in zip("abc", PRECISIONS[axes["precision"]].dtypes, strict=True)
        )
        trans_a, trans_b = axes["trans_a"], axes["trans_b"]
        if axes["order"] == "row":  # read as column-major, the same bytes say C' = B'A'
            a, b, trans_a, trans_b = b, a, trans_b, trans_a
        return cls(axes["precision"], trans_a, trans_b, axes["alpha"], axes["beta"], a, b, c)

    @property
    def m(self) -> int:
        return self.c.rows

    @property
    def n(self) -> int:
        return self.c.columns

    @property
    def k(self) -> int:
        return self.a.columns if self.trans_a == "n" else self.a.rows

    @property
    def matrices(self) -> tuple[Matrix, Matrix, Matrix]:
        return self.a, self.b, self.c

    @property
    def is_complex(self) -> bool:
        return self.c.dtype.kind == "c"

    @property
    def real(self) -> Any:
        """The type of a sum, or of each of its two parts."""
        return type(self.c.dtype.type(0).real)

    @property
    def c_type(self) -> str:
        return "float" if self.real == np.float32 else "double"

    @property
    def operations(self) -> int:
        return (8 if self.is_complex else 2) * self.m * self.n * self.k

    def packed(self) -> "Gemm":
        return replace(self, a=self.a.packed(), b=self.b.packed(), c=self.c.packed())

    def part(self, depth: range, columns: range) -> "Gemm":
        """The product over a slice of k, for some columns of C."""
        rows = range(self.m)
        return replace(
            self,
            a=self.a.block(rows, depth) if self.trans_a == "n" else self.a.block(depth, rows),
            b=self.b.block(depth, columns) if self.trans_b == "n" else self.b.block(columns, depth),
            c=self.c.block(rows, columns),
        )


def stored_shape(axes: Params, name: str) -> tuple[int, int]:
    """Of matrix a, b or c: the length of its runs in memory, and their number."""
    first, second = {"a": ("m", "k"), "b": ("k", "n"), "c": ("m", "n")}[name]
    is_flipped = (axes.get(f"trans_{name}", "n") != "n") != (axes["order"] == "row")
    return (axes[second], axes[first]) if is_flipped else (axes[first], axes[second])
