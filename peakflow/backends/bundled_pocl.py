"""Lets the bundled PoCL compile on a CPU that is newer than its LLVM 14, such as AMD's Zen 5.

It calls such a CPU `generic`, which its own compiler refuses, and it has no setting for the name.
"""

import ctypes
from pathlib import Path
from typing import Any

from peakflow.system.host import read_text

# The one build whose device structure is known, and the place of `llvm_cpu` in it.
_BUILD = ("3.0-rc2", "OpenCL 3.0 PoCL HSTR: pthread-x86_64-unknown-linux-gnu-generic")
_NAME_OFFSET = 640

# Older CPUs with the same vector units, widest first. Each name must fit where `generic` stood.
_STAND_INS = {
    b"skx": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    b"haswell": {"avx2", "fma", "bmi2"},
    b"x86-64": set(),
}


def name_unknown_cpu(device: Any) -> None:
    """Call it on a PyOpenCL device before building for it. Any other driver or CPU is left alone."""
    if (device.driver_version, device.version) != _BUILD:
        return
    name = ctypes.c_void_p.from_address(device.int_ptr + _NAME_OFFSET)
    if name.value and ctypes.string_at(name) == b"generic":
        flags = set(read_text(Path("/proc/cpuinfo")).split())
        stand_in = next(cpu for cpu, needs in _STAND_INS.items() if needs <= flags) + b"\0"
        ctypes.memmove(name, stand_in, len(stand_in))
