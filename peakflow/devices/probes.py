"""Asks each driver for its devices, in a process of its own, so that a broken one costs only itself."""

import atexit
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from peakflow import backends
from peakflow.backends.info import Board, DeviceInfo
from peakflow.devices import mig
from peakflow.devices.telemetry import amd, nvidia
from peakflow.system import folders
from peakflow.system.isolation import Child, ChildError
from peakflow.system.scratch import scratch_path

PROBE_SECONDS = 30.0  # eight GPUs without persistence mode take over 10 s to wake
_HUNG_SECONDS = 20.0  # A shorter silence may be that.


@dataclass
class Probed:
    devices: list[DeviceInfo] = field(default_factory=list)
    fallback_devices: list[DeviceInfo] = field(default_factory=list)  # of the bundled PoCL
    boards: dict[str, Board] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # why a driver is unusable, and how to fix it
    has_broken_driver: bool = False  # NVIDIA's is installed, and fails or hangs
    was_cut_short: bool = False  # A driver was given too little time to tell.
    has_rocm: bool = False
    cuda_problems: list[str] = field(default_factory=list)  # of no interest without an NVIDIA GPU


def installed_drivers() -> list[Path]:
    """The OpenCL drivers that the ICD loader would load together."""
    named = os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH")
    if named and not Path(named).is_dir():
        return [Path(named)]
    folders = [Path(named)] if named else [Path("/etc/OpenCL/vendors"), Path(sys.prefix, "etc/OpenCL/vendors")]
    libraries = [Path(name) for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    return [file for folder in folders for file in sorted(folder.glob("*.icd"))] + libraries


def bundled_drivers() -> list[Path]:
    pyopencl = find_spec("pyopencl")
    return sorted(Path(pyopencl.origin).parent.glob(".libs/*.icd")) if pyopencl and pyopencl.origin else []


def probe(seconds: float | None = None, with_opencl: bool = True) -> Probed:
    """Each driver gets so long to answer."""
    probed, seconds = Probed(), PROBE_SECONDS if seconds is None else max(seconds, 0)
    drivers = installed_drivers() + bundled_drivers() if with_opencl else []
    with ThreadPoolExecutor(2) as pool:
        boards = pool.submit(_ask, seconds, {}, nvidia.list_boards)
        amd_boards = pool.submit(_ask, seconds, {}, amd.list_boards) if amd.cards() else None
        _add_devices(probed, seconds, drivers, {})
    if isinstance(answer := boards.result(), str):
        probed.cuda_problems.insert(0, f"NVML: {answer}; GPUs have no telemetry until the driver is fixed")
    else:
        probed.boards = answer
    if whole := mig.whole_cards_given(probed.boards):
        _add_devices(probed, seconds, installed_drivers() * with_opencl, {mig.VISIBLE: ",".join(whole)})
    if isinstance(answer := amd_boards.result() if amd_boards else {}, str):
        probed.problems.append(f"amdgpu: {answer}")
    else:
        probed.boards |= answer
    is_silent = any("no answer within" in problem for problem in probed.cuda_problems)
    has_failed = any(re.search("NVMLError|cuInit failed", problem) for problem in probed.cuda_problems)
    probed.has_broken_driver = has_failed or (is_silent and seconds >= _HUNG_SECONDS)
    probed.was_cut_short = seconds < _HUNG_SECONDS and (is_silent or "no answer within" in str(probed.problems))
    probed.has_rocm = any(re.search("amd|rocm", driver.name, re.I) for driver in drivers)
    return probed


def _add_devices(probed: Probed, seconds: float, drivers: list[Path], visible: dict[str, str]) -> None:
    with ThreadPoolExecutor(len(drivers) + 1) as pool:
        cuda = pool.submit(_list_cuda, seconds, visible)
        opencl = [(driver, pool.submit(_list_opencl, seconds, driver, visible)) for driver in drivers]
    _split(cuda.result(), "CUDA", probed.devices, probed.cuda_problems)
    for driver, listing in opencl:
        devices = probed.fallback_devices if driver in bundled_drivers() else probed.devices
        _split(listing.result(), f"OpenCL driver {driver}", devices, probed.problems)


def _ask(seconds: float, environment: dict[str, str], function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's answer, or a string that says why there is none."""
    try:
        with Child({"OPENBLAS_NUM_THREADS": "1", **environment}, seconds_to_end=1) as child:
            return child.call(function, *arguments, seconds=seconds)
    except ChildError as error:
        return str(error)


def _list(seconds: float, backend: str, environment: dict[str, str], advice: str) -> list[DeviceInfo | str]:
    listing = _ask(seconds, environment, backends.list_devices, backend)
    if isinstance(listing, str):
        return [f"{listing}; {advice}"]
    return [
        entry if isinstance(entry, str) else replace(entry, environment=tuple(environment.items())) for entry in listing
    ]


def _list_cuda(seconds: float, visible: dict[str, str]) -> list[DeviceInfo | str]:
    if not find_spec("pycuda"):
        return ["PyCUDA is not installed; `peakflow install-cuda` adds it"]
    return _list(seconds, "cuda", visible, "check that nvidia-smi works, then run `peakflow install-cuda`")


def _list_opencl(seconds: float, driver: Path, visible: dict[str, str]) -> list[DeviceInfo | str]:
    # PoCL starts a thread for each of the machine's CPUs, however few the job was given.
    cpus = str(len(os.sched_getaffinity(0)))
    threads = {name: os.environ.get(name, cpus) for name in ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT")}
    alone = {"OCL_ICD_VENDORS": str(driver), "OCL_ICD_FILENAMES": ""}
    listing = _list(
        seconds, "opencl", visible | threads | alone | _writable_cache(), "reinstall the driver or remove this file"
    )
    # Without `ld`, an installed PoCL builds a kernel and then aborts at its launch. The bundled one has its own linker.
    is_pocl = any(getattr(entry, "platform", "") == "Portable Computing Language" for entry in listing)
    if is_pocl and driver not in bundled_drivers() and not shutil.which("ld"):
        return ["PoCL needs a linker, and `ld` is not on PATH; install binutils"]
    return listing


@cache
def _writable_cache() -> dict[str, str]:
    """PoCL has no device where it cannot keep compiled kernels, as in a read-only home."""
    usual = folders.cache().parent
    for caches in (usual, folders.node_state() / "cache"):
        with suppress(OSError):
            caches.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=caches).close()
            return {} if caches == usual else {"XDG_CACHE_HOME": str(caches)}
    (temporary := scratch_path()).mkdir(mode=0o700)
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return {"XDG_CACHE_HOME": str(temporary)}


def _split(listing: list[DeviceInfo | str], subject: str, devices: list[DeviceInfo], problems: list[str]) -> None:
    devices += [entry for entry in listing if not isinstance(entry, str)]
    problems += [
        text for entry in listing if isinstance(entry, str) and (text := f"{subject}: {entry}") not in problems
    ]
