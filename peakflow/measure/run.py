"""A run: a sweep's points on a machine's devices, from the plan to the spool."""

import math
import os
import platform
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from threading import Lock

from peakflow import __version__
from peakflow.backends.info import Board, DeviceInfo
from peakflow.benchmarks.framework.axes import TOGETHER
from peakflow.benchmarks.framework.versions import version_on
from peakflow.devices.discovery import Inventory
from peakflow.display.naming import grouped
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, UsageError
from peakflow.lake.location import Lake
from peakflow.lake.parts import parts_of
from peakflow.lake.publish import Publication, prepare_lake
from peakflow.lake.schema import DISCOVERY_BENCHMARK, TROUBLE, Row, Status
from peakflow.lake.spool import UNFINISHED, Spool
from peakflow.measure.cards import Cards, measure_card
from peakflow.measure.child import Job
from peakflow.measure.counting import Counting
from peakflow.measure.lock import Tell, machine_lock
from peakflow.measure.plan import Batch, batches_of, in_order
from peakflow.measure.supervisor import USUAL, Patience
from peakflow.measure.turns import Turns
from peakflow.sweeps.points import Point, Sweep
from peakflow.system import host
from peakflow.units import RATES

PLAN_COLUMNS = ("machine", "device", "device_id", "backend", "platform", "benchmark", "params", "unit", "timer")
RESULT_COLUMNS = ("run_id", *PLAN_COLUMNS, "value", "noise_pct", "hardware_limit", "status", "reason")
_NEEDS_OTHER_CARDS = {"status": Status.UNSUPPORTED, "reason": "this takes two cards or more"}


def listed(given: Iterable[str | int] | str | int | None) -> list[str]:
    """`only` and `device` take a list, one text, or one number."""
    return [str(given)] if isinstance(given, str | int) else [str(item) for item in given or []]


def prepare(inventory: Inventory, lake: Lake | None) -> None:
    """Tell the user of broken drivers, and create a new lake. A lake that is away does not stop the run."""
    for problem in inventory.problems:
        notify(str(problem))
    try:
        if lake and prepare_lake(lake):
            notify(f"created the lake {lake.url}")  # it may be a typing mistake
    except UsageError:
        raise
    except PeakflowError as error:
        notify(f"{error}; the results will wait in the spool")


