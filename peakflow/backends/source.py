"""The text that a compiler gets: definitions, the dialect header, then the kernel file."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from peakflow.backends.info import DeviceInfo
from peakflow.outcomes import PointError, Unsupported

KERNELS = Path(__file__).parents[1] / "kernels"

# No fast-math options: they would let a compiler reorder, and so shorten, the work that is counted.
BUILD_OPTIONS = {"opencl": (), "cuda": ("--std=c++17",)}

Defines = Mapping[str, int | float | str]


def kernel_text(file: str | Path) -> str:
    """A file of kernels/ (or any absolute path) with its includes in place, so that caches see them."""
    path = KERNELS / file
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        raise PointError(f"there is no kernel file {file}") from None
    return re.sub(r'^[ \t]*#\s*include\s*"(.+?)"', lambda match: kernel_text(path.parent / match[1]), text, flags=re.M)


def program_text(info: DeviceInfo, file: str | Path, defines: Defines) -> str:
    text = kernel_text(file)
    if info.backend == "opencl" and str(file).endswith(".cu"):
        raise Unsupported("a .cu kernel runs through CUDA only")
    if info.backend == "cuda" and re.search(r"^\s*(__kernel|kernel)\s+(void|__attribute__)", text, flags=re.M):
        raise Unsupported("a kernel in plain OpenCL C runs through OpenCL only")
    definitions = {"ON_CPU": info.is_cpu, **defines}
    lines = [
        f"#define {name} {int(value) if isinstance(value, bool) else value}" for name, value in definitions.items()
    ]
    return "\n".join([*lines, kernel_text("dialect.h"), f"#line 1 {json.dumps(Path(file).name)}", text])
