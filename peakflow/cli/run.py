"""`peakflow run`."""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.options import DeviceOption, FormatOption, LakeOption, OnlyOption
from peakflow.display.tables import Format
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError, UsageError
from peakflow.once import remembering
from peakflow.system.signals import Interrupted, unwinding_on_signals

if TYPE_CHECKING:
    from peakflow.lake.location import Lake


class Timer(StrEnum):
    AUTO = "auto"
    HOST = "host"


def run(
    sweep: Annotated[
        str, typer.Argument(metavar="SWEEP", help="The name of a built-in sweep, or a TOML file.")
    ] = "quick",
    only: OnlyOption = None,
    device: DeviceOption = None,
    machine: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the host name.")] = None,
    gpus: Annotated[int, typer.Option(metavar="N", min=0, help="Fail if fewer GPUs than this work.")] = 0,
    lake: LakeOption = None,
    timer: Annotated[
        Timer, typer.Option(help="'host' times all by the host's clock, for drivers whose own is wrong.")
    ] = Timer.AUTO,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the points and measure nothing.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Measure a sweep on this machine, and add it to the lake."""
    from peakflow.cli.run_display import Display, print_plan
    from peakflow.devices.discovery import discover
    from peakflow.lake.location import Lake
    from peakflow.lake.publish import publish_spools
    from peakflow.measure.run import Run
    from peakflow.sweeps.reader import load_sweep

    # The flow gets the very sweep that is checked here, even from a pipe, and the devices found here.
    with remembering():
        points, target = load_sweep(sweep).only(only or []), Lake.named(lake)
        if dry_run:
            print_plan(Run(points, discover(machine).expecting(gpus).select(device or []), timer).rows, format)
            return
        display = Display()
        try:
            with display.showing(), _ready_flow(machine, device or [], target) as flow, unwinding_on_signals():
                flow(sweep, target.url, only, device, machine, timer.value, gpus)
        except Interrupted:
            display.on_published(publish_spools())  # in case the signal fell on the flow's own publishing
            raise
        finally:
            display.print_outcome(format)


@contextmanager
def _ready_flow(machine: str | None, patterns: list[str], lake: "Lake") -> Iterator[Callable[..., object]]:
    """The sweep flow, once the machine is ours, its devices are known, and Prefect's server answers."""
    from peakflow.cluster.prefect_api import prefect_api
    from peakflow.devices.discovery import discover
    from peakflow.measure.lock import machine_lock

    # The lock comes first, since starting Prefect would disturb a run that is measuring.
    with machine_lock(), ThreadPoolExecutor(1) as pool:
        discovery = pool.submit(copy_context().run, discover, machine)
        gc.disable()  # collections during Prefect's import find nothing
        with prefect_api() as wait_for_server:
            from peakflow.flows.sweep import sweep

            gc.freeze()
            gc.enable()
            for problem in discovery.result().select(patterns).problems:
                notify(str(problem))
            try:
                if not lake.exists():
                    lake.create()
                    notify(f"created the lake {lake.url}")  # it may be a typing slip, or an unmounted share
            except UsageError:
                raise
            except PeakflowError as error:
                notify(f"{error}; the results will wait in the spool")
            wait_for_server()
            yield sweep
