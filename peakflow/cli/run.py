"""`peakflow run`."""

from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from typing import Annotated

import typer

from peakflow.cli.options import DeviceOption, Format, FormatOption, LakeOption, OnlyOption


class Timer(StrEnum):
    AUTO = "auto"
    HOST = "host"


def run(
    sweep: Annotated[str, typer.Argument(help="quick, peak, nightly, soak, or a TOML file.")] = "quick",
    only: OnlyOption = None,
    device: DeviceOption = None,
    machine: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the host name.")] = None,
    lake: LakeOption = None,
    timer: Annotated[
        Timer, typer.Option(help="'host' times all by the host's clock, for drivers whose own is wrong.")
    ] = Timer.AUTO,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the points and measure nothing.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Measure a sweep on this machine's devices and add the results to the lake."""
    from peakflow.cli.prefect_api import prefect_api
    from peakflow.cli.run_display import Display, print_plan, print_results
    from peakflow.devices.discovery import discover, reusing
    from peakflow.errors import PeakflowError
    from peakflow.lake.location import Lake
    from peakflow.measure.lock import machine_lock
    from peakflow.measure.run import Run
    from peakflow.sweeps.reader import load_sweep

    points, target = load_sweep(sweep).only(only or []), Lake.named(lake)
    if dry_run:
        print_plan(Run(points, discover(machine).select(device or []), timer).rows, format)
        return
    display = Display()
    try:
        # The lock comes first, since starting Prefect would disturb a run that is measuring.
        with display.showing(), machine_lock(), prefect_api() as wait_for_server:
            with ThreadPoolExecutor(1) as pool:
                discovery = pool.submit(discover, machine)
                from peakflow.flows.sweep import sweep as sweep_flow
            inventory = discovery.result()
            for problem in inventory.select(device or []).problems:
                display.on_notice(str(problem))
            try:
                target.create()
            except PeakflowError as error:
                display.on_notice(f"{error}; the results will wait in the spool")
            wait_for_server()
            with reusing(inventory):
                sweep_flow(sweep, target.url, only, device, machine, timer.value)
    finally:
        print_results(display.rows, format)
