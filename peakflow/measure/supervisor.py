"""Feeds a device's points to a child, and replaces the child when a point breaks it."""

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence

import psutil

from peakflow.backends.info import DeviceInfo
from peakflow.isolation import Child, ChildError
from peakflow.lake.schema import Row, Status
from peakflow.measure import child

DEADLINE_SECONDS = 120.0  # for a point, with its compilation and check
SETTLE_SECONDS = 2.0

# Idle BLAS threads spin, and would do so through the next timed region.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "PYOPENCL_COMPILER_OUTPUT": "0"}


def measure_jobs(device: DeviceInfo, jobs: Sequence[child.Job], deadline: float = DEADLINE_SECONDS) -> Iterator[Row]:
    """One outcome for each job, in order. The child rests while the caller handles each."""
    waiting = deque(jobs)
    while waiting:
        with Child(_ENVIRONMENT | dict(device.environment)) as process:
            try:
                process.call(child.open_bench, device, seconds=max(deadline, DEADLINE_SECONDS))
            except ChildError as error:
                yield from ({"status": error.status, "reason": f"cannot open the device: {error}"} for _ in waiting)
                return
            _settle(device)
            while waiting:
                job = waiting.popleft()
                try:
                    outcome = process.call(child.measure, job, seconds=deadline + (job.duration or 0))
                except ChildError as error:
                    outcome = {"status": error.status, "reason": str(error)}
                yield outcome
                if outcome["status"] in (Status.FAILED, Status.TIMEOUT):  # the context may be lost
                    break


def _settle(device: DeviceInfo) -> None:
    """Wait a little for the CPUs that the measurement needs: a Prefect server works on after a task starts."""
    cpus = os.sched_getaffinity(0)
    needed = len(cpus) if device.is_cpu else min(2, len(cpus))
    end = time.monotonic() + SETTLE_SECONDS
    while time.monotonic() < end:
        busy = psutil.cpu_percent(0.1, percpu=True)
        if len(cpus) - sum(percent for cpu, percent in enumerate(busy) if cpu in cpus) / 100 > needed - 0.3:
            return
