"""The pipeline: discover this machine's devices, measure a sweep on each, and publish the rows."""

from typing import Literal

from prefect import flow

from peakflow.lake.location import Lake
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import Run
from peakflow.sweeps.reader import load_sweep
from peakflow.tasks.devices import discover_devices, measure_device
from peakflow.tasks.lake import ingest_spools, leave_table


@flow(name="sweep", persist_result=False)
def sweep(
    sweep: str = "quick",
    lake: str | None = None,
    only: list[str] | None = None,
    device: list[str] | None = None,
    machine: str | None = None,
    timer: Literal["auto", "host"] = "auto",
) -> str:
    """Measure a sweep on this machine, and return the run's id."""
    points, target = load_sweep(sweep).only(only or []), Lake.named(lake)
    with machine_lock():
        run = Run(points, discover_devices(machine, device or []), timer)
        try:
            with run.spooled(target):
                for found in run.devices:
                    measure_device(run, found)
        finally:
            publications = ingest_spools()
        leave_table(run)
    run.require_success(publications)
    return run.run_id
