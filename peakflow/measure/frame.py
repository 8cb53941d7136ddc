"""A whole run without Prefect, for `peakflow.run`."""

from numbers import Integral

import pandas as pd

from peakflow.devices.discovery import discover
from peakflow.display.frames import as_frame
from peakflow.display.terminal import notify
from peakflow.errors import IncompleteRun, UsageError
from peakflow.lake.location import Lake
from peakflow.lake.machine_name import machine_name
from peakflow.lake.publish import publish_spools
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import RESULT_COLUMNS, Run, prepare
from peakflow.sweeps.points import Sweep


def measure_to_frame(
    sweep: Sweep, lake: Lake, devices: list[str], machine: str | None, timer: str, gpus: int, one_at_a_time: bool
) -> pd.DataFrame:
    if timer not in ("auto", "host"):
        raise UsageError(f"timer is 'auto' or 'host', not {timer!r}")
    if not isinstance(gpus, Integral) or gpus < 0:
        raise UsageError(f"gpus is a whole number from 0, not {gpus!r}")
    with machine_lock():
        inventory = discover(machine_name(lake, machine)).expecting(gpus).select(devices)
        run = Run(sweep, inventory, timer, one_at_a_time=one_at_a_time)
        prepare(run.inventory, lake)
        try:
            with run.spooled(lake, has_lock=True):
                run.measure_all()
        finally:
            for publication in (publications := publish_spools()):
                notify(str(publication))
    rows = [[row.get(name) for name in RESULT_COLUMNS] for row in run.results()]
    frame = as_frame(RESULT_COLUMNS, rows, list(map(str, run.inventory.problems)))
    if faults := run.faults(publications):
        raise IncompleteRun("; ".join(faults), frame)
    return frame
