"""Finding devices and measuring them."""

from collections.abc import Callable

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from peakflow.backends.info import DeviceInfo
from peakflow.devices.discovery import Inventory
from peakflow.lake.schema import TROUBLE
from peakflow.measure.run import Run
from peakflow.tasks.deployed import tell


@task(name="discover", cache_policy=NO_CACHE)
def discover_devices(find: Callable[[], Inventory]) -> Inventory:
    inventory = find()
    for problem in inventory.problems:
        get_run_logger().warning("%s", problem)
    return inventory


# A task is a device, not a point: the server's work on each task would land in the next measurement.
@task(name="measure", task_run_name="measure {device.index} {device.backend}", cache_policy=NO_CACHE)
def measure_device(run: Run, device: DeviceInfo) -> None:
    for row in run.measure(device, tell=tell):
        if row["status"] in TROUBLE:
            get_run_logger().warning("%s %s: %s: %s", row["benchmark"], row["params"], row["status"], row["reason"])
