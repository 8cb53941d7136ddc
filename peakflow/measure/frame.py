"""A run as a pandas frame, for `peakflow.run`."""

from numbers import Integral

import pandas as pd

from peakflow.display.frames import as_frame
from peakflow.errors import IncompleteRun, UsageError
from peakflow.lake.location import Lake
from peakflow.measure.known_devices import discover_for
from peakflow.measure.run import RESULT_COLUMNS, Run
from peakflow.measure.standalone import measure_and_publish
from peakflow.sweeps.points import Sweep


def measure_to_frame(
    sweep: Sweep, lake: Lake, devices: list[str], machine: str | None, timer: str, gpus: int, one_at_a_time: bool
) -> pd.DataFrame:
    if timer not in ("auto", "host"):
        raise UsageError(f"timer is 'auto' or 'host', not {timer!r}")
    if not isinstance(gpus, Integral) or gpus < 0:
        raise UsageError(f"gpus is a whole number from 0, not {gpus!r}")

    def plan() -> Run:
        inventory = discover_for(lake, machine).expecting(gpus).select(devices)
        return Run(sweep, inventory, timer, one_at_a_time=one_at_a_time)

    run = measure_and_publish(plan, lake)
    rows = [[row.get(name) for name in RESULT_COLUMNS] for row in run.results()]
    frame = as_frame(RESULT_COLUMNS, rows, list(map(str, run.inventory.problems)))
    if faults := run.faults(run.publications):
        raise IncompleteRun("; ".join(faults), frame)
    return frame
