"""Feeds a device's points to a child, and replaces the child when a point breaks it or the GPU is taken."""

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence

import psutil

from peakflow.backends.info import DeviceInfo
from peakflow.display.terminal import notify
from peakflow.lake.schema import Row, Status
from peakflow.measure import child
from peakflow.measure.lock import Tell
from peakflow.measure.neighbours import wait_until_free
from peakflow.outcomes import Busy, PointError
from peakflow.system.isolation import Child, ChildError

DEADLINE_SECONDS = 120.0  # for a point, with its compilation and check
MAX_WAIT_SECONDS = 60.0  # for others to leave a GPU, over all of its points under one back end
LINGER_SECONDS = 1.0  # our own last child takes a moment to leave it
SETTLE_SECONDS = 2.0

# Idle BLAS threads spin, and would do so through the next timed region.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "PYOPENCL_COMPILER_OUTPUT": "0"}
# A developer's settings would move readings under an unchanged method. `Child` removes those that are empty.
_UNSET = ("CUDA_LAUNCH_BLOCKING", "PYOPENCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND")
_ENVIRONMENT |= dict.fromkeys(_UNSET, "")
# A CPU's buffers come from malloc. Small pages stream a sixth slower, and distributions differ in their default.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}

# After these the context may be lost, or memory overwritten.
_ENDS_THE_CHILD = (Status.FAILED, Status.TIMEOUT, Status.DISTURBED, Status.WRONG)


def measure_jobs(
    device: DeviceInfo, jobs: Sequence[child.Job], deadline: float = DEADLINE_SECONDS, tell: Tell = notify
) -> Iterator[Row]:
    """One outcome for each job, in order. The child rests while the caller handles each."""
    waiting, wait_left = deque(jobs), MAX_WAIT_SECONDS
    disturbed: Row | None = None  # the first try of the job that is next
    has_hung = False
    while waiting:
        with Child(_ENVIRONMENT | (_HUGE_PAGES if device.is_cpu else {}) | dict(device.environment)) as process:
            try:
                wait_left -= _wait_for_others(process, device, wait_left, tell)
                process.call(child.open_bench, device, seconds=max(deadline, DEADLINE_SECONDS))
                if has_hung:  # if the device itself is stuck, hundreds of points would each wait for their deadline
                    process.call(child.prove_alive, seconds=DEADLINE_SECONDS)
            except PointError as error:
                reason = str(error) if isinstance(error, Busy) else f"cannot use the device: {error}"
                yield disturbed or {"status": error.status, "reason": reason}
                yield from ({"status": error.status, "reason": reason} for _ in range(len(waiting) - 1))
                return
            _settle(device)
            while waiting:
                try:
                    outcome = process.call(child.measure, waiting[0], seconds=deadline + (waiting[0].duration or 0))
                except ChildError as error:
                    outcome = {"status": error.status, "reason": str(error)}
                if outcome["status"] == Status.DISTURBED and not disturbed:
                    disturbed = outcome
                    break
                disturbed, has_hung = None, outcome["status"] == Status.TIMEOUT
                waiting.popleft()
                yield outcome
                if outcome["status"] in _ENDS_THE_CHILD:
                    break


def _wait_for_others(process: Child, device: DeviceInfo, wait_left: float, tell: Tell) -> float:
    """The seconds spent waiting for the GPU."""
    occupant = process.call(wait_until_free, device, LINGER_SECONDS, seconds=DEADLINE_SECONDS)
    start = time.monotonic()
    if occupant and wait_left > 0:
        tell(f"device {device.index}: {occupant}; waiting up to {wait_left:.0f} s")
        occupant = process.call(wait_until_free, device, wait_left, seconds=wait_left + DEADLINE_SECONDS)
    if occupant:
        raise Busy(f"{occupant}, and a wait of {MAX_WAIT_SECONDS:g} s did not free it")
    return time.monotonic() - start


def _settle(device: DeviceInfo) -> None:
    """Wait a little for the CPUs that the measurement needs: a Prefect server works on after a task starts."""
    cpus = os.sched_getaffinity(0)
    needed = len(cpus) if device.is_cpu else min(2, len(cpus))
    end = time.monotonic() + SETTLE_SECONDS
    while time.monotonic() < end:
        busy = psutil.cpu_percent(0.1, percpu=True)
        if len(cpus) - sum(percent for cpu, percent in enumerate(busy) if cpu in cpus) / 100 > needed - 0.3:
            return
