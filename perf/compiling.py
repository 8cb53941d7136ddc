"""Compiles every kernel for hardware that is not here, and fails if one takes over 5 s: `compiling.py [TARGET...]`.

sm_60 to sm_70 need the `cuda12` extra, gfx942 clang 18 or newer, and arc Intel's ocloc.
"""

import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from peakflow.benchmarks import compute
from peakflow.benchmarks.framework import search
from peakflow.devices.discovery import discover

sys.path.append(str(Path(__file__).parents[1]))
from tests.benchmarks.test_benchmarks import POINTS
from tests.support.compile_only import CompileOnly, can_compile_for, compile_points

TARGETS = [*(f"sm_{level}" for level in (60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120, 121)), "gfx942", "arc"]
MOST_SECONDS = 5
MORE_POINTS = [
    *((f"compute.{kind}", {"width": width}) for kind in compute.KINDS for width in (4, 8)),
    *(("gemm.kernel", {"size": 512, "precision": precision}) for precision in ("fp32", "fp64", "complex64")),
    ("gemm.roundtrip", {"size": 512, "precision": "complex128", "memory": "pipelined", "beta": 1.0}),
]


def main() -> None:
    cpu, has_failed = discover().select(["cpu"]).devices[0], False
    search.SECONDS_EACH = 0
    for target in sys.argv[1:] or TARGETS:
        if not can_compile_for(target):
            print(f"{target}: no compiler")
            has_failed = True
            continue
        device = CompileOnly(cpu, target)
        compile_points(device, [*POINTS, *MORE_POINTS])
        slowest = max(device.seconds, key=device.seconds.__getitem__)
        file, seconds = re.findall(r'#line 1 "(.*)"', slowest)[0], device.seconds[slowest]
        print(f"{target}: {len(device.seconds)} programs, the slowest {seconds:.1f} s ({file})", flush=True)
        has_failed |= seconds > MOST_SECONDS
    sys.exit(has_failed)


if __name__ == "__main__":
    with TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        main()
