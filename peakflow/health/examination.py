"""Measures a node, judges it, and measures its suspects again."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from peakflow.devices import bus
from peakflow.devices.discovery import ABSENT, Inventory, discover
from peakflow.display.naming import grouped
from peakflow.errors import PeakflowError
from peakflow.health.verdict import Answer, Problem, Verdict
from peakflow.lake.schema import Row, Status
from peakflow.measure.lock import machine_lock
from peakflow.measure.supervisor import Patience
from peakflow.system.threads import in_background, wait_until

if TYPE_CHECKING:
    from peakflow.health.judging import Judge
    from peakflow.health.problems import Round

# Every point takes under a second. A job that has just ended shows as load for up to a second more.
PATIENCE = Patience(point=8, opening=8, for_others=1, for_cpus=0, outlasts_a_hang=False)
_JUDGING_SECONDS = 1.5
_ROUND_SECONDS = 12  # Of the time, a wait for the lock leaves so much, which is enough for eight cards.


@dataclass(frozen=True)
class Request:
    devices: Sequence[str]
    gpus: int
    burn: int
    machine: str | None
    end: float  # by `time.monotonic`


class Examination:
    """`verdict` is always the best answer so far, so that another thread can give it when the time is up."""

    def __init__(self, request: Request, publish: Callable[[Inventory, list[Row]], None]) -> None:
        self._request, self._publish = request, publish
        self._last_moment = request.end - _JUDGING_SECONDS
        self._measuring: Future[None] | None = None
        self.verdict = Verdict(request.machine or "", [Problem(Answer.UNKNOWN, "the time ran out")])

    def run(self) -> None:
        with ExitStack() as stack:
            if not wait_until(lambda: _take_lock(stack), self._request.end - self._request.burn - _ROUND_SECONDS):
                problem = Problem(Answer.UNKNOWN, "another peakflow run is measuring this machine")
                self.verdict = replace(self.verdict, problems=[problem])
                return
            # Drivers take a second to answer, and these take nearly as long to load.
            judge = in_background(lambda: import_module("peakflow.health.judging").Judge())
            try:
                self._examine(self._find_devices(), judge)
            finally:
                self._wait_for_children()

    def _find_devices(self) -> Inventory:
        request = self._request
        # Where CUDA has every card, an OpenCL driver could only cost time.
        inventory = None if request.devices or not find_spec("pycuda") else self._discover(with_opencl=False)
        if (
            not inventory
            or not (inventory.devices or inventory.dead)
            or any(not gpu.is_broken for gpu in inventory.dead)
        ):
            inventory = self._discover(with_opencl=True)
        chosen = inventory.select(request.devices)
        # A card needs one back end, and only CUDA reaches the tensor cores.
        cards = grouped(chosen.devices, lambda device: device.device_id).values()
        devices = [min(ways, key=lambda device: device.backend != "cuda") for ways in cards]
        if any(device.compute_capability and not device.board.uuid for device in devices):
            raise PeakflowError("NVML does not answer, so neither the cards' jobs nor their error counters can be seen")
        is_stand_in = chosen.dead and not request.devices
        return replace(chosen, devices=[device for device in devices if not (is_stand_in and device.is_cpu)])

    def _discover(self, with_opencl: bool) -> Inventory:
        inventory = discover(self._request.machine, self._last_moment - 2 - time.monotonic(), with_opencl)
        if inventory.was_cut_short and (inventory.dead or not inventory.devices):
            raise PeakflowError("the time ran out while the drivers were listing the cards")
        return inventory.expecting(self._request.gpus)

    def _examine(self, inventory: Inventory, judge: "Future[Judge]") -> None:
        from peakflow.health.problems import BURN, Round

        rows = self._measure(inventory, self._request.burn)
        first = Round(rows, judge.result().findings(rows) if rows else [])
        self._conclude(inventory, first, None)
        if suspects := [device for device in inventory.devices if device.device_id in first.suspects()]:
            self._wait_for_children(seconds=2)
            again = self._measure(replace(inventory, devices=suspects, dead=[], shortfall=None), burn=0)
            ids = {device.device_id for device in suspects}
            rows = [row for row in rows if row["device_id"] not in ids or row["benchmark"] == BURN] + again
            self._conclude(inventory, first, Round(rows, judge.result().findings(rows)))

    def _measure(self, inventory: Inventory, burn: int) -> list[Row]:
        from peakflow.benchmarks import catalogue
        from peakflow.measure.run import Run
        from peakflow.sweeps.points import Point
        from peakflow.sweeps.reader import load_sweep

        sweep = load_sweep("health")
        burning = [Point(catalogue()["burn"], {"duration": burn})] * bool(burn)
        run = Run(replace(sweep, requests=sweep.requests + burning), inventory)
        run.start(PATIENCE, tell=lambda _: None)
        self._measuring = measuring = in_background(run.measure_all)

        def is_done(statuses: list[str | None]) -> bool:
            return all(statuses) or Status.TIMEOUT in statuses  # A child that hangs in the driver may never end.

        def all_done() -> bool:
            return all(is_done([row.get("status") for row in run.rows_of(card)]) for card in run.cards)

        is_in_time = wait_until(lambda: measuring.done() or all_done(), self._last_moment)
        run.end_counting(self._request.end - _JUDGING_SECONDS / 2 - time.monotonic())
        if measuring.done():
            measuring.result()
        elif not is_in_time:
            in_background(run.stop)
        rows = run.results("an earlier point hung" if is_in_time else "the time ran out")
        self._publish(inventory, rows)
        return [row for row in rows if row["device"] != ABSENT]

    def _conclude(self, inventory: Inventory, first: "Round", second: "Round | None") -> None:
        from peakflow.health.problems import problems

        rows = (second or first).rows
        idle = {row["pci_address"] for row in rows} - {
            row["pci_address"] for row in rows if row["status"] == Status.BUSY
        }
        found = problems(
            inventory, first, second, has_neighbours=any(gpu.pci_address not in idle for gpu in bus.scan())
        )
        numbers = {one.device_id: one.index for one in inventory.all() if one.index is not None}
        self.verdict = Verdict(inventory.machine, found, rows, numbers, [*inventory.problems, *_untested(rows)])

    def _wait_for_children(self, seconds: float = 1) -> None:
        """So that whatever comes next finds the cards free."""
        if measuring := self._measuring:
            wait_until(measuring.done, min(time.monotonic() + seconds, self._request.end))


def _take_lock(stack: ExitStack) -> bool:
    try:
        stack.enter_context(machine_lock(wait=False))
    except BlockingIOError:
        return False
    return True


def _untested(rows: list[Row]) -> list[str]:
    remarks = []
    for model, own in grouped((row for row in rows if row["status"] == Status.OK), lambda row: row["device"]).items():
        if len({row["device_id"] for row in own}) == 1 and not any(row["hardware_limit"] for row in own):
            remarks.append(f"the results of the {model} were checked, but its speed has no limit or sibling to meet")
    return remarks
