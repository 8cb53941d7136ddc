"""A whole run without Prefect, for `peakflow.run`."""

from numbers import Integral

import pandas as pd  # type: ignore[import-untyped, unused-ignore]

from peakflow.devices.discovery import discover
from peakflow.display.terminal import notify
from peakflow.errors import IncompleteRun, UsageError
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.measure.lock import machine_lock
from peakflow.measure.run import RESULT_COLUMNS, Run, prepare
from peakflow.sweeps.points import Sweep


def measure_to_frame(
    sweep: Sweep, lake: Lake, devices: list[str], machine: str | None, timer: str, gpus: int
) -> pd.DataFrame:
    if timer not in ("auto", "host"):
        raise UsageError(f"timer is 'auto' or 'host', not {timer!r}")
    if not isinstance(gpus, Integral) or gpus < 0:
        raise UsageError(f"gpus is a whole number from 0, not {gpus!r}")
    with machine_lock():
        run = Run(sweep, discover(machine).expecting(gpus).select(devices), timer)
        prepare(run.inventory, lake)
        try:
            with run.spooled(lake, has_lock=True):
                for device in run.devices:
                    run.measure(device)
        finally:
            for publication in (publications := publish_spools()):
                notify(str(publication))
    frame = pd.DataFrame([row | {"status": str(row["status"])} for row in run.results()], columns=RESULT_COLUMNS)
    frame = frame.astype(dict.fromkeys(["value", "noise_pct", "hardware_limit"], float))
    if faults := run.faults(publications):
        raise IncompleteRun("; ".join(faults), frame)
    return frame