class Run:
    """`rows` has a row for each point. A row has no status until its point is measured."""

    def __init__(
        self,
        sweep: Sweep,
        inventory: Inventory,
        timer: str = "auto",
        on_progress: Callable[["Run"], None] = lambda _: None,
        one_at_a_time: bool = False,
    ) -> None:
        """`on_progress` is called when the spool begins and after each point, so never while the host is timed."""
        now = datetime.now(UTC)
        self.run_id = f"{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"
        self.inventory, self.devices = inventory, inventory.devices
        self.publications: list[Publication] = []  # for the code that publishes the run to fill in
        self._on_progress = on_progress
        shared = {
            "run_id": self.run_id,
            "measured_at": now.isoformat(),
            "machine": inventory.machine,
            "sweep": sweep.name,
            "job_id": os.environ.get("SLURM_JOB_ID"),
            "source": "peakflow",
            "source_version": __version__,
            "host_cpu": host.cpu_model(),
            "host_kernel": platform.release(),
        }
        planned = [(device, point, Job.of(point, timer)) for device in self.devices for point in sweep.points(device)]
        self.rows: list[Row] = [
            shared | _device_columns(device) | _point_columns(point, job, device) for device, point, job in planned
        ]
        self.batches = self._plan(planned, one_at_a_time)
        self.cards = list({device.device_id: device for device in self.devices}.values())
        self._spool: Spool | None = None
        self._working: Cards | None = None
        self._counting: Counting | None = None
        self._recording = Lock()
        self.rows += [
            shared
            | {"device": gpu.name, "device_id": gpu.device_id, "pci_address": gpu.pci_address, "device_kind": "gpu"}
            | _board_columns(gpu.board)
            | {"benchmark": DISCOVERY_BENCHMARK, "params": {}, "status": Status.FAILED, "reason": gpu.reason}
            for gpu in (*inventory.dead, *inventory.absent())
        ]

    def _plan(self, planned: list[tuple[DeviceInfo, Point, Job]], one_at_a_time: bool) -> list[Batch]:
        backends = list(dict.fromkeys((device.backend, device.platform) for device in self.devices))
        jobs: dict[DeviceInfo, dict[int, Job]] = {device: {} for device in self.devices}
        for index, ((device, _, job), part) in enumerate(zip(planned, parts_of(self.rows), strict=True)):
            if job.is_together and sum(one.platform == device.platform for one in self.devices) < 2:
                self.rows[index] |= _NEEDS_OTHER_CARDS
            else:
                jobs[device][index] = replace(job, part=part)
        return [
            batch
            for device, own in jobs.items()
            for batch in batches_of(device, own, backends.index((device.backend, device.platform)), one_at_a_time)
        ]

    @contextmanager
    def spooled(self, lake: Lake, has_lock: bool = False) -> Iterator[None]:
        """Hold the machine and a spool for the lake. Points that are not measured inside end as interrupted."""
        with ExitStack() as stack:
            stack.enter_context(nullcontext() if has_lock else machine_lock())
            with self._recording:  # The spool begins with what has been measured since `start`.
                self._spool = stack.enter_context(Spool.begin(lake, self.run_id, self.rows))
                self._on_progress(self)
            stack.callback(self.stop)
            self._begin_counting()
            yield

    def start(self, patience: Patience = USUAL, tell: Tell = notify) -> None:
        """Begin on all cards with what a busy host cannot disturb. The caller holds the machine, and must `stop`."""
        self._begin_counting()
        if not self._working:
            cards = grouped(self.batches, lambda batch: batch.device.device_id)
            self._working = Cards(list(cards.values()), patience, tell, self._record)

    def measure_all(self, patience: Patience = USUAL, tell: Tell = notify) -> None:
        """All cards, at once where they cannot disturb each other. After `start`, several threads may call it."""
        self.start(patience, tell)
        if self._working:
            self._working.finish()

    def stop(self) -> None:
        if self._working:
            self._working.stop()
        self.end_counting()

    def end_counting(self, seconds: float = math.inf) -> None:
        """Read the cards' counters for the last time, and wait at most so long for them."""
        if self._counting:
            self._counting.stop(seconds)

    def _begin_counting(self) -> None:
        cards = {card.pci_address: card.board for card in self.inventory.all() if card.pci_address}
        self._counting = self._counting or Counting(cards, self._record_counters)

    def _record_counters(self, pci_address: str, columns: Row) -> None:
        # Instances of MIG share an address, and each gets its card's counters.
        firsts = {
            row["device_id"]: at
            for at, row in reversed(list(enumerate(self.rows)))
            if row["pci_address"] == pci_address
        }
        for index in firsts.values():
            self._update(index, columns)

    def measure(self, device: DeviceInfo, patience: Patience = USUAL, tell: Tell = notify) -> list[Row]:
        """One device by itself, so without the points for which all cards work together."""
        batches = []
        for batch in (batch for batch in self.batches if batch.device == device):
            for index, job in batch.jobs.items():
                if job.is_together:
                    self._record(index, job, dict(_NEEDS_OTHER_CARDS))
            if jobs := {index: job for index, job in batch.jobs.items() if not job.is_together}:
                batches.append(replace(batch, jobs=jobs))
        if batches:
            measure_card(batches, Turns().seats[0], patience, tell, self._record)
        return [row for row in self.rows_of(device) if row.get("platform") == device.platform]

    def rows_of(self, card: DeviceInfo) -> list[Row]:
        return [row for row in self.rows if row["device_id"] == card.device_id]

    def rows_to_come(self, card: DeviceInfo) -> list[Row]:
        """In the order in which they are measured."""
        batches = in_order([batch for batch in self.batches if batch.device.device_id == card.device_id])
        return [self.rows[index] for batch in batches for index in batch.jobs if "status" not in self.rows[index]]

    def _record(self, index: int, job: Job, outcome: Row) -> None:
        outcome["measured_at"] = datetime.now(UTC).isoformat()
        if outcome["status"] == Status.OK and job.is_together:  # With a card fewer, it is another reading.
            outcome["params"] = self.rows[index]["params"] | {TOGETHER.name: str(outcome["cards_working"])}
        self._update(index, outcome)
        with self._recording:
            if self._spool:
                self._on_progress(self)

    def _update(self, index: int, columns: Row) -> None:
        with self._recording:
            if self._spool:
                self._spool.record(index, columns)
            self.rows[index] = self.rows[index] | columns

    def results(self, why_unfinished: str = UNFINISHED["reason"]) -> list[Row]:
        """The rows as users see them: each has a status, and each that is not ok has a reason."""
        return [row if "status" in row else row | UNFINISHED | {"reason": why_unfinished} for row in self.rows]

    def faults(self, publications: list[Publication]) -> list[str]:
        """What went wrong that no row shows."""
        faults = [self.inventory.shortfall] if self.inventory.shortfall else []
        if any(publication.error and publication.run_id == self.run_id for publication in publications):
            faults.append("the results are not in the lake yet; they wait in the spool")
        return faults

    def require_success(self, publications: list[Publication]) -> None:
        """Raise unless the run is in its lake, has a value, and has no failed point."""
        faults, statuses = self.faults(publications), Counter(row["status"] for row in self.rows)
        if failures := [f"{number} {status}" for status, number in statuses.items() if status in TROUBLE]:
            faults.append(f"of {len(self.rows)} points: {', '.join(failures)}")
        if faults:
            raise PeakflowError("; ".join(faults))
        if not statuses[Status.OK]:
            raise PeakflowError("nothing was measured: every point is unsupported here")


def _point_columns(point: Point, job: Job, device: DeviceInfo) -> Row:
    return {
        "benchmark": point.benchmark.name,
        "params": point.spelled(),
        "unit": job.unit,
        "higher_is_better": job.unit in RATES,
        "timer": job.timer,
        "method": version_on(device, point.benchmark.versions),
        "tuning_axes": [name for name, axis in point.benchmark.axes.items() if axis.is_tuning] or None,
        "part": point.benchmark.part,
    }


def _device_columns(device: DeviceInfo) -> Row:
    return {
        "device": device.name,
        "device_id": device.device_id,
        "device_kind": device.kind,
        "backend": device.backend,
        "platform": device.platform,
        "driver": device.driver,
        "compute_units": device.compute_units,
        "memory_bytes": device.memory_bytes,
        "pci_address": device.pci_address,
        "numa_node": device.numa_node,
        "pcie_slot_width": device.slot_width,
    } | _board_columns(device.board)


def _board_columns(board: Board) -> Row:
    return {name: getattr(board, name) for name in ("serial", "vbios", "part_number", "power_limit_w", "ecc", "mig")}
