"""What the GEMM benchmarks ask of a library."""

from typing import Protocol

from peakflow.backends.device import Buffer, Device, Launch
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.benchmarks.gemm.operands import random_values
from peakflow.benchmarks.gemm.problem import Gemm


class Multiply(Protocol):
    def __call__(self, a: Buffer, b: Buffer, c: Buffer) -> Launch: ...


class Library(Protocol):
    version: str | None
    shape: str | None  # of the product planned last

    def plan(self, gemm: Gemm, queue: int) -> Multiply:
        """Do all that need not be timed, such as compiling and choosing tiles."""


def scratch_matrices(device: Device, gemm: Gemm) -> list[Buffer]:
    """Random A, B and C for a search, which on zeros would draw less power and rank differently."""
    device.require_room(*(matrix.nbytes for matrix in gemm.matrices))
    return [Pattern(random_values(x.dtype, 4096)).buffer(device, x.nbytes) for x in gemm.matrices]
