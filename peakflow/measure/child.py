"""What runs inside a device's child process."""

import gc
import os
import time
from contextlib import nullcontext
from dataclasses import dataclass
from statistics import median

from peakflow import backends, host
from peakflow.backends.info import DeviceInfo
from peakflow.backends.nvml import Sensors
from peakflow.benchmarks.axes import Params
from peakflow.benchmarks.definition import Prepare
from peakflow.lake.schema import Row, Status
from peakflow.measure.loop import Loop, noise_pct
from peakflow.outcomes import PointError

# A device that has rested this long may have dropped its clocks, and gets this long to raise and settle them.
REST_SECONDS, WAKE_SECONDS = 1.0, 0.6


@dataclass(frozen=True)
class Job:
    prepare: Prepare
    params: Params
    unit: str
    timer: str
    duration: int | None


class Bench:
    """An open device."""

    def __init__(self, info: DeviceInfo) -> None:
        # Before the driver starts threads or touches memory, so that both stay on the GPU's NUMA node.
        os.sched_setaffinity(0, host.cpus_near(info.numa_node))
        with host.spreading_new_threads() if info.is_cpu else nullcontext():
            self.device = backends.open_device(info)
        self.sensors = Sensors(info.board.uuid) if info.board.uuid else None
        self.last_busy = -REST_SECONDS

    def measure(self, job: Job) -> Row:
        row: Row = {"compiler_version": self.device.compiler_version}
        self.device.begin_point(job.timer)
        try:
            with self.device.scope():
                self._fill_in(row, job)
        except PointError as error:
            return row | {"status": error.status, "reason": str(error)}
        return row | {"status": Status.OK, "value": median(row["samples"])}

    def _fill_in(self, row: Row, job: Job) -> None:
        trial = job.prepare(self.device, **job.params)
        row.update(hardware_limit=trial.limit, launch_shape=trial.shape, blas_version=trial.blas_version)
        loop = Loop(self.device, trial, job.unit, job.timer)
        rested = time.monotonic() - self.last_busy > REST_SECONDS
        loop.warm_up(WAKE_SECONDS if rested else 0, soak=bool(job.duration))
        if job.duration:
            row["trace"] = loop.soak(job.duration, self.sensors.load if self.sensors else dict)
        else:
            loop.sample()
        if self.sensors:
            row.update(self.sensors.everything())
        self.last_busy = time.monotonic()
        if values := loop.values():
            row.update(samples=values, noise_pct=noise_pct(values))
        loop.verify()
        if trial.phases:
            row["phases_us"] = loop.phases_us()


_bench: Bench


def open_bench(info: DeviceInfo) -> None:
    global _bench
    _bench = Bench(info)
    gc.freeze()
    gc.disable()  # a collection must not land in a sample, so each point ends with one


def measure(job: Job) -> Row:
    row = _bench.measure(job)
    gc.collect()
    return row
