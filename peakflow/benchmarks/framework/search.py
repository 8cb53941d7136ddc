"""A short search among ways to do one job. The choice is cached, so it holds from run to run."""

import time
from collections.abc import Callable, Sequence
from statistics import median_low
from typing import TypeVar

from peakflow.backends.device import Device, Launch
from peakflow.system.cache import cached, forget

T = TypeVar("T")

SECONDS_EACH = 0.04


def fastest(
    device: Device, job: object, candidates: Sequence[T], prepare: Callable[[T], Launch], before: Launch = lambda: None
) -> T:
    """`job` and the candidates are told apart by their `repr`. Buffers made by `prepare` are released.

    `before` is called once, and only if there is a search to do.
    """

    def seconds(candidate: T) -> float:
        with device.scope():
            launch = prepare(candidate)
            launch()
            device.finish()
            times: list[float] = []
            end = time.perf_counter() + SECONDS_EACH
            while len(times) < 2 or time.perf_counter() < end:
                start = time.perf_counter()
                launch()
                device.finish()
                times.append(time.perf_counter() - start)
        return median_low(times)  # as a reading is: the lowest would favour a way that is erratic

    def search() -> bytes:
        device.searches.append(key)
        before()
        return str(candidates.index(min(candidates, key=seconds))).encode()

    if len(candidates) == 1:
        return candidates[0]
    info = device.info
    key = repr((info.name, info.compute_units, info.backend, info.platform, info.driver, job, candidates))
    return candidates[int(cached("search", key, search))]


def forget_searches(device: Device) -> None:
    """Those of the present point. A choice made beside other work would slow every later run."""
    for key in device.searches:
        forget("search", key)
