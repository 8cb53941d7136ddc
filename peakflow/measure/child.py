"""What runs inside a device's child process."""

import gc
import os
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from peakflow import backends
from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks.framework.axes import TOGETHER, Params
from peakflow.benchmarks.framework.definition import Prepare
from peakflow.benchmarks.framework.pattern import Pattern
from peakflow.benchmarks.framework.search import forget_searches
from peakflow.devices.telemetry import sensors_at
from peakflow.lake.schema import Row, Status
from peakflow.measure import power_cap, rotation
from peakflow.measure.host_load import HostLoad, is_crowded
from peakflow.measure.loop import Loop, noise_pct
from peakflow.measure.neighbours import describe_jobs
from peakflow.measure.turns import Mode, Step
from peakflow.outcomes import Busy, Disturbed, Implausible, Impossible, PointError
from peakflow.sweeps.points import Point
from peakflow.system import host

# A device that has rested this long may have dropped its clocks, and gets this long to raise them.
REST_SECONDS, WAKE_SECONDS = 1.0, 0.2
_BY_ITSELF = Step((0, 0), Mode.ALONE)


@dataclass(frozen=True)
class Job:
    prepare: Prepare
    params: Params
    unit: str
    timer: str
    duration: int | None
    own_kernels: Mapping[str, Path] = field(default_factory=dict)
    kernels: tuple[str, ...] = ()  # of a built-in benchmark
    part: str | None = None
    is_together: bool = False
    opens_other_cards: bool = False
    size: int | None = None  # of a benchmark that may be sampled in rotation
    step: Step = _BY_ITSELF
    group: int | None = None  # Jobs in a row that have the same are sampled in rotation.

    @classmethod
    def of(cls, point: Point, timer: str = "auto") -> "Job":
        params, benchmark = dict(point.params), point.benchmark
        duration = params.pop("duration", None)
        is_together = benchmark.axes.get(TOGETHER.name) is TOGETHER and bool(params.pop(TOGETHER.name, None))
        timer = benchmark.timer(params) if timer == "auto" else timer
        job = cls(benchmark.prepare, params, benchmark.unit, timer, duration, benchmark.own_kernels)
        if benchmark.digest:  # A user's code runs only as a point.
            return job
        kernels = tuple(map(str, benchmark.kernels))
        size = params["size"] if benchmark.name in rotation.BENCHMARKS else None
        return replace(job, kernels=kernels, size=size, is_together=is_together, opens_other_cards="peer" in params)


class Start(NamedTuple):
    """When all cards begin to work together, by `time.monotonic`."""

    at: float
    sample_seconds: float  # of the slowest card, by itself
    cards: int


