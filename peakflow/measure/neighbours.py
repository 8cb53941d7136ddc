"""Whether someone else is using a GPU. It asks drivers, so only children call it."""

import time

from peakflow.backends.info import DeviceInfo
from peakflow.devices.telemetry import sensors_at
from peakflow.devices.telemetry.sensors import Sensors

IDLE_PERCENT = 10  # a desktop at rest stays below it
POLL_SECONDS = 0.2


def wait_until_free(info: DeviceInfo, seconds: float) -> str | None:
    """Wait at most so long for the GPU to be free, before it is opened. If it is not, say what occupies it."""
    sensors, end = sensors_at(info.pci_address, info.board, info.uuid), time.monotonic() + seconds
    while (occupant := _occupant(sensors)) and time.monotonic() < end:
        time.sleep(POLL_SECONDS)
    return occupant


def _occupant(sensors: Sensors) -> str | None:
    # A job counts even between its kernels, since it may need the memory. One in another container shows only as load.
    if jobs := sensors.jobs():
        return describe_jobs(jobs)
    load = sensors.utilization()
    return f"the GPU is under {load}% load from something else" if load and load > IDLE_PERCENT else None


def describe_jobs(count: int) -> str:
    return f"{count} other {'process is' if count == 1 else 'processes are'} computing on the GPU"
