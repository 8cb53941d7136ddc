"""Compiles every kernel for hardware that is not here, and fails if one takes over 5 s: `compiling.py [TARGET...]`."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from peakflow.backends.info import DeviceInfo
from peakflow.backends.source import KERNELS
from peakflow.benchmarks.framework import search
from peakflow.benchmarks.framework.axes import Params
from peakflow.devices.discovery import discover
from peakflow.outcomes import CompileError
from peakflow.sweeps.reader import load_sweep

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.compile_only import CompileOnly, can_compile_for, compile_points

TARGETS = [*(f"sm_{level}" for level in (60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120, 121)), "gfx942", "arc"]
NEEDS = {"gfx942": "clang 18 or newer", "arc": "Intel's ocloc"}
MOST_SECONDS = 5
GEMM_AXES = "precision", "memory", "beta"  # those that choose a kernel
SMALL = {"gemm.kernel": 512, "gemm.roundtrip": 512, "burn": 512, "memory.test": 2**20, "memory.latency": 2**20}


def points(info: DeviceInfo) -> Iterator[tuple[str, Params]]:
    """Those of the built-in sweeps that have kernels. Where the host prepares the data, they are made small."""
    for sweep in ("nightly", "peak", "health", "soak"):
        for point in load_sweep(sweep).points(info):
            name, params = point.benchmark.name, point.params
            if name.startswith("gemm"):
                if params["library"] == "builtin":
                    yield name, {axis: params[axis] for axis in GEMM_AXES if axis in params} | _size(name)
            elif point.benchmark.kernels:
                yield name, params | _size(name)
                if "instruction" in params:
                    yield name, params | {"instruction": "mma"}


def _size(name: str) -> Params:
    return {"size": SMALL[name]} if name in SMALL else {}


def compiles_in_time(cpu: DeviceInfo, target: str) -> bool:
    if not can_compile_for(target):
        print(f"{target}: needs {NEEDS.get(target, 'NVRTC 12.9, which `peakflow install-cuda --cuda 12` installs')}")
        return False
    device = CompileOnly(cpu, target)
    try:
        compile_points(device, {repr(point): point for point in points(device.info)}.values())
        if device.info.backend == "cuda":
            device.kernel("hold.cu", "hold", {})
    except CompileError as error:
        print(f"{target}: {error}")
        return False
    seconds, slowest = max((seconds, _file(program)) for program, seconds in device.seconds.items())
    print(f"{target}: {len(device.seconds)} programs, the slowest {seconds:.1f} s ({slowest})", flush=True)
    if missed := _files_for(device.info) - set(map(_file, device.seconds)):
        print(f"{target}: no point compiled {', '.join(sorted(missed))}")
    return seconds <= MOST_SECONDS and not missed


def _files_for(info: DeviceInfo) -> set[str]:
    files = {path.name for path in KERNELS.glob("*.c[lu]" if info.backend == "cuda" else "*.cl")}
    return files if info.compute_capability >= 75 else files - {"matrix.cu"}  # Volta's tensor cores go through cuBLAS.


def _file(program: str) -> str:
    return str(re.findall(r'#line 1 "(.*)"', program)[0])


def main() -> None:
    if unknown := [target for target in sys.argv[1:] if not re.fullmatch(r"sm_\d+|gfx942|arc", target)]:
        sys.exit(f"{unknown[0]} is no target. These are: {' '.join(TARGETS)}")
    cpu = discover().select(["cpu"]).devices[0]
    search.SECONDS_EACH = 0
    outcomes = [compiles_in_time(cpu, target) for target in sys.argv[1:] or TARGETS]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    with TemporaryDirectory() as cache:
        # A cache, ours or NVRTC's own, would hide a slow compile.
        os.environ |= {"XDG_CACHE_HOME": cache, "CUDA_CACHE_DISABLE": "1"}
        main()
