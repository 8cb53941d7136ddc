"""Feeds a device's points to a child, and replaces the child when a point breaks it or the GPU is taken."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple, TypeVar

from peakflow.backends.info import DeviceInfo
from peakflow.display.terminal import notify
from peakflow.lake.schema import Row, Status
from peakflow.measure import child
from peakflow.measure.group_try import TIMED, GroupTry
from peakflow.measure.host_load import busy_cores, is_crowded
from peakflow.measure.lock import Tell
from peakflow.measure.neighbours import wait_until_free
from peakflow.measure.turns import Mode, Seat, Step, Turns
from peakflow.outcomes import Busy, PointError
from peakflow.system.isolation import Child, ChildError, ChildTimeout

T = TypeVar("T")

DEADLINE_SECONDS = 120.0  # for a point, with its compilation and check
LINGER_SECONDS = 1.0  # our own last child takes a moment to leave a GPU
_LOOK_SECONDS = 0.25  # between two looks at whether a child is in the way. Most points end before the first.
_TRIES = 4  # of a point for which the cores were taken
_START_SECONDS = 0.02  # for all cards to hear that they are to start

# Idle BLAS threads spin, and would do so through the next timed region.
CHILD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "PYOPENCL_COMPILER_OUTPUT": "0"}
# A developer's settings would move readings under an unchanged method. `Child` removes those that are empty.
_UNSET = ("CUDA_LAUNCH_BLOCKING", "PYOPENCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND")
CHILD_ENVIRONMENT |= dict.fromkeys(_UNSET, "")
# A CPU's buffers come from malloc. Small pages stream a sixth slower, and distributions differ in their default.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}

# After these the context may be lost, or memory overwritten.
_ENDS_THE_CHILD = (Status.FAILED, Status.TIMEOUT, Status.DISTURBED, Status.WRONG, Status.INTERRUPTED)


class Patience(NamedTuple):
    """How many seconds a card's supervisor waits."""

    point: float = DEADLINE_SECONDS  # Compiling may always take up to `DEADLINE_SECONDS`.
    opening: float = DEADLINE_SECONDS
    for_others: float = 60.0  # to leave a GPU, over all of its points
    for_cpus: float = 2.0  # to come free, before the first point that needs the host
    outlasts_a_hang: bool = True  # Otherwise a card's first hang ends its other points too.


USUAL = Patience()


def start_child(device: DeviceInfo) -> Child:
    """A child that loads the device's driver meanwhile. Its first answer says whether it could."""
    process = Child(CHILD_ENVIRONMENT | (_HUGE_PAGES if device.is_cpu else {}) | dict(device.environment))
    process.send(child.load, device)
    return process


def measure_jobs(
    device: DeviceInfo, jobs: Sequence[child.Job], patience: Patience = USUAL, tell: Tell = notify
) -> Iterator[Row]:
    """With no other card to share the host with."""
    return Supervisor(Turns().seats[0], patience, tell).measure(device, jobs)


