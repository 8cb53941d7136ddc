"""The text that a compiler gets: the dialect header, definitions, then the kernel file."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from peakflow.backends.info import DeviceInfo
from peakflow.outcomes import PointError, Unsupported

KERNELS = Path(__file__).parents[1] / "kernels"

# No fast-math options: they would let a compiler reorder, and so shorten, the work that is counted.
BUILD_OPTIONS = {"opencl": (), "cuda": ("--std=c++17",)}

_INTEL = 0x8086

Defines = Mapping[str, int | float | str]

_INCLUDE = re.compile(r'^[ \t]*#\s*include\s*"(.+?)"', re.M)
_ONCE = re.compile(r"^[ \t]*#\s*pragma\s+once\b", re.M)
_PLAIN_OPENCL = re.compile(r"^[^#/*\n]*\b(__kernel|kernel\s+(void|__attribute__))\b", re.M)


def opencl_options(info: DeviceInfo, program: str) -> list[str]:
    # Intel's compiler declares the integer dot product only for OpenCL C 3.0.
    return [
        *BUILD_OPTIONS["opencl"],
        *["-cl-std=CL3.0"] * (info.vendor_id == _INTEL and "#define INT8_DOT 1" in program),
    ]


def locate(file: str | Path, own_kernels: Mapping[str, Path]) -> Path:
    """Only a file that the method covers will do, so that an edit never looks like a change of the hardware."""
    path = own_kernels.get(str(file), KERNELS / file)
    if (path.parent == KERNELS and path.is_file()) or path.resolve() in map(Path.resolve, own_kernels.values()):
        return path
    raise PointError(
        f"there is no kernel file {file}: put it beside the benchmark's file, "
        "and write its name out in quotes there or list it in @benchmark(kernels=...)"
    )


def kernel_text(file: str | Path, mark_lines: bool = False) -> str:
    """A file of kernels/ (or any absolute path) with its includes in place, so that caches see them."""
    seen: set[Path] = set()

    def expand(path: Path, within: tuple[Path, ...]) -> str:
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except FileNotFoundError:
            raise PointError(f"there is no kernel file {path}") from None
        real = path.resolve()
        if real in within or (real in seen and _ONCE.search(text)):
            return ""
        seen.add(real)

        def line(number: int) -> str:
            return f"\n#line {number} {json.dumps(path.name)}\n" if mark_lines else ""

        def include(match: re.Match[str]) -> str:
            return expand(path.parent / match[1], (*within, real)) + line(text.count("\n", 0, match.end()) + 1)

        return line(1) + _INCLUDE.sub(include, text)

    return expand(KERNELS / file, ())


def program_text(info: DeviceInfo, file: Path, defines: Defines) -> str:
    text = kernel_text(file, mark_lines=True)
    if info.backend == "opencl" and file.suffix == ".cu":
        raise Unsupported("a .cu kernel runs through CUDA only")
    if info.backend == "cuda" and file.suffix != ".cu" and _PLAIN_OPENCL.search(text):
        raise Unsupported("a kernel in plain OpenCL C runs through OpenCL only")
    # After the dialect, which would otherwise override a user's UNROLL, and be broken by an N.
    definitions = [
        f"#undef {name.partition('(')[0]}\n#define {name} {int(value) if isinstance(value, bool) else value}"
        for name, value in {"ON_CPU": info.is_cpu, **defines}.items()
    ]
    return "\n".join([kernel_text("dialect.h"), *definitions, text])


def in_file_lines(log: str, program: str) -> str:
    """NVIDIA's OpenCL compiler counts the lines of the whole program, whatever `#line` says."""
    lines = program.split("\n")

    def place(match: re.Match[str]) -> str:
        for distance, line in enumerate(reversed(lines[: int(match[1]) - 1])):
            if mark := re.fullmatch(r'#line (\d+) (".*")', line):
                return f"{json.loads(mark[2])}:{int(mark[1]) + distance}"
        return match[0]

    return re.sub(r"^<kernel>:(\d+)", place, log, flags=re.M)
