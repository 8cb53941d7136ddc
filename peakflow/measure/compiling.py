"""On a cold start, compiles the built-in kernels in parallel, so that the points find them in the caches."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from peakflow import __version__, backends
from peakflow.backends.info import DeviceInfo
from peakflow.backends.source import Defines, locate, program_text
from peakflow.measure.child import Job
from peakflow.measure.plan import Batch
from peakflow.measure.supervisor import CHILD_ENVIRONMENT
from peakflow.system.cache import cached, is_cached
from peakflow.system.isolation import Child, ChildError
from peakflow.units import GIB

LEAST_CPUS = 4
_JOBS_FOR_A_HELPER = 4  # A helper takes about as long to start as so many kernels take to compile.
_MOST_HELPERS = 12
_SECONDS = 30.0  # What is missing after so long is compiled when it is needed.
_locks: dict[str, Lock] = defaultdict(Lock)  # Equal cards need the same code, so one compiles and the others wait.


def compile_ahead(batches: Sequence[Batch]) -> None:
    """For the batches of one card. It must be free, since OpenCL compiles only on an open device."""
    if (cpus := len(os.sched_getaffinity(0))) < LEAST_CPUS:
        return
    with _locks[batches[0].device.name]:
        shares, keys = [], []
        for batch in batches:
            device, jobs = batch.device, [job for job in batch.jobs.values() if job.kernels]
            points = [(job.kernels, job.params) for job in jobs]
            if not is_cached(
                "compiled", key := repr((__version__, device.name, device.platform, device.driver, points))
            ):
                keys.append(key)
                count = min(len(jobs) // _JOBS_FOR_A_HELPER, cpus // 2, _MOST_HELPERS, device.memory_bytes // (2 * GIB))
                shares += [(device, jobs, slice(number, None, count)) for number in range(count)]
        with ThreadPoolExecutor(len(shares) or 1) as pool:
            list(pool.map(lambda share: _compile_in_child(*share), shares))
        for key in keys:
            cached("compiled", key, lambda: b"done")


def _compile_in_child(device: DeviceInfo, jobs: Sequence[Job], share: slice) -> None:
    # NVRTC needs no card, and cuBLAS would open the first one that it sees, which may be someone else's.
    environment = {"CUDA_VISIBLE_DEVICES": "-1"} if device.backend == "cuda" else dict(device.environment)
    with Child(CHILD_ENVIRONMENT | environment) as helper, suppress(ChildError):  # The point will report the error.
        helper.call(_compile_share, device, jobs, share, seconds=_SECONDS)


class _Found(Exception):
    pass


class _NoDevice:
    """Follows a benchmark as far as its first kernels. One that needs more of a device before that is left out."""

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self.searches: list[str] = []

    def require(self, feature: str) -> None:
        if feature not in self.info.features:
            raise LookupError(feature)

    def require_room(self, *_: int, **__: int) -> None:
        pass

    def kernel(self, file: str | Path, _name: str, defines: Defines) -> Any:
        self.compile(file, "", [defines])

    def compile(self, file: str | Path, _name: str, variants: Sequence[Defines]) -> None:
        raise _Found(*(program_text(self.info, locate(file, {}), defines) for defines in variants))


def _compile_share(device: DeviceInfo, jobs: Sequence[Job], share: slice) -> None:
    programs: list[str] = []
    for job in jobs:
        try:
            job.prepare(_NoDevice(device), **job.params)
        except _Found as found:
            programs += found.args
        except Exception:
            continue
    backends.compile_programs(device, list(dict.fromkeys(programs))[share])
