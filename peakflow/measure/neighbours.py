"""Whether someone else is using a GPU. It asks drivers, so only children call it."""

import time

from peakflow.backends.info import DeviceInfo
from peakflow.devices import bus
from peakflow.devices.telemetry.nvidia import Sensors

IDLE_PERCENT = 10  # a desktop at rest stays below it
POLL_SECONDS = 0.2


def wait_until_free(info: DeviceInfo, seconds: float) -> str | None:
    """Wait at most so long for the GPU to be free, before it is opened. If it is not, say what occupies it."""
    sensors, end = Sensors.of(info), time.monotonic() + seconds
    while (occupant := _occupant(info, sensors)) and time.monotonic() < end:
        time.sleep(POLL_SECONDS)
    return occupant


def _occupant(info: DeviceInfo, sensors: Sensors | None) -> str | None:
    # A job counts even between its kernels, since it may need the memory. One in another container shows only as load.
    if sensors and (jobs := sensors.jobs()):
        return describe_jobs(jobs)
    load = sensors.utilization() if sensors else bus.read_number(info.pci_address, "gpu_busy_percent")  # AMD
    return f"the GPU is under {load}% load from something else" if load and load > IDLE_PERCENT else None


def describe_jobs(count: int) -> str:
    return f"{count} other {'process is' if count == 1 else 'processes are'} computing on the GPU"
