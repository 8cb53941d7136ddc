"""How much of the host other programs took while a point was sampled."""

import os
import time
from pathlib import Path

import psutil

from peakflow.lake.schema import Row
from peakflow.system.host import read_text

MOST_WAIT_PCT = 10.0


def is_crowded(row: Row) -> bool:
    return os.environ.get("PEAKFLOW_SHARED_CPUS") != "1" and (row.get("cpu_wait_pct") or 0) > MOST_WAIT_PCT


class HostLoad:
    def __init__(self) -> None:
        self._before = _counts()

    def since(self) -> Row:
        seconds, busy, own, ran, waited = (now - then for now, then in zip(_counts(), self._before, strict=True))
        # The kernel counts busy time in steps of 10 ms, but a thread's waits for a core in nanoseconds.
        return {
            "host_load": round(max(busy - own, 0) / seconds, 1),
            "cpu_wait_pct": round(100 * max(waited, 0) / (ran + waited), 1) if ran > 0 else None,
        }


def _counts() -> tuple[float, ...]:
    times = psutil.cpu_times()
    threads = [text.split() for path in Path("/proc/self/task").iterdir() if (text := read_text(path / "schedstat"))]
    ran, waited = (sum(int(thread[column]) for thread in threads) for column in (0, 1))
    busy = times.user + times.nice + times.system + times.irq + times.softirq
    return time.monotonic(), busy, time.process_time(), ran, waited
