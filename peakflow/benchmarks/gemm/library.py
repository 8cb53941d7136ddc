"""What the GEMM benchmarks ask of a library."""

from typing import Protocol

from peakflow.backends.device import Buffer, Launch
from peakflow.benchmarks.gemm.problem import Gemm


class Multiply(Protocol):
    def __call__(self, a: Buffer, b: Buffer, c: Buffer) -> Launch: ...


class Library(Protocol):
    version: str | None
    shape: str | None  # of the product planned last

    def plan(self, gemm: Gemm, queue: int) -> Multiply:
        """Do all that need not be timed, such as compiling and choosing tiles."""