class Bench:
    """An open device."""

    def __init__(self, info: DeviceInfo) -> None:
        with host.spreading_new_threads() if info.is_cpu else nullcontext():
            self.device = backends.open_device(info)
        self.sensors = sensors_at(info.pci_address, info.board, info.uuid)
        self.last_busy = -REST_SECONDS
        self.clock_lag: float | None = None
        self._may_be_capped = False

    def measure(self, job: Job) -> Generator[Row, Start, Row]:
        """A job for all cards together yields once, when it is ready to start."""
        row = self._begin(job)
        with self._recording_errors(row), self.device.scope():
            yield from self._fill_in(row, job)
        return _with_status(row)

    def measure_group(self, jobs: Sequence[Job]) -> Iterator[list[Row]]:
        """First gives all rows, once they are sampled. Then checks and gives each that has no status yet."""
        rows, ready = [self._begin(job) for job in jobs], []
        with self.device.scope():
            for row, job in zip(rows, jobs, strict=True):
                with self._recording_errors(row):
                    ready.append((row, job, self._prepare(row, job)))
                self.device.keep_host_memory()
            load = HostLoad()
            try:
                rotation.sample([loop for _, _, loop in ready], partial(self._require_no_other_job, {}))
            except Disturbed as error:
                for row, _, _ in ready:
                    row.update(status=error.status, reason=str(error))
                ready.clear()
            conditions = load.since() | self.sensors.everything()
            yield rows
            for row, job, loop in ready:
                with self._recording_errors(row):
                    self._verify(row, job, loop, conditions)
                yield [_with_status(row)]

    def _begin(self, job: Job) -> Row:
        self.device.begin_point(job.timer)
        self.device.own_kernels = job.own_kernels
        return {"compiler_version": self.device.compiler_version}

    @contextmanager
    def _recording_errors(self, row: Row) -> Iterator[None]:
        try:
            yield
        except PointError as error:
            if isinstance(error, Disturbed):
                forget_searches(self.device)
            row.update(status=error.status, reason=str(error))

    def _prepare(self, row: Row, job: Job) -> Loop:
        self._require_no_other_job(row)
        wiped_at = self.device.wiped_at
        trial = job.prepare(self.device, **job.params)
        row.update(hardware_limit=trial.limit, launch_shape=trial.shape, blas_version=trial.blas_version)
        row["tested_bytes"] = trial.tested_bytes
        loop = Loop(self.device, trial, job.unit, job.timer, is_host_bound=job.part == "host")
        rested = time.monotonic() - self.last_busy > REST_SECONDS
        loop.warm_up(max(WAKE_SECONDS * rested, wiped_at - time.monotonic()), soak=bool(job.duration))
        self.last_busy = time.monotonic()
        self._require_no_other_job(row)
        return loop

    def _fill_in(self, row: Row, job: Job) -> Generator[Row, Start, None]:
        loop = self._prepare(row, job)
        if job.is_together:
            start = yield {"sample_seconds": loop.get_ready()}
            if start.cards < 2:
                raise Busy("no other card was free to work at the same time")
            row["cards_working"] = start.cards
        load = HostLoad()
        if job.duration:
            row["trace"] = loop.soak(job.duration, lambda: self._load(row))
        elif job.is_together:
            loop.sample_together(*start)
        elif job.part == "tensor" or self.device.searches:
            power_cap.sample_rested(loop, self.sensors.load, self._may_be_capped)
        else:
            loop.sample()
        self._verify(row, job, loop, load.since() | self.sensors.everything())

    def _verify(self, row: Row, job: Job, loop: Loop, conditions: Row) -> None:
        row.update(conditions)
        self._may_be_capped = power_cap.is_left_by(job.part, loop)
        self.last_busy = time.monotonic()
        if values := loop.values():
            row.update(samples=values, noise_pct=noise_pct(values))
        self._require_no_other_job(row)
        try:
            self.clock_lag = loop.verify(self.clock_lag)
        except Impossible:
            raise
        except Implausible:
            self._require_no_other_job(row)  # a job that has just started upsets the check of the clock
            self._require_free_cpus(row, job)
            raise
        self._require_free_cpus(row, job)
        if loop.trial.phases:
            row["phases_us"] = loop.phases_us()
            self._require_no_other_job(row)

    def _require_free_cpus(self, row: Row, job: Job) -> None:
        if (self.device.info.is_cpu or job.part == "host") and is_crowded(row):
            raise Disturbed(f"other programs kept it waiting for a core, {row['cpu_wait_pct']:.0f}% of the time")

    def _load(self, row: Row) -> Row:
        self._require_no_other_job(row)
        return self.sensors.load()

    def _require_no_other_job(self, row: Row) -> None:
        # Counted, not matched by id: in a container NVML gives the host's process ids.
        if jobs := self.sensors.jobs():
            row["other_processes"] = jobs - 1
            if jobs > 1:
                raise Disturbed(describe_jobs(jobs - 1))


def _with_status(row: Row) -> Row:
    return row if "status" in row else row | {"status": Status.OK, "value": median(row["samples"])}


_bench: Bench
_point: Generator[Row, Start, Row]
_group: Iterator[list[Row]]


def load(info: DeviceInfo) -> None:
    # Before the driver starts threads or touches memory, so that both stay on the GPU's NUMA node.
    os.sched_setaffinity(0, host.cpus_near(info.numa_node))
    if not info.is_cpu:  # whose driver starts its threads as the device is opened
        backends.load(info)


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
    """The outcome. For a job of all cards together it may be a row with no status yet, and then `go` must follow."""
    global _point
    _point = _bench.measure(job)
    return _resume(partial(next, _point))


def go(at: float, sample_seconds: float, cards: int) -> Row:
    return _resume(partial(_point.send, Start(at, sample_seconds, cards)))


def _resume(go_on: Callable[[], Row]) -> Row:
    try:
        return go_on()
    except StopIteration as end:
        gc.collect()
        return dict(end.value)


def sample_group(jobs: Sequence[Job]) -> list[Row]:
    """For jobs with one timer. `check_next` must follow for each row that has no status, and once more."""
    global _group
    _group = _bench.measure_group(jobs)
    return next(_group)


def check_next() -> Row | None:
    for (row,) in _group:
        return row
    gc.collect()
    return None
