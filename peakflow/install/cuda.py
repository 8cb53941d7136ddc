"""Chooses between CUDA 12 and 13 by the driver and the cards, and installs the back end."""

import platform
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from peakflow.devices.telemetry import nvidia
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError
from peakflow.install.pip import pip, requirements
from peakflow.install.pycuda_wheel import build_pycuda
from peakflow.system.isolation import Child, ChildError
from peakflow.system.scratch import scratch_folder

EXTRAS = {12: "cuda12", 13: "cuda"}
_OLDEST_FOR_13 = 75  # compute capability


def choose_version(driver_level: int, capabilities: Sequence[int]) -> int:
    """12040 stands for a driver for CUDA 12.4."""
    if driver_level < 12_000:
        raise PeakflowError("CUDA needs NVIDIA's driver 525 or newer. Until then OpenCL measures the cards")
    return 13 if driver_level >= 13_000 and all(one >= _OLDEST_FOR_13 for one in capabilities) else 12


def install_cuda(version: int | None) -> None:
    version = version or _version_for_this_machine()
    wanted = requirements(EXTRAS[version])
    del wanted["pycuda"]
    notify(f"installing NVRTC and cuBLAS for CUDA {version}")
    pip("install", *wanted.values())
    # Or the other version's libraries might be found first.
    others = {name for extra in EXTRAS.values() for name in requirements(extra)} - {*wanted, "pycuda"}
    pip("uninstall", "--yes", *others)
    if not find_spec("pycuda"):
        notify("building PyCUDA, which takes a few minutes")
        with scratch_folder() as scratch:
            pip("install", build_pycuda(scratch))


def _version_for_this_machine() -> int:
    try:
        with Child({}) as child:
            return choose_version(*child.call(nvidia.cuda_levels, seconds=60))
    except ChildError as error:
        raise PeakflowError(
            f"NVIDIA's driver does not answer ({error}). To install anyway, give --cuda 12 or 13"
        ) from None


def collect_wheels(folder: Path, checkout: Path, version: int | None, glibc: str, extras: Sequence[str]) -> str:
    """All that a node with this Python and processor needs. Returns the requirement to install there."""
    with scratch_folder() as built:
        pip("wheel", "--no-deps", "--wheel-dir", built, checkout.absolute())
        if version:
            notify("building PyCUDA, which takes a few minutes")
            build_pycuda(built, glibc)
        machine, newest = platform.machine(), int(glibc.partition(".")[2])
        tags = [f"manylinux_2_{minor}_{machine}" for minor in range(newest, 4, -1)]
        tags += [f"manylinux2014_{machine}", f"linux_{machine}"]
        names = ",".join([*extras, *([EXTRAS[version]] if version else [])])
        options = (f"--platform={tag}" for tag in tags)
        own = (
            f"{wheel}[{names}]" if names and wheel.name.startswith("peakflow") else wheel
            for wheel in built.glob("*.whl")
        )
        pip("download", "--only-binary=:all:", "--dest", folder, *options, *own)
    return f"peakflow[{names}]" if names else "peakflow"
