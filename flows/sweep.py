"""The pipeline: discover this machine's devices, measure a sweep on each, and publish the rows."""

from typing import Any, Literal

from prefect.client.schemas.objects import State

from peakflow.flows import flow
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.measure.known_devices import discover_for
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import Run, listed
from peakflow.system.signals import Interrupted, interruptible
from peakflow.tasks.deployed import announce, find_sweep, skip_if_missed, tell
from peakflow.tasks.devices import discover_devices, measure_cards
from peakflow.tasks.lake import ingest_spools, leave_table


@flow
def sweep(
    sweep: str = "quick",
    lake: str | None = None,
    only: list[str] | str | None = None,
    device: list[str | int] | str | int | None = None,
    machine: str | None = None,
    timer: Literal["auto", "host"] = "auto",
    gpus: int = 0,
    one_at_a_time: bool = False,
) -> str | State[Any]:
    """Measure a sweep on this machine, and return the run's id."""
    points, target = find_sweep(sweep).only(listed(only)), Lake.named(lake)
    with machine_lock(tell):
        if skipped := skip_if_missed():
            return skipped
        inventory = discover_devices(lambda: discover_for(target, machine).expecting(gpus).select(listed(device)))
        run = Run(points, inventory, timer, one_at_a_time=one_at_a_time)
        announce(run.run_id)
        return _measure_and_publish(run, target)


def _measure_and_publish(run: Run, lake: Lake) -> str:
    try:
        with run.spooled(lake, has_lock=True):
            measure_cards(run)
    finally:
        run.publications = ingest_spools(has_lock=True)
    leave_table(run)
    run.require_success(run.publications)
    return run.run_id


def sweep_planned(run: Run, target: Lake, options: dict[str, Any]) -> None:
    """The same flow for `peakflow run`, which holds the lock and has planned the run. The UI lists the options."""

    @flow
    def sweep(
        sweep: str, lake: str, only: Any, device: Any, machine: Any, timer: str, gpus: int, one_at_a_time: bool
    ) -> str:
        discover_devices(lambda: run.inventory)
        return _measure_and_publish(run, target)

    try:
        with interruptible():
            sweep(**options)
    except Interrupted:
        run.publications += publish_spools()  # in case the signal came while the flow was publishing
        raise
