"""CUDA source to machine code, with a cache on disk. It needs no GPU."""

import re
from functools import cache
from typing import Any, NamedTuple

from cuda.bindings import nvrtc

from peakflow.backends.arguments import Kind, Parameter
from peakflow.backends.source import BUILD_OPTIONS
from peakflow.outcomes import CompileError, PointError, UnknownKernel
from peakflow.system.cache import cached


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str

    def parameters(self, kernel: str) -> list[Parameter]:
        """Read from the PTX, since PyCUDA hides the handle by which the driver could be asked."""
        entries = dict(re.findall(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)", self.ptx))
        if kernel not in entries:
            raise UnknownKernel(kernel, entries)
        declared = re.findall(r"\.param\b[^,]*?\.([busf])(\d+)\b[^,\[]*(?:\[(\d+)\])?", entries[kernel])
        return [_parameter(letter, int(bits) // 8 * int(length or 1)) for letter, bits, length in declared]


def _parameter(letter: str, nbytes: int) -> Parameter:
    whole = (Kind.BUFFER, Kind.INTEGER) if nbytes == 8 else (Kind.INTEGER,)  # to PTX a pointer is a number
    return Parameter({"b": (), "f": (Kind.FLOAT,)}.get(letter, whole), nbytes)


def unwrap(returned: tuple[Any, ...]) -> Any:
    """The result of a `cuda.bindings` call, which comes behind its status."""
    status, *results = returned
    if status != 0:
        raise PointError(f"CUDA reported {status.name}")
    return results[0] if len(results) == 1 else results


@cache
def version() -> str:
    major, minor = unwrap(nvrtc.nvrtcVersion())
    return f"NVRTC {major}.{minor}"


def runs_on(driver_level: int) -> bool:
    """Whether a driver loads this compiler's code. 12040 stands for CUDA 12.4."""
    major, _ = unwrap(nvrtc.nvrtcVersion())
    return bool(driver_level // 1000 >= major)


def supports(compute_capability: int) -> bool:
    return compute_capability in unwrap(nvrtc.nvrtcGetSupportedArchs())


def build(program: str, compute_capability: int) -> Compiled:
    architecture = f"sm_{compute_capability}{'a' if compute_capability == 90 else ''}"  # wgmma needs the `a`
    options = [f"--gpu-architecture={architecture}", *BUILD_OPTIONS["cuda"]]
    both = cached("nvrtc", repr((version(), options, program)), lambda: _compile(program, options))
    ptx, _, cubin = both.partition(b"\0")
    return Compiled(cubin, ptx.decode(errors="replace"))


def _compile(program: str, options: list[str]) -> bytes:
    """The PTX, which ends in a zero byte, and then the machine code."""
    handle = unwrap(nvrtc.nvrtcCreateProgram(program.encode(), b"kernel", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(handle, len(options), [option.encode() for option in options])
        if status != 0:
            raise CompileError(_fetch(handle, "ProgramLog")[:-1].decode(errors="replace"))
        return _fetch(handle, "PTX") + _fetch(handle, "CUBIN")
    finally:
        nvrtc.nvrtcDestroyProgram(handle)


def _fetch(handle: Any, what: str) -> bytes:
    content = bytearray(unwrap(getattr(nvrtc, f"nvrtcGet{what}Size")(handle)))
    unwrap(getattr(nvrtc, f"nvrtcGet{what}")(handle, content))
    return bytes(content)
