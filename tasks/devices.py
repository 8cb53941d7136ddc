"""Finding devices and measuring them."""

from collections.abc import Callable
from contextlib import suppress
from threading import Barrier, BrokenBarrierError

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from peakflow.backends.info import DeviceInfo
from peakflow.devices.discovery import Inventory
from peakflow.lake.schema import TROUBLE
from peakflow.measure.run import Run
from peakflow.tasks.deployed import tell

_MOST_SECONDS_TO_BEGIN = 10


@task(name="discover", cache_policy=NO_CACHE)
def discover_devices(find: Callable[[], Inventory]) -> Inventory:
    inventory = find()
    for problem in inventory.problems:
        get_run_logger().warning("%s", problem)
    return inventory


def measure_cards(run: Run) -> None:
    """A task for each card. They begin and end together, or the server's work on one would disturb the others."""
    run.start(tell=tell)
    all_begun = Barrier(len(run.cards) or 1)
    try:
        for future in [measure_card.submit(run, card, all_begun) for card in run.cards]:
            future.result()
    finally:
        all_begun.abort()


@task(name="measure", task_run_name="measure {card.index} {card.name}", cache_policy=NO_CACHE)
def measure_card(run: Run, card: DeviceInfo, all_begun: Barrier) -> None:
    with suppress(BrokenBarrierError):  # The cards must not wait for ever for a task that could not begin.
        all_begun.wait(_MOST_SECONDS_TO_BEGIN)
    run.measure_all()
    for row in run.rows_of(card):
        if row.get("status") in TROUBLE:
            get_run_logger().warning("%s %s: %s: %s", row["benchmark"], row["params"], row["status"], row["reason"])
