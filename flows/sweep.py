"""The pipeline: discover this machine's devices, measure a sweep on each, and publish the rows."""

from typing import Any, Literal

from prefect import flow
from prefect.client.schemas.objects import State

from peakflow.lake.location import Lake
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import Run
from peakflow.tasks.deployed import announce, find_sweep, listed, log_waits, skip_if_missed
from peakflow.tasks.devices import discover_devices, measure_device
from peakflow.tasks.lake import ingest_spools, leave_table


@flow(name="sweep", persist_result=False)
def sweep(
    sweep: str = "quick",
    lake: str | None = None,
    only: list[str] | str | None = None,
    device: list[str | int] | str | int | None = None,
    machine: str | None = None,
    timer: Literal["auto", "host"] = "auto",
    gpus: int = 0,
) -> str | State[Any]:
    """Measure a sweep on this machine, and return the run's id."""
    points, target = find_sweep(sweep).only(listed(only)), Lake.named(lake)
    log_waits()
    with machine_lock():
        if skipped := skip_if_missed():
            return skipped
        run = Run(points, discover_devices(machine, listed(device), gpus), timer)
        announce(run.run_id)
        try:
            with run.spooled(target):
                for found in run.devices:
                    measure_device(run, found)
        finally:
            publications = ingest_spools()
        leave_table(run)
    run.require_success(publications)
    return run.run_id
