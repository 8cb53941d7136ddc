"""The text that a compiler gets: definitions, the dialect header, then the kernel file."""

import re
from collections.abc import Mapping
from pathlib import Path

from peakflow.backends.info import DeviceInfo

KERNELS = Path(__file__).parents[1] / "kernels"

# No fast-math options: they would let a compiler reorder, and so shorten, the work that is counted.
BUILD_OPTIONS = {"opencl": (), "cuda": ("--std=c++17",)}

Defines = Mapping[str, int | str]


def kernel_text(file: str | Path) -> str:
    """A file of kernels/ (or any absolute path) with its includes in place, so that caches see them."""
    path = KERNELS / file
    return re.sub(r'^#include "(.+)"$', lambda match: kernel_text(path.parent / match[1]), path.read_text(), flags=re.M)


def program_text(info: DeviceInfo, file: str | Path, defines: Defines) -> str:
    definitions = {"ON_CPU": info.is_cpu, **defines}
    lines = [f"#define {name} {value if isinstance(value, str) else int(value)}" for name, value in definitions.items()]
    return "\n".join([*lines, kernel_text("dialect.h"), "#line 1", kernel_text(file)])
