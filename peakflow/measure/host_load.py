"""How much of the host other programs took while a point was sampled."""

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from peakflow.lake.schema import Row
from peakflow.system.host import read_text

MOST_WAIT_PCT = 10.0
_TICK_SECONDS = 0.01  # The kernel counts busy time in such steps, but a thread's waits for a core in nanoseconds.


def is_crowded(row: Row) -> bool:
    return os.environ.get("PEAKFLOW_SHARED_CPUS") != "1" and (row.get("cpu_wait_pct") or 0) > MOST_WAIT_PCT


class Seconds(NamedTuple):
    passed: float
    busy: float  # over all cores
    busy_on_ours: float  # over the cores that this process may use
    own: float
    ran: float  # by the threads that are alive, like `waited`
    waited: float


class HostLoad:
    def __init__(self) -> None:
        self._before = _counts()

    def since(self) -> Row:
        return load_of(Seconds(*(now - then for now, then in zip(_counts(), self._before, strict=True))))


def busy_cores(seconds: float) -> float:
    """How many of the cores that this process may use are busy during the next `seconds`."""
    before = _counts()
    time.sleep(seconds)
    after = _counts()
    return (after.busy_on_ours - before.busy_on_ours) / (after.passed - before.passed)


def load_of(spent: Seconds) -> Row:
    # A CPU driver's threads also wait for each other, up to 40% of the time for brief work. So a wait counts only as
    # far as other programs have run on those cores.
    kept_waiting = max(min(spent.waited, spent.busy_on_ours - spent.own - _TICK_SECONDS), 0)
    return {
        "host_load": round(max(spent.busy - spent.own, 0) / spent.passed, 1),
        "cpu_wait_pct": round(100 * kept_waiting / (spent.ran + kept_waiting), 1) if spent.ran > 0 else None,
    }


def _counts() -> Seconds:
    # psutil would number the cores anew if one is offline.
    lines = re.findall(r"^cpu(\d+) (\d+) (\d+) (\d+) \d+ \d+ (\d+) (\d+)", read_text(Path("/proc/stat")), re.M)
    busy = {int(cpu): sum(map(int, ticks)) * _TICK_SECONDS for cpu, *ticks in lines}
    on_ours = sum(busy.get(cpu, 0) for cpu in os.sched_getaffinity(0))
    threads = [text.split() for path in Path("/proc/self/task").iterdir() if (text := read_text(path / "schedstat"))]
    ran, waited = (1e-9 * sum(int(thread[column]) for thread in threads) for column in (0, 1))
    return Seconds(time.monotonic(), sum(busy.values()), on_ours, time.process_time(), ran, waited)
