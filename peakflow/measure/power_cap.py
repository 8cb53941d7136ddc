"""Keeps a power cap that earlier work has left behind from lowering a reading.

A GPU lowers its clock some time after it has drawn too much, and raises it later still. Its sensors say so later again.
"""

import time
from collections.abc import Callable

from peakflow.lake.schema import Row
from peakflow.measure.loop import Loop

CAPPED_CLOCK, RECOVER_SECONDS = 0.97, 0.3
LONG_SECONDS = 0.04  # of samples at full load, after which an H100 was 4% slower with no sign of it in its sensors


def is_left_by(part: str | None, loop: Loop) -> bool:
    """Whether a point may leave a cap that is too new to be seen."""
    is_long = sum(sample.seconds for sample in loop.samples) > LONG_SECONDS
    return is_long and part in ("cores", "tensor") and not loop.device.info.is_cpu


def sample_rested(loop: Loop, read_sensors: Callable[[], Row], is_likely: bool) -> None:
    """The card rests once if a cap is likely, or shows before or after the samples."""
    before, highest = read_sensors(), loop.device.info.board.max_clock_mhz
    if not (is_likely or _is_capped(before, highest)):
        loop.sample()
        after = read_sensors()
        has_fallen = not after.get("throttle_reasons") and _is_below(after, before.get("clock_mhz"))
        if not (has_fallen or _is_capped(after, highest)):
            return
    time.sleep(RECOVER_SECONDS)
    loop.sample()


def _is_capped(now: Row, highest_mhz: int | None) -> bool:
    return _is_below(now, highest_mhz) and "power_cap" in (now.get("throttle_reasons") or [])


def _is_below(now: Row, clock_mhz: int | None) -> bool:
    return bool(clock_mhz and (now.get("clock_mhz") or clock_mhz) < CAPPED_CLOCK * clock_mhz)
