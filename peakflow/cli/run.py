"""`peakflow run`."""

from typing import Annotated, Literal

import typer

from peakflow.cli.options import DeviceOption, FormatOption, LakeOption, MachineOption, OnlyOption
from peakflow.display.tables import Format


def run(
    sweep: Annotated[
        str, typer.Argument(metavar="SWEEP", help="The name of a built-in sweep, or a TOML file.")
    ] = "quick",
    only: OnlyOption = None,
    device: DeviceOption = None,
    machine: MachineOption = None,
    gpus: Annotated[int, typer.Option(metavar="N", min=0, help="Fail if fewer GPUs than this work.")] = 0,
    lake: LakeOption = None,
    timer: Annotated[
        Literal["auto", "host"],
        typer.Option(help="'host' times all by the host's clock, for drivers whose own is wrong."),
    ] = "auto",
    one_at_a_time: Annotated[
        bool, typer.Option("--one-at-a-time", help="Keep the other cards idle while one is measured.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the points and measure nothing.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Measure a sweep on this machine, and add it to the lake."""
    from peakflow.cli.run_display import print_plan, showing_progress
    from peakflow.cluster.local import starting
    from peakflow.devices.discovery import Inventory
    from peakflow.lake.location import Lake
    from peakflow.measure.known_devices import discover_for
    from peakflow.measure.run import Run
    from peakflow.sweeps.reader import load_sweep

    def find_devices() -> Inventory:
        return discover_for(target, machine).expecting(gpus).select(device or [])

    points, target = load_sweep(sweep).only(only or []), Lake.named(lake)
    if dry_run:
        print_plan(Run(points, find_devices(), timer).rows, format)
        return

    def plan() -> Run:
        return Run(points, find_devices(), timer, show, one_at_a_time)

    with showing_progress(format) as show, starting(plan, target) as wait:
        from peakflow.flows.sweep import sweep_planned  # Slow to import, so it loads while the server starts.

        options = {"sweep": sweep, "only": only, "device": device, "machine": machine, "timer": timer, "gpus": gpus}
        sweep_planned(wait(), target, options | {"lake": target.url, "one_at_a_time": one_at_a_time})
