"""CUDA source to machine code, with a cache on disk. It needs no GPU."""

from functools import cache
from typing import Any

from cuda.bindings import nvrtc

from peakflow.backends.source import BUILD_OPTIONS
from peakflow.cache import cached
from peakflow.outcomes import CompileError, PointError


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


def supports(compute_capability: int) -> bool:
    return compute_capability in unwrap(nvrtc.nvrtcGetSupportedArchs())


def cubin(program: str, compute_capability: int) -> bytes:
    architecture = f"sm_{compute_capability}{'a' if compute_capability == 90 else ''}"  # wgmma needs the `a`
    options = [f"--gpu-architecture={architecture}", *BUILD_OPTIONS["cuda"]]
    return cached("cubin", repr((version(), options, program)), lambda: _compile(program, options))


def _compile(program: str, options: list[str]) -> bytes:
    handle = unwrap(nvrtc.nvrtcCreateProgram(program.encode(), b"kernel", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(handle, len(options), [option.encode() for option in options])
        if status != 0:
            log = bytearray(unwrap(nvrtc.nvrtcGetProgramLogSize(handle)))
            unwrap(nvrtc.nvrtcGetProgramLog(handle, log))
            raise CompileError(log[:-1].decode(errors="replace"))
        code = bytearray(unwrap(nvrtc.nvrtcGetCUBINSize(handle)))
        unwrap(nvrtc.nvrtcGetCUBIN(handle, code))
        return bytes(code)
    finally:
        nvrtc.nvrtcDestroyProgram(handle)
