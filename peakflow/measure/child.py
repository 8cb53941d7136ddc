"""What runs inside a device's child process."""

import gc
import os
import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from peakflow import backends
from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks.framework.axes import Params
from peakflow.benchmarks.framework.definition import Prepare
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.devices.telemetry.nvidia import Sensors
from peakflow.lake.schema import Row, Status
from peakflow.measure.loop import Loop, noise_pct
from peakflow.measure.neighbours import describe_jobs
from peakflow.outcomes import Disturbed, Implausible, PointError
from peakflow.sweeps.points import Point
from peakflow.system import host

# A device that has rested this long may have dropped its clocks, and gets this long to raise them.
REST_SECONDS, WAKE_SECONDS = 1.0, 0.2


@dataclass(frozen=True)
class Job:
    prepare: Prepare
    params: Params
    unit: str
    timer: str
    duration: int | None
    own_kernels: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def of(cls, point: Point, timer: str = "auto") -> "Job":
        params, benchmark = dict(point.params), point.benchmark
        duration = params.pop("duration", None)
        timer = benchmark.timer(params) if timer == "auto" else timer
        return cls(benchmark.prepare, params, benchmark.unit, timer, duration, benchmark.own_kernels)


class Bench:
    """An open device."""

    def __init__(self, info: DeviceInfo) -> None:
        # Before the driver starts threads or touches memory, so that both stay on the GPU's NUMA node.
        os.sched_setaffinity(0, host.cpus_near(info.numa_node))
        with host.spreading_new_threads() if info.is_cpu else nullcontext():
            self.device = backends.open_device(info)
        self.sensors = Sensors.of(info)
        self.last_busy = -REST_SECONDS

    def measure(self, job: Job) -> Row:
        row: Row = {"compiler_version": self.device.compiler_version}
        self.device.begin_point(job.timer)
        self.device.own_kernels = job.own_kernels
        try:
            with self.device.scope():
                self._fill_in(row, job)
        except PointError as error:
            return row | {"status": error.status, "reason": str(error)}
        return row | {"status": Status.OK, "value": median(row["samples"])}

    def _fill_in(self, row: Row, job: Job) -> None:
        self._require_no_other_job(row)
        trial = job.prepare(self.device, **job.params)
        row.update(hardware_limit=trial.limit, launch_shape=trial.shape, blas_version=trial.blas_version)
        loop = Loop(self.device, trial, job.unit, job.timer)
        rested = time.monotonic() - self.last_busy > REST_SECONDS
        loop.warm_up(WAKE_SECONDS if rested else 0, soak=bool(job.duration))
        self._require_no_other_job(row)
        if job.duration:
            row["trace"] = loop.soak(job.duration, lambda: self._load(row))
        else:
            loop.sample()
        if self.sensors:
            row.update(self.sensors.everything())
        self.last_busy = time.monotonic()
        if values := loop.values():
            row.update(samples=values, noise_pct=noise_pct(values))
        self._require_no_other_job(row)
        try:
            loop.verify()
        except Implausible:
            self._require_no_other_job(row)  # a job that has just started upsets the check of the clock
            raise
        if trial.phases:
            row["phases_us"] = loop.phases_us()
            self._require_no_other_job(row)

    def _load(self, row: Row) -> Row:
        self._require_no_other_job(row)
        return self.sensors.load() if self.sensors else {}

    def _require_no_other_job(self, row: Row) -> None:
        # Counted, not matched by id: in a container NVML gives the host's process ids.
        if self.sensors and (jobs := self.sensors.jobs()):
            row["other_processes"] = jobs - 1
            if jobs > 1:
                raise Disturbed(describe_jobs(jobs - 1))


_bench: Bench


def open_bench(info: DeviceInfo) -> None:
    global _bench
    _bench = Bench(info)
    gc.freeze()
    gc.disable()  # a collection must not land in a sample, so each point ends with one


def prove_alive() -> None:
    """Do the least work that can be checked."""
    with _bench.device.scope():
        pattern = Pattern.random()
        pattern.check(_bench.device, pattern.buffer(_bench.device, 4))


def measure(job: Job) -> Row:
    row = _bench.measure(job)
    gc.collect()
    return row