class Supervisor:
    """Of one card. Its children die with the thread that calls it."""

    def __init__(
        self, seat: Seat, patience: Patience, tell: Tell, once_free: Callable[[], None] = lambda: None
    ) -> None:
        """`once_free` is called each time that the card is about to be opened."""
        self._seat, self._patience, self._tell, self._once_free = seat, patience, tell, once_free
        self._wait_left = patience.for_others
        self._step = Step((0, 0), Mode.UNTIMED)
        self._gave_way = self._is_settled = False
        self._group = GroupTry()  # the latest

    def measure(self, device: DeviceInfo, jobs: Sequence[child.Job], started: Child | None = None) -> Iterator[Row]:
        """One outcome for each job, in order. The child rests while the caller handles each."""
        self._group = GroupTry()
        for place, outcome in enumerate(self._outcomes(device, jobs, started)):
            yield self._group.final(place, outcome)

    def _outcomes(self, device: DeviceInfo, jobs: Sequence[child.Job], started: Child | None) -> Iterator[Row]:
        waiting, has_hung = deque(jobs), False
        disturbed: Row | None = None  # the first try of the job that is next
        while waiting:
            if has_hung and not self._patience.outlasts_a_hang:
                yield from ({"status": Status.INTERRUPTED, "reason": "an earlier point hung"} for _ in waiting)
                return
            job = waiting[0]
            self._take(job.step if job.opens_other_cards else job.step._replace(mode=Mode.UNTIMED))
            with started or start_child(device) as process:
                started = None
                try:
                    self._open(process, device, has_hung)
                except PointError as error:
                    self._seat.leave()
                    reason = str(error) if isinstance(error, Busy) else f"cannot use the device: {error}"
                    yield disturbed or {"status": error.status, "reason": reason}
                    yield from ({"status": error.status, "reason": reason} for _ in range(len(waiting) - 1))
                    return
                while waiting:
                    place = len(jobs) - len(waiting)
                    if waiting[0].group is not None and place not in self._group.places:
                        self._try_group(process, device, waiting, place)
                        if has_hung := self._group.has_lost_child:
                            self._give_up(process)
                            break
                    outcome = self._group.outcomes.get(place) or self._measure(process, device, waiting[0])
                    if must_end := outcome["status"] in _ENDS_THE_CHILD and not _lacked_cpus(outcome):
                        self._give_up(process)
                    if outcome["status"] == Status.DISTURBED and must_end and not disturbed:
                        disturbed = outcome
                        break
                    disturbed, has_hung = None, outcome["status"] == Status.TIMEOUT
                    waiting.popleft()
                    yield outcome
                    if must_end:
                        break

    def _give_up(self, process: Child) -> None:
        process.freeze()  # Ending it may take long, and the others do not wait for that.
        self._seat.leave()

    def _open(self, process: Child, device: DeviceInfo, has_hung: bool) -> None:
        self._answer(process, DEADLINE_SECONDS)
        occupant = self._call(process, DEADLINE_SECONDS, wait_until_free, device, LINGER_SECONDS)
        if occupant and self._wait_left > 0:
            self._seat.leave()
            self._tell(f"device {device.index}: {occupant}; waiting up to {self._wait_left:.0f} s")
            end = time.monotonic() + self._wait_left
            process.send(wait_until_free, device, self._wait_left)
            occupant = self._answer(process, self._wait_left + DEADLINE_SECONDS, planned=math.inf)
            self._wait_left = end - time.monotonic()
            if not occupant:  # The turn may come much later, and the next job may have begun by then.
                self._take(self._step)
                occupant = self._call(process, DEADLINE_SECONDS, wait_until_free, device, 0)
        if occupant:
            raise Busy(f"{occupant}, and a wait of {self._patience.for_others:g} s did not free it")
        self._once_free()
        self._call(process, self._patience.opening, child.open_bench, device)
        if has_hung:  # if the device itself is stuck, hundreds of points would each wait for their deadline
            self._call(process, DEADLINE_SECONDS, child.prove_alive)
        self._is_settled = False

    def _begin(self, device: DeviceInfo, job: child.Job) -> None:
        self._take(job.step)
        if job.step.mode >= Mode.TOGETHER and not self._is_settled:
            self._is_settled = True
            _settle(device, self._patience.for_cpus)
        self._gave_way = False

    def _try_group(self, process: Child, device: DeviceInfo, waiting: Sequence[child.Job], place: int) -> None:
        self._begin(device, waiting[0])
        self._group = GroupTry(list(takewhile(lambda job: job.group == waiting[0].group, waiting)), place)
        self._group.run(lambda more, *call: self._call(process, self._patience.point + more, *call))
        if self._gave_way:
            self._group.forget_times()
        for outcome in self._group.outcomes.values():
            outcome["cards_working"] = self._seat.cards_working

    def _measure(self, process: Child, device: DeviceInfo, job: child.Job) -> Row:
        for tries in count(1):
            self._begin(device, job)
            try:
                outcome = self._try(process, job)
            except ChildError as error:
                outcome = {"status": error.status, "reason": str(error)}
                break
            if _lacked_cpus(outcome) and tries < _TRIES and not job.is_together and self._wait_for_cpus(device):
                continue
            # A point that was frozen on the way has no time to believe.
            if not (self._gave_way and outcome["status"] in TIMED):
                break
        return {"cards_working": self._seat.cards_working} | outcome

    def _wait_for_cpus(self, device: DeviceInfo) -> bool:
        began = time.monotonic()
        is_free = _settle(device, min(self._wait_left, 1))
        if not is_free and (left := self._wait_left - 1) > 0:
            self._tell(f"device {device.index}: other programs use the cores; waiting up to {left:.0f} s")
            while not is_free and time.monotonic() - began < self._wait_left:
                self._seat.require_running()
                is_free = _settle(device, 1)
        self._wait_left -= time.monotonic() - began
        return is_free

    def _try(self, process: Child, job: child.Job) -> Row:
        process.send(child.measure, job)
        outcome: Row = self._answer(process, self._patience.point + (job.duration or 0), job.duration or 0)
        if "status" in outcome:
            return outcome
        slowest = max(offers := self._seat.meet(outcome["sample_seconds"]))
        start = time.monotonic() + _START_SECONDS
        return self._call(process, self._patience.point + (job.duration or 0), child.go, start, slowest, len(offers))

    def _take(self, step: Step) -> None:
        self._step = step
        self._seat.take(step)

    def _call(self, process: Child, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        process.send(function, *arguments)
        answer: T = self._answer(process, seconds)
        return answer

    def _answer(self, process: Child, seconds: float, planned: float = 0) -> Any:
        """A child that keeps other cards waiting is frozen until they are done. Only its own time counts."""
        spent, allowed, latest = 0.0, seconds, max(seconds, DEADLINE_SECONDS)
        while not process.has_answered(look := min(_LOOK_SECONDS, allowed - spent)):
            spent += look
            if allowed < latest and process.is_compiling():
                allowed = min(allowed + look, latest)
            if spent >= allowed:
                # The time to compile is named only if it ran out, so that a point that hangs always has one reason.
                raise ChildTimeout(f"no answer within {latest if allowed == latest else seconds:g} s")
            if self._seat.is_in_the_way(spent - planned):
                self._gave_way = True
                process.freeze()
                self._seat.leave()
                self._seat.take(self._step)
                process.thaw()
        self._seat.require_running()
        return process.answer()


def _lacked_cpus(outcome: Row) -> bool:
    return outcome["status"] == Status.DISTURBED and not outcome.get("other_processes") and is_crowded(outcome)


def _settle(device: DeviceInfo, seconds: float) -> bool:
    """Wait for the CPUs that the measurement needs, and say if they came free."""
    cpus = len(os.sched_getaffinity(0))
    needed = cpus if device.is_cpu else min(2, cpus)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if cpus - busy_cores(0.1 if needed == cpus else 0.03) > needed - 0.3:
            return True
    return False
